import { expect, onTestFinished, test } from "vitest";
import { kinds, Redkey, redkey } from "../../../src/controllers/redkey/index.ts";
import { scenarioEnvironment } from "../../support/scenarios.ts";

test("a resyncInterval of 0 sets no timer, and other namespaces than those named are left alone", async () => {
  const env = await scenarioEnvironment("redkey", {
    worker: "test/controllers/redkey/worker.ts",
    kinds,
    settings: { redkey: { resyncInterval: "0", namespaces: ["default"] } },
  });
  onTestFinished(env.stop);
  const spec = { primaries: 3, robin: { image: "registry.invalid/robin:1" } };
  const [watched, ignored] = ["default", await env.namespace()].map((namespace) => ({ namespace, name: "cache" }));
  for (const metadata of [watched, ignored]) await env.client.create(Redkey, { metadata, spec });
  await env.settle();

  const { outcome, requeueAfterMs } = await env.reconcile(redkey.name, watched);
  expect([outcome, requeueAfterMs]).toEqual(["success", undefined]);
  expect((await env.client.get(Redkey, watched)).status.phase).toBe("Configuring");
  expect((await env.client.get(Redkey, ignored)).status).toBeUndefined();
});
