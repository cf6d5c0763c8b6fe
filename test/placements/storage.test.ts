// A cluster meets a Worker whose storage is not the one that placed its objects.
import { cp } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { startRelay } from "../../src/relay/relay.ts";
import { placementMethods } from "../../src/testing/fleet.ts";
import { startCluster } from "../../src/testing/index.ts";
import { createSandbox } from "../../src/testing/processes.ts";
import { startWorker } from "../../src/testing/worker.ts";
import { Widget } from "../fixtures/kinds.ts";
import { eventually } from "../support/eventually.ts";
import { colourIn, map, WORKER } from "./support.ts";

const cluster = await startCluster({ crds: [Widget], controlPlane: { controllerManager: false } });
const sandbox = createSandbox(tmpdir());
afterAll(() => Promise.all([cluster.stop(), sandbox.close()]));

const colourOf = (name) => colourIn(cluster, name);
const pathOf = (storage) => join(sandbox.directory, storage);

/** Starts a Worker on this storage, with a relay in the cluster. */
async function start(storage, secret) {
  const vars = { OUTRIGGER_SECRET: secret.repeat(32) };
  const worker = await startWorker({ entry: WORKER, stateDirectory: pathOf(storage), vars });
  const { clusters } = await worker.admin("GET", "/v1/clusters");
  const path = clusters.length > 0 ? "/v1/clusters/one/rotate" : "/v1/clusters";
  const { credential } = await worker.admin("POST", path, clusters.length > 0 ? {} : { id: "one" });
  const relay = await startRelay({
    workerUrl: worker.url,
    cluster: "one",
    credential: () => credential,
    kubeconfig: cluster.controlPlane.kubeconfig,
    acceptPlacementsFrom: ["admin"],
    timing: { stagger: 0 },
    log() {},
  });
  let stopping;
  const stop = () => {
    stopping ??= relay.stop().then(worker.stop);
    return stopping;
  };
  onTestFinished(stop);
  await eventually(() => relay.isActive()).toBe(true);
  const { place, reaches, placement } = placementMethods(worker);
  async function placed(name, objects, phase = "complete") {
    await place(name, { clusters: {}, objects });
    return reaches(name, phase);
  }
  return { worker, stop, placed, reaches, placement };
}

test("older storage rolls nothing back, and says so until the placement is applied again", async () => {
  const first = await start("live", "a");
  await first.placed("restored", [map("restored", "old")]);
  await first.stop();
  await cp(pathOf("live"), pathOf("copy"), { recursive: true });
  const second = await start("live", "a");
  await second.placed("restored", [map("restored", "new"), map("later", "new")]);
  await second.stop();

  const restored = await start("copy", "a");
  expect(await restored.reaches("restored", "halted")).toMatchObject({
    message: expect.stringContaining("storage is older"),
    clusters: [{ state: "ahead", message: expect.stringContaining("revision 2") }],
  });
  expect([await colourOf("restored"), await colourOf("later")]).toEqual(["new", "new"]);
  await restored.placed("restored", [map("restored", "old")]);
  expect([await colourOf("restored"), await colourOf("later")]).toEqual(["old", undefined]);
});

test("a Worker keeps its placements through a new secret, and through the loss of its storage", async () => {
  for (const [storage, secret] of [
    ["kept", "b"],
    ["kept", "c"],
    ["empty", "b"],
  ]) {
    const { placed, stop } = await start(storage, secret);
    await placed("lasting", [map("lasting", storage + secret)]);
    expect(await colourOf("lasting")).toBe(storage + secret);
    await stop();
  }
});

test("a second Worker's placement of the same name reports the conflict, and its deletion removes nothing", async () => {
  const [first, second] = [await start("first", "d"), await start("second", "e")];
  await first.placed("monitoring", [map("first-teams", "blue")]);
  const { clusters } = await second.placed("monitoring", [map("second-teams", "red")], "halted");
  expect(clusters[0].message).toContain("another Worker has a placement of this name");
  await second.worker.admin("DELETE", "/v1/placements/monitoring");
  await eventually(() => second.placement("monitoring")).toBeUndefined();
  expect([await colourOf("first-teams"), await colourOf("second-teams")]).toEqual(["blue", undefined]);
});
