import { setTimeout as sleep } from "node:timers/promises";
import pMap from "p-map";
import { isApiError, messageOf } from "../kube/errors.ts";

export interface RoundOptions {
  /** The least time between rounds. Default: 200. */
  intervalMs?: number;
  /** Told of a round that failed. The next round tries again. Default: prints it. */
  onError?(error: unknown): void;
}

export interface Rounds {
  /** Resolves once its last write has been answered. */
  stop(): Promise<void>;
}

const WRITES_AT_ONCE = 20;

/** Lists objects again and again, and visits each. A visit that loses a race is left to the next round. */
export function startRounds<T>(
  list: () => Promise<T[]>,
  visit: (object: T) => Promise<unknown>,
  { intervalMs = 200, onError = (error) => console.error(`stand-in kubelet: ${messageOf(error)}`) }: RoundOptions,
): Rounds {
  const stopping = new AbortController();

  async function tryVisit(object: T): Promise<void> {
    if (stopping.signal.aborted) return;
    await visit(object).catch((error: unknown) => {
      if (!isApiError(error, "Conflict", "NotFound")) onError(error);
    });
  }

  async function run(): Promise<void> {
    while (!stopping.signal.aborted) {
      const started = Date.now();
      try {
        const objects = await list();
        const listMs = Date.now() - started;
        await pMap(objects, tryVisit, { concurrency: WRITES_AT_ONCE });
        // Listing many objects is slow, and should not take most of the machine.
        await pause(Math.max(intervalMs, 2 * listMs));
      } catch (error) {
        onError(error);
        await pause(Math.max(intervalMs, 1000));
      }
    }
  }

  const pause = (ms: number) => sleep(ms, undefined, { signal: stopping.signal }).catch(() => {});
  const running = run();
  return {
    stop() {
      stopping.abort();
      return running;
    },
  };
}
