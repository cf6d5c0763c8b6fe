// What is told about a placement, to its owner and through the admin routes. None of it holds an object's content.

/**
 * - `progressing`: clusters are applying the revision, or removing their objects.
 * - `soaking`: a wave is healthy, and the next begins when it has stayed so for long enough.
 * - `approval`: the next wave waits for a person.
 * - `waiting`: a wave has no cluster that is present and healthy, or has lost its clusters.
 * - `halted`: more clusters have failed than the rollout allows.
 */
export type PlacementPhase =
  "progressing" | "soaking" | "approval" | "waiting" | "paused" | "halted" | "complete" | "deleting";

/** One cluster of a placement. */
export interface PlacedCluster {
  id: string;
  /** Counted from 1. */
  wave: number;
  /** The revision that it has, or is applying. */
  revision?: number | undefined;
  /**
   * - `pending`: the current revision is not due to it yet.
   * - `refused`: its owner has not consented.
   * - `ahead`: it has had a newer order than the Worker knows of, and is left alone.
   * - `deselected`: it is no longer selected, and keeps its objects until their removal is confirmed.
   * - `unremoved`: that removal has failed, or another placement holds it up.
   */
  state:
    | "pending"
    | "progressing"
    | "healthy"
    | "failed"
    | "refused"
    | "away"
    | "ahead"
    | "deselected"
    | "removing"
    | "unremoved";
  /** What it waits for, or why it failed. */
  message?: string | undefined;
  /** It was selected after a revision had completed, and has not been healthy yet. */
  untried?: boolean | undefined;
}

export interface PlacementSummary {
  name: string;
  /** Who made it, in words. */
  owner: string;
  /** The object that owns it is gone or out of its controller's scope, so nothing will change or delete it. */
  ownerless: boolean;
  /** What a relay must accept placements from: `admin`, or the id of the owner's cluster. */
  source: string;
  /** The folder that `sync` applies it from. */
  folder?: string | undefined;
  /** The commit that the folder was at when `sync` last wrote to it. `at` is in milliseconds since 1970. */
  commit?: { id: string; at: number; branch?: string | undefined } | undefined;
  dependsOn?: string[] | undefined;
  /** The revision that is being rolled out. */
  revision: number;
  /** The last revision that passed its last wave. */
  completedRevision?: number | undefined;
  /** The revision that was last asked for has failed, and `rollout.onFailure` has undone it. */
  setback?: { revision: number; reason: string } | undefined;
  phase: PlacementPhase;
  message: string;
  /** While it is paused: by which token, when and why. */
  pause?: { by: string; at: number; reason?: string | undefined } | undefined;
  /** While a wave soaks: when it will have been healthy for long enough. */
  soakEndsAt?: number | undefined;
  /** The clusters that it selects. */
  total: number;
  /** Those that have the current revision, and are healthy with it. */
  healthy: number;
  /** Those that have failed, have refused or are ahead. */
  failed: number;
  away: number;
  /** Clusters that it no longer selects, whose removal awaits confirmation or has failed. They are not in `total`. */
  deselected: number;
}

export interface ListedPlacement extends PlacementSummary {
  /** The clusters that `failed` and `deselected` count. */
  troubled: Pick<PlacedCluster, "id" | "state">[];
}

export interface PlacementStatus extends PlacementSummary {
  /** `number` is counted from 1. Waves that select no cluster are listed too. One that is `lost` holds up the rest. */
  waves: {
    number: number;
    name: string;
    begun: boolean;
    needsApproval: boolean;
    awaitsApproval: boolean;
    lost: boolean;
  }[];
  clusters: PlacedCluster[];
}

export interface UndoneStatus extends PlacementStatus {
  /** The revision that it goes back to. Unless that is at once, a copy of it goes out in waves as `revision`. */
  undo: { to: number; atOnce: boolean };
}

export interface PlacementRevision {
  revision: number;
  /** In milliseconds since 1970. */
  createdAt: number;
  objects: number;
  /** The name of the token that applied it, or else the controller or handler. */
  author?: string | undefined;
  note?: string | undefined;
  /** It completed with no failed cluster, so `undo` can go back to it. */
  healthy: boolean;
  /** `undo` has left it, and goes back to it only if told to. */
  undone: boolean;
  /** Who undid it, and why. */
  undoneBy?: { author?: string | undefined; note?: string | undefined } | undefined;
  /** The earlier revision that `undo` copied it from. */
  restores?: number | undefined;
}

export interface PlacementHistory {
  current: number;
  /** The revision that `undo` would go back to, if it can. */
  undoTo?: number | undefined;
  /** Whether every cluster would go back at once, and not in waves. */
  undoAtOnce?: boolean | undefined;
  /** Oldest first. */
  revisions: PlacementRevision[];
}

/** An object or a hook of a placement, in one cluster. */
export interface PlacedObject {
  kind: string;
  namespace?: string | undefined;
  name: string;
  /** For a hook: its event, such as `pre-upgrade`. */
  hook?: string | undefined;
  /** `pending`: it has yet to be applied or run. `dropped`: the revision leaves it out, and it has yet to go. */
  state: "pending" | "progressing" | "healthy" | "failed" | "dropped";
  message?: string | undefined;
}

/** What a cluster has of the last revision that it fetched, as read just now. */
export interface PlacedObjects {
  /** Absent if it has fetched none. */
  revision?: number | undefined;
  objects: PlacedObject[];
  /** Why they could not be read. */
  error?: string | undefined;
}
