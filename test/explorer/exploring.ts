import { afterAll, beforeAll, expect } from "vitest";
import { type Environment, exploreFaults } from "../../src/testing/index.ts";
import { scenarioEnvironment } from "../support/scenarios.ts";

export const LONG = { timeout: 1_800_000 };
/** The real Neutron answers one call at a time, which makes an exploration many times slower. */
export const CLOUD = process.env.OUTRIGGER_OPENSTACK || "stand-in";

export async function exploreAndCount(name, env, scenario) {
  const options = { concurrency: 8, ...scenario };
  const { writes, calls, passed, missed } = await exploreFaults(env, options);
  console.log(`${name}: ${writes} writes, ${calls} calls, ${passed.length} faults passed, ${missed.length} missed`);
  if (process.env.OUTRIGGER_REPLAY) return passed;
  // A fault that never struck proves nothing, so most must have.
  expect(passed.length).toBeGreaterThan(3 * missed.length);
  if (!scenario.only) expect(passed.length + missed.length).toBeGreaterThanOrEqual(4 * writes);
  return passed;
}

/** Starts an environment for the enclosing suite, and gives a function that explores a scenario in it. */
export function useExplorer(name, kinds) {
  let env: Environment;
  beforeAll(async () => {
    env = await scenarioEnvironment(name, { worker: `test/controllers/${name}/worker.ts`, kinds });
  });
  afterAll(() => env?.stop());
  return (scenario) => exploreAndCount(name, env, scenario);
}
