import * as z from "zod";
import { stringifyJson } from "../../kube/json.ts";
import type { Kind } from "../../kube/kind.ts";
import { formatKey } from "../../kube/object.ts";
import { groupOf } from "../../kube/owner.ts";
import { SET_LIMITS } from "../../protocol/apply-set.ts";
import { isDeleteHook, isHook } from "./hooks/annotations.ts";

/** An object of any kind, as a YAML file holds it. */
export interface ObjectManifest {
  apiVersion: string;
  kind: string;
  metadata: {
    name: string;
    namespace?: string | null | undefined;
    labels?: Readonly<Record<string, string>> | null | undefined;
    annotations?: Readonly<Record<string, string>> | null | undefined;
    [field: string]: unknown;
  };
  [field: string]: unknown;
}

/** Names one object. */
export interface ObjectRef {
  apiVersion: string;
  kind: string;
  namespace?: string | undefined;
  name: string;
}

/** An object whose kind the cluster serves. */
export interface LocatedManifest {
  manifest: ObjectManifest;
  kind: Kind;
  ref: ObjectRef;
}

export const StoredRef = z.object({
  apiVersion: z.string(),
  kind: z.string(),
  namespace: z.string().optional(),
  name: z.string(),
});

export type KindName = Pick<ObjectRef, "apiVersion" | "kind">;

export function refTo({ apiVersion, kind, metadata }: ObjectManifest, defaultNamespace?: string): ObjectRef {
  return { apiVersion, kind, namespace: metadata.namespace || defaultNamespace, name: metadata.name };
}

/** Names a kind whatever its version, as kubectl does: `ConfigMap`, `Deployment.apps`. */
export function groupKindOf({ apiVersion, kind }: KindName): string {
  const group = groupOf(apiVersion);
  return group ? `${kind}.${group}` : kind;
}

/** Equal for two references to one object, in whichever versions. */
export function identityOf(ref: ObjectRef): string {
  return `${groupKindOf(ref)} ${formatKey(ref)}`;
}

/** Every identity that these objects may have. Only a cluster knows whether a kind has a namespace. */
export function identitiesOf(manifests: readonly ObjectManifest[], defaultNamespace: string | undefined): Set<string> {
  const refs = manifests.map((manifest) => refTo(manifest, defaultNamespace));
  return new Set(refs.flatMap((ref) => [identityOf(ref), identityOf({ ...ref, namespace: undefined })]));
}

/** For messages: `Deployment shop/web`. */
export function describeRef(ref: ObjectRef): string {
  return `${ref.kind} ${formatKey(ref)}`;
}

/** What keeps these objects from being a set. `index` is that of the object at fault, if one is. */
export function setMistakes(
  manifests: readonly ObjectManifest[],
  defaultNamespace: string | undefined,
): { index?: number; message: string }[] {
  const mistakes: ReturnType<typeof setMistakes> = [];
  const seen = new Set<string>();
  const pairs = new Set<string>();
  for (const [index, manifest] of manifests.entries()) {
    const ref = refTo(manifest, defaultNamespace);
    pairs.add(`${groupKindOf(ref)} ${ref.namespace}`);
    // Hooks of different events can share a name, with each other or with an ordinary object.
    if (isHook(manifest)) continue;
    if (seen.has(identityOf(ref))) mistakes.push({ index, message: `${describeRef(ref)} is given twice` });
    seen.add(identityOf(ref));
  }
  const limit = (count: number, most: number, what: string): void => {
    if (count > most) mistakes.push({ message: `it has ${count} ${what}, and may have ${most}; split it` });
  };
  limit(manifests.length, SET_LIMITS.objects, "objects");
  limit(pairs.size, SET_LIMITS.watches, "pairs of a kind and a namespace");
  limit(stringifyJson(manifests.filter(isDeleteHook)).length, SET_LIMITS.deleteHooksSize, "characters of delete hooks");
  return mistakes;
}

/** A manifest without what only the API server or a controller writes, as the output of `kubectl get` has. */
export function withoutServerFields({ status, metadata, ...rest }: ObjectManifest): ObjectManifest {
  const { uid, resourceVersion, generation, creationTimestamp, managedFields, selfLink, ...given } = metadata;
  return { ...rest, metadata: given };
}
