// Upstream decodes a template into Go's structs and hashes what it encodes from them. That round trip drops the empty
// fields that are not pointers, adds the structs that were left out, and respells quantities. It gives the "Go form".
import { parseQuantity } from "../../../index.ts";
import { canonicalJson } from "../engine/hash.ts";
import { goQuantity } from "./go-quantity.ts";
import { GO_TYPES } from "./go-types.ts";

export interface GoFormOptions {
  /** Drop the fields that Kubernetes added after 1.22, as upstream does. Otherwise they are kept as written. */
  dropNewerFields?: boolean;
  /** Give quantities as amounts, so that `1Gi` equals `1073741824`. Such a form is only good for comparing. */
  amounts?: boolean;
}

interface Field {
  name: string;
  type: string;
  always: boolean;
}

const ZERO_VALUES: Record<string, unknown> = { string: "", int: 0, bool: false, IntOrString: 0, Time: null };
const parsedTypes = new Map<string, Field[]>();

/** The Go form of a value of one of the `GO_TYPES`. A part of the wrong type is kept, for the API server to refuse. */
export function goForm<T>(type: string, value: T, options: GoFormOptions = {}): T {
  return convert(type, value, options) as T;
}

/** A Go form as Go encodes a struct: the fields in their declared order, and only the keys of maps sorted. */
export function goJson(type: string, form: unknown): string {
  const inner = type.replace(/^(\*|\[\])/, "");
  if (Array.isArray(form)) return `[${form.map((item) => goJson(inner, item)).join(",")}]`;
  if (!isObject(form) || !(inner in GO_TYPES)) return canonicalJson(form);
  const stated = fieldsOf(inner).filter(({ name }) => name in form);
  return `{${stated.map((field) => `"${field.name}":${goJson(field.type, form[field.name])}`).join(",")}}`;
}

function convert(type: string, value: unknown, options: GoFormOptions): unknown {
  const absent = value === undefined || value === null;
  if (type.startsWith("*")) return absent ? null : convert(type.slice(1), value, options);
  if (type.startsWith("[]")) {
    return Array.isArray(value) ? value.map((item) => convert(type.slice(2), item, options)) : (value ?? null);
  }
  if (type.startsWith("{}")) {
    if (!isObject(value)) return value ?? null;
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, convert(type.slice(2), item, options)]));
  }
  if (type === "Quantity") {
    const quantity = goQuantity(value ?? "0");
    return options.amounts ? (parseQuantity(quantity)?.toString() ?? quantity) : quantity;
  }
  if (!(type in GO_TYPES)) return value ?? ZERO_VALUES[type];
  return absent || isObject(value) ? convertStruct(type, value ?? {}, options) : value;
}

function convertStruct(type: string, value: Record<string, unknown>, options: GoFormOptions): object {
  const fields = fieldsOf(type);
  const known = fields
    .filter((field) => field.always || !isOmitted(field.type, value[field.name]))
    .map((field) => [field.name, convert(field.type, value[field.name], options)]);
  const newer = Object.entries(value).filter(
    ([name, field]) => field !== null && field !== undefined && !fields.some((other) => other.name === name),
  );
  return Object.fromEntries(options.dropNewerFields ? known : [...known, ...newer]);
}

/** Go's `omitempty`, which leaves out no struct. */
function isOmitted(type: string, value: unknown): boolean {
  const absent = value === undefined || value === null;
  if (type.startsWith("*")) return absent;
  if (/^(\[\]|\{\})/.test(type)) return absent || (typeof value === "object" && Object.keys(value).length === 0);
  return ["string", "int", "bool"].includes(type) && (absent || value === ZERO_VALUES[type]);
}

/** Parsed on first use, which keeps the work out of the Worker's start-up. */
export function fieldsOf(type: string): Field[] {
  let fields = parsedTypes.get(type);
  if (!fields) {
    fields = (GO_TYPES[type]?.match(/\S+/g) ?? []).map((text) => {
      const [name = "", fieldType = "string"] = text.replace("!", "").split(":");
      return { name, type: fieldType, always: text.endsWith("!") };
    });
    parsedTypes.set(type, fields);
  }
  return fields;
}

function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
