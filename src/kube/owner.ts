import { isRecord, type KubeObject, type ObjectKey, type ObjectMeta, type OwnerReference, own } from "./object.ts";

/** Owner references cannot cross namespaces, so there the owner's uid is a label and its identity an annotation. */
export const OWNER_UID = "outrigger.dev/owner-uid";
export const OWNER = "outrigger.dev/owner";

/** An object's controlling owner. Its namespace is that of the child unless the link crosses namespaces. */
export interface Owner extends ObjectKey {
  group: string;
  kind: string;
  uid: string;
}

/** A controller reference to `owner`, which also blocks its foreground deletion. */
export function ownerReference({ apiVersion, kind, metadata: { name, uid } }: KubeObject): OwnerReference {
  return { apiVersion, kind, name, uid, controller: true, blockOwnerDeletion: true };
}

export function groupOf(apiVersion: string): string {
  return apiVersion.slice(0, Math.max(0, apiVersion.indexOf("/")));
}

/** Who controls an object, whether through an owner reference or across namespaces. */
export function controllerOf({ metadata }: { metadata: Partial<ObjectMeta> }): Owner | undefined {
  const reference = metadata.ownerReferences?.find(({ controller }) => controller);
  if (reference) {
    const { apiVersion, kind, name, uid } = reference;
    return { group: groupOf(apiVersion), kind, namespace: metadata.namespace, name, uid };
  }
  const uid = own(metadata.labels, OWNER_UID);
  const [group = "", kind, namespace, name] = own(metadata.annotations, OWNER)?.split("/") ?? [];
  return uid && kind && name ? { group, kind, namespace, name, uid } : undefined;
}

/** Every owner that metadata names: by owner reference, controlling or not, and by the link across namespaces. */
export function ownersOf({ namespace, ownerReferences, labels, annotations }: Partial<ObjectMeta> = {}): Owner[] {
  // In a patch, the list may be null, and an item may be an order to delete it.
  const references = (Array.isArray(ownerReferences) ? ownerReferences : []).filter(
    (reference) => isRecord(reference) && reference.uid && !("$patch" in reference),
  );
  const distant = controllerOf({ metadata: { labels, annotations } });
  return [
    ...references.map(({ apiVersion = "", kind, name, uid }) => ({
      group: groupOf(apiVersion),
      kind,
      namespace,
      name,
      uid,
    })),
    ...(distant ? [distant] : []),
  ];
}

/** `metadata` with `owner` as its controller, linked in the way that its namespace allows. */
export function withOwner(metadata: Partial<ObjectMeta>, owner: KubeObject): Partial<ObjectMeta> {
  const { namespace, name, uid } = owner.metadata;
  if (!namespace || namespace === metadata.namespace) {
    const others = (metadata.ownerReferences ?? []).filter((reference) => reference.uid !== uid);
    return { ...metadata, ownerReferences: [...others, ownerReference(owner)] };
  }
  return {
    ...metadata,
    labels: { ...metadata.labels, [OWNER_UID]: uid },
    annotations: {
      ...metadata.annotations,
      [OWNER]: [groupOf(owner.apiVersion), owner.kind, namespace, name].join("/"),
    },
  };
}
