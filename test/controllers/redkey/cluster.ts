// The cluster of decisions.test.ts, in which each change that a test makes is followed by exactly one run.
import { afterAll, expect } from "vitest";
import { kinds, redkey } from "../../../src/controllers/redkey/index.ts";
import { scenarioCluster } from "../../support/scenarios.ts";
import { byLabel, redkeyIn, redkeysOf, total } from "./redkeys.ts";

export const cluster = await scenarioCluster("redkey", { controller: redkey, kinds });
export const { client } = cluster;
afterAll(cluster.stop);

export const { empty, created, ready } = redkeysOf(cluster, (namespace) => {
  const runs = [];
  const c = redkeyIn(client, namespace, (_key, options) => c.run(options));
  return Object.assign(c, {
    async run({ outcome = "success", ...options } = {}) {
      const run = await cluster.run(c.key, options);
      runs.push(run);
      expect(run.outcome, run.error).toBe(outcome);
      return run;
    },
    lastRun: () => runs.at(-1),
    expectQuiet: async () => expect((await c.run()).writes).toEqual([]),
    samples: (name) => runs.flatMap(({ metrics }) => metrics).filter((sample) => sample.name === name),
    counted: (name, labels) => total(c.samples(name), name, labels),
    gauge: (name, label) => byLabel(c.lastRun().metrics, name, label),
  });
});
