// An operator in Go decodes an object into structs, and hashes or writes what it encodes from them. That round trip
// drops the empty fields that are not pointers, adds the structs that were left out, and respells quantities. It gives
// the "Go form".
import { parseQuantity } from "../../index.ts";
import { formatQuantity } from "../../internal.ts";

/**
 * The fields of each struct. A field is `name:type`, or only `name` if it is a string. A type that starts with `*` is a
 * pointer, with `[]` a list, and with `{}` a map. A final `!` marks a field that Go writes even when it is empty.
 */
export type GoTypes = Readonly<Record<string, string>>;

export interface GoFormOptions {
  /** Drop the fields that the structs lack, as Go does. Otherwise they are kept as written. */
  dropNewerFields?: boolean;
  /** Give quantities as amounts, so that `1Gi` equals `1073741824`. Such a form is only good for comparing. */
  amounts?: boolean;
}

export interface GoStructs {
  /** The Go form of a value of one of the types. A part of the wrong type is kept, for the API server to refuse. */
  goForm<T>(type: string, value: T, options?: GoFormOptions): T;
  fieldsOf(type: string): Field[];
}

interface Field {
  name: string;
  type: string;
  always: boolean;
}

const ZERO_VALUES: Record<string, unknown> = { string: "", int: 0, bool: false, IntOrString: 0, Time: null };

export function goStructs(types: GoTypes): GoStructs {
  const parsed = new Map<string, Field[]>();

  /** Parsed on first use, which keeps the work out of the Worker's start-up. */
  function fieldsOf(type: string): Field[] {
    let fields = parsed.get(type);
    if (!fields) {
      fields = (types[type]?.match(/\S+/g) ?? []).map((text) => {
        const [name = "", fieldType = "string"] = text.replace("!", "").split(":");
        return { name, type: fieldType, always: text.endsWith("!") };
      });
      parsed.set(type, fields);
    }
    return fields;
  }

  function convert(type: string, value: unknown, options: GoFormOptions): unknown {
    const absent = value === undefined || value === null;
    if (type.startsWith("*")) return absent ? null : convert(type.slice(1), value, options);
    if (type.startsWith("[]")) {
      return Array.isArray(value) ? value.map((item) => convert(type.slice(2), item, options)) : (value ?? null);
    }
    if (type.startsWith("{}")) {
      if (!isObject(value)) return value ?? null;
      return Object.fromEntries(
        Object.entries(value).map(([key, item]) => [key, convert(type.slice(2), item, options)]),
      );
    }
    if (type === "Quantity") {
      const quantity = formatQuantity(value ?? "0") ?? value;
      return options.amounts ? (parseQuantity(quantity)?.toString() ?? quantity) : quantity;
    }
    if (!(type in types)) return value ?? ZERO_VALUES[type];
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

  return { fieldsOf, goForm: (type, value, options = {}) => convert(type, value, options) as typeof value };
}

/** Go's `omitempty`, which leaves out no struct. */
function isOmitted(type: string, value: unknown): boolean {
  const absent = value === undefined || value === null;
  if (type.startsWith("*")) return absent;
  if (/^(\[\]|\{\})/.test(type)) return absent || (typeof value === "object" && Object.keys(value).length === 0);
  return ["string", "int", "bool"].includes(type) && (absent || value === ZERO_VALUES[type]);
}

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
