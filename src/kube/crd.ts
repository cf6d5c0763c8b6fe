import type { CustomResourceDefinitionSpec, CustomResourceDefinitionVersion } from "./api-types.ts";
import type { CrdOptions } from "./crd-options.ts";
import { structuralSchema } from "./crd-schema.ts";
import { type Kind, resourceName } from "./kind.ts";
import { deepEqual } from "./object.ts";

/** A CustomResourceDefinition that is ready to apply. */
export type CrdManifest = {
  apiVersion: string;
  kind: string;
  metadata: { name: string; labels?: Record<string, string>; annotations?: Record<string, string> };
  spec: CustomResourceDefinitionSpec;
};

/**
 * The CRDs of kinds made by `defineKind`. Kinds that share a group and a plural are the versions of one CRD.
 * Throws, naming the field, on a schema that a CRD cannot express.
 */
export function crds(kinds: readonly Kind[]): CrdManifest[] {
  return [...Map.groupBy(new Set(kinds), resourceName)].map(([name, versions]) => crdOf(name, versions));
}

function crdOf(name: string, kinds: Kind[]): CrdManifest {
  const fail = (problem: string): never => {
    throw new TypeError(`${name}: ${problem}`);
  };
  /** A setting of the whole CRD, on which the versions that give it must agree. */
  const agreed = <T>(what: string, values: T[]): T | undefined => {
    const [first, ...others] = values.filter((value) => value !== undefined);
    return others.every((other) => deepEqual(other, first)) ? first : fail(`its versions disagree on ${what}`);
  };
  const option = <K extends keyof CrdOptions>(key: K) => {
    const values = kinds.map((version) => version.crd?.[key]);
    return agreed(`crd.${key}`, values);
  };

  const [{ group, plural, kind, namespaced }] = kinds as [Kind];
  if (kinds.some(({ fields }) => !fields)) fail("only a kind made by defineKind has a CRD");
  if (!group.includes(".")) fail("the group of a custom kind needs a dot, as in example.com");
  if (!/^[a-z]([a-z0-9-]*[a-z0-9])?$/.test(plural)) fail("its plural must be a lower-case word");
  if (kinds.some((other) => other.kind !== kind)) fail("its versions disagree on kind");
  if (kinds.some((other) => other.namespaced !== namespaced)) fail("its versions disagree on scope");
  for (const [version, same] of Map.groupBy(kinds, (other) => other.version)) {
    if (same.length > 1) fail(`version ${version} is defined twice`);
  }
  const stored = kinds.length === 1 ? kinds : kinds.filter((version) => version.crd?.storage);
  if (stored.length !== 1) fail("set crd: { storage: true } on exactly one of its versions");

  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: defined({ name, labels: option("labels"), annotations: option("annotations") }),
    spec: defined({
      group,
      names: defined({
        kind,
        listKind: option("listKind") ?? `${kind}List`,
        plural,
        singular: option("singular") ?? kind.toLowerCase(),
        shortNames: option("shortNames"),
        categories: option("categories"),
      }),
      scope: namespaced ? "Namespaced" : "Cluster",
      conversion: option("conversion"),
      versions: kinds.map((version) => versionOf(version, stored.includes(version))),
    }),
  };
}

function versionOf(kind: Kind, storage: boolean): CustomResourceDefinitionVersion {
  const { description, rules, schema, scale, deprecated, selectableFields, ...options } = kind.crd ?? {};
  const { properties, required } = structuralSchema(kind.kind, kind.fields ?? {});
  const status = options.statusSubresource ?? kind.fields?.status !== undefined;
  return defined({
    name: kind.version,
    served: options.served ?? true,
    storage,
    deprecated: deprecated ? true : undefined,
    deprecationWarning: typeof deprecated === "string" ? deprecated : undefined,
    additionalPrinterColumns: options.printerColumns,
    selectableFields: selectableFields?.map((jsonPath) => ({ jsonPath })),
    subresources: status || scale ? defined({ status: status ? {} : undefined, scale }) : undefined,
    schema: {
      openAPIV3Schema: defined({
        type: "object",
        description,
        properties: {
          apiVersion: { type: "string" },
          kind: { type: "string" },
          metadata: { type: "object" },
          ...properties,
        },
        required,
        "x-kubernetes-validations": rules,
        ...schema,
      }),
    },
  });
}

function defined<T extends object>(fields: T): T {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined)) as T;
}
