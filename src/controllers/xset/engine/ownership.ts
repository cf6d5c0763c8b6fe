import { controllerOf, type KubeObject, ownerReference } from "../../../index.ts";
import { type LabelNames, labelOf, removeLabels } from "./labels.ts";

export function isControlledBy(object: KubeObject, set: KubeObject): boolean {
  return controllerOf(object)?.uid === set.metadata.uid;
}

/** Makes `set` the controller. The API server refuses this if the object has another. */
export function adopt(object: KubeObject, set: KubeObject): void {
  disown(object, set);
  object.metadata.ownerReferences = [...(object.metadata.ownerReferences ?? []), ownerReference(set)];
}

export function disown({ metadata }: KubeObject, set: KubeObject): void {
  metadata.ownerReferences &&= metadata.ownerReferences.filter(({ uid }) => uid !== set.metadata.uid);
}

/** Takes a sub-resource from its ID, so that no target is given it again. An annotation remembers the ID. */
export function setAside(object: KubeObject, { instanceId }: LabelNames): void {
  const id = labelOf(object, instanceId);
  if (id === undefined) return;
  object.metadata.annotations = { ...object.metadata.annotations, [instanceId]: id };
  removeLabels(object, instanceId);
}

/** Lists what a set controls. Without the namespace, the client would look in all of them. */
export function ownedBy(set: KubeObject) {
  return { namespace: set.metadata.namespace, owner: set };
}
