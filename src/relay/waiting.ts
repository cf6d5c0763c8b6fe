import { setTimeout as sleep } from "node:timers/promises";

/** The wait after `failures` failures in a row: doubling from `base` to `max`, less some jitter. */
export function backoff(failures: number, base: number, max: number): number {
  return Math.min(max, base * 2 ** Math.max(0, failures - 1)) * (1 - 0.25 * Math.random());
}

/** Waits for a time, or until the signal is aborted. */
export async function pause(ms: number, signal?: AbortSignal): Promise<void> {
  await sleep(Math.max(0, ms), undefined, { signal }).catch(() => {});
}

/** Sets an entry, and drops the oldest one if the map has grown past `limit`. */
export function remember<K, V>(map: Map<K, V>, key: K, value: V, limit: number): void {
  map.delete(key);
  map.set(key, value);
  if (map.size > limit) map.delete(map.keys().next().value as K);
}
