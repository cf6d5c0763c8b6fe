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

/** `target` after a JSON merge patch. The result shares its unchanged parts with `target`. */
export function applyMergePatch(target: unknown, patch: unknown): unknown {
  if (!isRecord(patch)) return patch;
  const fields = new Map(isRecord(target) ? Object.entries(target) : []);
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) fields.delete(key);
    else if (value !== undefined) fields.set(key, applyMergePatch(fields.get(key), value));
  }
  return Object.fromEntries(fields);
}
