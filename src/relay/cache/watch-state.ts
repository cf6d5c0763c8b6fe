// What an informer does next. It lists, and then watches from the list's resourceVersion. When a watch ends or is
// refused, the informer verifies that the server has not gone back in time, and watches again from where it was. It
// lists again when that place is lost, and after a broken connection, since etcd may have been restored meanwhile and
// have overtaken our version again.
import { isApiError } from "../../kube/errors.ts";
import { backoff } from "../clock.ts";

/** `failures` counts those in a row, and `waitMs` is the pause before the step. */
export type WatchState =
  | { step: "list"; failures: number; waitMs: number }
  | { step: "verify"; failures: number; waitMs: number }
  | { step: "watch"; failures: number };

export type WatchInput =
  | { type: "listed" }
  /** The server's version is not behind ours. */
  | { type: "verified" }
  /** The server's version is behind ours, so etcd was restored from an older copy. */
  | { type: "rewound" }
  /** Somebody needs a fresh list. */
  | { type: "relist" }
  /** The server ended the watch. `healthy`: the watch had delivered events, or had been open for a while. */
  | { type: "ended"; healthy: boolean }
  | { type: "failed"; error: unknown; healthy: boolean };

export const FIRST_STATE: WatchState = { step: "list", failures: 0, waitMs: 0 };

const UNSERVED_POLL_MS = 3000;
const MAX_WAIT_MS = 10_000;
/**
 * Refusals that have nothing to do with our place in the watch. Any other might recur at that place for ever, as the
 * 500 does for an event whose previous value etcd has compacted.
 */
const PASSING = [401, 403, 429, 503, 504];

export function stepWatch(state: WatchState, event: WatchInput, random: number): WatchState {
  switch (event.type) {
    case "listed":
    case "verified":
      return { step: "watch", failures: state.failures };
    case "rewound":
    case "relist":
      return { step: "list", failures: state.failures, waitMs: 0 };
    case "ended": {
      if (event.healthy) return { step: "verify", failures: 0, waitMs: 0 };
      // A server that ends every watch at once must not be asked in a tight loop.
      const failures = state.failures + 1;
      return { step: "verify", failures, waitMs: backoff(failures, 50, 5000, random) };
    }
    case "failed":
      return afterFailure(state.step, event.healthy ? 1 : state.failures + 1, event.error, random);
  }
}

function afterFailure(step: WatchState["step"], failures: number, error: unknown, random: number): WatchState {
  if (isApiError(error, "NotServed")) {
    return { step: "list", failures, waitMs: backoff(failures, 250, UNSERVED_POLL_MS, random) };
  }
  if (hasLostItsPlace(error)) {
    return { step: "list", failures, waitMs: failures === 1 ? 0 : backoff(failures, 100, MAX_WAIT_MS, random) };
  }
  const passing = step !== "list" && isApiError(error) && PASSING.includes(error.code);
  const asked = isApiError(error) ? (error.retryAfterMs ?? 0) : 0;
  const waitMs = Math.max(asked, backoff(failures, 250, MAX_WAIT_MS, random));
  return { step: passing ? "verify" : "list", failures, waitMs };
}

/** Whether the server says that our version is too old, or too new. Both are routine, and a list cures them. */
export function hasLostItsPlace(error: unknown): boolean {
  return (
    isApiError(error) &&
    (error.code === 410 || (error.causes ?? []).some(({ reason }) => reason === "ResourceVersionTooLarge"))
  );
}
