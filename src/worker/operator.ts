import { host } from "#host";
import type { Controller } from "../runtime/controller.ts";
import { createRegistry } from "../runtime/registry.ts";
import { type Webhook, webhooksByName } from "../runtime/webhooks/webhook.ts";

export interface OperatorOptions {
  /** Each item is a controller, or several that belong together. */
  controllers: readonly (Controller | readonly Controller[])[];
  /** Admission and conversion webhooks. `outrigger webhooks` prints what registers them in a cluster. */
  webhooks?: readonly Webhook[];
}

export interface Hosted {
  /** The Worker's handler. */
  fetch(request: Request, env: object, ctx?: object): Response | Promise<Response>;
  /** Export these from the Worker's entry under these names. */
  readonly durableObjects: Record<"Reconciler" | "ClusterHub" | "Fleet", new (ctx: never, env: never) => object>;
}

export interface Operator extends Hosted {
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
  return { ...host(registry, webhooksByName(options.webhooks ?? [])), controllers: registry.controllers };
}
