import type { JSONSchemaProps } from "../../kube/api-types.ts";
import { META_KEYWORDS } from "../../kube/crd-schema.ts";
import { deepEqual, isRecord } from "../../kube/object.ts";
import { docComment, enclose, literal, propertyKey } from "./literal.ts";

/** What the schemas of one module share while it is written. */
export interface Scope {
  /** Whether descriptions go into the schemas instead of comments. */
  descriptions: boolean;
  /** The name of each object schema by its source, so that equal ones are declared once. Parts come before wholes. */
  constants: Map<string, string>;
  names: Set<string>;
  /** What the module needs from "outrigger". */
  imports: Set<string>;
}

/** An expression, and the keywords that it leaves unsaid. */
type Partly = [source: string, rest: JSONSchemaProps];

const PRESERVE = "x-kubernetes-preserve-unknown-fields";

/** The zod source of a field. `path` holds the kind and the names of the fields that lead to it. */
export function fieldSource(schema: JSONSchemaProps, required: boolean, path: string[], scope: Scope): string {
  const { description, nullable, default: fallback, ...bare } = schema;
  const [base, rest] = typeSource(bare, path, scope);
  let source = base + metaCall(rest);
  if (bare.properties) source = declare(source, path, scope);
  if (description && scope.descriptions) source += `.describe(${literal(description)})`;
  if (nullable) source += ".nullable()";
  if (fallback === undefined) return required ? source : `${source}.optional()`;
  // Like the API server, prefault fills in the defaults within a default.
  return `${source}.${typeof fallback === "object" ? "prefault" : "default"}(${literal(fallback)})`;
}

/** The members of an object literal, one for each property. */
export function shapeSource({ properties = {}, required = [] }: JSONSchemaProps, path: string[], scope: Scope): string {
  const members = Object.entries(properties).map(([name, field]) => {
    const comment = scope.descriptions ? "" : docComment(field.description);
    return `${comment}${propertyKey(name)}: ${fieldSource(field, required.includes(name), [...path, name], scope)}`;
  });
  return enclose("{", members, "}");
}

/** The keywords of a schema that `outrigger crds` takes from metadata. */
export function keywordsOf(schema: JSONSchemaProps): JSONSchemaProps {
  return Object.fromEntries(Object.entries(schema).filter(([key]) => META_KEYWORDS.has(key)));
}

function metaCall(rest: JSONSchemaProps): string {
  const keywords = Object.entries(keywordsOf(rest)).map(([key, value]) => {
    // Bounds are floats to the API server.
    return [key, typeof value === "bigint" && key !== "example" ? Number(value) : value];
  });
  return keywords.length > 0 ? `.meta(${literal(Object.fromEntries(keywords))})` : "";
}

// Patterns and formats stay in metadata, for the API server to check. JavaScript reads some of them differently, and
// would refuse objects that the cluster holds, or backtrack for minutes where RE2 does not.
function typeSource(schema: JSONSchemaProps, path: string[], scope: Scope): Partly {
  const helper = (name: string) => {
    scope.imports.add("schemas");
    return `schemas.${name}()`;
  };
  if (schema["x-kubernetes-int-or-string"]) {
    const { "x-kubernetes-int-or-string": _, anyOf, ...rest } = schema;
    const usual = deepEqual(anyOf, [{ type: "integer" }, { type: "string" }]);
    return [helper("intOrString"), usual || !anyOf ? rest : { ...rest, anyOf }];
  }
  const { enum: all, ...unlisted } = schema;
  const values = all?.filter((value) => value !== null) ?? [];
  if (values.length > 0 && ["string", "integer", "boolean"].includes(schema.type ?? "")) {
    return [`z.${schema.type === "string" ? "enum" : "literal"}(${literal(values)})`, unlisted];
  }
  switch (schema.type) {
    case "boolean":
      return ["z.boolean()", schema];
    case "string": {
      const { minLength, maxLength, ...rest } = schema;
      return [`z.string()${call("min", minLength)}${call("max", maxLength)}`, rest];
    }
    case "number":
      return withBounds("z.number()", schema);
    case "integer": {
      const { format, ...rest } = schema;
      if (format === "int64") return [helper("int64"), rest];
      return format === "int32" ? withBounds("z.int32()", rest) : withBounds("z.int()", schema);
    }
    case "array": {
      const { items = {}, minItems, maxItems, ...rest } = schema;
      return [
        `z.array(${fieldSource(items, true, itemPath(path), scope)})${call("min", minItems)}${call("max", maxItems)}`,
        rest,
      ];
    }
    case "object":
      return objectSource(schema, path, scope);
    default: {
      const { [PRESERVE]: _, ...rest } = schema;
      return ["z.unknown()", rest];
    }
  }
}

function objectSource(schema: JSONSchemaProps, path: string[], scope: Scope): Partly {
  const { properties = {}, additionalProperties: values, required = [], [PRESERVE]: preserve, ...rest } = schema;
  // A CRD may require a field that it does not declare.
  const undeclared = required.some((name) => !Object.hasOwn(properties, name)) && { required };
  if (isRecord(values)) {
    const source = `z.record(z.string(), ${fieldSource(values, true, itemPath(path), scope)})`;
    return [source, { ...rest, ...undeclared, ...(preserve && { [PRESERVE]: true }) }];
  }
  return [
    `z.${preserve || values ? "looseObject" : "object"}(${shapeSource(schema, path, scope)})`,
    { ...rest, ...undeclared },
  ];
}

function withBounds(source: string, schema: JSONSchemaProps): Partly {
  const { minimum, maximum, exclusiveMinimum, exclusiveMaximum, ...rest } = schema;
  return [
    source + call(exclusiveMinimum ? "gt" : "min", minimum) + call(exclusiveMaximum ? "lt" : "max", maximum),
    rest,
  ];
}

function call(method: string, argument: number | undefined): string {
  return argument === undefined ? "" : `.${method}(${Number(argument)})`;
}

function itemPath(path: string[]): string[] {
  return [...path.slice(0, -1), `${path.at(-1)}Item`];
}

/** Names a schema after the end of its path, taking as much of the path as makes the name new. */
function declare(source: string, path: string[], scope: Scope): string {
  const known = scope.constants.get(source);
  if (known) return known;
  // Every kind has a spec and a status, so those say whose they are.
  const shortest = ["spec", "status"].includes(path.at(-1) ?? "") ? 2 : 1;
  const candidates = path.map((_, i) => `${camelCase(path.slice(-(i + shortest)).join(" "))}Schema`);
  const name = freeName(candidates, scope.names);
  scope.constants.set(source, name);
  return name;
}

export function camelCase(text: string): string {
  const words = text.match(/[A-Za-z0-9]+/g) ?? [];
  const joined = words.map((word) => word.charAt(0).toUpperCase() + word.slice(1)).join("");
  return joined.replace(/^[A-Z]+(?![a-z])|^[A-Z]/, (start) => start.toLowerCase()).replace(/^\d/, "_$&");
}

/** Takes the first candidate that is not in use, or else numbers the last one. */
export function freeName(candidates: string[], names: Set<string>): string {
  let name = candidates.find((candidate) => !names.has(candidate));
  for (let n = 2; name === undefined || names.has(name); n++) name = `${candidates.at(-1)}${n}`;
  names.add(name);
  return name;
}
