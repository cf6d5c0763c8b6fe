import { ConfigMap } from "outrigger/kinds";
import { startCluster } from "outrigger/testing";
import { afterAll, expect, test } from "vitest";
import { Greeting } from "../../templates/operator/src/greeting.ts";
import { greetings } from "./controller.ts";

const cluster = await startCluster({ crds: [Greeting] });
afterAll(cluster.stop);

test("a message is written and announced once", async () => {
  const namespace = await cluster.namespace();
  await cluster.client.create(ConfigMap, { metadata: { namespace, name: "words" }, data: { en: "Ahoy" } });
  const ada = await cluster.client.create(Greeting, { metadata: { namespace, name: "ada" }, spec: { name: "Ada" } });

  const first = await cluster.reconcileOnce(greetings, ada, { settings: { refresh: "5m" } });
  expect(first).toMatchObject({
    outcome: "success",
    requeueAfterMs: 300_000,
    writes: [{ resource: "configmaps", body: { data: { message: "Ahoy, Ada!" } } }, { subresource: "status" }],
    events: [{ reason: "Changed" }],
    metrics: [{ name: "greeting_changes_total", labels: { language: "en" }, value: 1 }],
    state: { announced: "Ahoy, Ada!" },
  });

  const second = await cluster.reconcileOnce(greetings, ada);
  expect(second).toMatchObject({ outcome: "success", writes: [], events: [] });
});
