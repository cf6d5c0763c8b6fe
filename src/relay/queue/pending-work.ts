import { LIMITS } from "../../protocol/limits.ts";
import type { Cause } from "../../protocol/run.ts";

/** One reason for a key to run. */
export interface Demand {
  cause: Cause;
  /** A change is urgent. A timer, an initial list or a resync is not. */
  urgent: boolean;
  /** The watch event behind the cause, if that may be the echo of a write by this relay. */
  possibleEcho?: string | undefined;
}

/** All the reasons for a key's next run. Its size is bounded however many events there are. */
export interface PendingWork {
  readonly causes: Cause[];
  /** The events behind the causes, as long as every one of them may be an echo. Otherwise `undefined`. */
  possibleEchoes: string[] | undefined;
  urgent: boolean;
  /** When the first reason arose, on the monotonic clock. */
  readonly since: number;
}

const MAX_ECHOES = 2000;

export function newWork(now: number): PendingWork {
  return { causes: [], possibleEchoes: [], urgent: false, since: now };
}

/** From the most pressing to the least. A `timer` is a requeue or a retry, and an initial list counts as a `resync`. */
export const PRIORITIES = ["change", "timer", "resync"] as const;
export type Priority = (typeof PRIORITIES)[number];

export function priorityOf({ urgent, causes }: PendingWork): Priority {
  if (urgent) return "change";
  return causes.some(({ type }) => type === "timer" || type === "continue") ? "timer" : "resync";
}

export function addDemand(work: PendingWork, { cause, urgent, possibleEcho }: Demand): void {
  work.urgent ||= urgent;
  if (possibleEcho !== undefined && work.possibleEchoes && work.possibleEchoes.length < MAX_ECHOES) {
    work.possibleEchoes.push(possibleEcho);
  } else work.possibleEchoes = undefined;

  const known = work.causes.some(
    ({ type, kind, namespace, name }) =>
      type === cause.type && kind === cause.kind && namespace === cause.namespace && name === cause.name,
  );
  // The backoff must hear of a timer, so causes that name no object always fit. There are only a few of those.
  if (!known && (work.causes.length < LIMITS.causesPerRun || cause.kind === undefined)) work.causes.push(cause);
}
