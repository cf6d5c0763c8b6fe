import { backoff, type Cancel, type Clock } from "../clock.ts";
import { Lines } from "./lines.ts";
import { judgeRun, type RunActivity, type Streak } from "./loops.ts";
import { addDemand, type Demand, newWork, type PendingWork, priorityOf } from "./pending-work.ts";

/** Why a key may not start now. */
export type HoldReason =
  /** Its run has ended, and a write of that run may still land. */
  | "writes"
  /** It waits a moment for the watch to show its own writes. */
  | "echo"
  /** Its last delivery was lost. */
  | "backoff"
  /** It keeps repeating itself. */
  | "slowed"
  | "paused"
  /** The cluster does not serve its kind, and nothing proves that its object is gone. */
  | "unserved";

/** `work` is what has been added since the key's last run was taken. */
export type KeyState =
  | { readonly is: "idle"; readonly work?: undefined }
  | { readonly is: "queued"; readonly work: PendingWork }
  | { readonly is: "running"; readonly work: PendingWork | undefined }
  | {
      readonly is: "held";
      readonly reason: HoldReason;
      readonly work: PendingWork | undefined;
      /** Set for a hold that ends by itself. */
      readonly cancel?: Cancel;
    };

export type Taken = { key: string; work: PendingWork };

export type RunEnding =
  /** The key did not need to run after all. */
  | { type: "skipped" }
  /** The run counts for nothing, so its work is added again. `backOff`: the fault may lie with this key. */
  | { type: "lost"; work: PendingWork; backOff: boolean }
  /** `echoMs`: how long to wait for the watch to show the run's writes, if it has yet to. */
  | { type: "finished"; activity: RunActivity; echoMs: number };

/**
 * Decides when each key of one controller may run. A key is any text.
 *
 * - A key that is added is taken at some later time, unless it is dropped. Adding it again before that adds no run.
 * - A key is not taken again between `take` and `done`. If it was added in that time, it is taken again afterwards.
 * - At most `concurrency` keys are `running`. A key that waits only for its writes leaves its place to another.
 * - Keys go by priority, and then in the order of their arrival. Each priority leaves one turn in eight to those below.
 */
export interface WorkQueue {
  /** The number of keys that are `running`. */
  readonly running: number;
  add(key: string, demand: Demand): void;
  /** Whether to take keys now. With a backlog it waits briefly for several free places, so that batches are fuller. */
  isWorthTaking(): boolean;
  take(): Taken | undefined;
  /** The key's run has ended, and its writes have not. Call `done` once they have. */
  awaitWrites(key: string): void;
  done(key: string, ending: RunEnding): void;
  /** Ends the key's hold, if it has one for any of these reasons. */
  release(key: string, ...reasons: Exclude<HoldReason, "writes">[]): void;
  /** Call this when the answers of `gate` or `concurrency` may have changed. */
  reconsider(): void;
  /** The key's object has a new spec. That is a real change, which must not wait behind a slowed loop. */
  noteNewSpec(key: string): void;
  /** Forgets the key's pending work, holds and history. A run in progress keeps the key until `done`. */
  drop(key: string): void;
  /** Frees what is remembered about keys that have gone quiet. */
  tidy(): void;

  stateOf(key: string): KeyState;
  /** Every key that is not idle. */
  states(): Iterable<[string, KeyState]>;
  /** The time for which the key's loop is slowed after each run, or 0. */
  slowedBy(key: string): number;
  /** How many deliveries of the key were lost in a row, not counting faults of the whole link. */
  lossesOf(key: string): number;
}

export interface WorkQueueOptions {
  clock: Clock;
  concurrency(): number;
  /** Asked when a key's turn has come. A key that it holds back keeps its work until `reconsider`. */
  gate(key: string): "paused" | "unserved" | undefined;
  /** `take` may now give a key. */
  onReady(): void;
  /** A key that had no pending work has got some. */
  onAdded(): void;
}

const IDLE: KeyState = { is: "idle" };
const GATHER_MS = 25;
/** Short enough that work resumes soon after a fault has ended. */
const MAX_BACKOFF_MS = 10_000;

