import { expect, onTestFinished, test } from "vitest";
import { workerAlone } from "../support/worker-alone.ts";
import { WORKER } from "./support.ts";

test("the built-in controller is not listed among the Worker's controllers, nor among a cluster's", async () => {
  const worker = await workerAlone(WORKER);
  onTestFinished(worker.stop);
  await worker.admin("POST", "/v1/clusters", { id: "one" });
  for (const path of ["/v1/controllers", "/v1/controllers?cluster=one"]) {
    const { controllers } = await worker.admin("GET", path);
    const names = controllers.map(({ name }) => name);
    expect(names, path).toEqual(["placer", "keeper"]);
  }
});
