// The relay makes up the objects of a virtual kind, so that a key needs no object in the cluster.
import { type Kind, resource } from "./kind.ts";
import type { KubeObject } from "./object.ts";

const GROUP = "virtual.outrigger.dev";

export function virtualKind(kind: string, plural: string): Kind {
  return resource(GROUP, "v1", kind, plural, false);
}

export function isVirtual({ group }: Pick<Kind, "group">): boolean {
  return group === GROUP;
}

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
export const ThisCluster: Kind<KubeObject> = /* @__PURE__ */ virtualKind("Cluster", "clusters");

/** The name of the one object of `ThisCluster`. */
export const CLUSTER_OBJECT = "cluster";
