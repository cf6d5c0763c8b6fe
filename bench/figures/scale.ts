import { setTimeout as sleep } from "node:timers/promises";
import { waitFor } from "../../src/testing/wait.ts";
import { available, type Contender, enter, LABELS } from "../contenders.ts";
import { deploy } from "../deployment.ts";
import { alternate, burstRound, enterSynced, markActive, profiled, quiet } from "../measure.ts";
import { residentMb } from "../processes/children.ts";
import { judge, type Outcome, ratioRow } from "../results.ts";
import { onStage, type Stage } from "../stage.ts";
import { figure, quantile, summarize, withSpread } from "../stats.ts";
import type { Key } from "../workloads.ts";

const PROBE_GAP_MS = 200;
/** A prime, so that the probes fall all over the queue. */
const PROBE_STRIDE = 7919;
const REST_MS = 3000;

/** All that needs many objects. Durable Objects are evicted here: workerd has too few file handles to keep them all. */
export async function scale(stage: Stage): Promise<Outcome> {
  const { large, rounds: count } = stage.options;
  const objects = Math.min(stage.options.objects, large);
  const deployment = await deploy(stage, "widgets", { evict: true });
  const [peer] = available(stage, "runtime");
  const theirs =
    peer && (await onStage(stage, async (scene) => syncLarge(scene, await enter(scene, peer, deployment, large))));

  const few = await enterSynced(stage, "ours", deployment, objects);
  const many = await enter(stage, "ours", deployment, large);
  const ours = await syncLarge(stage, many);

  const rounds = await alternate(count, [few, many], (contender, round) => {
    const { keys } = contender.population;
    const from = (round % Math.floor(keys.length / objects)) * objects;
    stage.progress(`  among ${figure(keys.length)} objects:`);
    return burstRound(stage, contender, `scale-${keys.length}-${round + 1}`, keys.slice(from, from + objects));
  });
  for (const { population } of [few, many]) await population.verify();
  const msPerChange = (contender: Contender) =>
    summarize(rounds.get(contender)?.map((one) => 1000 / one.perSecond) ?? []);

  const memory = (one?: { residentMb: number }) => one && summarize([one.residentMb]);
  return {
    rows: [
      {
        figure: `One fresh change during a first sync of ${figure(large)}`,
        target: "p95 under 1 s",
        measured: `p95 ${figure(ours.p95)} ms of ${ours.probes}${theirs ? `; controller-runtime ${figure(theirs.p95)} ms` : ""}`,
        ...judge(ours.p95, { atMost: 1000 }),
      },
      ratioRow(
        `Relay memory, ${figure(large)} objects`,
        [memory(ours), memory(theirs)],
        " MB",
        "controller-runtime's",
        {
          atMost: 1,
        },
      ),
      ratioRow(
        `Time per change among ${figure(large)} objects`,
        [msPerChange(many), msPerChange(few)],
        " ms",
        `that among ${figure(objects)}`,
        { atMost: 1.25 },
      ),
      {
        figure: `Changes/s, ${figure(objects)} objects, every Durable Object evicted`,
        measured: withSpread(summarize(rounds.get(few)?.map((one) => one.perSecond) ?? []), "/s"),
      },
    ],
    rounds: { sync: { ours, runtime: theirs }, few: rounds.get(few), many: rounds.get(many) },
  };
}

/** Changes one object after another for as long as the first sync lasts, and then reads the controller's memory. */
async function syncLarge(stage: Stage, contender: Contender) {
  const { population, pids } = contender;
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
  await sleep(REST_MS);
  const result = {
    seconds,
    probes: times.length,
    p95: quantile(times, 0.95),
    residentMb: residentMb(pids.relay ?? pids.peer ?? 0),
  };
  await population.verify();
  stage.progress(
    `  ${LABELS[contender.name]}: synced in ${figure(seconds)} s, fresh p95 ${figure(result.p95)} ms, ${figure(result.residentMb)} MB`,
  );
  return result;
}
