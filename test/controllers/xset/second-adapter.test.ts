import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { ResourceContext } from "../../../src/controllers/xset/index.ts";
import { ConfigMap } from "../../../src/kinds.ts";
import type { Environment } from "../../../src/testing/index.ts";
import { eventually } from "../../support/eventually.ts";
import { scenarioEnvironment } from "../../support/scenarios.ts";
import { Collar, Herd, Sheep } from "./herd.ts";
import { idOf, uidOf } from "./support.ts";

let env: Environment;
beforeAll(async () => {
  env = await scenarioEnvironment("xset", {
    worker: "test/controllers/xset/herd-worker.ts",
    kinds: [ResourceContext],
    crds: [Herd, Sheep, Collar],
  });
});
afterAll(() => env?.stop());

async function createHerd(spec) {
  const { client } = env;
  const namespace = await env.namespace();
  const key = { namespace, name: "flock" };
  const collar = await client.create(Collar, { metadata: key, spec: { herd: "flock", colour: "red" } });
  await env.settle({ namespace });
  await client.create(Herd, { metadata: key, spec });
  const sheep = async () => (await client.list(Sheep, { namespace })).sort((a, b) => idOf(a) - idOf(b));
  return {
    key,
    sheep,
    change: (change) => client.patch(Herd, key, { spec: change }),
    recolour: (colour) => client.patch(Collar, collar, { spec: { colour } }),
    /** Waits until the sheep all serve and, sorted by breed, have these specs. */
    become: (specs) =>
      eventually(async () => {
        const { metadata, status } = await client.get(Herd, key);
        const counts = { replicas: specs.length, availableReplicas: specs.length, operatingReplicas: 0 };
        expect(status?.flock).toMatchObject({ observedGeneration: metadata.generation, ...counts });
        const all = await sheep();
        expect(all.map(({ spec }) => spec).sort((a, b) => a.breed.localeCompare(b.breed))).toMatchObject(specs);
        return all;
      }),
  };
}

describe.concurrent("a second adapter", () => {
  test("creates, scales, updates, patches, decorates and deletes with the same engine", async () => {
    const { client } = env;
    const herd = await createHerd({ size: 2, breed: "merino", pasture: "north" });
    const { namespace } = herd.key;
    const [prized] = await herd.become(Array(2).fill({ breed: "merino", pasture: "north", collar: "red" }));
    const { contexts } = (await client.get(ResourceContext, herd.key)).spec;
    expect(contexts[0].data).toMatchObject({ Owner: "flock", TargetDecorationRevisions: "red" });

    await herd.change({ size: 4 });
    const [, , , youngest] = await herd.become(Array(4).fill({}));
    for (const sheep of [prized, youngest])
      await client.patch(Sheep, sheep, { metadata: { annotations: { worth: "9" } } });
    await env.settle({ namespace });
    await herd.change({ size: 2 });
    const scaled = await herd.become(Array(2).fill({}));
    expect(scaled.map(idOf)).toEqual([0, 3]);

    await herd.change({ breed: "suffolk" });
    const updated = await herd.become(Array(2).fill({ breed: "suffolk", collar: "red" }));
    expect(updated.map(idOf)).toEqual([0, 3]);
    expect(new Set([...scaled, ...updated].map(uidOf)).size).toBe(4);
    const diaries = (all) => all.map(({ spec }) => spec.diary);
    expect(new Set(diaries([...scaled, ...updated])).size).toBe(4);
    const stored = await client.list(ConfigMap, { namespace, labels: { herd: "flock" } });
    expect(stored.map(({ metadata }) => metadata.name)).toEqual(diaries(updated).sort());

    await herd.change({ pasture: "south" });
    const patched = await herd.become(Array(2).fill({ pasture: "south" }));
    expect(patched.map(({ metadata }) => [metadata.uid, metadata.labels])).toEqual(
      updated.map(({ metadata }) => [metadata.uid, metadata.labels]),
    );

    await herd.recolour("blue");
    const decorated = await herd.become(Array(2).fill({ breed: "suffolk", pasture: "south", collar: "blue" }));
    expect(diaries(decorated)).toEqual(diaries(updated));

    const [held] = decorated;
    await client.patch(Sheep, held, { metadata: { finalizers: ["example.com/hold"] } });
    await client.delete(Herd, herd.key);
    await eventually(async () => {
      expect((await herd.sheep()).map(({ metadata }) => metadata.ownerReferences.map(({ kind }) => kind))).toEqual([
        ["Herd"],
      ]);
    });
    await client.patch(Sheep, held, { metadata: { finalizers: null } });
    await eventually(async () => expect(await client.get(Herd, herd.key)).toBeUndefined());
    expect([await herd.sheep(), await client.get(ResourceContext, herd.key)]).toEqual([[], undefined]);
  });

  test("a decoration reaches targets behind the partition, after the delay, and they keep their revision", async () => {
    const herd = await createHerd({ size: 2, breed: "merino", keepBack: 1, shearDelay: 1 });
    await herd.become(Array(2).fill({ breed: "merino" }));
    await herd.change({ breed: "suffolk" });
    await herd.become([{ breed: "merino" }, { breed: "suffolk" }]);
    await herd.recolour("blue");
    await herd.become(["merino", "suffolk"].map((breed) => ({ breed, collar: "blue" })));
  });
});
