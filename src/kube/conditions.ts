import { deepEqual, timestamp } from "./object.ts";

export function findCondition<C extends { type?: string | undefined }>(
  conditions: readonly C[] | undefined,
  type: string,
): C | undefined {
  return conditions?.find((condition) => condition.type === type);
}

/**
 * A copy of `conditions` with `wanted` replacing the one of its type, or added at the end. `lastTransitionTime`
 * moves only when the status changes, or one of the fields named in `movesWith`.
 */
export function setCondition<
  C extends { type?: string | undefined; status?: string | undefined; lastTransitionTime?: string | undefined },
>(
  conditions: readonly C[] | undefined,
  wanted: NoInfer<Omit<C, "lastTransitionTime"> & { type: string }>,
  { movesWith = [] }: { movesWith?: readonly NoInfer<keyof C>[] } = {},
): C[] {
  const stored = findCondition(conditions, wanted.type);
  const next = { ...wanted, lastTransitionTime: timestamp() } as unknown as C;
  if (!stored) return [...(conditions ?? []), next];
  const same = (["status", ...movesWith] as (keyof C)[]).every((field) => deepEqual(stored[field], next[field]));
  if (same && stored.lastTransitionTime) next.lastTransitionTime = stored.lastTransitionTime;
  return (conditions ?? []).map((condition) => (condition === stored ? next : condition));
}

/** A copy of `conditions` without the one of this type. */
export function removeCondition<C extends { type?: string | undefined }>(
  conditions: readonly C[] | undefined,
  type: string,
): C[] {
  return (conditions ?? []).filter((condition) => condition.type !== type);
}
