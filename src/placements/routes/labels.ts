import { type Bindings, fleetOf } from "../../../durable-objects/bindings.ts";
import { messageOf } from "../../kube/errors.ts";
import type { ClusterRecord } from "../../protocol/cluster.ts";
import { createLogger } from "../../runtime/observe/reporting.ts";

/**
 * Lets placements know that a cluster has been enrolled or relabelled. That change is stored already, so a failure here
 * must not fail its request: Fleet compares its labels with the hubs' each day.
 */
export async function announceLabels(env: Bindings, { id, labels, revision }: ClusterRecord): Promise<void> {
  try {
    await fleetOf(env).noteLabels({ id, labels, revision });
  } catch (error) {
    const message = "placements have not heard of this cluster's labels; to tell them now, set the labels again";
    createLogger({ cluster: id }).error(message, { error: messageOf(error) });
  }
}
