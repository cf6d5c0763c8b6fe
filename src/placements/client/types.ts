import type { Kind } from "../../kube/kind.ts";
import type { KubeObject, ObjectKey } from "../../kube/object.ts";
import type { Selector } from "../../kube/selector.ts";
import type { PlacementSpec } from "../model/spec.ts";
import type { PlacementStatus } from "../model/status.ts";

/** The most that a controller may ever place. */
export interface PlacementScope {
  kinds: readonly Kind[];
  /** Its placements reach only clusters with these labels, whatever they select. Default: any cluster. */
  clusters?: Selector;
}

export interface PlaceOptions {
  /** The object being reconciled, which is also the default. Deleting it deletes the placement, unless that orphans. */
  owner?: KubeObject;
  /** The kinds whose statuses to gather from every cluster. A change in one of them wakes the owner. */
  statuses?: readonly Kind[];
}

/** A placement as it stands now. Its rollout goes on after the call has returned. */
export interface Placed extends PlacementStatus {
  /** What the clusters that have the current revision report for the objects of a kind that was named in `statuses`. */
  statuses<T extends KubeObject>(
    kind: Kind<T, KubeObject>,
  ): (ObjectKey & { cluster: string; status: (T extends { status?: infer Status } ? Status : never) | undefined })[];
}

/** The other clusters, as a run sees them. Its controller must declare `places`. */
export interface FleetClient {
  /**
   * Makes a placement match this, and gives its status. It writes nothing when nothing differs. It fails with
   * `NotOwned` if somebody else has the name, and with a `TerminalError` if the placement has a mistake.
   *
   * @example
   * const placed = await fleet.place({ name: "web", clusters: { env: "prod" }, objects }, { owner: rollout });
   */
  place(placement: PlacementSpec & { name: string }, options?: PlaceOptions): Promise<Placed>;
  /** Removes a placement's objects from every cluster, and then the placement. Gives whether it is gone yet. */
  remove(name: string): Promise<boolean>;
}

/** The fleet, as one of the Worker's own routes, cron or queue handlers sees it. It needs no token. */
export interface OperatorFleet extends Pick<FleetClient, "remove"> {
  /** As in a controller. Relays take these placements to come from `admin`. */
  place(placement: PlacementSpec & { name: string }, options?: Pick<PlaceOptions, "statuses">): Promise<Placed>;
  /** Runs one key as soon as it can. A controller that is for `ThisCluster` needs no key. Throws if the cluster is away. */
  enqueue(cluster: string, controller: string, key?: ObjectKey): Promise<void>;
}
