import type { Registry } from "../runtime/declare/registry.ts";
import type { Webhook } from "../runtime/webhooks/webhook.ts";
import type { Hosted } from "./hosted.ts";

/** Outside workerd an operator serves nothing, but tests and tools can still import it for its declarations. */
export function host(_registry: Registry, _webhooks: ReadonlyMap<string, Webhook>): Hosted {
  function unavailable(): never {
    throw new Error("an operator runs only in workerd: use `outrigger dev` or the test kit");
  }
  class Unavailable {
    constructor() {
      unavailable();
    }
  }
  return {
    fetch: unavailable,
    fleet: unavailable,
    durableObjects: { Reconciler: Unavailable, ClusterHub: Unavailable, Fleet: Unavailable, Placement: Unavailable },
  };
}
