import type { Contender } from "../contenders.ts";
import { deploy } from "../deployment.ts";
import { alternate, burstRound, enterSynced } from "../measure.ts";
import { labelledPods } from "../pool-workloads.ts";
import { type Outcome, ratioRow } from "../results.ts";
import type { Stage } from "../stage.ts";
import { figure, summarize } from "../stats.ts";

/** The relay's CPU time for a change to a Pod, when many keys list Pods by label in its namespace and when few do. */
export async function labels(stage: Stage): Promise<Outcome> {
  const [manyKeys, fewKeys] = [Math.ceil(stage.options.large / 2), Math.ceil(stage.options.large / 20)];
  // workerd has too few file handles to keep this many Durable Objects.
  const deployment = await deploy(stage, "pools", { evict: true });
  const few = await enterSynced(stage, "ours", deployment, fewKeys, labelledPods);
  const many = await enterSynced(stage, "ours", deployment, manyKeys, labelledPods);
  const rounds = await alternate(stage.options.rounds, [few, many], (contender, round) => {
    const { keys } = contender.population;
    stage.progress(`  among ${figure(keys.length)} keys:`);
    return burstRound(stage, contender, `labels-${keys.length}-${round + 1}`, keys.slice(0, fewKeys));
  });
  for (const { population } of [few, many]) await population.verify();
  const cpuMs = (contender: Contender) =>
    summarize(rounds.get(contender)?.map(({ cpuSeconds }) => 1000 * (cpuSeconds.relay ?? Number.NaN)) ?? []);
  const name = `Relay CPU for a Pod's change, with ${figure(manyKeys)} keys that list by label`;
  return {
    rows: [ratioRow(name, [cpuMs(many), cpuMs(few)], " ms", `that with ${figure(fewKeys)}`, { atMost: 1.5 })],
    rounds: { few: rounds.get(few), many: rounds.get(many) },
  };
}
