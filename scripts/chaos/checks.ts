import { setTimeout as sleep } from "node:timers/promises";
import type { Cluster } from "./cluster.ts";
import type { Findings } from "./findings.ts";
import type { Platform } from "./platform.ts";
import type { Memory } from "./relays.ts";
import type { Effect } from "./workload.ts";

export const MIB = 1024 * 1024;
/** Room for compiled code and for the relay's bounded histories, which are still filling. */
const ALLOWED_GROWTH = 4 * MIB;

export function quantile(values: readonly number[], q: number): number {
  return values.toSorted((a, b) => a - b)[Math.round(q * (values.length - 1))] ?? 0;
}

/**
 * An edit has `limitMs` to take effect, from the end of the last fault or from when it was made, whichever is later.
 * Gives the longest that one took.
 */
export function checkRecovery(
  effects: readonly Effect[],
  endedAt: number,
  limitMs: number,
  findings: Findings,
): number {
  let longest = 0;
  for (const { cluster, name, madeAt, seenAt } of effects) {
    const tookMs = seenAt - Math.max(madeAt, endedAt);
    longest = Math.max(longest, tookMs);
    if (tookMs > limitMs)
      findings.add("slow recovery", `${cluster} ${name}: an edit took ${(tookMs / 1000).toFixed(1)} s with no fault`);
  }
  return longest;
}

/** Gives the median of each quarter of the run, and compares the last with the second. The first is warm-up. */
export function checkMemory(samples: readonly Memory[], findings: Findings): number[] {
  const quarters = [0, 1, 2, 3].map((i) => {
    const part = samples.slice(Math.floor((i * samples.length) / 4), Math.ceil(((i + 1) * samples.length) / 4));
    return quantile(
      part.map(({ live }) => live),
      0.5,
    );
  });
  const growth = (quarters[3] ?? 0) - (quarters[1] ?? 0);
  if (growth > ALLOWED_GROWTH) findings.add("relay memory growth", `it grew by ${(growth / MIB).toFixed(1)} MiB`);
  return quarters;
}

/**
 * Call it once every object is gone. A key whose object went while no relay knew of it frees itself at its next alarm,
 * up to a day later, so that is fired now. Gives how many keys there were, and how many needed it.
 */
export async function checkStorage(
  platform: Platform,
  { id, workload }: Cluster,
  findings: Findings,
  deadlineMs: number,
): Promise<{ keys: number; alarms: number }> {
  const keys = workload.names.flatMap((name) => [`${id}/parcel/default/${name}`, `${id}/ticket/default/${name}`]);
  async function holding(names: Iterable<string>): Promise<Map<string, string>> {
    const stored = new Map<string, string>();
    for (const name of names) {
      const text = await platform.inspect(name);
      if (text) stored.set(name, text);
    }
    return stored;
  }

  // The second look passes over keys whose last run was still under way.
  let left = await holding((await holding(keys)).keys());
  const alarms = left.size;
  for (const name of left.keys()) await platform.fireAlarm(name);
  for (const deadline = Date.now() + deadlineMs; left.size > 0 && Date.now() < deadline; await sleep(500))
    left = await holding(left.keys());
  for (const [name, text] of left) findings.add("leaked storage", `${name} holds ${text}`);
  return { keys: keys.length, alarms };
}