export function createWorkQueue({ clock, concurrency, gate, onReady, onAdded }: WorkQueueOptions): WorkQueue {
  const states = new Map<string, KeyState>();
  const lines = new Lines();
  const streaks = new Map<string, Streak>();
  const losses = new Map<string, number>();
  let running = 0;
  let gatherUntil: number | undefined;

  const stateOf = (key: string): KeyState => states.get(key) ?? IDLE;

  /** The one place where a key changes state, so that the lines and the count of runs cannot disagree with it. */
  function move(key: string, next: KeyState): void {
    const previous = stateOf(key);
    if (previous.is === "running") running--;
    if (previous.is === "held" && (next.is !== "held" || next.cancel !== previous.cancel)) previous.cancel?.();
    if (next.is === "running") running++;
    if (next.is === "idle") states.delete(key);
    else states.set(key, next);

    lines.place(key, next.is === "queued" ? priorityOf(next.work) : undefined);
    if (next.is === "queued" || (previous.is === "running" && next.is !== "running")) onReady();
  }

  function resume(key: string): void {
    const { work } = stateOf(key);
    move(key, work ? { is: "queued", work } : IDLE);
  }

  function holdFor(key: string, reason: HoldReason, ms: number): void {
    move(key, { is: "held", reason, work: stateOf(key).work, cancel: clock.after(ms, () => resume(key)) });
  }

  function add(key: string, demand: Demand): void {
    const state = stateOf(key);
    if (!state.work) onAdded();
    const work = state.work ?? newWork(clock.now());
    addDemand(work, demand);
    move(key, state.is === "idle" ? { is: "queued", work } : { ...state, work });
  }

  function release(key: string, ...reasons: HoldReason[]): void {
    const state = stateOf(key);
    if (state.is === "held" && reasons.includes(state.reason)) resume(key);
  }

  function retry(key: string, work: PendingWork, backOff: boolean): void {
    for (const cause of work.causes) add(key, { cause, urgent: work.urgent });
    if (backOff) {
      const count = (losses.get(key) ?? 0) + 1;
      losses.set(key, count);
      holdFor(key, "backoff", backoff(count, 100, MAX_BACKOFF_MS, clock.random()));
    } else resume(key);
  }

  function finish(key: string, activity: RunActivity, echoMs: number): void {
    losses.delete(key);
    const { streak, delayMs } = judgeRun(streaks.get(key), activity, clock.now());
    if (streak) streaks.set(key, streak);
    else streaks.delete(key);
    if (delayMs > 0) holdFor(key, "slowed", delayMs);
    else if (echoMs > 0) holdFor(key, "echo", echoMs);
    else resume(key);
  }

  return {
    get running() {
      return running;
    },
    add,
    release,
    stateOf,
    states: () => states,

    isWorthTaking() {
      const free = concurrency() - running;
      if (free <= 0) return false;
      // Runs end one by one, and refilling each place at once would make batches of one. So wait for a quarter of
      // the places. A key that finds room, with none ahead of it, never waits.
      const wanted = Math.min(concurrency() / 4, lines.size);
      if (free >= wanted || clock.now() >= (gatherUntil ?? Number.POSITIVE_INFINITY)) {
        gatherUntil = undefined;
        return true;
      }
      if (gatherUntil === undefined) {
        gatherUntil = clock.now() + GATHER_MS;
        // A timer can fire a little early by the monotonic clock.
        clock.after(GATHER_MS + 2, onReady);
      }
      return false;
    },

    take() {
      while (running < concurrency() && lines.size > 0) {
        const key = lines.next() as string;
        const work = stateOf(key).work as PendingWork;
        const reason = gate(key);
        move(key, reason ? { is: "held", reason, work } : { is: "running", work: undefined });
        if (!reason) return { key, work };
      }
      return undefined;
    },

    awaitWrites: (key) => move(key, { is: "held", reason: "writes", work: stateOf(key).work }),

    done(key, ending) {
      if (ending.type === "skipped") resume(key);
      else if (ending.type === "lost") retry(key, ending.work, ending.backOff);
      else finish(key, ending.activity, ending.echoMs);
    },

    reconsider() {
      for (const key of states.keys()) release(key, "paused", "unserved");
      onReady();
    },

    noteNewSpec(key) {
      if (streaks.get(key)?.rewritesItself) return;
      streaks.delete(key);
      release(key, "slowed", "backoff");
    },

    drop(key) {
      const state = stateOf(key);
      streaks.delete(key);
      losses.delete(key);
      move(key, state.is !== "queued" && isInProgress(state) ? { ...state, work: undefined } : IDLE);
    },

    tidy() {
      for (const [key, { until }] of streaks) if (until < clock.now()) streaks.delete(key);
    },

    slowedBy(key) {
      const streak = streaks.get(key);
      return streak && clock.now() < streak.until ? streak.delayMs : 0;
    },

    lossesOf: (key) => losses.get(key) ?? 0,
  };
}

/** Whether the key is between `take` and `done`. */
export function isInProgress(state: KeyState): boolean {
  return state.is === "running" || (state.is === "held" && state.reason === "writes");
}
