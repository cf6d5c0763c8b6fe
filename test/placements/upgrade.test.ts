import { readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { expect, onTestFinished, test } from "vitest";
import { placementMethods } from "../../src/testing/fleet.ts";
import { createSandbox } from "../../src/testing/processes.ts";
import { startWorker } from "../../src/testing/worker.ts";

test("a Worker without the class says what to add, and once it has it selects the clusters that a release enrolled", async () => {
  const stored = JSON.parse(readFileSync("test/golden/storage-1.json", "utf8"));
  const sandbox = createSandbox(tmpdir());
  onTestFinished(sandbox.close);
  const worker = await startWorker({ entry: "test/fixtures/seeder.ts", stateDirectory: sandbox.directory });
  onTestFinished(worker.stop);
  await worker.admin("POST", "/", stored.objects);
  const { place, reaches } = placementMethods(worker);
  const spec = { clusters: stored.objects.CLUSTER_HUB["golden/0"].cluster.labels, objects: [] };

  await worker.deploy({ entry: "test/fixtures/recaller.ts" });
  await expect(place("web", spec)).rejects.toThrow(/501.*export `Placement`.*binding named PLACEMENT/);
  expect(await worker.admin("GET", "/v1/placements")).toEqual({ placements: [] });

  await worker.deploy({ entry: "test/placements/worker.ts" });
  await place("web", spec);
  const status = await reaches("web", "waiting");
  expect(status.clusters).toEqual([{ id: "golden", wave: 1, state: "away" }]);
  await worker.deploy();
  expect(await reaches("web", "waiting")).toEqual(status);
});
