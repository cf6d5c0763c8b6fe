import { available, enter, LABELS } from "../contenders.ts";
import { deploy } from "../deployment.ts";
import {
  alternate,
  byName,
  describeSpent,
  enterSynced,
  profiled,
  quiet,
  startCounting,
  summaries,
} from "../measure.ts";
import { type Outcome, ratioRow } from "../results.ts";
import { onStage, type Stage } from "../stage.ts";
import { figure } from "../stats.ts";

const WARM_UP_OBJECTS = 300;

/** From the start of the controller's process until every object, all of them new, has its ConfigMap and status. */
export async function sync(stage: Stage): Promise<Outcome> {
  const { objects } = stage.options;
  const rounds = byName(
    await alternate(stage.options.rounds, available(stage, "ours", "runtime", "bare"), (name, round) =>
      onStage(stage, async (scene) => {
        // A Worker for each round, as every Durable Object holds three files open. One outlives its relays, so warm it.
        const deployment = name === "ours" ? await deploy(scene, "widgets") : undefined;
        if (deployment)
          await onStage(scene, (warmUp) => enterSynced(warmUp, name, deployment, Math.min(objects, WARM_UP_OBJECTS)));
        const contender = await enter(scene, name, deployment, objects);
        const counted = await startCounting(scene, contender);
        const perSecond = await profiled(scene, contender, `sync-${round + 1}`, async () => {
          await contender.population.converged();
          return (1000 * objects) / (performance.now() - contender.startedAt);
        });
        await quiet(contender);
        const spent = await counted(objects);
        await contender.population.verify();
        stage.progress(`  ${LABELS[name]}: ${figure(perSecond)} objects/s${describeSpent(spent)}`);
        return { perSecond, ...spent };
      }),
    ),
  );
  const values = summaries(rounds, ({ perSecond }) => perSecond);
  const name = `First sync of ${figure(objects)} objects`;
  const peer = "controller-runtime at equal concurrency";
  return {
    rows: [ratioRow(name, [values.ours, values.runtime], "/s", peer, { atLeast: 0.8 })],
    series: { title: `${name}, objects/s`, better: "higher", values },
    rounds,
  };
}
