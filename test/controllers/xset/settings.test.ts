// With both stand-ins off, as beside KusionStack's own controllers. The tests play their part.
import { describe, expect, test } from "vitest";
import { Pod } from "../../../src/kinds.ts";
import { eventually } from "../../support/eventually.ts";
import {
  CONTROLLER,
  container,
  has,
  imageOf,
  NEW_IMAGE,
  nameOf,
  now,
  ops,
  own,
  STAND_INS,
  step,
  useCluster,
} from "./support.ts";

const cluster = useCluster({
  settings: { [CONTROLLER]: { gate: false, reclaimScaleStrategy: true }, [STAND_INS]: { gate: false, remover: false } },
});

async function deploy(spec = {}) {
  const web = await cluster.prepare();
  await web.create(spec);
  await eventually(async () => expect(await web.status()).toMatchObject({ readyReplicas: 3 }));
  await web.rest();
  expect(await web.status()).toMatchObject({ availableReplicas: 0 });
  for (const pod of await web.pods()) await web.label(pod, { [ops("service-available")]: now() });
  await web.converged();
  return web;
}

describe.concurrent("without the stand-ins", () => {
  test("scale-in waits for the grant, and then for its own delay", async () => {
    const web = await deploy({
      scaleStrategy: { operationDelaySeconds: 5 },
      updateStrategy: { operationDelaySeconds: 0 },
    });
    await web.change({ replicas: 2 });
    expect(await web.rest()).toMatchObject({ outcome: "success" });
    const pods = await web.pods();
    const asked = pods.filter((pod) => pod.metadata.labels[step("operation-type")] === "scale-in");
    expect([pods.length, asked.length]).toEqual([3, 1]);

    const granted = Date.now();
    await web.label(asked[0], { [step("operate")]: `${granted}000000` });
    await eventually(async () => expect(await web.pod(asked[0])).toBeUndefined());
    expect(Date.now() - granted).toBeGreaterThanOrEqual(5000);
    await web.converged();
  });

  test("an update cancels an operation of another type before it begins", async () => {
    const web = await deploy();
    const [a] = await web.pods();
    await web.label(a, { [step("operating")]: now(), [step("operation-type")]: "restart", [step("operate")]: now() });
    await web.change(container({ image: NEW_IMAGE }));
    await web.rest();
    const waiting = await web.pod(a);
    expect(waiting.metadata.labels).toMatchObject({
      [step("operation-type")]: "restart",
      [step("undo-operation-type")]: "restart",
    });
    expect(imageOf(waiting)).not.toBe(NEW_IMAGE);

    await web.label(
      a,
      Object.fromEntries(["operating", "operation-type", "operate", "undo-operation-type"].map((s) => [step(s), null])),
    );
    await eventually(async () => expect((await web.pod(a)).metadata.labels[step("operation-type")]).toBe("update"));
  });

  test("a marked Pod stays until somebody deletes it, and its name is then reclaimed", async () => {
    const web = await deploy();
    const [a] = await web.pods();
    await web.change({ scaleStrategy: { podToDelete: [nameOf(a)] } });
    await web.rest();
    expect(has(await web.pod(a), own("to-delete"))).toBe(true);
    expect((await web.get()).spec.scaleStrategy).toEqual({ podToDelete: [nameOf(a)] });
    await cluster.env.client.delete(Pod, a);
    await eventually(async () => expect((await web.get()).spec.scaleStrategy).toEqual({}));
  });

  test("names are reclaimed once excluded or included, and not when refused", async () => {
    const web = await deploy();
    const [a] = await web.pods();
    await web.change({ replicas: 2, scaleStrategy: { podToExclude: [nameOf(a)] } });
    await web.converged();
    expect((await web.get()).spec.scaleStrategy).toEqual({});
    await web.change({ replicas: 3, scaleStrategy: { podToInclude: [nameOf(a), "absent"] } });
    expect((await web.converged()).map(nameOf)).toContain(nameOf(a));
    expect((await web.get()).spec.scaleStrategy).toEqual({ podToInclude: ["absent"] });
  });
});
