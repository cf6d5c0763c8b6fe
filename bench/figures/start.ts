import { join } from "node:path";
import { available, type Contender, start } from "../contenders.ts";
import { alternate, burstRound, byName, quiet, summaries } from "../measure.ts";
import type { Population } from "../population.ts";
import { type Outcome, ratioRow } from "../results.ts";
import { onStage, type Stage } from "../stage.ts";
import { figure } from "../stats.ts";
import { plans } from "../workloads.ts";

/**
 * KubeVirt's plans as someone would measure them from outside: through `npm start`, whose one process holds the relay
 * and prints every run. It manages the whole cluster, so it is started for each of its rounds and stopped after.
 */
export async function npmStart(stage: Stage): Promise<Outcome> {
  const { plans: count, rounds: turns } = stage.options;
  const populate = async (): Promise<Population> => stage.populate(plans, [await stage.namespace()], count);
  const managed = await populate();
  const [peer] = available(stage, "bare");
  const bare = peer && (await start(stage, peer, undefined, await populate(), plans));
  await bare?.population.converged();

  const rounds = byName(
    await alternate(turns, available(stage, "ours", "bare"), (name, round) =>
      onStage(stage, async (scene) => {
        const contender = bare && name === "bare" ? bare : await launch(scene, managed);
        const result = await burstRound(scene, contender, `start-${round + 1}`);
        await contender.population.verify();
        return result;
      }),
    ),
  );
  const rates = summaries(rounds, ({ perSecond }) => perSecond);
  const name = `Child statuses reaching ${figure(count)} KubeVirt plans, through \`npm start\``;
  return { rows: [ratioRow(name, [rates.ours, rates.bare], "/s", "a bare client", { atLeast: 0.8 })], rounds };
}

async function launch(stage: Stage, population: Population): Promise<Contender> {
  const args = [join(import.meta.dirname, "../../scripts/start.ts"), `--kubeconfig=${stage.controlPlane.kubeconfig}`];
  const startedAt = performance.now();
  // Without the benchmark's launcher of workerd, which would keep the Worker's log from this process.
  const pids = { peer: stage.spawn(process.execPath, args, { MINIFLARE_WORKERD_PATH: undefined }, population.fail) };
  // Killing only the process would leave its workerd running. The sandbox made it the leader of a process group.
  stage.defer(() => process.kill(-pids.peer, "SIGKILL"));
  // The other figures time a process that has been at work before, so this one gets a burst that is not timed.
  await population.burst();
  await quiet({ pids }, 1000);
  return { name: "ours", population, pids, startedAt };
}
