import { host } from "#host";
import { placementController } from "../placements/controller/controller.ts";
import type { Controller } from "../runtime/declare/controller.ts";
import { createRegistry } from "../runtime/declare/registry.ts";
import { type Webhook, webhooksByName } from "../runtime/webhooks/webhook.ts";
import type { Hosted } from "./hosted.ts";

export interface OperatorOptions {
  /** Each item is a controller, or several that belong together. */
  controllers: readonly (Controller | readonly Controller[])[];
  /** Admission and conversion webhooks. `outrigger webhooks` prints what registers them in a cluster. */
  webhooks?: readonly Webhook[];
}

export interface Operator extends Hosted {
  readonly controllers: readonly Controller[];
  /** @internal */
  readonly webhooks?: readonly Webhook[];
}

/**
 * Makes a Worker of controllers.
 *
 * @example
 * const operator = createOperator({ controllers: [greetings] });
 * export const { Reconciler, ClusterHub, Fleet, Placement } = operator.durableObjects;
 * export default operator;
 */
export function createOperator(options: OperatorOptions): Operator {
  const registry = createRegistry(options.controllers.flat(), [placementController]);
  const { webhooks = [] } = options;
  const operator = { ...host(registry, webhooksByName(webhooks)), controllers: registry.controllers, webhooks };
  // A Worker with handlers of its own exports only the classes. This is how the CLI gets from them to the declarations.
  Object.assign(operator.durableObjects.Reconciler, { operator });
  return operator;
}
