import type { CustomResourceDefinitionVersion, JSONSchemaProps } from "../../kube/api-types.ts";
import type { CrdManifest } from "../../kube/crd.ts";
import { Code, docComment, literal } from "./literal.ts";
import { camelCase, fieldSource, freeName, keywordsOf, type Scope, shapeSource } from "./schema-source.ts";

/** A TypeScript module that exports a kind, and the type of its objects, for each version of each CRD. */
export function moduleSource(crds: readonly CrdManifest[], { descriptions }: { descriptions: boolean }): string {
  const imports = new Set(["defineKind", "type ObjectOf"]);
  const scope: Scope = { descriptions, constants: new Map(), names: new Set(["ObjectOf"]), imports };
  const parts: string[] = [];
  for (const crd of crds) {
    const shared = crds.some((other) => other !== crd && other.spec.names.kind === crd.spec.names.kind);
    for (const version of crd.spec.versions) {
      const name = freeName(exportNames(crd, version, shared), scope.names);
      const declared = scope.constants.size;
      const options = literal(kindOptions(crd, version, name, scope));
      parts.push(
        ...[...scope.constants]
          .slice(declared)
          .map(([source, constant]) => `const ${constant} = ${removable(source)};\n`),
      );
      parts.push(
        `${docComment(version.schema?.openAPIV3Schema?.description)}export const ${name} = ${removable(`defineKind(${options})`)};\n` +
          `export type ${name} = ObjectOf<typeof ${name}>;\n`,
      );
    }
  }
  const body = parts.join("\n");
  return [
    "// Written by `outrigger import`.",
    `import { ${[...imports].join(", ")} } from "outrigger";`,
    ...(/\bz\.\w+\(/.test(body) ? ['import * as z from "zod";'] : []),
    `\n${body}`,
  ].join("\n");
}

/**
 * Lets a bundler drop an expression whose result is unused. Marking the outer call as pure would not do: the calls in
 * its arguments, and the schemas that those mention, would stay.
 */
function removable(source: string): string {
  return `/* @__PURE__ */ (() => ${source})()`;
}

/** `Widget` for the stored version, `WidgetV1beta1` for another, and `AcmeWidget` if two groups have the kind. */
function exportNames({ spec }: CrdManifest, version: CustomResourceDefinitionVersion, shared: boolean): string[] {
  const capital = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);
  const name = spec.names.kind + (version.storage ? "" : capital(version.name));
  if (!shared) return [name];
  return [spec.group.replace(/\..*/, ""), spec.group].map((group) => capital(camelCase(group)) + name);
}

function kindOptions(crd: CrdManifest, version: CustomResourceDefinitionVersion, name: string, scope: Scope): object {
  const root = version.schema?.openAPIV3Schema ?? {};
  const { apiVersion: _apiVersion, kind: _kind, metadata, spec, status, ...others } = root.properties ?? {};
  // A CRD may constrain the name of its objects, and nothing else in their metadata.
  if (metadata?.properties) others.metadata = metadata;
  const source = (field: string, schema: JSONSchemaProps | undefined, required: boolean) =>
    schema && new Code(fieldSource(schema, required, [name, field], scope));
  const hasFields = Object.keys(others).length > 0;
  return {
    group: crd.spec.group,
    version: version.name,
    kind: crd.spec.names.kind,
    plural: crd.spec.names.plural,
    scope: crd.spec.scope === "Cluster" ? "Cluster" : undefined,
    spec: source("spec", spec, root.required?.includes("spec") ?? false),
    // defineKind makes the status optional.
    status: source("status", status, true),
    fields: hasFields
      ? new Code(shapeSource({ properties: others, required: root.required }, [name], scope))
      : undefined,
    crd: unlessEmpty({ ...versionOptions(crd, version, scope), ...(version.storage && wholeOptions(crd)) }),
  };
}

function versionOptions(crd: CrdManifest, version: CustomResourceDefinitionVersion, scope: Scope): object {
  const root = version.schema?.openAPIV3Schema ?? {};
  const { description, required, "x-kubernetes-validations": rules, ...keywords } = keywordsOf(root);
  const implied = (field: string) =>
    !["apiVersion", "kind", "metadata", "status"].includes(field) && Object.hasOwn(root.properties ?? {}, field);
  const hasSubresource = version.subresources?.status !== undefined;
  return {
    description: scope.descriptions ? description : undefined,
    storage: (version.storage && crd.spec.versions.length > 1) || undefined,
    served: version.served ? undefined : false,
    deprecated: version.deprecated ? (version.deprecationWarning ?? true) : undefined,
    statusSubresource: hasSubresource === (root.properties?.status !== undefined) ? undefined : hasSubresource,
    scale: version.subresources?.scale,
    printerColumns: version.additionalPrinterColumns,
    selectableFields: version.selectableFields?.map(({ jsonPath }) => jsonPath),
    rules,
    schema: unlessEmpty({ ...keywords, required: required?.every(implied) ? undefined : required }),
  };
}

function wholeOptions({ metadata, spec: { names, conversion } }: CrdManifest): object {
  // Other annotations and labels describe one installation, but a CRD in a k8s.io group is refused without this one.
  const approval = "api-approved.kubernetes.io";
  return {
    singular: names.singular === names.kind.toLowerCase() ? undefined : names.singular,
    listKind: names.listKind === `${names.kind}List` ? undefined : names.listKind,
    shortNames: names.shortNames,
    categories: names.categories,
    annotations: unlessEmpty({ [approval]: metadata.annotations?.[approval] }),
    conversion: conversion?.strategy === "Webhook" ? conversion : undefined,
  };
}

function unlessEmpty(fields: object): object | undefined {
  return Object.values(fields).some((value) => value !== undefined) ? fields : undefined;
}
