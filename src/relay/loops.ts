import { resourceName } from "../kube/kind.ts";
import type { Ack } from "../protocol/run.ts";
import type { KeyState, Run } from "./state.ts";

/** A key's latest runs, while each only repeats the one before. */
export interface Streak {
  length: number;
  /** What the last two runs that wrote have written: each target, and each target with its body. */
  recent: string[][];
  /** When the key will have been quiet for long enough to start afresh. */
  until: number;
  /** It rewrites its own object, so a new generation is no sign of a real change. */
  ownSpec: boolean;
  delayMs: number;
}

/** Repeats that go unslowed. A real controller may take a few turns to settle, but not this many. */
const FREE_REPEATS = 20;
const QUIET_MS = 3000;
const MAX_DELAY_MS = 30_000;
/** A timer shorter than this is a loop, and is slowed to this. */
const POLL_MS = 1000;

/**
 * Counts a run towards a loop, and gives the time for which to hold its key. Every run costs money, so three things
 * are slowed: writing the same objects because of our own writes; writing the same content again and again, as in a
 * fight; and polling fast. A burst of real changes does none of them.
 */
export function judgeRun(key: KeyState, run: Run, ack: Ack, now: number): number {
  const streak = key.streak && now < key.streak.until ? key.streak : undefined;
  const targets = [...run.written.keys()];
  const contents = [...run.written].map(([target, digest]) => `${target} ${digest}`);
  const seen = (items: string[]): boolean =>
    items.every((item) => streak?.recent.some((earlier) => earlier.includes(item)));
  const polls =
    ack.outcome === "continue" || (ack.outcome === "success" && (ack.requeueAfterMs ?? POLL_MS) < POLL_MS - 50);

  if (targets.length === 0 && !polls) {
    // An echo that changes nothing neither adds to a loop nor ends it.
    key.streak = streak;
    return 0;
  }
  const timed = run.dirt.causes.some(({ type }) => type === "timer" || type === "continue");
  const rewrites = targets.length > 0 && ((run.selfCaused && seen(targets)) || (!timed && seen(contents)));
  const length = rewrites || (polls && timed && seen(targets)) ? (streak?.length ?? 0) + 1 : 0;
  const delayMs =
    length > FREE_REPEATS ? Math.min(rewrites ? MAX_DELAY_MS : POLL_MS, 100 * 2 ** (length - FREE_REPEATS)) : 0;
  const resource = key.workload.sources[0]?.spec.resource;
  key.streak = {
    length,
    // A run that writes this much is making progress, and remembering it all would cost memory.
    recent: targets.length > 50 ? [] : [[...targets, ...contents], ...(streak?.recent.slice(0, 1) ?? [])],
    until: now + 2 * delayMs + QUIET_MS,
    ownSpec: resource !== undefined && targets.includes(`${resourceName(resource)} ${key.id} `),
    delayMs,
  };
  return delayMs;
}

export function isSlowed({ streak }: KeyState, now: number): boolean {
  return streak !== undefined && streak.delayMs > 0 && now < streak.until;
}

/** A new spec is a real change, and must not wait. Gives whether that ends a slowdown. */
export function endsStreak(key: KeyState): boolean {
  if (!key.streak || key.streak.ownSpec) return false;
  const slowed = isSlowed(key, Date.now());
  key.streak = undefined;
  return slowed;
}
