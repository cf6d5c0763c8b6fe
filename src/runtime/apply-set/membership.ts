/**
 * How objects show which set they belong to. The labels and annotations under applyset.kubernetes.io are those of
 * Kubernetes' ApplySet convention (KEP-3659), which kubectl understands.
 */
import { ApiError } from "../../kube/errors.ts";
import { type KubeObject, own } from "../../kube/object.ts";
import { APPLIED, RECORD_PREFIX } from "../../protocol/apply-set.ts";
import { toBase64 } from "../../protocol/signing.ts";
import { fieldsAt } from "../client/field-sets.ts";
import { markOf } from "./hooks/annotations.ts";
import {
  describeRef,
  groupKindOf,
  identityOf,
  type KindName,
  type ObjectManifest,
  type ObjectRef,
  withoutServerFields,
} from "./manifest.ts";
import type { ApplySetOptions, SetOrder } from "./types.ts";

export const PART_OF = "applyset.kubernetes.io/part-of";
export const SET_ID = "applyset.kubernetes.io/id";
/** On a record: the set's name, in a form that fits a label. */
export const NAME_DIGEST = "outrigger.dev/apply-set-digest";
/** The set's name. It stays on an object that is kept, so that the same set can take that object back. */
export const SET = "outrigger.dev/apply-set";
/** An object's own say on whether it is deleted. */
export const PRUNE = "outrigger.dev/prune";
/** The set's `prune` when the object was last applied. */
export const POLICY = "outrigger.dev/prune-policy";
/** On an object that existed before it was a member: the revisions that brought it in. */
export const JOINED = "outrigger.dev/adopted-in";
/** On a member that other sets are waiting to adopt. */
export const WANTED = "outrigger.dev/wanted-by";
/** On an object whose name or namespace has a variable: its identity as that is written, with the variable in it. */
export const NAMED_BY = "outrigger.dev/named-by";

/** Deleting one of these destroys things that the set never applied. */
const PRECIOUS = new Set([
  "Namespace",
  "CustomResourceDefinition.apiextensions.k8s.io",
  "PersistentVolumeClaim",
  "PersistentVolume",
]);

export interface SetIdentity {
  id: string;
  /** The set's name, with the namespace of its record in front. */
  fullName: string;
  nameDigest: string;
  record: ObjectRef;
}

export async function identify(name: string, namespace: string): Promise<SetIdentity> {
  const record = { apiVersion: "v1", kind: "ConfigMap", namespace, name: RECORD_PREFIX + name };
  const [digest, nameDigest] = await Promise.all([digestOf(`${record.name}.${namespace}.ConfigMap.`), digestOf(name)]);
  return { id: `applyset-${digest}-v1`, fullName: `${namespace}/${name}`, nameDigest: `name-${nameDigest}-v1`, record };
}

export async function digestOf(text: string): Promise<string> {
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(text));
  return toBase64(new Uint8Array(digest)).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}

/** The items of an annotation that holds a list. */
export function listIn({ metadata }: KubeObject, annotation: typeof JOINED | typeof WANTED): string[] {
  return own(metadata.annotations, annotation)?.split(",") ?? [];
}

export function ownMarks(set: SetIdentity, label: typeof PART_OF | typeof SET_ID) {
  return { labels: { [APPLIED]: "true", [label]: set.id }, annotations: { [SET]: set.fullName } };
}

/** An object as it is to be applied: in its namespace, and marked as a member. */
export function asMember(
  given: ObjectManifest,
  { namespace }: ObjectRef,
  set: SetIdentity,
  prune: ApplySetOptions["prune"],
): ObjectManifest {
  const object = withoutServerFields(given);
  const marks = ownMarks(set, PART_OF);
  const labels = { ...object.metadata.labels, ...marks.labels };
  // A manifest that was copied from a cluster has these from another set.
  const { [POLICY]: _, [JOINED]: __, [WANTED]: ___, ...others } = object.metadata.annotations ?? {};
  const policy = prune ?? (own(others, PRUNE) === "true" ? "default" : undefined);
  const annotations = { ...others, ...(policy && { [POLICY]: policy }), ...marks.annotations };
  return { ...object, metadata: { ...object.metadata, namespace, labels, annotations } };
}

