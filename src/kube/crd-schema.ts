import * as z from "zod";
import type { JSONSchemaProps } from "./api-types.ts";
import { withChecks } from "./crd-checks.ts";
import { toRe2 } from "./crd-pattern.ts";
import { mergeOptions } from "./crd-union.ts";
import { deepEqual, own } from "./object.ts";

type Schema = z.core.$ZodType;
type Def = z.core.$ZodTypes["_zod"]["def"];

/** Where a schema stands: the path of its field, and the schemas that contain it. */
interface Place {
  path: string;
  within: readonly Schema[];
}

const PRESERVE = "x-kubernetes-preserve-unknown-fields";

/** What `.meta()` may pass on to the CRD. */
export const META_KEYWORDS: ReadonlySet<string> = new Set([
  ...["description", "title", "example", "externalDocs", "format", "pattern", "enum", "required"],
  ...["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength"],
  ...["minItems", "maxItems", "minProperties", "maxProperties", "allOf", "anyOf", "oneOf", "not"],
  ...["embedded-resource", "int-or-string", "list-map-keys", "list-type", "map-type", "validations"].map(
    (name) => `x-kubernetes-${name}`,
  ),
  PRESERVE,
]);

const REWRITES = "objects are validated but never rewritten, so convert the value where you use it";
const ADVICE: Record<string, string> = {
  bigint: "use schemas.int64(), because small integers arrive as numbers",
  catch: REWRITES,
  custom: "use schemas.embedded<T>() or z.unknown()",
  date: "use z.iso.datetime()",
  intersection: "join objects with .extend()",
  map: "use z.record()",
  null: "use .nullable() on another type",
  pipe: REWRITES,
  set: 'use z.array().meta({ "x-kubernetes-list-type": "set" })',
  transform: REWRITES,
  tuple: "use z.array() or z.object()",
};

/** The structural schema of an object with these fields. Errors name a field by its path from `name`. */
export function structuralSchema(name: string, fields: Readonly<Record<string, Schema>>): JSONSchemaProps {
  return objectOf(fields, { path: name, within: [] });
}

function fail({ path }: Place, problem: string, field?: string): never {
  throw new TypeError(`${field ? `${path}.${field}` : path} cannot be expressed in a CRD: ${problem}`);
}

function convert(schema: Schema, { path, within }: Place): JSONSchemaProps {
  const place = { path, within: [...within, schema] };
  // A getter can build a new schema at every level, so depth is the only sign of some cycles.
  if (within.includes(schema) || within.length > 300) fail(place, "it is recursive; end the cycle with z.unknown()");
  const meta = metaOf(schema, place);
  const def = schema._zod.def as Def;
  const opaque = meta[PRESERVE] && ["union", "custom", "lazy", "tuple", "intersection"].includes(def.type);
  const json = opaque ? meta : { ...convertBare(schema, def, place), ...meta };
  checkListKeys(json, place);
  return json;
}

function convertBare(schema: Schema, def: Def, place: Place): JSONSchemaProps {
  const refuse = (problem: string, field?: string) => fail(place, problem, field);
  if ("coerce" in def && def.coerce) refuse(`it is coerced; ${REWRITES}`);
  switch (def.type) {
    case "string":
    case "number":
    case "boolean":
      return withChecks({ type: def.type }, schema, refuse);
    case "template_literal": {
      const pattern = toRe2(schema._zod.pattern ?? /(?:)/, (what) => refuse(`its pattern would need ${what}`));
      return { type: "string", pattern };
    }
    case "enum":
    case "literal":
      return enumOf([...(schema._zod.values ?? [])], place);
    case "any":
    case "unknown":
      return { [PRESERVE]: true };
    case "array": {
      const items = convert(def.element, { ...place, path: `${place.path}[]` });
      return withChecks({ type: "array", items }, schema, refuse);
    }
    case "object": {
      const rest = def.catchall?._zod.def.type ?? "never";
      if (rest === "never") return objectOf(def.shape, place);
      if (rest === "unknown" || rest === "any") return { ...objectOf(def.shape, place), [PRESERVE]: true };
      return refuse("an object cannot have both named fields and a typed catchall; use z.looseObject() or z.record()");
    }
    case "record":
      return recordOf(def, place);
    case "union":
      return unionOf(def.options, place);
    case "optional":
    case "nonoptional":
    case "readonly":
      return convert(def.innerType, place);
    case "lazy":
      return convert((schema as z.core.$ZodLazy)._zod.innerType, place);
    case "nullable":
      return nullable(convert(def.innerType, place));
    case "default":
    case "prefault": {
      const json = convert(def.innerType, place);
      const value: unknown = def.defaultValue;
      if (!deepEqual(value, def.defaultValue)) refuse("its default must be a constant");
      const problem = z.safeParse(def.innerType, value).error?.issues[0];
      return problem ? refuse(`its default does not fit it (${problem.message})`) : { ...json, default: value };
    }
    default:
      return refuse(`it is a zod ${def.type}; ${ADVICE[def.type] ?? "use a type that JSON can hold"}`);
  }
}

