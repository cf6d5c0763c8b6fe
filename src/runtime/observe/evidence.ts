import type { Evidence } from "../../protocol/evidence.ts";

/**
 * The evidence to store after a run that failed. `before` is that of the same object's last failure, if it has not
 * succeeded since. A repeat of that failure is kept as it was unless the row is `rewritten` anyway, so that an object
 * which fails on every event costs no more rows than its backoff does.
 */
export function nextEvidence(before: Evidence | undefined, now: Omit<Evidence, "since">, rewritten: boolean): Evidence {
  const repeats = before?.error === now.error && before.stack === now.stack && before.code === now.code;
  return repeats && !rewritten ? before : { ...now, since: before?.since ?? now.at };
}
