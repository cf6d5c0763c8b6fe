import { deploy } from "../deployment.ts";
import { alternate } from "../measure.ts";
import { cpuSeconds } from "../processes/children.ts";
import { type Outcome, ratioRow } from "../results.ts";
import type { Stage } from "../stage.ts";
import { figure, summarize } from "../stats.ts";

const FEW = 100;
const REPORTS = 2000;

/** workerd's CPU time for a cluster's check-in and its report of a new health, in a large fleet and a small one. */
export async function reports(stage: Stage): Promise<Outcome> {
  const { large, rounds: turns } = stage.options;
  const { admin, pid } = await deploy(stage, "reports");
  for (const size of [large, FEW]) {
    const { healthy } = await admin<{ healthy: number }>("POST", "/", { size });
    if (healthy !== size - 1) throw new Error(`${healthy} of ${size} clusters are healthy`);
  }
  const rounds = await alternate(turns, [large, FEW], async (size) => {
    const before = cpuSeconds(pid);
    await admin("POST", "/", { size, reports: REPORTS });
    return (1000 * (cpuSeconds(pid) - before)) / REPORTS;
  });
  const [many, few] = [...rounds.values()].map(summarize);
  const name = `CPU for one cluster's report among ${figure(large)}`;
  return {
    rows: [ratioRow(name, [many, few], " ms", `that among ${FEW}`, { atMost: 2 })],
    rounds: Object.fromEntries(rounds),
  };
}
