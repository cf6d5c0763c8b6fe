import type { Bindings } from "../../durable-objects/bindings.ts";
import { ClusterHub } from "../../durable-objects/cluster-hub.ts";
import { Fleet } from "../../durable-objects/fleet.ts";
import { Placement } from "../../durable-objects/placement.ts";
import { Reconciler } from "../../durable-objects/reconciler.ts";
import type { Registry } from "../runtime/registry.ts";
import type { Webhook } from "../runtime/webhooks/webhook.ts";
import { createApp } from "./app.ts";
import type { Hosted } from "./hosted.ts";
import { operatorFleet } from "./placements/operator-fleet.ts";

/** The parts of an operator that exist only in workerd. package.json picks this or its stand-in as `#host`. */
export function host(registry: Registry, webhooks: ReadonlyMap<string, Webhook>): Hosted {
  const app = createApp(registry, webhooks);
  class BoundReconciler extends Reconciler {
    constructor(ctx: DurableObjectState, env: Bindings) {
      super(ctx, env, registry);
    }
  }
  return {
    fetch: (request, env, ctx) => app.fetch(request, env, ctx as ExecutionContext),
    fleet: (env) => operatorFleet(env as Bindings, registry),
    durableObjects: { Reconciler: BoundReconciler, ClusterHub, Fleet, Placement },
  };
}
