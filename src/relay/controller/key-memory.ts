import type { ControllerSpec } from "../../protocol/manifest.ts";
import type { RunRecord } from "../../protocol/reports.ts";
import type { Ack, Sample } from "../../protocol/run.ts";

/** What the relay remembers of one key from its earlier runs. */
export interface KeyMemory {
  /** Fingerprints of the applies that are known to change nothing. */
  readonly applied: readonly string[];
  readonly gauges: readonly Sample[];
  /** When the key's alarm is due, on the monotonic clock. */
  readonly dueAt: number | undefined;
  /** The key's Durable Object holds storage, so it must hear of its object's deletion. */
  readonly stored: boolean;
  /** The last run, if it failed. */
  readonly failure: RunRecord | undefined;
  /** The error of a run that failed under an earlier relay, until a run finishes under this one. */
  readonly inheritedError?: string;
  /** Runs in a row whose Durable Object still had the code of an earlier deploy. */
  readonly oldCodeRuns: number;
}

/** Most keys have nothing to remember, and they all share this. */
export const BLANK: KeyMemory = {
  applied: [],
  gauges: [],
  dueAt: undefined,
  stored: false,
  failure: undefined,
  oldCodeRuns: 0,
};

export function isFailing({ failure, inheritedError }: KeyMemory): boolean {
  return failure !== undefined || inheritedError !== undefined;
}

export interface FinishedRun {
  ack: Ack;
  record: RunRecord;
  /** When the acknowledgement came, on the monotonic clock. */
  endedAt: number;
  /** The run's object existed, within the selectors of `for`. */
  selected: boolean;
  /** The run's object held the controller's finalizer. */
  heldFinalizer: boolean;
  ranOldCode: boolean;
}

const LOOK_IN_MS = 60_000;

export function afterFinishedRun(before: KeyMemory, run: FinishedRun, { metrics }: ControllerSpec): KeyMemory {
  const { ack, endedAt } = run;
  const failed = ack.outcome === "error" || ack.outcome === "terminal";
  const dealtWith = !run.selected && ack.outcome !== "error";
  const isGauge = ({ name }: Sample): boolean => metrics.some((one) => one.name === name && one.type === "gauge");
  const asked = ack.requeueAfterMs === undefined ? undefined : endedAt + ack.requeueAfterMs;
  const memory: KeyMemory = {
    applied: !failed || ack.applied?.length ? (ack.applied ?? []) : before.applied,
    gauges: dealtWith ? [] : failed ? before.gauges : (ack.samples ?? []).filter(isGauge),
    // No watch shows an object outside the selector, so the backstop looks in on it until it has been released.
    dueAt: asked ?? (dealtWith && run.heldFinalizer ? endedAt + LOOK_IN_MS : undefined),
    stored: ack.stored ?? false,
    failure: failed ? run.record : undefined,
    oldCodeRuns: run.ranOldCode ? before.oldCodeRuns + 1 : 0,
  };
  const { applied, gauges, dueAt, stored, failure, oldCodeRuns } = memory;
  const isBlank = applied.length + gauges.length + oldCodeRuns === 0 && dueAt === undefined && !stored && !failure;
  return isBlank ? BLANK : memory;
}

/** Lost deliveries in a row after which a key counts as failing. */
const TOLERATED_LOSSES = 3;

/** `losses` counts those in a row that may be the key's own fault, this one included. */
export function afterLostRun(before: KeyMemory, ack: Ack, record: RunRecord, losses: number): KeyMemory {
  const failing = ack.fault === "refused" || (ack.fault !== "link" && losses > TOLERATED_LOSSES);
  return {
    ...before,
    // The run may have stored something before it was lost.
    stored: before.stored || (ack.stored ?? true),
    failure: failing ? record : before.failure,
  };
}
