// What is told about a placement, to its owner and through the admin routes. None of it holds an object's content.

/**
 * - `progressing`: clusters are applying the revision.
 * - `soaking`: a wave is healthy, and the next begins when it has stayed so for long enough.
 * - `approval`: the next wave waits for a person.
 * - `waiting`: a wave has no cluster that is present and healthy.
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
  /** `pending`: the current revision is not due to it yet. `refused`: its owner has not consented. */
  state: "pending" | "progressing" | "healthy" | "failed" | "refused" | "away" | "removing";
  /** What it waits for, or why it failed. */
  message?: string | undefined;
}

export interface PlacementSummary {
  name: string;
  /** Who made it, in words. */
  owner: string;
  /** What a relay must accept placements from: `admin`, or the id of the owner's cluster. */
  source: string;
  /** The revision that is being rolled out. */
  revision: number;
  /** The last revision that passed its last wave. */
  completedRevision?: number | undefined;
  phase: PlacementPhase;
  message: string;
  /** The clusters that it selects. */
  total: number;
  /** Those that have the current revision, and are healthy with it. */
  healthy: number;
  /** Those that have failed or refused. */
  failed: number;
  away: number;
}

export interface PlacementStatus extends PlacementSummary {
  /** `number` is counted from 1. Waves that select no cluster are listed too. */
  waves: { number: number; name: string; begun: boolean; awaitsApproval: boolean }[];
  clusters: PlacedCluster[];
}

export interface PlacementRevision {
  revision: number;
  /** In milliseconds since 1970. */
  createdAt: number;
  objects: number;
  /** It completed with no failed cluster, so `undo` can go back to it. */
  healthy: boolean;
  /** The earlier revision that `undo` copied it from. */
  restores?: number | undefined;
}

export interface PlacementHistory {
  current: number;
  /** The revision that `undo` would go back to, if it can. */
  undoTo?: number | undefined;
  /** Oldest first. */
  revisions: PlacementRevision[];
}
