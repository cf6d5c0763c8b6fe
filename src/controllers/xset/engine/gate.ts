import type { KubeObject } from "../../../index.ts";
import { hasLabel, type LabelNames, nanoseconds, removeLabels, setLabels, UNPROVEN } from "./labels.ts";
import { lifecycleIds, operationLabels } from "./lifecycle.ts";

/** A traffic controller holds an operation back with such a finalizer, until it has drained the target. */
export function isProtected({ metadata }: KubeObject): boolean {
  return metadata.finalizers?.some((name) => name.startsWith("prot.podopslifecycle.kusionstack.io")) ?? false;
}

/** Edits a target's labels as the gate would have them: grants operations, and says when the target serves. */
export function applyGate(target: KubeObject, labels: LabelNames, ready: boolean): void {
  const has = (name: string) => hasLabel(target, name);
  const ids = lifecycleIds(target, labels.operating, labels.operationType, labels.operate, labels.undo);
  const { open = [], over = [] } = Object.groupBy(
    ids.map((id) => operationLabels(labels, id)),
    ({ operating, undo }) => (has(operating) && !has(undo) ? "open" : "over"),
  );

  for (const operation of over) removeLabels(target, ...Object.values(operation));
  if (open.length === 0) removeLabels(target, labels.preparingToDelete);

  for (const { operate } of open.filter(({ operate }) => !has(operate))) {
    removeLabels(target, labels.serviceAvailable);
    if (!isProtected(target)) setLabels(target, { [operate]: nanoseconds() });
  }

  if (!ready) removeLabels(target, labels.serviceAvailable);
  else if (open.length === 0 && !has(labels.stayOffline) && !has(labels.serviceAvailable)) {
    setLabels(target, { [labels.serviceAvailable]: nanoseconds() });
    removeLabels(target, labels.creating, labels.completing, UNPROVEN);
  }
}
