import { type Duration, parseDuration } from "../../kube/duration.ts";

/** What a handler may return. Returning nothing means success, with no timer. */
export type Result = { readonly next: "after"; readonly ms: number } | { readonly next: "backoff" | "now" | "event" };

/** Succeeds, and runs again no sooner than `delay` from now, or at the next event. */
export function requeueAfter(delay: Duration): Result {
  return { next: "after", ms: Math.max(0, parseDuration(delay)) };
}

/** Runs again with backoff, as after an error, without reporting one. */
export function requeue(): Result {
  return { next: "backoff" };
}

/** Runs again at once with a fresh budget, behind the keys that are already waiting. */
export function continueNow(): Result {
  return { next: "now" };
}

/** Succeeds with no timer. For `finalize`, where returning nothing would release the finalizer. */
export function awaitChange(): Result {
  return { next: "event" };
}

/** A failure that retrying cannot cure. The key waits for its next event. */
export class TerminalError extends Error {
  override readonly name = "TerminalError";
}

/** A failure that is retried after `delay`, instead of with backoff. */
export class RetryError extends Error {
  override readonly name = "RetryError";
  readonly retryAfterMs: number;

  constructor(message: string, delay: Duration, options?: ErrorOptions) {
    super(message, options);
    this.retryAfterMs = parseDuration(delay);
  }
}
