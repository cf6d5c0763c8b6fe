import type { ControllerStatus, RunRecord } from "../../protocol/reports.ts";
import type { Key } from "../../protocol/run.ts";
import type { Clock } from "../clock.ts";
import { shortened } from "../run/dispatcher.ts";

type Totals = Pick<ControllerStatus, "runs" | "errors" | "activity">;

const MAX_RUNS = 4000;
/** So that one busy key does not push out the rest. */
const MAX_RUNS_PER_KEY = 20;
const STEP_MS = 10_000;
const STEPS = 60;

/** The latest runs of all keys, and counts for each controller. It lives in memory, and starts afresh with the relay. */
export class History {
  readonly #clock: Clock;
  readonly #all = new Set<RunRecord>();
  readonly #byKey = new Map<string, RunRecord[]>();
  readonly #totals = new Map<string, Totals>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  add(whole: RunRecord): void {
    const record = shortened(whole);
    const id = idOf(record);
    const runs = this.#byKey.get(id) ?? [];
    this.#byKey.set(id, runs);
    runs.push(record);
    this.#all.add(record);
    if (runs.length > MAX_RUNS_PER_KEY) this.#dropOldest(id);
    if (this.#all.size > MAX_RUNS) this.#dropOldest(idOf(this.#all.values().next().value as RunRecord));

    const total = this.#totals.get(record.controller) ?? { runs: 0, errors: 0, activity: [] };
    this.#totals.set(record.controller, total);
    const at = Math.floor(this.#clock.wall() / STEP_MS) * STEP_MS;
    let step = total.activity.at(-1);
    if (step?.at !== at) {
      step = { at, runs: 0, errors: 0, totalMs: 0 };
      total.activity = [...total.activity.slice(1 - STEPS), step];
    }
    step.totalMs += record.durationMs;
    for (const count of [total, step]) {
      count.runs++;
      if (record.outcome === "error" || record.outcome === "terminal") count.errors++;
    }
  }

  /** Newest first. */
  latest(count: number, key?: Key): RunRecord[] {
    return (key ? (this.#byKey.get(idOf(key)) ?? []) : [...this.#all]).slice(-count).reverse();
  }

  totals(controller: string): Totals {
    const { runs = 0, errors = 0, activity = [] } = this.#totals.get(controller) ?? {};
    const first = (Math.floor(this.#clock.wall() / STEP_MS) - STEPS + 1) * STEP_MS;
    const steps = Array.from({ length: STEPS }, (_, i) => first + i * STEP_MS);
    return {
      runs,
      errors,
      activity: steps.map((at) => activity.find((step) => step.at === at) ?? { at, runs: 0, errors: 0, totalMs: 0 }),
    };
  }

  #dropOldest(id: string): void {
    const runs = this.#byKey.get(id) ?? [];
    this.#all.delete(runs.shift() as RunRecord);
    if (runs.length === 0) this.#byKey.delete(id);
  }
}

function idOf({ controller, namespace = "", name }: Key): string {
  return `${controller}/${namespace}/${name}`;
}
