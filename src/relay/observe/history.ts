import type { ControllerStatus, RunRecord } from "../../protocol/reports.ts";
import type { Key } from "../../protocol/run.ts";
import type { Clock } from "../clock.ts";
import { shortened } from "../run/dispatcher.ts";

type Totals = Pick<ControllerStatus, "runs" | "errors" | "activity">;

/** The latest runs of all keys, and counts for each controller. It lives in memory, and starts afresh with the relay. */
export interface History {
  add(record: RunRecord): void;
  /** Newest first. */
  latest(count: number, key?: Key): RunRecord[];
  totals(controller: string): Totals;
}

const MAX_RUNS = 4000;
/** So that one busy key does not push out the rest. */
const MAX_RUNS_PER_KEY = 20;
const STEP_MS = 10_000;
const STEPS = 60;

export function createHistory(clock: Clock): History {
  const all = new Set<RunRecord>();
  const byKey = new Map<string, RunRecord[]>();
  const totals = new Map<string, Totals>();
  const idOf = ({ controller, namespace = "", name }: Key): string => `${controller}/${namespace}/${name}`;

  function dropOldest(id: string): void {
    const runs = byKey.get(id) ?? [];
    all.delete(runs.shift() as RunRecord);
    if (runs.length === 0) byKey.delete(id);
  }

  return {
    add(whole) {
      const record = shortened(whole);
      const id = idOf(record);
      const runs = byKey.get(id) ?? [];
      byKey.set(id, runs);
      runs.push(record);
      all.add(record);
      if (runs.length > MAX_RUNS_PER_KEY) dropOldest(id);
      if (all.size > MAX_RUNS) dropOldest(idOf(all.values().next().value as RunRecord));

      const total = totals.get(record.controller) ?? { runs: 0, errors: 0, activity: [] };
      totals.set(record.controller, total);
      const at = Math.floor(clock.wall() / STEP_MS) * STEP_MS;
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
    },

    latest: (count, key) => (key ? (byKey.get(idOf(key)) ?? []) : [...all]).slice(-count).reverse(),

    totals(controller) {
      const { runs = 0, errors = 0, activity = [] } = totals.get(controller) ?? {};
      const first = (Math.floor(clock.wall() / STEP_MS) - STEPS + 1) * STEP_MS;
      const steps = Array.from({ length: STEPS }, (_, i) => first + i * STEP_MS);
      return {
        runs,
        errors,
        activity: steps.map((at) => activity.find((step) => step.at === at) ?? { at, runs: 0, errors: 0, totalMs: 0 }),
      };
    },
  };
}
