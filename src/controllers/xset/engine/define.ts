import { type Controller, defineController, type KubeObject, watch } from "../../../index.ts";
import { ControllerRevision } from "../../../kinds.ts";
import type { XSetAdapter } from "./adapter.ts";
import { completeAdapter } from "./complete-adapter.ts";
import { finalize } from "./deletion.ts";
import { beginPass, Settings } from "./pass.ts";
import { reconcile } from "./reconcile.ts";
import { defineStandIns } from "./stand-ins.ts";

/**
 * Makes a workload controller for the adapter's kinds, and a second one with the stand-ins that grant its operations
 * and delete the targets it marks. An incomplete adapter throws here, which fails the deploy.
 *
 * @example
 * const operator = createOperator({ controllers: [defineXSet(myAdapter)] });
 */
export function defineXSet<S extends KubeObject, T extends KubeObject, Data>(
  given: XSetAdapter<S, T, Data>,
): Controller[] {
  // The engine only ever hands an adapter objects of the adapter's own kinds.
  const adapter = completeAdapter(given as unknown as XSetAdapter);
  const helpers = [ControllerRevision, adapter.contextStorage.kind, ...adapter.subResources.map(({ kind }) => kind)];
  const controller = defineController({
    name: adapter.name,
    for: adapter.set,
    // No selector: a target that lost a label still holds its ID, and must be seen to.
    owns: [adapter.target],
    // Cached, but their updates wake nothing: most are the set's own, or those of a set that shares its pool.
    reads: helpers.map((kind) => watch(kind, { changes: [] })),
    watches: adapter.decoration ? [adapter.decoration.watch] : [],
    settings: Settings,
    rbac: [
      { kind: adapter.set, verbs: ["update", "patch"] },
      ...helpers.map((kind) => ({ kind, verbs: ["create", "update", "patch", "delete"] })),
      ...(adapter.rbac ?? []),
    ],
    reconcile: (set, context) => reconcile(beginPass(adapter, set, context)),
    finalizer: adapter.finalizer,
    finalize: (set, context) => finalize(beginPass(adapter, set, context)),
  });
  return [controller, defineStandIns(adapter)];
}
