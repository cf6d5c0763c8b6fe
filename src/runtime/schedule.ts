import { parseDuration } from "../kube/duration.ts";
import type { Outcome } from "../protocol/run.ts";
import { type Controller, DEFAULTS } from "./controller.ts";

/** How a run ended. `delayMs` is what it asked for, or what its error carried. */
export interface Ending {
  outcome: Outcome;
  error?: string;
  delayMs?: number | undefined;
}

export interface Timer {
  due: number;
  /** Backoffs since the last success. */
  failures: number;
}

/** An alarm costs a row, so none is set for less than this. */
const SHORTEST_MS = 50;

/**
 * The timer that follows a run: rule 4 in one place. `timerFired` says that the run was the pending timer's own,
 * and `random` is in [0, 1).
 */
export function nextTimer(
  { outcome, delayMs }: Ending,
  pending: Timer | undefined,
  backoff: Controller["options"]["backoff"],
  { now, timerFired, random }: { now: number; timerFired: boolean; random: number },
): Timer | undefined {
  const after = (ms: number): number => now + Math.ceil(Math.max(ms, SHORTEST_MS));
  switch (outcome) {
    case "success":
      return delayMs === undefined ? undefined : { due: after(delayMs), failures: 0 };
    case "terminal":
    case "continue":
      return undefined;
    case "lost":
      return pending;
    case "error":
    case "requeue": {
      // A failure on an event during a backoff neither lengthens it nor puts it off.
      const early = pending !== undefined && pending.failures > 0 && !timerFired && now < pending.due;
      const failures = (pending?.failures ?? 0) + (early ? 0 : 1);
      if (delayMs !== undefined) return { due: after(delayMs), failures };
      if (early) return pending;
      const base = parseDuration(backoff?.base ?? DEFAULTS.backoff.base);
      const max = parseDuration(backoff?.max ?? DEFAULTS.backoff.max);
      // Jitter only shortens the delay, so `max` is a true maximum.
      return { due: after(Math.min(max, base * 2 ** (failures - 1)) * (1 - 0.2 * random)), failures };
    }
  }
}
