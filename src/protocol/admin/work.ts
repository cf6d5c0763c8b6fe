import { own } from "../../kube/object.ts";
import type { ControllerStatus, RelayStatus } from "../reports.ts";

// The figures that add up over controllers and clusters. The Worker, the command and the dashboard share them.

export interface Work {
  objects: number;
  failing: number;
  waiting: number;
  queued: number;
  running: number;
}

/** The last ten minutes in steps of ten seconds, oldest first. */
export type Activity = Record<"runs" | "errors" | "totalMs", number[]>;

const FIELDS = ["runs", "errors", "totalMs"] as const;
const STEPS = 60;
const STEP_MS = 10_000;

/** A controller, or all those of one group, with their figures added up. */
export interface ControllerRow {
  name: string;
  parts: ControllerStatus[];
  work: Work;
  activity: Activity;
}

/** The controllers that `partOf` puts in one group, as ORC's are, share a row. */
export function controllerRows({ controllers, now }: RelayStatus, partOf?: Record<string, string>): ControllerRow[] {
  return [...Map.groupBy(controllers, ({ name }) => own(partOf, name) ?? name)].map(([name, parts]) => ({
    name,
    parts,
    work: totalWork(parts.map(workOf)),
    activity: totalActivity(parts.map((part) => activityOf(part, now))),
  }));
}

export function workOf({ objects, failingCount, waitingCount, queued, running }: ControllerStatus): Work {
  return { objects, failing: failingCount, waiting: waitingCount, queued, running };
}

/** Steps are placed by their distance from the relay's own `now`, as the clocks of two clusters may differ. */
export function activityOf({ activity: steps }: ControllerStatus, now: number): Activity {
  const activity = totalActivity([]);
  for (const step of steps) {
    const place = STEPS - 1 - (Math.floor(now / STEP_MS) - Math.floor(step.at / STEP_MS));
    if (place >= 0 && place < STEPS) for (const field of FIELDS) activity[field][place] = Math.round(step[field]);
  }
  return activity;
}

export function totalActivity(all: readonly Activity[]): Activity {
  const total = (field: keyof Activity): number[] =>
    Array.from({ length: STEPS }, (_, i) => all.reduce((sum, one) => sum + (one[field][i] ?? 0), 0));
  return { runs: total("runs"), errors: total("errors"), totalMs: total("totalMs") };
}

export function totalWork(all: readonly Work[]): Work {
  const total = (field: keyof Work): number => all.reduce((sum, one) => sum + one[field], 0);
  return {
    objects: total("objects"),
    failing: total("failing"),
    waiting: total("waiting"),
    queued: total("queued"),
    running: total("running"),
  };
}