interface Annotated extends KindName {
  metadata: Pick<ObjectManifest["metadata"], "annotations">;
}

/** Whether a policy keeps an object that is dropped. */
export function isKept(object: Annotated, prune: ApplySetOptions["prune"]): boolean {
  const annotations = object.metadata.annotations ?? {};
  if (prune === "none" || own(annotations, "helm.sh/resource-policy") === "keep") return true;
  const wish = own(annotations, PRUNE);
  return wish === undefined ? prune !== "all" && PRECIOUS.has(groupKindOf(object)) : wish !== "true";
}

/** Whether an undo has left the revision that was made at this time. */
export function isTakenBack(order: Pick<SetOrder, "undone" | "undoneSpans">, revision: number): boolean {
  const { undone, undoneSpans = [] } = order;
  return undone.includes(revision) || undoneSpans.some(({ after, before }) => after < revision && revision < before);
}

/** Whether a member that is no longer wanted is deleted, and not just let go. */
export function mayDelete(live: KubeObject, { prune, order }: ApplySetOptions): boolean {
  const { namespace, name } = live.metadata;
  if (order && listIn(live, JOINED).some((revision) => isTakenBack(order, Number(revision)))) return false;
  const identity = identityOf({ ...live, namespace, name });
  if (order?.keep.some((kept) => (namespace ? kept : kept.replace(/ .*\//, " ")) === identity)) return false;
  if (order?.keep.includes(own(live.metadata.annotations, NAMED_BY) ?? "")) return false;
  const { object, policy } = lastApplied(live);
  return !isKept(object, policy) && !isKept(object, prune);
}

/** The policy that a member was last applied with, and the member with only the annotations that are its own. */
function lastApplied(live: KubeObject): { object: Annotated; policy: ApplySetOptions["prune"] } {
  const { annotations = {}, managedFields = [] } = live.metadata;
  const policy = own(annotations, POLICY);
  if (policy !== undefined) return { object: live, policy: policy === "all" || policy === "none" ? policy : undefined };
  // Some stored objects have the policy `all` noted as if it were their own annotation.
  const { [PRUNE]: wish, ...others } = annotations;
  const wasApplied = managedFields.some(
    ({ operation, fieldsV1 = {} }) =>
      operation === "Apply" && fieldsAt(fieldsV1, ["f:metadata", "f:annotations", `f:${PRUNE}`]),
  );
  return wish === "true" && wasApplied
    ? { object: { ...live, metadata: { annotations: others } }, policy: "all" }
    : { object: live, policy: undefined };
}

/** The id of the set that has an object. What a hook has left behind is in no set. */
function holderOf(live: KubeObject): string | undefined {
  const { labels } = live.metadata;
  return markOf(live) === undefined ? (own(labels, PART_OF) ?? own(labels, SET_ID)) : undefined;
}

/** Whether the set may write to an object that exists. */
export function mayClaim(live: KubeObject, set: SetIdentity, adopt: boolean): boolean {
  const holder = holderOf(live);
  return holder === undefined ? adopt || own(live.metadata.annotations, SET) === set.fullName : holder === set.id;
}

/** Throws `NotOwned` unless `mayClaim`. */
export function checkClaim(live: KubeObject, ref: ObjectRef, set: SetIdentity, adopt: boolean): void {
  if (mayClaim(live, set, adopt)) return;
  const [holder, lastHolder] = [holderOf(live), own(live.metadata.annotations, SET)];
  const whose =
    holder === undefined
      ? "was not made by this set; use `adopt: true` to take it over"
      : `belongs to the set ${lastHolder ?? holder}`;
  throw new ApiError({ code: 409, reason: "NotOwned", message: `${describeRef(ref)} exists and ${whose}` });
}
