import type { ClusterRecord } from "../../src/protocol/cluster.ts";
import type { ClusterHub } from "./cluster-hub.ts";

/** The binding that a Durable Object needs to call a hub. */
export type HubBinding = { CLUSTER_HUB: DurableObjectNamespace<ClusterHub> };

export function hubOf(
  env: HubBinding,
  { id, locationHint }: Pick<ClusterRecord, "id" | "locationHint">,
): DurableObjectStub<ClusterHub> {
  // The number leaves room to shard a busy cluster's hub.
  return env.CLUSTER_HUB.getByName(`${id}/0`, { locationHint });
}
