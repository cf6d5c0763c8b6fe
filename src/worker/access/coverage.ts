// What a token that is limited to some clusters may see and change. It must learn nothing of the other clusters, and
// must not be able to bring their placements into its own.
import { type Bindings, fleetOf } from "../../../durable-objects/bindings.ts";
import { deepEqual, own } from "../../kube/object.ts";
import type { Caller } from "../../protocol/admin/views.ts";
import type { ClusterRecord } from "../../protocol/cluster.ts";
import { controllersFor } from "../../runtime/declare/manifest.ts";
import type { Registry } from "../../runtime/declare/registry.ts";
import { findClusterRecord } from "../admin/hubs.ts";
import type { Configured } from "../admin/overrides.ts";
import { refuse } from "../http.ts";
import { coversCluster, coversFleet } from "./callers.ts";

/**
 * The ids that a list may be drawn from, or `undefined` for all. It goes by Fleet's copy of the labels, so that pages,
 * counts and failures are the same whatever other clusters there are.
 */
export async function coveredIds(env: Bindings, caller: Caller): Promise<string[] | undefined> {
  if (caller.clusters === undefined) return caller.ids;
  const survey = (await fleetOf(env).survey()) ?? refuse(503, "the clusters' labels are still being read; try again");
  return survey.clusters.filter((cluster) => coversCluster(caller, cluster)).map(({ id }) => id);
}

/** Refuses a caller that does not cover this cluster. It is not told whether there is one. */
export async function checkCovered(env: Bindings, caller: Caller, id: string): Promise<void> {
  if (coversFleet(caller)) return;
  const cluster = caller.ids?.includes(id) === false ? undefined : await findClusterRecord(env, id);
  if (!cluster || !coversCluster(caller, cluster)) refuse(403, `token ${caller.name} does not cover cluster ${id}`);
}

/**
 * Any label, or the lack of one, may be what a placement selects, today or later. So a limited token changes none.
 * Nor does it change values, which go into placements' objects, or the settings of a controller that places, which may
 * say what goes where.
 */
export function checkMayConfigure(registry: Registry, caller: Caller, before: Configured, after: Configured): void {
  if (coversFleet(caller)) return;
  if (!deepEqual(before.labels, after.labels)) refuseLimited(caller, "labels decide which placements a cluster gets");
  if (!deepEqual(before.values ?? {}, after.values ?? {})) refuseLimited(caller, "values go into placements' objects");
  const affected = Object.keys({ ...before.settings, ...after.settings })
    .filter((name) => !deepEqual(own(before.settings, name), own(after.settings, name)))
    .flatMap((name) => [name, ...registry.partsOf(name)]);
  const placer = registry.controllers.find(({ name, options }) => options.places && affected.includes(name));
  if (placer) refuseLimited(caller, `${placer.name} places objects in others, so its settings concern them too`);
}

/** Whoever can act as a cluster's relay can feed its controllers made-up objects, and so steer those that place. */
export function checkMayActAsRelay(registry: Registry, caller: Caller, { id, labels }: ClusterRecord): void {
  const placer = controllersFor(registry.controllers, labels).find(({ options }) => options.places);
  if (placer && !coversFleet(caller)) refuseLimited(caller, `${placer.name} places objects in others from ${id}`);
}

export function refuseLimited({ name }: Caller, why: string): never {
  refuse(403, `token ${name} is limited to some clusters, and ${why}; use a token that covers the whole fleet`);
}
