// Writes src/kube/api-types.ts: the JSON shape of each type that src/kinds.ts names, and of all that those refer to.
//
// The shapes come from the models of @kubernetes/client-node. A Worker cannot import those: every model file pulls in
// Node's globals, and they describe that client's objects (Dates, `_from`, `_default`) instead of the JSON.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import * as client from "@kubernetes/client-node";

interface Model {
  attributeTypeMap: { name: string; baseName: string; type: string }[];
}

const MODELS = new URL("gen/models/", import.meta.resolve("@kubernetes/client-node"));
const OUTPUT = new URL("../src/kube/api-types.ts", import.meta.url);

/** Models whose plain name is taken by a better known one. */
const RENAMED: Record<string, string> = {
  CoreV1EndpointPort: "EndpointsPort",
  ApiextensionsV1ServiceReference: "ConversionServiceReference",
  ApiextensionsV1WebhookClientConfig: "ConversionClientConfig",
};
/** Where several groups or versions have a model of one name, the one that is meant. */
const PREFERRED: Record<string, string> = {
  Event: "CoreV1Event",
  Subject: "RbacV1Subject",
  HorizontalPodAutoscaler: "V2HorizontalPodAutoscaler",
};
const SCALARS: Record<string, string> = {
  Date: "string",
  V1MicroTime: "string",
  IntOrString: "number | string",
  any: "unknown",
  V1ObjectMeta: "Partial<ObjectMeta>",
};
/** Fields that OpenAPI cannot describe. */
const UNTYPED: Record<string, string> = {
  "JSONSchemaProps.items": "JSONSchemaProps",
  "JSONSchemaProps.additionalProperties": "JSONSchemaProps | boolean",
};
/** Fields that the API server sends as `null` when they are empty. */
const NULLABLE = new Set([
  "ClusterRole.rules",
  "Role.rules",
  "EndpointSlice.endpoints",
  "EndpointSlice.ports",
  "CSINodeSpec.drivers",
  "CustomResourceDefinitionStatus.conditions",
  "Event.eventTime",
  "Event.firstTimestamp",
  "Event.lastTimestamp",
  "PodCondition.lastProbeTime",
  "JobCondition.lastProbeTime",
  "PersistentVolumeClaimCondition.lastProbeTime",
  "ContainerStateTerminated.startedAt",
  "ContainerStateTerminated.finishedAt",
]);

const known = new Set(readdirSync(MODELS).map((file) => file.replace(/\..*/, "")));
const declarations = new Map<string, { model: string; text: string }>();

function typeOf(type: string): string {
  const item = /^Array<(.*)>$/.exec(type)?.[1];
  if (item) return `${typeOf(item)}[]`;
  const value = /^\{ \[key: string\]: (.*); \}$/.exec(type)?.[1];
  if (value) return `Record<string, ${typeOf(value)}>`;
  return SCALARS[type] ?? (known.has(type) ? declare(type) : type);
}

function declare(model: string): string {
  const name = RENAMED[model] ?? model.replace(/^[A-Za-z]*?V\d/, "");
  const earlier = declarations.get(name);
  if (earlier?.model === model) return name;
  if (earlier) throw new Error(`${model} and ${earlier.model} would both be ${name}: add one of them to RENAMED`);
  const declaration = { model, text: "" };
  declarations.set(name, declaration);

  const fields = (client as unknown as Record<string, Model>)[model]?.attributeTypeMap ?? [];
  const source = readFileSync(new URL(`${model}.d.ts`, MODELS), "utf8");
  const header = ["apiVersion", "kind", "metadata"];
  const stored = header.every((field) => fields.some(({ baseName }) => baseName === field));
  // The claim templates of a StatefulSet are whole claims that were never stored.
  const embed = (type: string) => type.replace(/^PersistentVolumeClaim\[\]$/, "Template<PersistentVolumeClaim>[]");
  const lines = fields
    .filter(({ baseName }) => !(stored && header.includes(baseName)))
    .map(({ name: field, baseName, type }) => {
      const key = /^[\w$]+$/.test(baseName) ? baseName : `"${baseName}"`;
      // The API server always sends an object's spec, even an empty one.
      const required = source.includes(`'${field}':`) || (stored && baseName === "spec");
      const path = `${name}.${baseName}`;
      const json = `${UNTYPED[path] ?? embed(typeOf(type))}${NULLABLE.has(path) ? " | null" : ""}`;
      return `  ${key}${required ? "" : "?"}: ${json};\n`;
    });
  declaration.text = `export interface ${name}${stored ? " extends KubeObject" : ""} {\n${lines.join("")}}\n`;
  return name;
}

export function generateApiTypes(): string {
  const kinds = readFileSync(new URL("../src/kinds.ts", import.meta.url), "utf8");
  const parts = /export type \{(.*?)\}/s.exec(kinds)?.[1]?.match(/\w+/g) ?? [];
  for (const name of [...(kinds.match(/(?<=\bapi\.)\w+/g) ?? []), ...parts]) declare(PREFERRED[name] ?? `V1${name}`);
  return [
    "// Written by scripts/generate-api-types.ts. Do not edit.",
    'import type { KubeObject, ObjectMeta } from "./object.ts";\n',
    "type Template<T> = Omit<T, keyof KubeObject> & { apiVersion?: string; kind?: string; metadata?: Partial<ObjectMeta> };\n",
    ...[...declarations.keys()].sort().map((name) => declarations.get(name)?.text),
  ].join("\n");
}

if (import.meta.main) writeFileSync(OUTPUT, generateApiTypes());
