// What a placement's Durable Object decides before any cluster is involved.

import { readFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { placementMethods } from "../../src/testing/fleet.ts";
import { WORKER_NAME } from "../../src/testing/worker.ts";
import { commandLine } from "../support/command-line.ts";
import { workerAlone } from "../support/worker-alone.ts";
import { applying, map, PROD, WORKER } from "./support.ts";

async function start(entry) {
  const worker = await workerAlone(entry);
  onTestFinished(worker.stop);
  return worker;
}

test("an older run cannot overwrite a newer one's", async () => {
  const { miniflare } = await start(WORKER);
  const namespace = await miniflare.getDurableObjectNamespace("PLACEMENT", WORKER_NAME);
  const stub = namespace.get(namespace.idFromName("fenced"));
  const owner = { by: "controller", cluster: "gone", key: { controller: "placer", name: "a" } };
  const content = JSON.stringify({ objects: [], patches: [] });
  const settings = { clusters: { labels: [] }, removal: "confirm" };
  const submit = (count, digest) =>
    stub.submit(
      { owner, run: { epoch: 1, count } },
      { digest, size: 2, objects: 0, content, settings, survey: { version: 0, clusters: [] } },
    );
  await submit(2, "new");
  await submit(4, "new");
  expect((await submit(3, "old")).refused.message).toBe("a newer run has already placed fenced");
  expect((await submit(5, "newest")).status.revision).toBe(2);
});

test("of two people who apply on top of one revision, the second is refused", async () => {
  const worker = await start(WORKER);
  await worker.admin("POST", "/v1/clusters", { id: "away", labels: PROD });
  const { ok, exits } = commandLine(worker);
  await ok(...(await applying("raced")), "--revision", "0");
  await ok(...(await applying("raced", { objects: [map("raced", "first")] })), "--revision", "1");
  const second = await applying("raced", { objects: [map("raced", "second")] });
  expect(await exits(1, ...second, "--revision", "1")).toContain("raced is now at revision 2, not 1");
  expect(await exits(1, "placement", "delete", "raced", "--revision", "1")).toContain("now at revision 2");
  expect(await placementMethods(worker).placement("raced")).toMatchObject({ revision: 2, phase: "waiting" });
});

test("a placement selects the clusters that a release enrolled", async () => {
  const stored = JSON.parse(readFileSync("test/golden/storage-1.json", "utf8"));
  const worker = await start("test/fixtures/seeder.ts");
  await worker.admin("POST", "/", stored.objects);
  const { place, reaches } = placementMethods(worker);
  const spec = { clusters: stored.objects.CLUSTER_HUB["golden/0"].cluster.labels, objects: [] };

  await worker.deploy({ entry: WORKER });
  await place("web", spec);
  const status = await reaches("web", "waiting");
  expect(status.clusters).toEqual([{ id: "golden", wave: 1, state: "away" }]);
  await worker.deploy();
  expect(await reaches("web", "waiting")).toEqual(status);
});