function metaOf(schema: Schema, place: Place): JSONSchemaProps {
  const entries = Object.entries(z.globalRegistry.get(schema) ?? {});
  const unknown = entries.find(([key]) => key.startsWith("x-kubernetes-") && !META_KEYWORDS.has(key));
  if (unknown) fail(place, `Kubernetes has no keyword ${unknown[0]}`);
  return Object.fromEntries(entries.filter(([key, value]) => META_KEYWORDS.has(key) && value !== undefined));
}

function objectOf(shape: Readonly<Record<string, Schema>>, place: Place): JSONSchemaProps {
  const fields = Object.entries(shape);
  const properties = fields.map(([name, field]) => [name, convert(field, { ...place, path: `${place.path}.${name}` })]);
  const required = fields.filter(([, field]) => field._zod.optin === undefined).map(([name]) => name);
  return {
    type: "object",
    ...(fields.length > 0 && { properties: Object.fromEntries(properties) }),
    ...(required.length > 0 && { required }),
  };
}

function recordOf(def: z.core.$ZodRecordDef, place: Place): JSONSchemaProps {
  const keys = def.keyType._zod.values;
  if (keys) {
    const value = "partial" in def && def.partial ? z.optional(def.valueType) : def.valueType;
    return objectOf(Object.fromEntries([...keys].map((key) => [String(key), value])), place);
  }
  const values = convert(def.valueType, { ...place, path: `${place.path}.*` });
  return { type: "object", additionalProperties: values };
}

function enumOf(values: unknown[], place: Place): JSONSchemaProps {
  const present = values.filter((value) => value !== null && value !== undefined);
  const typeOf = (value: unknown) => (typeof value === "bigint" || Number.isInteger(value) ? "integer" : typeof value);
  const types = new Set<string>(present.map(typeOf));
  if (types.has("number")) types.delete("integer");
  if (types.size === 0) fail(place, "it allows no value");
  const options = [...types].map((type) => ({
    type,
    enum: present.filter((value) => typeOf(value) === type || (type === "number" && typeof value === "number")),
  }));
  const json = mergeOptions(options, (problem) => fail(place, problem));
  return values.includes(null) ? nullable(json) : json;
}

function unionOf(all: readonly Schema[], place: Place): JSONSchemaProps {
  const typeOf = (option: Schema) => option._zod.def.type;
  const options = all
    .filter((option) => !["null", "undefined", "bigint"].includes(typeOf(option)))
    .map((option) => convert(option, place));
  let json = mergeOptions(options, (problem, field) => fail(place, problem, field));
  if (all.some((option) => typeOf(option) === "bigint")) {
    if (json.type !== "integer") fail(place, `it holds a bigint; ${ADVICE.bigint}`);
    json = { ...json, format: "int64" };
  }
  return all.some((option) => typeOf(option) === "null") ? nullable(json) : json;
}

/** No `enum` lets `null` through, even one that lists it, but the API server does not check `null` against `allOf`. */
function nullable({ enum: values, ...json }: JSONSchemaProps): JSONSchemaProps {
  return { ...json, nullable: true, ...(values && { allOf: [...(json.allOf ?? []), { enum: values }] }) };
}

function checkListKeys(json: JSONSchemaProps, place: Place): void {
  for (const key of json["x-kubernetes-list-map-keys"] ?? []) {
    const field = own(json.items?.properties, key);
    if (!field) fail(place, `its list key "${key}" is not a field of its items`);
    if (field.default === undefined && !json.items?.required?.includes(key)) {
      fail(place, `its list key "${key}" must be required or have a default`);
    }
  }
}
