// The health of a kind that has no rule of its own, by the conditions that operators commonly write.
import { findCondition } from "./conditions.ts";
import {
  behind,
  type Condition,
  type Conditioned,
  condition,
  conditionsOf,
  describe,
  failed,
  HEALTHY,
  type HealthVerdict,
  isStale,
  progressing,
} from "./health-verdict.ts";

/** A condition that is `False` for one of these reasons stays so until somebody edits the object. */
const TERMINAL_REASONS = ["InvalidSpec", "InvalidConfiguration", "UnrecoverableError", "ProgressDeadlineExceeded"];
/** Operators that copy a Deployment leave `Progressing` true when they have finished, and say so in its reason. */
const FINISHED = /(?<!Not)(Available|Completed?|Succeeded|Success(ful)?|Ready)$/;

export function readiness(object: Conditioned): HealthVerdict {
  const unready = condition(object, "Ready", "False") ?? condition(object, "Ready", "Unknown");
  return staleConditions(object) ?? (unready ? progressing(describe(unready)) : HEALTHY);
}

export function byConvention(object: Conditioned): HealthVerdict {
  const stale = staleConditions(object);
  if (stale) return stale;
  const conditions = conditionsOf(object).filter((one) => !isStale(object, one.observedGeneration || undefined));
  const is = (type: string, ...statuses: string[]): Condition | undefined =>
    conditions.find((one) => one.type === type && statuses.includes(one.status ?? ""));
  const ready = is("Ready", "True");
  // Nothing runs, so the other conditions tell of what ran before.
  if (ready?.reason === "ScaledToZero") return HEALTHY;

  const terminal = conditions.find(
    ({ status, reason }) => status === "False" && TERMINAL_REASONS.includes(reason ?? ""),
  );
  // Some operators keep the conditions of past failures beside a newer `Ready`.
  const failure = ready ? undefined : (terminal ?? is("Failed", "True") ?? is("Error", "True"));
  if (failure) return failed(named(failure));

  const progress = is("Progressing", "True");
  const obstacle =
    is("Ready", "False", "Unknown") ??
    (ready ? undefined : is("Available", "False", "Unknown", "Degraded")) ??
    is("Degraded", "True") ??
    is("Healthy", "False") ??
    is("Reconciled", "False") ??
    (ready || FINISHED.test(progress?.reason ?? "") ? undefined : progress);
  return obstacle ? progressing(named(obstacle)) : HEALTHY;
}

/** With no message, a reason alone may say nothing, as Redkey's `StatusAggregated` does. */
function named(one: Condition): string {
  return one.reason && !one.message ? `${one.reason} (${one.type} is ${one.status})` : describe(one);
}

/** Some conditions are written once and never again. So unless the main one names a generation, the newest counts. */
function staleConditions(object: Conditioned): HealthVerdict | undefined {
  const dated = conditionsOf(object).filter(({ observedGeneration }) => observedGeneration);
  const seen =
    (findCondition(dated, "Ready") ?? findCondition(dated, "Available"))?.observedGeneration ??
    Math.max(0, ...dated.map((one) => one.observedGeneration ?? 0));
  return seen > 0 && isStale(object, seen) ? behind(object, seen) : undefined;
}
