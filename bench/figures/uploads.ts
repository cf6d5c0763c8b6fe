import { deploy } from "../deployment.ts";
import { alternate, enterSynced, quiet } from "../measure.ts";
import { ownedPods, sharedSettings } from "../pool-workloads.ts";
import { judge, type Outcome } from "../results.ts";
import type { Stage } from "../stage.ts";
import { figure, summarize, withSpread } from "../stats.ts";
import { widgets } from "../workloads.ts";

/** Longer than the round trip and the wait for a write's echo, so that the runs which follow a change are counted. */
const REST_MS = 500;

const CASES = [
  { name: "a Widget changes", worker: "widgets", workload: widgets, atMost: undefined },
  { name: "one of an owner's 300 Pods changes", worker: "pools", workload: ownedPods(300), atMost: 75 },
  {
    name: "a 400 KB ConfigMap that 50 keys read changes",
    worker: "pools",
    workload: sharedSettings(50, 400_000),
    atMost: 4000,
  },
] as const;

/** The bytes that a relay sends for one change, on all its connections, until every run that it causes has ended. */
export async function uploads(stage: Stage): Promise<Outcome> {
  const players = [];
  for (const one of CASES) {
    const contender = await enterSynced(stage, "delayed", await deploy(stage, one.worker), 1, one.workload);
    await quiet(contender, REST_MS);
    players.push({ ...one, contender });
  }
  const rounds = await alternate(stage.options.rounds, players, async ({ name, workload, contender }) => {
    const sent = async (): Promise<number> => (await contender.sent?.())?.bytes ?? Number.NaN;
    const before = await sent();
    await contender.population.burst();
    await quiet(contender, REST_MS);
    const kb = ((await sent()) - before) / 1000;
    const seen = await workload.audit(stage.api, contender.population.keys[0]?.namespace ?? "");
    if (new Set(seen.values()).size !== 1) throw new Error("some Pools have not seen the change");
    stage.progress(`  when ${name}: ${figure(kb)} KB`);
    return kb;
  });
  return {
    rows: [...rounds].map(([{ name, atMost }, values]) => ({
      figure: `Uploaded when ${name}`,
      measured: withSpread(summarize(values), " KB"),
      ...(atMost && { target: `≤ ${figure(atMost)} KB`, ...judge(summarize(values).median, { atMost }) }),
    })),
    rounds: [...rounds.values()],
  };
}
