import { stringifyJson } from "./json.ts";
import { deepEqual, isRecord, own } from "./object.ts";

/** A side on which the field is not set has no value. */
export interface FieldChange<Value = string> {
  path: string;
  before?: Value | undefined;
  after?: Value | undefined;
}

const EXCERPT_LENGTH = 200;
/** How much an excerpt shows of what comes before the first difference. */
const LEAD = 40;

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
    // An item that is put in or taken out moves those behind it, which is no change to them.
    let tail = 0;
    while (tail < Math.min(before.length, after.length) && deepEqual(before.at(-1 - tail), after.at(-1 - tail))) tail++;
    const [was, is] = [before.slice(0, before.length - tail), after.slice(0, after.length - tail)];
    const length = Math.max(was.length, is.length);
    return Array.from({ length }, (_, i) => compare(was[i], is[i], `${path}[${i}]`)).flat();
  }
  return compare(from, to, "");
}

/** Both values as JSON. Long ones are cut down to the place where they first differ. */
export function excerpts(before: unknown, after: unknown): Omit<FieldChange, "path"> {
  const [old, next] = [before, after].map((value) => (value === undefined ? undefined : stringifyJson(value)));
  let same = 0;
  while (old && next && same < old.length && old[same] === next[same]) same++;
  const start = old === next || same < EXCERPT_LENGTH - LEAD ? 0 : same - LEAD;
  const end = start + EXCERPT_LENGTH;
  const cut = (text: string | undefined): string | undefined =>
    text && `${start > 0 ? "…" : ""}${text.slice(start, end).toWellFormed()}${text.length > end ? "…" : ""}`;
  return { before: cut(old), after: cut(next) };
}

/** The start of a value, as JSON. */
export function excerpt(value: unknown): string | undefined {
  return excerpts(undefined, value).after;
}
