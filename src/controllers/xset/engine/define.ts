import type { Controller, KubeObject } from "../../../index.ts";
import type { XSetAdapter } from "./adapter.ts";
import { completeAdapter } from "./complete-adapter.ts";
import { defineSetController } from "./set-controller.ts";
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
  return [defineSetController(adapter), defineStandIns(adapter)];
}
