import { setTimeout as sleep } from "node:timers/promises";
import { DEFAULT_TIMING } from "../../src/relay/options.ts";
import { deploy } from "../deployment.ts";
import { enterSynced } from "../measure.ts";
import { dollars, priceOf } from "../prices.ts";
import { restingMemory } from "../resting-memory.ts";
import { judge, type Outcome } from "../results.ts";
import type { Stage } from "../stage.ts";
import { mapValues, summarize, withSpread } from "../stats.ts";
import { widgets } from "../workloads.ts";

const MONTH_MS = 30 * 24 * 3600 * 1000;
const SETTLE_MS = 5000;

/** A relay that has connected, synced one object, and has nothing more to do. */
export async function memory(stage: Stage): Promise<Outcome> {
  const deployment = await deploy(stage, "widgets");
  const population = await stage.populate(widgets, [await stage.namespace()], 1);
  const rounds: number[] = [];
  while (rounds.length < stage.options.rounds)
    rounds.push((await restingMemory(stage, "ours", deployment, population)).mb);
  const mb = summarize(rounds);
  const row = { figure: "Relay memory, idle", target: "≤ 100 MB", measured: withSpread(mb, " MB") };
  return { rows: [{ ...row, ...judge(mb.median, { atMost: 100 }) }], rounds };
}

/** Counts from a relay's last run until its first version check. `started` says that the rest is only waiting. */
export async function idle(stage: Stage, started: () => void): Promise<Outcome> {
  const deployment = await deploy(stage, "widgets", { evict: true });
  const contender = await enterSynced(stage, "delayed", deployment, 1);
  // The proxy counts the socket's messages, because the platform answers heartbeats without running the hub.
  const read = async () => ({
    ...(await deployment.read()).usage,
    socketMessages: (await contender.sent?.())?.socketMessages ?? 0,
  });
  const before = await read();
  const start = Date.now();
  started();

  const giveUpAt = start + 2 * DEFAULT_TIMING.versionCheck;
  await sleep(DEFAULT_TIMING.versionCheck - 2000);
  while ((await read()).posts === before.posts && Date.now() < giveUpAt) await sleep(250);
  const windowMs = Date.now() - start;
  const { socketMessages } = await read();
  // The check is counted as it arrives. What it causes, such as waking the hub, comes after.
  await sleep(SETTLE_MS);
  const counted = mapValues({ ...(await read()), socketMessages }, (count, name) => count - before[name]);

  const monthly = (priceOf(counted).total * MONTH_MS) / windowMs;
  const seen = `heartbeats ${counted.socketMessages}, Worker requests ${counted.workerRequests}, hub calls ${counted.hubCalls}`;
  return {
    rows: [
      {
        figure: "A connected idle cluster (estimate)",
        target: "≤ $0.05 a month",
        measured: `${dollars(monthly, 3)} a month; in ${Math.round(windowMs / 1000)} s: ${seen}`,
        ...judge(monthly, { atMost: 0.05 }),
      },
    ],
    rounds: { windowMs, counted },
  };
}
