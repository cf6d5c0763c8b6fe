import type { z } from "zod";
import type { CrdOptions } from "./crd-options.ts";
import { SchemaError } from "./errors.ts";
import { formatKey, isRecord, type KubeObject } from "./object.ts";

/** Where a kind lives in the API. */
export interface Resource {
  /** Empty for the core group. */
  readonly group: string;
  readonly version: string;
  readonly kind: string;
  readonly plural: string;
  readonly namespaced: boolean;
}

/**
 * A kind of object. `T` is what a read returns. `Watched` is what watches and write replies carry, which differs
 * only for Secrets.
 */
export interface Kind<T extends KubeObject = KubeObject, Watched extends KubeObject = T> extends Resource {
  readonly apiVersion: string;
  readonly metadataOnly?: boolean;
  /** The schema of each top-level field. Built-in kinds have none: the API server validates them. */
  readonly fields?: Readonly<Record<string, z.ZodType>>;
  readonly crd?: CrdOptions;
  /** Carries the types; never set. */
  readonly "~types"?: { object: T; watched: Watched };
}

/** The type of a kind's objects: `ObjectOf<typeof Greeting>`. */
export type ObjectOf<K extends Kind<KubeObject, KubeObject>> = NonNullable<K["~types"]>["object"];

export interface KindOptions<Spec, Status, Fields> {
  group: string;
  version: string;
  kind: string;
  /** Default: the lower-cased kind with an English plural ending. */
  plural?: string;
  /** Default: `Namespaced`. */
  scope?: "Namespaced" | "Cluster";
  /** Required in every object unless the schema is `.optional()`. */
  spec?: Spec;
  /** Always optional, as a new object has none. Gives the CRD a status subresource. */
  status?: Status;
  /** Top-level fields other than `spec` and `status`. */
  fields?: Fields;
  crd?: CrdOptions;
}

type Shape = Record<string, z.ZodType>;
type Field<Name extends string, Schema> = Schema extends z.ZodType
  ? undefined extends z.output<Schema>
    ? { [N in Name]?: z.output<Schema> }
    : { [N in Name]: z.output<Schema> }
  : unknown;

/**
 * Declares a custom kind. The schemas validate and type its objects, and never strip a field from one.
 *
 * @example
 * const Greeting = defineKind({
 *   group: "example.com", version: "v1", kind: "Greeting",
 *   spec: z.object({ text: z.string() }),
 *   status: z.object({ observedGeneration: z.int() }),
 * });
 */
export function defineKind<
  Spec extends z.ZodType | undefined = undefined,
  Status extends z.ZodType | undefined = undefined,
  Fields extends Shape | undefined = undefined,
>(
  options: KindOptions<Spec, Status, Fields>,
): Kind<
  KubeObject &
    Field<"spec", Spec> &
    Partial<Field<"status", Status>> &
    (Fields extends Shape ? z.output<z.ZodObject<Fields>> : unknown)
> {
  const { group, version, kind, spec, status, crd } = options;
  if (!/^[A-Z][A-Za-z0-9]*$/.test(kind)) throw new TypeError(`kind "${kind}" must be a CamelCase word`);
  if (!/^[a-z0-9]+$/.test(version)) throw new TypeError(`${kind}: version "${version}" must look like v1 or v1beta2`);
  if (!/^[a-z0-9.-]*$/.test(group)) throw new TypeError(`${kind}: group "${group}" must be a lower-case domain name`);
  return {
    ...resource(group, version, kind, options.plural ?? pluralOf(kind), options.scope !== "Cluster"),
    fields: { ...options.fields, ...(spec && { spec }), ...(status && { status: status.optional() }) },
    crd,
  };
}

/** A kind with no schema, whose objects are taken to be `T`. */
export function resource<T extends KubeObject, Watched extends KubeObject = T>(
  group: string,
  version: string,
  kind: string,
  plural: string,
  namespaced: boolean,
): Kind<T, Watched> {
  return { group, version, kind, plural, namespaced, apiVersion: group ? `${group}/${version}` : version };
}

/** The same kind, watched and read as metadata alone. That saves memory, and needs no valid spec. */
export function metadataOf(kind: Kind): Kind<KubeObject> {
  return { ...kind, fields: undefined, metadataOnly: true };
}

export function pluralOf(kind: string): string {
  const word = kind.toLowerCase();
  if (/(s|x|z|ch|sh)$/.test(word)) return `${word}es`;
  return /[^aeiou]y$/.test(word) ? `${word.slice(0, -1)}ies` : `${word}s`;
}

/** Names a resource whatever its version, as kubectl does: `pods`, `deployments.apps`. */
export function resourceName({ group, plural }: Pick<Resource, "group" | "plural">): string {
  return group ? `${plural}.${group}` : plural;
}

export function isSecret({ group, plural }: Pick<Resource, "group" | "plural">): boolean {
  return group === "" && plural === "secrets";
}

/** Whether a kind has a status but no status subresource, so that its status is written with the rest of it. */
export function keepsStatusInline({ crd, fields }: Kind): boolean {
  return crd?.statusSubresource === false && fields?.status !== undefined;
}

/** Checks an object against its kind's schemas and fills in their defaults. Nothing is removed or rewritten. */
export function validate<T extends KubeObject>(kind: Kind<T, KubeObject>, object: KubeObject): T {
  const fields = object as unknown as Record<string, unknown>;
  const problems: string[] = [];
  for (const [name, schema] of Object.entries(kind.fields ?? {})) {
    const parsed = schema.safeParse(fields[name]);
    if (parsed.success) {
      if (parsed.data !== undefined) fields[name] = withDefaults(fields[name], parsed.data);
    } else {
      problems.push(...parsed.error.issues.map((issue) => `${[name, ...issue.path].join(".")}: ${issue.message}`));
    }
  }
  if (problems.length === 0) return object as T;
  const error = new SchemaError(
    `${kind.kind} ${formatKey(object.metadata)} does not fit its schema: ${problems.slice(0, 5).join("; ")}`,
  );
  error.uid = object.metadata.uid;
  throw error;
}

function withDefaults(stored: unknown, parsed: unknown): unknown {
  if (stored === undefined) return parsed;
  if (typeof stored !== "object" || stored === null || stored === parsed) return stored;
  if (!isRecord(parsed) && !Array.isArray(parsed)) return stored;
  const target = stored as Record<string, unknown>;
  for (const [key, value] of Object.entries(parsed)) {
    if (value !== undefined && key !== "__proto__") target[key] = withDefaults(target[key], value);
  }
  return stored;
}
