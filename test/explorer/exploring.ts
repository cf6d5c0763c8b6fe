import { afterAll, beforeAll, expect } from "vitest";
import { type Environment, exploreFaults } from "../../src/testing/index.ts";
import { scenarioEnvironment } from "../support/scenarios.ts";

export const LONG = { timeout: 1_800_000 };
/** The real Neutron answers one call at a time, which makes an exploration many times slower. */
export const CLOUD = process.env.OUTRIGGER_OPENSTACK || "stand-in";

/** With 3, a scenario that does not choose its own faults tries every third. CI has no time for them all. */
const STRIDE = Number(process.env.OUTRIGGER_FAULT_STRIDE || 1);
if (!Number.isInteger(STRIDE) || STRIDE < 1) throw new Error("OUTRIGGER_FAULT_STRIDE must be a whole number from 1");

/** Picks every nth fault of each kind. Each kind starts at another one, so the kinds strike different writes. */
function everyNth(stride) {
  const counts = new Map();
  return {
    test(id) {
      const [kind] = id.split(":");
      const count = counts.get(kind) ?? counts.size;
      counts.set(kind, count + 1);
      return count % stride === 0;
    },
  };
}

export async function exploreAndCount(name, env, scenario) {
  const stride = scenario.only || scenario.faults ? 1 : STRIDE;
  const { writes, passed, missed } = await exploreFaults(env, { concurrency: 8, only: everyNth(stride), ...scenario });
  console.log(`${name}: ${writes} writes, ${passed.length} faults passed, ${missed.length} missed`);
  if (process.env.OUTRIGGER_REPLAY) return passed;
  // A fault that never struck proves nothing, so most must have.
  expect(passed.length).toBeGreaterThan(3 * missed.length);
  const fewest = (scenario.faults?.length ?? 4) * Math.floor(writes / stride);
  if (!scenario.only) expect(passed.length + missed.length).toBeGreaterThanOrEqual(fewest);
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
