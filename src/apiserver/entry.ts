import { parseJson, stringifyJson } from "../kube/json.ts";
import { isSecret, type Resource } from "../kube/kind.ts";
import { formatKey, type KubeObject, valuesAt } from "../kube/object.ts";
import { controllerOf, type Owner } from "../kube/owner.ts";
import { meetsAll } from "../kube/selector.ts";
import type { Query } from "../protocol/query.ts";
import { wrongScope } from "./paths.ts";

/** An object that the API server sent: its JSON text, and the few fields that are needed without parsing that. */
export interface Entry {
  readonly key: string;
  readonly namespace: string | undefined;
  readonly name: string;
  readonly uid: string;
  readonly version: string;
  readonly generation: number | undefined;
  readonly terminating: boolean;
  readonly labels: Record<string, string> | undefined;
  readonly finalizers: string[] | undefined;
  readonly owner: Owner | undefined;
  /** The values at each indexed path. */
  readonly fields: Record<string, string[]> | undefined;
  readonly text: string;
}

/** How to cut an object down before it is kept or sent. */
export interface Form {
  resource: Resource;
  metadataOnly?: boolean | undefined;
  index?: readonly string[] | undefined;
  /** The managers whose `managedFields` entries stay, beside those from applies; or all of them. */
  managers: readonly string[] | "all";
  /** Given the entry without its text. If it answers `false`, the text stays empty. Default: always `true`. */
  needsText?: ((entry: Entry) => boolean) | undefined;
}

const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";

/** Takes over `object`, which it may change. */
export function entryOf(object: KubeObject, { resource, metadataOnly, index, managers, needsText }: Form): Entry {
  const { metadata } = object;
  if (typeof metadata?.name !== "string") throw new TypeError(`the API server sent a ${resource.kind} with no name`);
  // Otherwise a kind declared as cluster-scoped would be a way around the relay's namespaces.
  if (Boolean(metadata.namespace) !== resource.namespaced) {
    throw wrongScope(resource);
  }
  if (managers !== "all" && metadata.managedFields) {
    const kept = metadata.managedFields.filter(
      ({ operation, manager = "" }) => operation === "Apply" || managers.includes(manager),
    );
    metadata.managedFields = kept.length > 0 ? kept : undefined;
  }
  // kubectl keeps a copy of the whole Secret there.
  if (metadataOnly && isSecret(resource)) delete metadata.annotations?.[LAST_APPLIED];

  // Items of a list lack these two, and metadata-only objects name a kind of their own.
  const type = {
    apiVersion: resource.group ? `${resource.group}/${resource.version}` : resource.version,
    kind: resource.kind,
  };
  const entry = {
    key: formatKey(metadata),
    namespace: metadata.namespace,
    name: metadata.name,
    uid: metadata.uid,
    version: metadata.resourceVersion,
    generation: metadata.generation,
    terminating: metadata.deletionTimestamp !== undefined,
    labels: metadata.labels,
    finalizers: metadata.finalizers,
    owner: controllerOf(object),
    fields: index?.length ? Object.fromEntries(index.map((path) => [path, valuesAt(object, path)])) : undefined,
    text: "",
  };
  if (needsText?.(entry) ?? true)
    entry.text = stringifyJson(metadataOnly ? { ...type, metadata } : Object.assign(object, type));
  return entry;
}

export function objectOf({ text }: Entry): KubeObject {
  return parseJson(text) as KubeObject;
}

/** A path that the entry has no values for counts as matching: only tracked reads meet that, and may wake in vain. */
export function matches(entry: Entry, { namespace, name, labels, fields = [], owner }: Query): boolean {
  return (
    (namespace === undefined || namespace === entry.namespace) &&
    (name === undefined || name === entry.name) &&
    (owner === undefined || owner === entry.owner?.uid) &&
    meetsAll(labels, entry.labels) &&
    fields.every(({ path, value }) => entry.fields?.[path]?.includes(value) ?? true)
  );
}

/** The API server's order: by namespace, then by name. */
export function byKey(a: Entry, b: Entry): number {
  const [x, y] = a.namespace === b.namespace ? [a.name, b.name] : [a.namespace ?? "", b.namespace ?? ""];
  return x < y ? -1 : x > y ? 1 : 0;
}
