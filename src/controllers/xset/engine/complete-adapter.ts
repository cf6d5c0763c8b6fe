import { deepEqual } from "../../../index.ts";
import type { Bare, ContextKeys, ContextStorage, Lifecycle, SubResourceAdapter, XSetAdapter } from "./adapter.ts";
import { DEFAULT_LABELS, type LabelNames, nanoseconds, setLabels } from "./labels.ts";
import { DEFAULT_CONTEXT_KEYS, DEFAULT_CONTEXT_STORAGE } from "./resource-context.ts";

/** An adapter that has been checked and given its defaults. */
export interface Adapter extends XSetAdapter {
  labels: LabelNames;
  sameRevision(a: unknown, b: unknown): boolean;
  updateLifecycle: Lifecycle;
  scaleInLifecycle: Lifecycle;
  contextStorage: ContextStorage;
  contextKeys: ContextKeys;
  subResources: SubResourceAdapter[];
  /** Edits a new target as the gate needs it. It is not called while the setting `gate` is off. */
  prepareForGate?(target: Bare): void;
}

const REQUIRED = {
  adapter: [
    ...["name", "finalizer", "set", "target", "readSpec", "writeScaleLists", "readStatus", "writeStatus"],
    ...["revisionData", "targetFromRevision", "templatePatcher"],
    ...["isScheduled", "readiness", "isAvailable", "isInactive", "priority"],
  ],
  subResource: [
    ...["kind", "templates", "retainWhenScaled", "retainWhenDeleted", "recreateOnUpdate"],
    ...["attach", "attachments"],
  ],
  meaning: ["hash", "same", "inRevision", "lacking"],
  edits: ["possible", "follow", "requests"],
  decoration: ["kind", "watch", "applied", "differ", "load"],
  updater: ["plan", "waitingFor"],
  storage: ["kind", "read", "write"],
};

export function completeAdapter(given: XSetAdapter): Adapter {
  check(given);
  const labels = given.labels ?? DEFAULT_LABELS;
  const id = given.set.kind.toLowerCase();
  return {
    ...given,
    labels,
    sameRevision: given.sameRevision ?? deepEqual,
    updateLifecycle: { id, type: "update", shared: true, ...given.updateLifecycle },
    scaleInLifecycle: {
      id,
      type: "scale-in",
      shared: true,
      onBegin: (target) => setLabels(target, { [labels.preparingToDelete]: nanoseconds() }),
      ...given.scaleInLifecycle,
    },
    contextStorage: given.contextStorage ?? DEFAULT_CONTEXT_STORAGE,
    contextKeys: given.contextKeys ?? DEFAULT_CONTEXT_KEYS,
    subResources: given.subResources ?? [],
  };
}

function check(adapter: XSetAdapter): void {
  const lacking = (path: string, part: object | undefined, fields: string[]) =>
    part ? fields.filter((field) => !Reflect.get(part, field)).map((field) => path + field) : [];
  const subResources = adapter.subResources ?? [];
  const missing = [
    ...lacking("", adapter, REQUIRED.adapter),
    ...lacking("labels.", adapter.labels, Object.keys(DEFAULT_LABELS)),
    ...lacking("contextKeys.", adapter.contextKeys, Object.keys(DEFAULT_CONTEXT_KEYS)),
    ...lacking("contextStorage.", adapter.contextStorage, REQUIRED.storage),
    ...lacking("decoration.", adapter.decoration, REQUIRED.decoration),
    ...Object.entries(adapter.inPlace ?? {}).flatMap(([name, u]) => lacking(`inPlace.${name}.`, u, REQUIRED.updater)),
    ...subResources.flatMap((part, i) => lacking(`subResources[${i}].`, part, REQUIRED.subResource)),
    ...subResources.flatMap((part, i) => lacking(`subResources[${i}].meaning.`, part.meaning, REQUIRED.meaning)),
    ...subResources.flatMap((part, i) =>
      lacking(`subResources[${i}].meaning.inPlace.`, part.meaning?.inPlace, REQUIRED.edits),
    ),
  ];
  if (missing.length > 0) throw new TypeError(`XSet adapter "${adapter.name}" lacks ${missing.join(", ")}`);

  for (const kind of [adapter.set, adapter.target, adapter.contextStorage?.kind, ...subResources.map((s) => s.kind)]) {
    if (kind && !kind.namespaced)
      throw new TypeError(`XSet adapter "${adapter.name}": ${kind.kind} must be namespaced`);
  }
}
