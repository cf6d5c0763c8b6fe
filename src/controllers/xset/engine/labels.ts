import type { ObjectMeta } from "../../../index.ts";

const SET = "collaset.kusionstack.io";
const OPS = "podopslifecycle.kusionstack.io";

export const DEFAULT_LABELS = {
  control: "kusionstack.io/control",
  revision: "controller-revision-hash",

  updateIncluded: `${SET}/update-included`,
  toExclude: `${SET}/to-exclude`,
  toReplace: `${SET}/to-replace`,
  toDelete: `${SET}/to-delete`,

  instanceId: `${SET}/instance-id`,
  orphaned: `${SET}/orphaned`,
  replacementId: `${SET}/replace-pair-new-id`,
  originName: `${SET}/replace-pair-origin-name`,
  replacedByUpdate: `${SET}/replaced-by-replace-update`,
  templateName: `${SET}/pvc-template-name`,
  templateHash: `${SET}/pvc-template-hash`,

  serviceAvailable: `${OPS}/service-available`,
  creating: `${OPS}/creating`,
  completing: `${OPS}/completing`,
  preparingToDelete: `${OPS}/preparing-to-delete`,
  stayOffline: `${OPS}/stay-offline`,

  // These four are prefixes, completed by `/<lifecycle id>`.
  operating: `operating.${OPS}`,
  operationType: `operation-type.${OPS}`,
  operate: `operate.${OPS}`,
  undo: `undo-operation-type.${OPS}`,
};

/** On a target from its update until it is available again. kuperator has no such label. */
export const UNPROVEN = "outrigger.dev/unproven-update";

export type LabelNames = Readonly<typeof DEFAULT_LABELS>;

type Labelled = { metadata: Partial<ObjectMeta> };

export function labelOf(object: Labelled, name: string): string | undefined {
  return object.metadata.labels?.[name];
}

export function hasLabel(object: Labelled, name: string): boolean {
  return labelOf(object, name) !== undefined;
}

export function setLabels(object: Labelled, labels: Readonly<Record<string, string>>): void {
  object.metadata.labels = { ...object.metadata.labels, ...labels };
}

export function removeLabels(object: Labelled, ...names: string[]): void {
  for (const name of names) delete object.metadata.labels?.[name];
}

/** An instance ID as labels and context entries spell it. Anything else is no ID. */
export function parseId(text: string | undefined): number | undefined {
  return text !== undefined && /^\d{1,15}$/.test(text) ? Number(text) : undefined;
}

/** A time as labels hold it: Unix nanoseconds, which a `number` cannot. */
export function nanoseconds(ms: number = Date.now()): string {
  return (BigInt(ms) * 1_000_000n).toString();
}
