import { parseDuration } from "../../kube/duration.ts";
import type { Outcome } from "../../protocol/run.ts";
import { type Controller, DEFAULTS } from "../declare/controller.ts";

/** How a run ended. `delayMs` is the delay that the handler asked for, or that its error carried. */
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

/** Setting an alarm is billed as writing a row, so a handler that requeues in a tight loop is slowed to this. */
const SHORTEST_MS = 50;

/**
 * Decides when a key runs next, from how its run ended and the timer that was pending. `timerFired` says that the
 * pending timer started this run, and `random` is in [0, 1).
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
      // If an event starts a run during a backoff and that run fails too, the backoff stays as it is. Otherwise a busy
      // object would be driven to the longest delay within moments.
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

/**
 * How long a key waits before it tells the relay again of a timer that is overdue. The wait grows with the outage, so
 * a failover delays the timer by seconds and a long absence costs few alarms. After a day it is `undefined`, which
 * leaves the matter to the daily alarm.
 */
export function askAgainIn({ due }: Timer, now: number): number | undefined {
  const overdueMs = now - due;
  return overdueMs < parseDuration("24h") ? Math.min(Math.max(overdueMs / 2, 2000), parseDuration("10m")) : undefined;
}
