/**
 * Reads the YAML that tools render, several times faster than `yaml.ts` does. It takes only maps, lists and scalars, and
 * leaves everything else to that reader: anchors, tags, merges, repeated keys, and every mistake with its message.
 */
import { EVENT_ID, type Event, getScalarValue, parseEvents, SCALAR_STYLE } from "js-yaml";
import { LIMITS } from "../protocol/limits.ts";
import { valueOfPlainScalar } from "./scalars.ts";

/**
 * Where the two parsers differ: a line that begins with a tab, a directive or an end marker, has only blanks and a tab,
 * or is an indented `---`; blanks after the last line; and a byte order mark.
 */
const DISPUTED = /\n(?:[\t%]|\.\.\.| +(?:---|\t[ \t]*(?:\n|$)|$))|\ufeff/;

/** Gives `undefined` unless all of the text is plain. */
export function plainDocuments(text: string): unknown[] | undefined {
  if (DISPUTED.test(`\n${text}`)) return undefined;
  try {
    return documentsOf(text, parseEvents(text, { maxDepth: LIMITS.jsonDepth }).values());
  } catch {
    return undefined;
  }
}

const END = Symbol("the end of a collection");

function documentsOf(text: string, events: ArrayIterator<Event>): unknown[] {
  function next(): unknown {
    const event = events.next().value ?? decline();
    if (event.type === EVENT_ID.POP) return END;
    if (event.type === EVENT_ID.DOCUMENT || event.type === EVENT_ID.ALIAS) decline();
    if (event.anchorStart >= 0 || event.tagStart >= 0) decline();
    if (event.type === EVENT_ID.SEQUENCE) return items();
    if (event.type === EVENT_ID.MAPPING) return map();
    const source = getScalarValue(text, event);
    const value = event.style === SCALAR_STYLE.PLAIN ? valueOfPlainScalar(source) : source;
    return Number.isNaN(value) ? decline() : value;
  }
  function items(): unknown[] {
    const result: unknown[] = [];
    for (let item = next(); item !== END; item = next()) result.push(item);
    return result;
  }
  function map(): object {
    const result: Record<string, unknown> = {};
    for (let key = next(); key !== END; key = next()) {
      const name = String(key);
      if (typeof key === "object" || name === "<<" || name === "__proto__" || Object.hasOwn(result, name)) decline();
      result[name] = next();
    }
    return result;
  }

  const documents: unknown[] = [];
  for (const event of events) {
    if (event.type !== EVENT_ID.DOCUMENT) decline();
    documents.push(...items());
  }
  return documents.every((document) => typeof document === "object") ? documents : decline();
}

function decline(): never {
  throw new Error("this is not plain YAML");
}
