import { afterAll, beforeAll, expect } from "vitest";
import { type Environment, exploreFaults } from "../../src/testing/index.ts";
import { scenarioEnvironment } from "../support/scenarios.ts";
import { everyNth } from "./stride.ts";

export const LONG = { timeout: 1_800_000 };
/** The real Neutron answers one call at a time, which makes an exploration many times slower. */
export const CLOUD = process.env.OUTRIGGER_OPENSTACK || "stand-in";

/** With 4, a scenario that does not list its own faults by id tries every fourth. CI has no time for them all. */
const STRIDE = Number(process.env.OUTRIGGER_FAULT_STRIDE || 1);
if (!Number.isInteger(STRIDE) || STRIDE < 1) throw new Error("OUTRIGGER_FAULT_STRIDE must be a whole number from 1");

export async function exploreAndCount(name, env, scenario) {
  const options = { concurrency: 8, only: everyNth(STRIDE), ...scenario };
  const { writes, calls, passed, missed } = await exploreFaults(env, options);
  console.log(`${name}: ${writes} writes, ${calls} calls, ${passed.length} faults passed, ${missed.length} missed`);
  if (process.env.OUTRIGGER_REPLAY) return passed;
  // A fault that never struck proves nothing, so most must have.
  expect(passed.length).toBeGreaterThan(3 * missed.length);
  if (!scenario.only) expect(passed.length + missed.length).toBeGreaterThanOrEqual(4 * Math.floor(writes / STRIDE));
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
