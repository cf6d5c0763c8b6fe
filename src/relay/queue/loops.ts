// Every run costs money, so a key that repeats itself is slowed. Three things count as a repeat: writing the same
// objects because of the relay's own writes; writing the same content again, as in a fight with another controller;
// and polling fast. A burst of real changes does none of them.

/** What one finished run did, as far as it bears on a loop. */
export interface RunActivity {
  /** A digest of the body of each successful write, by the object that it wrote. */
  written: ReadonlyMap<string, string>;
  /** The run wrote its own object, apart from the status. */
  wroteItself: boolean;
  /** Every event that caused the run was the echo of a write by this relay. */
  selfCaused: boolean;
  /** A timer or `continueNow()` caused the run. */
  timed: boolean;
  /** How soon the run asked to run again, if it succeeded and asked. */
  againInMs: number | undefined;
}

/** A key's latest runs, while each only repeats the one before. */
export interface Streak {
  length: number;
  /** What the last two runs that wrote have written: each object, and each object with its body. */
  recent: string[][];
  /** When the key will have been quiet for long enough to start afresh. */
  until: number;
  /** The key rewrites its own object, so a new generation is no sign of a real change. */
  rewritesItself: boolean;
  delayMs: number;
}

/** Repeats that go unslowed. A real controller may take a few turns to settle, but not this many. */
const FREE_REPEATS = 20;
const QUIET_MS = 3000;
const MAX_DELAY_MS = 30_000;
/** A timer shorter than this is a loop, and is slowed to this. */
const POLL_MS = 1000;

/** Counts a run towards a loop. Gives the key's streak from now on, and the time for which to hold the key. */
export function judgeRun(
  previous: Streak | undefined,
  { written, wroteItself, selfCaused, timed, againInMs }: RunActivity,
  now: number,
): { streak: Streak | undefined; delayMs: number } {
  const streak = previous && now < previous.until ? previous : undefined;
  const objects = [...written.keys()];
  const contents = [...written].map(([object, digest]) => `${object} ${digest}`);
  const seen = (items: string[]): boolean =>
    items.every((item) => streak?.recent.some((earlier) => earlier.includes(item)));
  const polls = (againInMs ?? POLL_MS) < POLL_MS - 50;
  // An echo that changes nothing neither adds to a loop nor ends it.
  if (objects.length === 0 && !polls) return { streak, delayMs: 0 };

  const rewrites = objects.length > 0 && ((selfCaused && seen(objects)) || (!timed && seen(contents)));
  const length = rewrites || (polls && timed && seen(objects)) ? (streak?.length ?? 0) + 1 : 0;
  const delayMs =
    length > FREE_REPEATS ? Math.min(rewrites ? MAX_DELAY_MS : POLL_MS, 100 * 2 ** (length - FREE_REPEATS)) : 0;
  // A run that writes this much is making progress, and remembering it all would cost memory.
  const recent = objects.length > 50 ? [] : [[...objects, ...contents], ...(streak?.recent.slice(0, 1) ?? [])];
  const until = now + 2 * delayMs + QUIET_MS;
  return { streak: { length, recent, until, rewritesItself: wroteItself, delayMs }, delayMs };
}
