import { deepEqual, isRecord, own } from "./object.ts";

/** The JSON merge patch that turns `before` into `after`. */
export function mergePatchBetween(before: object, after: object): Record<string, unknown> {
  const [from, to] = [before, after] as Record<string, unknown>[];
  const changes: [string, unknown][] = [];
  for (const key of new Set([...Object.keys(before), ...Object.keys(after)])) {
    const [old, value] = [own(from, key), own(to, key)];
    if (deepEqual(old, value)) continue;
    changes.push([key, isRecord(old) && isRecord(value) ? mergePatchBetween(old, value) : (value ?? null)]);
  }
  return Object.fromEntries(changes);
}
