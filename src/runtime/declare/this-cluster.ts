import { type Kind, resource } from "../../kube/kind.ts";
import type { KubeObject } from "../../kube/object.ts";
import { CLUSTERS } from "../../placements/protocol/names.ts";

/**
 * The `for` of a controller that has no object of its own. The relay makes up one object of this kind, named `cluster`,
 * so the controller has exactly one key in each cluster. It needs no CRD and no permission.
 *
 * @example
 * const sync = defineController({
 *   name: "sync",
 *   for: ThisCluster,
 *   resync: "5m",
 *   async reconcile(_, { cluster, client }) {},
 * });
 */
export const ThisCluster: Kind<KubeObject> = /* @__PURE__ */ resource(
  CLUSTERS.group,
  CLUSTERS.version,
  CLUSTERS.kind,
  CLUSTERS.plural,
  false,
);
