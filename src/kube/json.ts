import { isRecord, type KubeObject } from "./object.ts";

const MAY_HOLD_LARGE_INTEGER = /(?:^|[:,[])\s*-?\d{16}/;

/** `JSON.parse`, except that an integer beyond 2^53 becomes a `bigint` instead of being rounded. */
export function parseJson(text: string): unknown {
  // A reviver makes parsing several times slower, and few objects need one.
  if (!MAY_HOLD_LARGE_INTEGER.test(text)) return JSON.parse(text);
  return JSON.parse(text, (_key, value: unknown, context?: { source?: string }) =>
    typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(context?.source ?? "")
      ? BigInt(context?.source ?? "")
      : value,
  );
}

class Verbatim {
  readonly text: string;
  constructor(text: string) {
    this.text = text;
  }
  /** Fails as a `bigint` does, which sends `stringifyJson` down its careful path. */
  toJSON(): never {
    throw new TypeError("a verbatim value can only be written by the client");
  }
}

/** Marks compact JSON text to be sent byte for byte, where it stands in a body. */
export function verbatim(json: string): object {
  JSON.parse(json);
  if (/[\t\n\r]/.test(json)) throw new TypeError("verbatim JSON must be compact, with no tab or line break");
  return new Verbatim(json);
}

/** `JSON.stringify` that also writes `bigint` and `verbatim` values. */
export function stringifyJson(value: unknown): string {
  try {
    return JSON.stringify(value);
  } catch (error) {
    // A circular structure is a TypeError too. The careful path finds it again, and throws.
    if (error instanceof TypeError) return stringifyCarefully(value, []) ?? "null";
    throw error;
  }
}

/** Gives `undefined` for what JSON leaves out, as `JSON.stringify` does. */
function stringifyCarefully(value: unknown, ancestors: readonly unknown[]): string | undefined {
  if (typeof value === "bigint") return value.toString();
  if (value instanceof Verbatim) return value.text;
  if (ancestors.includes(value)) throw new TypeError("a circular structure cannot be written as JSON");
  const inner = (part: unknown) => stringifyCarefully(part, [...ancestors, value]);
  if (Array.isArray(value)) return `[${Array.from(value, (item) => inner(item) ?? "null").join(",")}]`;
  if (!isRecord(value) || typeof value.toJSON === "function") return JSON.stringify(value);
  const fields = Object.entries(value).flatMap(([key, field]) => {
    const text = inner(field);
    return text === undefined ? [] : `${JSON.stringify(key)}:${text}`;
  });
  return `{${fields.join(",")}}`;
}

/** Whether JSON text nests deeper than `limit`, found without parsing it. */
export function nestsDeeperThan(text: string, limit: number): boolean {
  let depth = 0;
  let inString = false;
  for (let i = 0; i < text.length; i++) {
    const char = text[i];
    if (inString) {
      if (char === "\\") i++;
      else if (char === '"') inString = false;
    } else if (char === '"') inString = true;
    else if (char === "}" || char === "]") depth--;
    else if ((char === "{" || char === "[") && ++depth > limit) return true;
  }
  return false;
}

/** Cuts an object's JSON down to its type and metadata. */
export function metadataText(text: string): string {
  const { apiVersion, kind, metadata } = parseJson(text) as KubeObject;
  return stringifyJson({ apiVersion, kind, metadata });
}
