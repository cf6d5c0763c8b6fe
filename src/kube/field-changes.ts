import { stringifyJson } from "./json.ts";
import { deepEqual, isRecord, own } from "./object.ts";

/** A side on which the field is not set has no value. */
export interface FieldChange<Value = string> {
  path: string;
  before?: Value | undefined;
  after?: Value | undefined;
}

const EXCERPT_LENGTH = 200;

/** The values that differ. Maps are compared by key, and lists by position unless `isOneValue` says otherwise. */
export function fieldChanges(
  from: unknown,
  to: unknown,
  isOneValue: (before: unknown[], after: unknown[]) => boolean = () => false,
): FieldChange<unknown>[] {
  function compare(before: unknown, after: unknown, path: string): FieldChange<unknown>[] {
    if (deepEqual(before, after)) return [];
    const [old = {}, next = {}] = [before, after];
    if (isRecord(old) && isRecord(next)) {
      const keys = Object.keys({ ...old, ...next });
      if (keys.length > 0)
        return keys.flatMap((key) => compare(own(old, key), own(next, key), path ? `${path}.${key}` : key));
    }
    if (!Array.isArray(before) || !Array.isArray(after) || isOneValue(before, after)) return [{ path, before, after }];
    const length = Math.max(before.length, after.length);
    return Array.from({ length }, (_, i) => compare(before[i], after[i], `${path}[${i}]`)).flat();
  }
  return compare(from, to, "");
}

/** The start of a value, as JSON. */
export function excerpt(value: unknown): string | undefined {
  const text = value === undefined ? undefined : stringifyJson(value);
  return text && text.length > EXCERPT_LENGTH ? `${text.slice(0, EXCERPT_LENGTH)}…` : text;
}
