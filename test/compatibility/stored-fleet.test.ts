// Opens what a whole fleet had stored in format 1, in its Durable Objects and in its clusters.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { ConfigMap, Namespace, Secret } from "../../src/kinds.ts";
import { startRelay } from "../../src/relay/relay.ts";
import { placementMethods } from "../../src/testing/fleet.ts";
import { startCluster } from "../../src/testing/index.ts";
import { startWorker } from "../../src/testing/worker.ts";
import { Widget } from "../fixtures/kinds.ts";
import { eventually } from "../support/eventually.ts";

const golden = JSON.parse(readFileSync("test/golden/fleet-1.json", "utf8"));
const cluster = await startCluster({ crds: [Widget], controlPlane: { controllerManager: false } });
afterAll(cluster.stop);

/** Today's Worker on the stored rows. */
async function open(directory) {
  const worker = await startWorker({
    entry: "test/fixtures/seeder.ts",
    stateDirectory: join(cluster.controlPlane.directory, directory),
    vars: { OUTRIGGER_SECRET: golden.workerSecret },
  });
  onTestFinished(worker.stop);
  await worker.admin("POST", "/", golden.objects);
  await worker.deploy({ entry: "test/placements/worker.ts" });
  return worker;
}

test("placements, tokens, the audit record, pauses and failures read as they did", async () => {
  const worker = await open("read");
  // What these say depends on today's date. `stored-placements.unit.test.ts` opens them on the day they were stored.
  const timed = /^\/v1\/(placements\/(progressing|soaking|deleting)$|clusters)/;
  for (const [path, answer] of Object.entries(golden.answers).filter(([path]) => !timed.test(path))) {
    const { now, message, undoTo, ...lasting } = answer;
    expect(await worker.admin("GET", path), path).toMatchObject(lasting);
  }

  const as = (token, path) =>
    fetch(worker.url + path, { headers: { authorization: `Bearer ${golden.tokens[token]}` } });
  expect((await as("deployer", "/v1/placements/halted")).status).toBe(200);
  expect((await as("developer", "/v1/clusters/main")).ok).toBe(false);
  const hub = golden.objects.CLUSTER_HUB["canary/0"];
  expect(await (await as("developer", "/v1/clusters/canary")).json()).toMatchObject({ paused: hub.cluster.paused });

  const { failure } = golden.objects.RECONCILER["canary/placer/default/broken"].key;
  const reconcilers = await worker.miniflare.getDurableObjectNamespace("RECONCILER", "outrigger");
  const evidence = await reconcilers.get(reconcilers.idFromName("canary/placer/default/broken")).evidence();
  expect(JSON.parse(JSON.stringify(evidence))).toEqual(failure);
  const hubs = await worker.miniflare.getDurableObjectNamespace("CLUSTER_HUB", "outrigger");
  const failing = await hubs.get(hubs.idFromName("canary/0")).failingKeys();
  expect(JSON.parse(JSON.stringify(failing)).map(({ name }) => name)).toEqual(["halted", "broken"]);
});

test("a cluster that was away keeps its objects, carries out its stored orders, and takes later revisions", async () => {
  for (const { metadata, status, ...rest } of golden.clusters.away) {
    const { uid, resourceVersion, creationTimestamp, managedFields, ...given } = metadata;
    const kind = { ConfigMap, Namespace, Secret }[rest.kind];
    await cluster.client.apply(kind, { ...rest, metadata: given }, { fieldManager: managedFields[0].manager });
  }
  const find = (name, kind = ConfigMap) => cluster.client.get(kind, { namespace: "default", name });
  const before = await find("complete");

  const worker = await open("run");
  const { placement, place, reaches } = placementMethods(worker);
  await worker.admin("POST", "/v1/clusters/away/rebind", {});
  const { credential } = await worker.admin("POST", "/v1/clusters/away/rotate", {});
  const relay = await startRelay({
    workerUrl: worker.url,
    cluster: "away",
    credential: () => credential,
    kubeconfig: cluster.controlPlane.kubeconfig,
    acceptPlacementsFrom: ["admin", "canary"],
    timing: { stagger: 0 },
    log() {},
  });
  onTestFinished(() => relay.abandon());

  await eventually(() => Promise.all([find("deleted"), find("deleting")])).toEqual([undefined, undefined]);
  await eventually(async () => (await find("undone")).data).toEqual({ colour: "blue" });
  await eventually(async () => (await find("owned"))?.data).toEqual({ colour: "blue" });
  await eventually(() => placement("complete")).toMatchObject({ phase: "complete", healthy: 3 });
  expect(await find("complete")).toEqual(before);
  expect((await find("halted")).data).toEqual({ colour: "blue" });

  await place("complete", { clusters: { env: "prod" }, objects: [] });
  await reaches("complete", "complete");
  await eventually(() => Promise.all([find("complete"), find("password", Secret)])).toEqual([undefined, undefined]);
  expect((await find("kept")).data).toEqual({ colour: "blue" });
  expect((await cluster.client.get(Namespace, "shop")).metadata.deletionTimestamp).toBeUndefined();
});
