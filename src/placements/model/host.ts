// What runs and handlers need from the Durable Objects in order to use placements. durable-objects/ provides it.
import type { ApiFailure } from "../../kube/errors.ts";
import type { ClusterValues } from "../../protocol/cluster-values.ts";
import type { RunId } from "../../protocol/run.ts";
import type { CheckedPlacement } from "./check.ts";
import type { Need, Unmet } from "./dependencies.ts";
import type { MemberReport } from "./members.ts";
import type { PlacementOwner } from "./owner.ts";
import type { ClusterMatch, LabelledCluster } from "./spec.ts";
import type { Commit } from "./state.ts";
import type { PlacementStatus } from "./status.ts";
import type { RevisionMark, Terms } from "./terms.ts";

/** Who is asking. `run` orders the requests of a controller. */
export interface Claim {
  owner: PlacementOwner;
  run?: RunId | undefined;
  /** The revision that a person last saw, or 0 for none. The request is refused unless that is the current one. */
  seen?: number | undefined;
  /** The clusters that the asker's token is limited to. */
  coverage?: ClusterMatch | undefined;
  /** Where `sync` applies it from. */
  synced?: { folder: string; commit: Commit | undefined } | undefined;
}

/** An error loses its class on the way out of a Durable Object, so a refusal is returned. */
export interface Refused {
  refused: ApiFailure;
}

export function refused(code: number, reason: string, message: string): Refused {
  return { refused: { code, reason, message } };
}

export function conflict(message: string): Refused {
  return refused(409, "Conflict", message);
}

/** A placement as its owner sees it. */
export interface Observation {
  status: PlacementStatus;
  /** By cluster: the statuses that the owner asked for, as the JSON of `ReportedStatus[]`. */
  statuses: Record<string, string>;
  changed: boolean;
  /** The revision with this content that somebody has undone, if `sync` was refused for that reason. */
  undone?: number | undefined;
}

export interface ReportedStatus {
  groupKind: string;
  namespace?: string | undefined;
  name: string;
  status?: unknown;
}

/** What a placement wants of a cluster. */
export type Order =
  | { to: "wait" }
  /** There is no such placement, or it has nothing to do with the cluster. */
  | { to: "forget" }
  /** Its next revision depends on these placements. Once they are ready, it checks in again with this ticket. */
  | { to: "await"; needs: Need[]; since: number; known: MemberReport }
  /** `touched`: the cluster has fetched a revision, so it may have objects. */
  | { to: "remove"; known: MemberReport; terms: Terms; touched: boolean }
  | {
      to: "apply";
      revision: RevisionMark;
      terms: Terms;
      /** Identifies the revision's content, which comes along if it is small. */
      digest: string;
      content?: string | undefined;
      /** What its patches and variables go by. */
      cluster: LabelledCluster;
      /** The revision is a copy of an earlier one, made by `undo`. */
      restores: boolean;
      /** Whether test hooks run. */
      tests: boolean;
      /** What the placement knows of the cluster now. */
      known: MemberReport;
    };

export interface PlacementHost {
  /** Stores a placement unless it is stored already. `beforeWrite` is awaited only if something differs. */
  submit(placement: CheckedPlacement, claim: Claim, beforeWrite?: () => Promise<void>): Promise<Observation>;
  /** What `submit` would give, with nothing stored. */
  rehearse(placement: CheckedPlacement, claim: Claim): Promise<Observation>;
  /** Orders a placement's deletion, and gives whether it is gone. Somebody else's counts as gone. */
  remove(name: string, claim: Claim): Promise<boolean>;
  /** Leaves a placement as it is, and reports it as ownerless until it is submitted again. */
  disown(name: string, claim: Claim): Promise<void>;
  assignment(name: string, cluster: string): AssignmentHost;
}

/** What the run of one assignment, in one cluster, may ask of its placement and of the cluster's hub. */
export interface AssignmentHost {
  /** Identifies this Worker to a cluster that it shares with others. */
  identity(): Promise<string>;
  /** Tells the placement that the cluster is present, and asks what is due to it. One that `refuses` gets no content. */
  checkIn(refuses: boolean, clearedTicket?: number): Promise<Order>;
  /** Why a dependency is not ready in this cluster, if it is not. */
  unmet(need: Need): Promise<Unmet | undefined>;
  /** Why it cannot be removed yet: one for each placement that is in this cluster and depends on this one. */
  dependents(): Promise<Unmet[]>;
  content(revision: number): Promise<string>;
  /** Those of these values that the cluster has. The assignment of this `stamp` runs again when one of them changes. */
  values(stamp: number, keys: string[]): Promise<ClusterValues>;
  /** `healthy`, in answer to an order to remove, says that the objects are gone. */
  report(report: MemberReport): Promise<void>;
  /** Has the hub keep the cluster's delete hooks, since the placement may be gone by the time that they run. */
  keepDeleteHooks(text: string): Promise<void>;
  deleteHooks(): Promise<string | undefined>;
  /** The order that a deleted placement left with the hub. */
  pendingRemoval(): Promise<Terms | undefined>;
  /** Has the hub forget that order, since a new placement of the same name has taken over the objects. */
  cancelRemoval(stamp: number): Promise<void>;
  /** Has the hub forget the assignment, unless that has changed since `stamp`. */
  unassign(stamp: number): Promise<void>;
}
