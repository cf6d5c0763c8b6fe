import * as z from "zod";
import { type Input, objectsIn } from "../../files/manifest-files.ts";
import type { CrdManifest } from "../../kube/crd.ts";
import { deepEqual, isRecord } from "../../kube/object.ts";

const strings = z.array(z.string());
const count = z.int().nonnegative();
const bound = z.union([z.number(), z.bigint()], "expected a number");
const JS_TYPES: Record<string, string[]> = {
  string: ["string"],
  boolean: ["boolean"],
  integer: ["number", "bigint"],
  number: ["number", "bigint"],
};

// These check what the generated code relies on. The rest of a CRD is passed on for the API server to judge.
const Schema: z.ZodType = z
  .object({
    type: z.enum(["object", "array", "string", "integer", "number", "boolean"]),
    description: z.string(),
    properties: z.record(
      z.string(),
      z.lazy(() => Schema),
    ),
    items: z.lazy(() => Schema),
    additionalProperties: z.preprocess(
      (value) => (isRecord(value) ? value : undefined),
      z.lazy(() => Schema).optional(),
    ),
    required: strings,
    enum: z.array(z.unknown()),
    default: z.unknown(),
    nullable: z.boolean(),
    minimum: bound,
    maximum: bound,
    minLength: count,
    maxLength: count,
    minItems: count,
    maxItems: count,
    minProperties: count,
    maxProperties: count,
    multipleOf: bound,
    pattern: z.string(),
    "x-kubernetes-int-or-string": z.boolean(),
    "x-kubernetes-preserve-unknown-fields": z.boolean(),
  })
  .partial()
  .superRefine((schema, context) => {
    if (!schema.type && !schema["x-kubernetes-int-or-string"] && !schema["x-kubernetes-preserve-unknown-fields"]) {
      context.addIssue("it has no type, which a structural schema needs");
    }
    if (schema.type === "array" && !schema.items) context.addIssue("an array needs items");
    const allowed = JS_TYPES[schema.type ?? ""];
    for (const value of [schema.default, ...(schema.enum ?? [])]) {
      if (!allowed || value === undefined || value === null || allowed.includes(typeof value)) continue;
      const hint = schema.type === "string" ? "; quote it (unquoted yes, no, on and off are booleans)" : "";
      context.addIssue(`the value ${value} in its default or enum is not of type ${schema.type}${hint}`);
    }
  });

const Definition = z.object({
  apiVersion: z.literal("apiextensions.k8s.io/v1", "only apiextensions.k8s.io/v1 is served since Kubernetes 1.22"),
  metadata: z.object({ name: z.string() }),
  spec: z.object({
    group: z.string().regex(/^[a-z0-9.-]+$/, "expected a lower-case domain name"),
    scope: z.enum(["Namespaced", "Cluster"]),
    names: z.object({ kind: z.string().regex(/^[A-Z][A-Za-z0-9]*$/, "expected a CamelCase word"), plural: z.string() }),
    versions: z
      .array(
        z.object({
          name: z.string().regex(/^[a-z0-9]+$/, "expected a version such as v1 or v1beta2"),
          served: z.boolean(),
          storage: z.boolean(),
          selectableFields: z.array(z.object({ jsonPath: z.string() })).optional(),
          schema: z.object({ openAPIV3Schema: Schema }),
        }),
      )
      .refine((versions) => versions.filter(({ storage }) => storage).length === 1, "exactly one needs storage: true"),
  }),
});

/** The CRDs among the documents, checked, and sorted by name. Other objects, as in an install bundle, are skipped. */
export function findDefinitions(inputs: readonly Input[]): CrdManifest[] {
  const found = new Map<string, { origin: string; crd: CrdManifest }>();
  for (const { origin, documents } of inputs) {
    for (const document of documents.flatMap(objectsIn)) {
      if (document.kind !== "CustomResourceDefinition") continue;
      const crd = checked(withoutNulls(document), origin);
      const earlier = found.get(crd.metadata.name);
      if (earlier && !deepEqual(earlier.crd.spec, crd.spec)) {
        throw new Error(`${crd.metadata.name} differs between ${earlier.origin} and ${origin}: import one of them`);
      }
      found.set(crd.metadata.name, { origin, crd });
    }
  }
  if (found.size === 0) {
    const where =
      inputs.length > 3 ? `any of the ${inputs.length} files` : inputs.map(({ origin }) => origin).join(", ");
    throw new Error(`found no object of kind CustomResourceDefinition in ${where}`);
  }
  return [...found].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, { crd }]) => crd);
}

/** To the API server a null setting is an absent one. The keys of `properties` are fields, not settings. */
function withoutNulls(value: unknown, keysAreFields = false): unknown {
  if (Array.isArray(value)) return value.map((item) => withoutNulls(item));
  if (!isRecord(value)) return value;
  const entries = Object.entries(value).flatMap(([key, field]) => {
    if (keysAreFields) return [[key, withoutNulls(field)]];
    if (field === null) return [];
    return [[key, ["default", "enum", "example"].includes(key) ? field : withoutNulls(field, key === "properties")]];
  });
  return Object.fromEntries(entries);
}

function checked(document: unknown, origin: string): CrdManifest {
  const crd = document as CrdManifest;
  const [issue] = Definition.safeParse(document).error?.issues ?? [];
  if (!issue) return crd;
  throw new Error(
    `${origin}: CRD ${crd.metadata?.name ?? "without a name"}: ${issue.path.join(".")}: ${issue.message}`,
  );
}
