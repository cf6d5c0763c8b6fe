import type { Bindings } from "../../durable-objects/bindings.ts";
import { ClusterHub } from "../../durable-objects/cluster-hub.ts";
import { Fleet } from "../../durable-objects/fleet.ts";
import { Reconciler } from "../../durable-objects/reconciler.ts";
import { createRegistry } from "../../durable-objects/registry.ts";
import type { Controller } from "../runtime/controller.ts";
import { createApp } from "./app.ts";

export interface OperatorOptions {
  /** Each item is a controller, or several that belong together. */
  controllers: readonly (Controller | readonly Controller[])[];
}

type DurableObjectClass = new (ctx: never, env: never) => object;

export interface Operator {
  /** The Worker's handler. */
  fetch(request: Request, env: object, ctx?: object): Response | Promise<Response>;
  /** Export these from the Worker's entry under these names. */
  readonly durableObjects: Record<"Reconciler" | "ClusterHub" | "Fleet", DurableObjectClass>;
  readonly controllers: readonly Controller[];
}

/**
 * Makes a Worker of controllers.
 *
 * @example
 * const operator = createOperator({ controllers: [greetings] });
 * export const { Reconciler, ClusterHub, Fleet } = operator.durableObjects;
 * export default operator;
 */
export function createOperator(options: OperatorOptions): Operator {
  const registry = createRegistry(options.controllers.flat());
  const app = createApp(registry);
  class BoundReconciler extends Reconciler {
    constructor(ctx: DurableObjectState, env: Bindings) {
      super(ctx, env, registry);
    }
  }
  return {
    fetch: (request, env, ctx) => app.fetch(request, env, ctx as ExecutionContext),
    durableObjects: { Reconciler: BoundReconciler, ClusterHub, Fleet },
    controllers: registry.controllers,
  };
}
