import { setTimeout as sleep } from "node:timers/promises";
import { waitFor } from "../../src/testing/wait.ts";
import { available, type Contender, LABELS, type Name, start } from "../contenders.ts";
import { deploy } from "../deployment.ts";
import {
  alternate,
  burstRound,
  byName,
  enterSynced,
  markActive,
  profiled,
  quiet,
  type Round,
  summaries,
} from "../measure.ts";
import type { Population } from "../population.ts";
import { restingMemory } from "../resting-memory.ts";
import { judge, type Outcome, ratioRow } from "../results.ts";
import { onStage, type Stage } from "../stage.ts";
import { figure, quantile, summarize, withSpread } from "../stats.ts";
import { type Key, widgets } from "../workloads.ts";

const PROBE_GAP_MS = 200;
/** A prime, so that the probes fall all over the queue. */
const PROBE_STRIDE = 7919;

/** All that needs many objects. Durable Objects are evicted here: workerd has too few file handles to keep them all. */
export async function scale(stage: Stage): Promise<Outcome> {
  const { large } = stage.options;
  const objects = Math.min(stage.options.objects, large);
  const deployment = await deploy(stage, "widgets", { evict: true });
  const populations = new Map<Name, Population>();
  for (const name of available(stage, "runtime", "ours"))
    populations.set(name, await stage.populate(widgets, [await stage.namespace()], large));
  const begin = (scene: Stage, name: Name) => start(scene, name, deployment, populations.get(name) as Population);

  const theirs = populations.has("runtime")
    ? await onStage(stage, async (scene) => syncLarge(scene, await begin(scene, "runtime")))
    : undefined;
  const { ours, few, many } = await onStage(stage, async (scene) => {
    const small = await enterSynced(scene, "ours", deployment, objects);
    const big = await begin(scene, "ours");
    const synced = await syncLarge(scene, big);
    const rounds = await bursts(scene, [small, big], objects);
    return { ours: synced, few: rounds.get(small) ?? [], many: rounds.get(big) ?? [] };
  });
  const memory = byName(
    await alternate(stage.options.rounds, [...populations.keys()], async (name) => {
      const result = await restingMemory(stage, name, deployment, populations.get(name) as Population);
      stage.progress(`  ${LABELS[name]}: ${figure(result.mb)} MB`);
      return result;
    }),
  );

  const mb = summaries(memory, (round) => round.mb);
  const msPerChange = (rounds: Round[]) => summarize(rounds.map((one) => 1000 / one.perSecond));
  return {
    rows: [
      {
        figure: `One fresh change during a first sync of ${figure(large)}`,
        target: "p95 under 1 s",
        measured: `p95 ${figure(ours.p95)} ms of ${ours.probes}${theirs ? `; controller-runtime ${figure(theirs.p95)} ms` : ""}`,
        ...judge(ours.p95, { atMost: 1000 }),
      },
      ratioRow(`Relay memory, ${figure(large)} Widgets`, [mb.ours, mb.runtime], " MB", "controller-runtime's", {
        atMost: 1.25,
      }),
      ratioRow(
        `Time per change among ${figure(large)} objects`,
        [msPerChange(many), msPerChange(few)],
        " ms",
        `that among ${figure(objects)}`,
        { atMost: 1.25 },
      ),
      {
        figure: `Changes/s, ${figure(objects)} objects, every Durable Object evicted`,
        measured: withSpread(summarize(few.map((one) => one.perSecond)), "/s"),
      },
    ],
    rounds: { sync: { ours, runtime: theirs }, few, many, memory },
  };
}

/** Bursts of one size in each contender, each round on other objects where there are enough. */
async function bursts(stage: Stage, contenders: Contender[], objects: number): Promise<Map<Contender, Round[]>> {
  const rounds = await alternate(stage.options.rounds, contenders, (contender, round) => {
    const { keys } = contender.population;
    const from = (round % Math.floor(keys.length / objects)) * objects;
    stage.progress(`  among ${figure(keys.length)} objects:`);
    return burstRound(stage, contender, `scale-${keys.length}-${round + 1}`, keys.slice(from, from + objects));
  });
  for (const { population } of contenders) await population.verify();
  return rounds;
}

/** Changes one object after another for as long as the first sync lasts. */
async function syncLarge(stage: Stage, contender: Contender) {
  const { population } = contender;
  const { keys } = population;
  const times: number[] = [];
  await waitFor("the first sync to begin", () => population.pending < keys.length);
  await profiled(stage, contender, "large-sync", async () => {
    do {
      times.push(await population.single(keys[((times.length + 1) * PROBE_STRIDE) % keys.length] as Key));
      await sleep(PROBE_GAP_MS);
    } while (population.pending > keys.length / 20);
    await population.converged();
  });
  const seconds = (performance.now() - contender.startedAt) / 1000;
  await quiet(contender);
  markActive(contender);
  const result = { seconds, probes: times.length, p95: quantile(times, 0.95) };
  await population.verify();
  stage.progress(`  ${LABELS[contender.name]}: synced in ${figure(seconds)} s, fresh p95 ${figure(result.p95)} ms`);
  return result;
}
