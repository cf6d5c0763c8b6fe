// Turns the end of a handler into the report that the relay gets.
import { ApiError, messageOf, SchemaError } from "../../kube/errors.ts";
import { resourceName } from "../../kube/kind.ts";
import type { KubeObject } from "../../kube/object.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Query } from "../../protocol/query.ts";
import { Ack } from "../../protocol/run.ts";
import { type Result, RetryError, TerminalError } from "../declare/result.ts";
import type { Ending } from "./schedule.ts";

/** The part of an acknowledgement that a run knows by itself. Its Reconciler adds the timer and the storage. */
export interface RunReport
  extends Ending,
    Pick<
      Ack,
      "fault" | "timedOut" | "attempt" | "calls" | "reads" | "watched" | "applied" | "seenEchoes" | "samples" | "events"
    > {
  stack?: string | undefined;
}

/** Why a run's signal is aborted when a newer run of the same key arrives. */
export const SUPERSEDED = new Error("a newer run took over");

/** Why a run's signal is aborted when it has waited too long for its turn to read. The relay delivers the key again. */
export const SHORT_OF_MEMORY = new Error(
  "other runs hold the Worker's memory for large reads: narrow the lists, or lower the controller's concurrency",
);

/** Why a run's signal is aborted when it passes its time limit. */
export class RunTimeout extends Error {
  constructor(timeoutMs: number) {
    super(`timed out after ${timeoutMs} ms`);
  }
}

export function reportResult(result: Result | undefined): RunReport {
  if (result === undefined || result.next === "event") return { outcome: "success" };
  if (result.next === "after" && Number.isFinite(result.ms))
    return result.ms > 0 ? { outcome: "success", delayMs: result.ms } : { outcome: "continue" };
  if (result.next === "backoff") return { outcome: "requeue" };
  if (result.next === "now") return { outcome: "continue" };
  throw new TerminalError("a handler must return nothing, requeueAfter(), requeue() or continueNow()");
}

/** `subject` is the object that was being reconciled. */
export function reportFailure(
  error: unknown,
  subject: KubeObject | undefined,
  redact: (text: string) => string,
): RunReport {
  const text = redact(messageOf(error)).slice(0, LIMITS.errorLength);
  if (error === SUPERSEDED) return { outcome: "lost", error: text };
  if (error === SHORT_OF_MEMORY) return { outcome: "lost", error: text, fault: "memory" };
  // The subject fails its schema until it changes, and a change runs the key again. Another object may be mended
  // without waking this key, so that failure is retried.
  const subjectIsInvalid = error instanceof SchemaError && subject !== undefined && error.uid === subject.metadata.uid;
  const stack = error instanceof Error && error.stack ? redact(error.stack).slice(0, 4000) : undefined;
  if (error instanceof TerminalError || subjectIsInvalid) return { outcome: "terminal", error: text, stack };
  const delayMs = error instanceof RetryError || error instanceof ApiError ? error.retryAfterMs : undefined;
  return {
    outcome: "error",
    error: text,
    delayMs: Number.isFinite(delayMs) ? delayMs : undefined,
    timedOut: error instanceof RunTimeout || undefined,
    stack,
  };
}

/** Past the limit of tracked reads for a kind, one read of the whole kind stands for them all. */
export function boundedReads(reads: Query[]): Query[] {
  if (reads.length <= LIMITS.readsPerKind) return reads;
  const byKind = Map.groupBy(reads, ({ resource }) => resourceName(resource));
  return [...byKind.values()].flatMap((group) =>
    group.length > LIMITS.readsPerKind ? group.slice(0, 1).map(({ resource }) => ({ resource })) : group,
  );
}

/**
 * The report itself if the relay can decode it, and otherwise a failure that names the value at fault. Reads, Events
 * and samples hold what a controller passed in, and the relay would redeliver for ever a key whose answer it cannot read.
 */
export function decodable(report: RunReport): RunReport {
  const [issue] = Ack.safeParse(report).error?.issues ?? [];
  if (!issue) return report;
  const { outcome, error, fault, attempt, calls } = report;
  if (outcome === "lost") return { outcome, error, fault, attempt, calls };
  const problem = `the run recorded a value that cannot be reported, at ${issue.path.join(".")}: ${issue.message}`;
  return { outcome: "error", error: [problem, error].filter(Boolean).join("; "), attempt, calls };
}
