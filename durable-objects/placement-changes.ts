// What a submission or a person's command does to a placement's state. The `Placement` object stores the result.
import { deepEqual } from "../src/kube/object.ts";
import type { Claim, Refused } from "../src/runtime/placements/host.ts";
import type { EnrolledCluster } from "../src/runtime/placements/members.ts";
import { describeOwner } from "../src/runtime/placements/owner.ts";
import { findRevision, nextNumber, type Revision, undoTarget, withAdded } from "../src/runtime/placements/revisions.ts";
import {
  newRollout,
  resumed,
  type Standing,
  withClusters,
  withRevision,
  withSettings,
} from "../src/runtime/placements/rollout.ts";
import type { ClusterMatch, Strategy } from "../src/runtime/placements/spec.ts";
import type { PlacementState } from "./placement-storage.ts";

/** Every enrolled cluster, as Fleet knew them. The version rises with each change. */
export interface FleetSurvey {
  version: number;
  clusters: EnrolledCluster[];
}

/** A placement as its maker wants it. The two large parts are sent only once the object has said that it needs them. */
export interface Submission extends Pick<Revision, "digest" | "size" | "objects"> {
  clusters: ClusterMatch;
  strategy: Strategy | undefined;
  content?: string | undefined;
  survey?: FleetSurvey | undefined;
}

/** With `revision`, a command is refused unless that is the current one, which its sender may have seen long ago. */
export interface Command {
  action: "pause" | "resume" | "approve" | "undo";
  revision?: number | undefined;
  /** For `approve`, counted from 1. It must be the wave that waits. */
  wave?: number | undefined;
}

export function refuse(code: number, reason: string, message: string): Refused {
  return { refused: { code, reason, message } };
}

export function differences(state: PlacementState | undefined, { digest, clusters, strategy }: Submission) {
  const rollout = state?.rollout;
  return {
    content: findRevision(state?.revisions ?? [], rollout?.current)?.digest !== digest,
    settings: !deepEqual([rollout?.clusters, rollout?.strategy], [clusters, strategy]),
  };
}

export function afterSubmission(
  state: PlacementState | undefined,
  { owner, run }: Claim,
  submission: Submission,
  now: number,
): PlacementState {
  const { digest, size, objects, clusters, strategy, survey } = submission;
  let revisions = state?.revisions ?? [];
  let rollout = withSettings(state?.rollout ?? newRollout(clusters, strategy, 1), clusters, strategy);
  if (differences(state, submission).content) {
    const revision = nextNumber(revisions);
    revisions = withAdded(revisions, { revision, digest, size, objects, createdAt: now, healthy: false }, rollout);
    rollout = withRevision(rollout, revision, now);
  }
  if (survey) rollout = withClusters(rollout, survey.clusters, now);
  return { owner, run, revisions, rollout, ownerBehind: state?.ownerBehind ?? false };
}

export function afterCommand(
  name: string,
  state: PlacementState,
  standing: Standing,
  { action, revision, wave }: Command,
  now: number,
): PlacementState | Refused {
  const { rollout } = state;
  const conflict = (message: string): Refused => refuse(409, "Conflict", message);
  if (rollout.deleting) return conflict(`${name} is being deleted`);
  if (revision !== undefined && revision !== rollout.current) {
    return conflict(`${name} is now at revision ${rollout.current}, not ${revision}`);
  }
  switch (action) {
    case "pause":
      return { ...state, rollout: { ...rollout, paused: true } };
    case "resume":
      return { ...state, rollout: resumed(rollout, now) };
    case "approve": {
      const awaited = standing.awaitedWave;
      if (awaited === undefined) return conflict(`no wave of ${name} waits for approval. ${standing.message}`);
      if (wave !== undefined && wave !== awaited + 1)
        return conflict(`wave ${awaited + 1} waits for approval, not wave ${wave}`);
      return { ...state, rollout: { ...rollout, approved: [...rollout.approved, awaited] } };
    }
    case "undo":
      return undone(name, state, now);
  }
}

function undone(name: string, state: PlacementState, now: number): PlacementState | Refused {
  if (state.owner.by !== "person") {
    return refuse(409, "NotOwned", `${name} belongs to ${describeOwner(state.owner)}, which would only place it again`);
  }
  const target = undoTarget(state.revisions, state.rollout.current);
  if (!target) return refuse(409, "Conflict", `no other revision of ${name} has been healthy everywhere`);
  const rollout = { ...state.rollout, paused: false };
  // The rest of the fleet still has the last completed revision, so going back to that needs no waves.
  if (target.revision === rollout.completed) return { ...state, rollout: withRevision(rollout, target.revision, now) };
  const revision = nextNumber(state.revisions);
  const copy = { ...target, revision, createdAt: now, healthy: false, restores: target.revision };
  return {
    ...state,
    revisions: withAdded(state.revisions, copy, rollout),
    rollout: withRevision(rollout, revision, now),
  };
}
