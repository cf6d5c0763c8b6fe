import { type ApiError, ignoring, isApiError } from "../../kube/errors.ts";
import { describeRef, type ObjectRef } from "./manifest.ts";
import { type AppliedObject, type AppliedSet, ApplySetError } from "./types.ts";

/** The API server's answers that trying again does not change, unless somebody mends their cause. */
const LASTING_CODES = new Set([400, 403, 405, 413, 422]);

/** Turns the cluster's refusal into that object's result. A failure of the link says nothing about it, and is thrown. */
export async function attempt<T>(ref: ObjectRef, work: () => Promise<T>): Promise<T | AppliedObject> {
  try {
    return await work();
  } catch (error) {
    if (!isRefusal(error)) throw error;
    return { ...ref, health: isLasting(error) ? "failed" : "progressing", message: error.message, error };
  }
}

export function isRefusal(error: unknown): error is ApiError {
  return isApiError(error) && error.reason !== "Unavailable" && error.reason !== "UnknownOutcome";
}

/** For a read that the relay need not be allowed. Gives `undefined` if it is not, or if the kind is not served. */
export function ifReadable<T>(read: Promise<T>): Promise<T | undefined> {
  return read.catch(ignoring("Forbidden", "Refused", "NotServed"));
}

/** For a read that is not worth failing for. */
export function unlessRefused<T>(read: Promise<T>): Promise<T | undefined> {
  return read.catch((error: unknown) => {
    if (!isRefusal(error)) throw error;
    return undefined;
  });
}

export function isLasting({ code, reason, causes = [] }: ApiError): boolean {
  // Once the Namespace has gone, the set can make it again.
  if (causes.some((cause) => cause.reason === "NamespaceTerminating")) return false;
  // An apply that does not fit its kind's schema is answered with a 500 that gives no reason.
  return LASTING_CODES.has(code) || reason === "NotOwned" || (code === 500 && reason === "Unknown");
}

export function conclude(objects: AppliedObject[], recheckAfterMs?: number): AppliedSet {
  const describe = (object: AppliedObject, others: number): string => {
    const named = object.error?.reason === "NotOwned" ? object.message : `${describeRef(object)}: ${object.message}`;
    return `${named}${others > 0 && !object.hook ? ` (and ${others} more)` : ""}`;
  };
  const refused = objects.filter(({ error }) => error);
  const failed = objects.filter(({ health }) => health === "failed");
  const unhealthy = [failed, refused, objects.filter(({ health }) => health !== "healthy")].find(([first]) => first);
  const rechecks = [recheckAfterMs, ...objects.map((one) => one.recheckAfterMs)].filter((ms) => ms !== undefined);
  const [worst] = unhealthy ?? [];
  const set = {
    health: worst?.health ?? "healthy",
    message: worst && describe(worst, (unhealthy?.length ?? 1) - 1),
    objects,
    recheckAfterMs: rechecks.length > 0 ? Math.min(...rechecks) : undefined,
  };
  const [first] = refused;
  if (first?.error) throw new ApplySetError(set, first.error, describe(first, refused.length - 1));
  return set;
}
