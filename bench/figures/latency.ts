import { setTimeout as sleep } from "node:timers/promises";
import { available, type Contender, LABELS, ROUND_TRIP_MS } from "../contenders.ts";
import { deploy } from "../deployment.ts";
import { alternate, byName, coolDown, enterSynced, markActive, profiled, quiet, summaries } from "../measure.ts";
import { judge, type Outcome, ratioRow } from "../results.ts";
import type { Stage } from "../stage.ts";
import { figure, quantile, withSpread } from "../stats.ts";

/** Lets the run that a controller's own writes cause go by before the next change. */
const GAP_MS = 25;
/** Unmeasured bursts, so that a JIT compiler has seen the code as it would have in a process that has run for a while. */
const WARM_UPS = 5;

export async function latency(stage: Stage): Promise<Outcome> {
  const deployment = await deploy(stage, "widgets");
  const contenders: Contender[] = [];
  for (const name of available(stage, "ours", "runtime", "delayed", "runtimeDefault", "bare", "kopf")) {
    const contender = await enterSynced(stage, name, deployment, stage.options.samples);
    if (contender.deployment) for (let i = 0; i < WARM_UPS; i++) await contender.population.burst();
    await quiet(contender);
    markActive(contender);
    contenders.push(contender);
  }

  const rounds = byName(
    await alternate(stage.options.rounds, contenders, async (contender, round) => {
      const { population } = contender;
      const times: number[] = [];
      await coolDown(contender);
      await profiled(stage, contender, `latency-${round + 1}`, async () => {
        for (const key of population.keys) {
          times.push(await population.single(key));
          await sleep(GAP_MS);
        }
      });
      markActive(contender);
      await population.verify();
      const [p50, p95] = [quantile(times, 0.5), quantile(times, 0.95)];
      stage.progress(`  ${LABELS[contender.name]}: p50 ${figure(p50)} ms, p95 ${figure(p95)} ms`);
      return { p50, p95 };
    }),
  );

  const values = summaries(rounds, ({ p50 }) => p50);
  const { ours, delayed, runtime, kopf } = values;
  const trips = ours && delayed ? (delayed.median - ours.median) / ROUND_TRIP_MS : 0;
  const name = "p50 change to status";
  return {
    rows: [
      ratioRow(name, [ours, runtime], " ms", "controller-runtime", { atMost: 1.15 }),
      ratioRow(name, [ours, kopf], " ms", "Kopf"),
      {
        figure: `${name}, ${ROUND_TRIP_MS} ms round trip`,
        target: "≤ no delay + 1.25 round trips",
        measured: delayed ? `+ ${figure(trips)} round trips: ${withSpread(delayed, " ms")}` : "skipped",
        ...(delayed && judge(trips, { atMost: 1.25 })),
      },
    ],
    series: { title: `${name}, ms`, better: "lower", values },
    rounds,
  };
}
