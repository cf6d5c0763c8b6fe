import { describe, expect, test } from "vitest";
import { Redkey, RedkeyConfig } from "../../../src/controllers/redkey/index.ts";
import { firstWrite } from "../../support/scenarios.ts";
import { client, created, empty, ready } from "./cluster.ts";
import { HEALTHY, NODES, ROBIN_KINDS, STATUS, UNKNOWN_HEALTH, WITH_STORAGE } from "./redkeys.ts";

describe("the status", () => {
  test("is Ready once the config is applied, with Robin's nodes and health", async () => {
    const c = await ready();
    const status = await c.status();
    expect(status).toMatchObject({ phase: "Ready", status: "Ready", nodes: NODES });
    expect(status.conditions).toContainEqual({ ...HEALTHY, lastTransitionTime: expect.any(String) });
    expect(await c.conditions()).toMatchObject({ Ready: "True", ConfigPending: "False", SlotsCovered: "Unknown" });
    expect(Object.keys(status).filter((field) => field.startsWith("lastApplied"))).toEqual([]);
    expect(c.gauge("redkey_phase", "phase")).toEqual({ Configuring: 0, Ready: 1, Error: 0 });
  });

  test("is Error if the config is applied with an error", async () => {
    const c = await (await created()).report(1, "Applied", "Error", { conditions: [HEALTHY] });
    expect((await c.status()).phase).toBe("Error");
    expect(await c.conditions()).toEqual({ Error: "True", Ready: "False", ConfigPending: "False", ...UNKNOWN_HEALTH });
  });

  test("is not Ready for a generation that Robin has not begun, and still shows the nodes", async () => {
    const c = await ready();
    const waiting = { phase: "Configuring", replicas: 4, observedGeneration: 2, nodes: (await c.status()).nodes };
    await c.edit({ primaries: 4 });
    expect(await c.status()).toMatchObject(waiting);
    await c.report(2, "Pending", "");
    expect(await c.status()).toMatchObject(waiting);
    expect(await c.conditions()).toMatchObject({ Ready: "False", ConfigPending: "True" });
    await c.report(2, "Applied");
    expect((await c.status()).phase).toBe("Ready");
  });

  test("is not Ready through a config that an earlier Redkey of the name left", async () => {
    const c = await ready();
    await client.delete(Redkey, c.key);
    for (const kind of ROBIN_KINDS) await client.delete(kind, c.robinKey);
    await c.create({ primaries: 5 });
    expect([(await c.config(2)).spec.primaries, (await c.status()).phase]).toEqual([5, "Configuring"]);
  });

  test("is Error only once the config is terminal, and Superseded is terminal", async () => {
    const c = await (await created()).report(1, "InProgress", "Error");
    expect(await c.status()).toMatchObject({ phase: "Configuring", status: "Error" });
    await c.report(1, "Superseded", "Error");
    expect((await c.status()).phase).toBe("Error");
  });

  test("drops departed nodes, keeps foreign conditions, and stays Ready when unhealthy", async () => {
    const c = await ready();
    const foreign = { ...HEALTHY, type: "BackedUp" };
    await client.patch(Redkey, c.key, [{ op: "add", path: "/status/conditions/0", value: foreign }], STATUS);
    const substatus = { status: "Idle", upgradingPartition: 2 };
    const nodes = { "cache-0": null, "cache-1": { role: "replica" } };
    await c.report(1, "Applied", "Ready", {
      nodes,
      substatus,
      conditions: [{ ...HEALTHY, status: "False", observedGeneration: 1 }],
    });
    const status = await c.status();
    expect(status).toMatchObject({ phase: "Ready", substatus });
    expect(status.nodes).toEqual({ "cache-1": { role: "replica" } });
    expect(status.conditions[0]).toEqual(foreign);
    expect(status.conditions).toContainEqual({ ...HEALTHY, status: "False", lastTransitionTime: expect.any(String) });
  });

  test("after a conflict takes the fresh primaries, but not the generation it has not acted on", async () => {
    const c = await created();
    const before = firstWrite(Redkey, () => client.patch(Redkey, c.key, { spec: { primaries: 7 } }));
    await c.after(c.mark(1, "Applied"), { before });
    expect(await c.status()).toMatchObject({ phase: "Ready", replicas: 7, observedGeneration: 1 });
  });

  test("omits lastAppliedReplicasPerPrimary once it is 0 again", async () => {
    const c = await ready({ ...WITH_STORAGE, replicasPerPrimary: 1 });
    expect((await c.status()).lastAppliedReplicasPerPrimary).toBe(1);
    await c.edit({ replicasPerPrimary: 0 });
    await c.report(2, "Applied");
    expect(await c.status()).not.toHaveProperty("lastAppliedReplicasPerPrimary");
  });

  test.each([
    ["pruning", 5],
    ["teardown", 0],
  ])("has the last applied shape before %s deletes its config", async (_what, primaries) => {
    const c = await empty();
    await c.submit({ ...WITH_STORAGE, primaries });
    await c.plant(1, { primaries: 5 });
    await c.plant(2, { primaries: 0 });
    for (const sequence of [1, 2]) await c.mark(sequence, "Applied");
    let atDelete: unknown;
    const before = firstWrite(RedkeyConfig, async () => {
      atDelete = await c.status();
    });
    await c.run({ before });
    expect(atDelete).toMatchObject({ lastAppliedPrimaries: 5 });
    expect((await c.status()).lastAppliedPrimaries).toBe(5);
  });
});
