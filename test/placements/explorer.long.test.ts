import { afterAll, beforeAll, expect, test } from "vitest";
import { ConfigMap } from "../../src/kinds.ts";
import { placementMethods } from "../../src/testing/fleet.ts";
import { exploreFaults, startEnvironment } from "../../src/testing/index.ts";
import { Widget } from "../fixtures/kinds.ts";

let env;
beforeAll(async () => {
  env = await startEnvironment({
    worker: "test/placements/worker.ts",
    crds: [Widget],
    labels: { env: "prod" },
    relay: { acceptPlacementsFrom: ["test"] },
    controlPlane: { controllerManager: false },
  });
});
afterAll(() => env?.stop());

test("a controller's placement ends the same whichever write is refused, never made, cut off or loses its reply", {
  timeout: 600_000,
}, async () => {
  const { placement } = placementMethods(env.worker);
  const key = ({ namespace }) => ({ namespace, name: "owner" });
  const placing = (revision, ...names) => ({
    act(trial) {
      const { namespace, client } = trial;
      const objects = names.map((name) => ({
        apiVersion: "v1",
        kind: "ConfigMap",
        metadata: { namespace, name },
        data: { names: names.join() },
      }));
      const annotations = { place: JSON.stringify({ name: namespace, clusters: {}, objects }) };
      return client.apply(Widget, { metadata: { ...key(trial), annotations }, spec: {} });
    },
    until: async (trial) => {
      const status = await placement(trial.namespace);
      const { text } = (await trial.client.get(Widget, key(trial))).status ?? {};
      return status?.revision === revision && status.phase === "complete" && text === "complete 1/1";
    },
    mustBeSeen: true,
  });

  const { writes, passed } = await exploreFaults(env, {
    faults: ["refused", "stopped", "cut-off", "lost-reply"],
    steps: [
      placing(1, "kept", "dropped"),
      placing(2, "kept"),
      {
        act: (trial) => trial.client.delete(Widget, key(trial)),
        until: async (trial) => !(await trial.client.get(Widget, key(trial))),
      },
    ],
    // The record also holds the times of its orders, which differ from trial to trial.
    async observe({ client, namespace }) {
      const record = await client.get(ConfigMap, {
        namespace: "default",
        name: `applyset.placement.${namespace}.test`,
      });
      return record ? JSON.parse(record.data["objects.json"]).map(({ name }) => name) : null;
    },
  });
  expect(writes).toBeGreaterThan(8);
  expect(passed.length).toBeGreaterThan(writes);
});
