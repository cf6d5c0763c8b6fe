import { deepEqual } from "../../kube/object.ts";
import type { FleetSurvey } from "./changes.ts";
import { conflict, type Refused, refused } from "./host.ts";
import { keepingAfter } from "./keeping.ts";
import { awaitsConfirmation } from "./members.ts";
import { describeOwner } from "./owner.ts";
import { findRevision, nextRevision, type Revision, withAdded } from "./revisions.ts";
import { isFinished, isUndone, type Rollout, withRevision } from "./rollout.ts";
import { withClusters } from "./selection.ts";
import type { ContentReader, PlacementState } from "./state.ts";

/** A cluster that was away through more undone revisions than this is reported as ahead, and left alone. */
const MAX_UNDONE = 200;

export interface UndoPlan {
  target: Revision;
  /** The rest of the fleet still has the last complete revision, so going back to that needs no waves. */
  atOnce: boolean;
}

/** Where `undo` would go: to revision `to`, or else to the last good one that has not been undone itself. */
export function planUndo(name: string, state: PlacementState, to?: number): UndoPlan | Refused {
  const { owner, revisions, rollout } = state;
  const { current, completed } = rollout;
  if (owner.by !== "person") {
    return refused(409, "NotOwned", `${name} belongs to ${describeOwner(owner)}, which would only place it again`);
  }
  if (to === current) return conflict(`${name} is at revision ${to} already`);
  if (to === undefined && awaitsSelectorEdit(rollout)) {
    return conflict(
      `only the selector of ${name} has changed: apply the earlier selector, or name a revision with --to`,
    );
  }
  const target = to === undefined ? lastGood(revisions, rollout) : findRevision(revisions, to);
  if (target) return { target, atOnce: target.revision === completed };
  return conflict(
    to === undefined
      ? `${name} has no other revision that was healthy everywhere and has not been undone; name one with --to`
      : `${name} has no revision ${to}; its history has ${revisions.map(({ revision }) => revision).join(", ")}`,
  );
}

/** Whether the last edit was of the selector alone, and is still playing out. Then `undo` is most likely meant for that. */
function awaitsSelectorEdit(rollout: Rollout): boolean {
  const { completed, current, clusters, proven, scope, members } = rollout;
  if (completed !== current) return false;
  const isEdited = !scope && !proven.some((selector) => deepEqual(selector, clusters));
  return !isFinished(rollout) || (isEdited && members.some(awaitsConfirmation));
}

function lastGood(revisions: readonly Revision[], rollout: Rollout): Revision | undefined {
  const { current, completed } = rollout;
  const digest = findRevision(revisions, current)?.digest;
  return revisions.findLast(
    (one) =>
      one.revision !== current &&
      !isUndone(rollout, one.revision) &&
      (one.revision === completed || (one.healthy && one.digest !== digest)),
  );
}

export function afterUndo(
  name: string,
  state: PlacementState,
  { to, survey }: { to?: number | undefined; survey: FleetSurvey },
  read: ContentReader,
  now: number,
): (PlacementState & { plan: UndoPlan }) | Refused {
  const plan = planUndo(name, state, to);
  if ("refused" in plan) return plan;
  const { target, atOnce } = plan;
  const before = state.rollout;
  const left = state.revisions.filter(
    ({ revision }) => (revision > target.revision || revision === before.current) && !isUndone(before, revision),
  );
  const undone = [...before.undone, ...left.map(({ revision, createdAt }) => ({ revision, createdAt }))]
    .filter(({ revision }) => !atOnce || revision !== target.revision)
    .slice(-MAX_UNDONE);

  const content = read(target.digest);
  // Undo may skip a revision that completed with failures. Its objects predate the undone revision, so they are kept.
  const passedOver =
    to === undefined ? left.findLast((one) => one.completed && one.revision !== before.current) : undefined;
  const replaced = content.prune === "none" ? findRevision(state.revisions, before.current) : undefined;
  const spared = [passedOver, replaced].flatMap((one) => (one ? read(one.digest) : []));
  const keeping = keepingAfter(state.keeping, before.members, content, spared, now);

  const scope = target.selectors.some((one) => deepEqual(one, before.clusters)) ? undefined : target.selectors;
  // A cluster that the target was not meant for is deselected. Nobody asked for that, so it is not emptied unasked.
  const removal = scope ? "confirm" : before.removal;
  const rollout = { ...before, undone, scope, removal, paused: false };
  const next = atOnce ? target : nextRevision(state.revisions, { ...target, restores: target.revision }, now);
  return {
    ...state,
    plan,
    keeping,
    revisions: atOnce ? state.revisions : withAdded(state.revisions, next, rollout),
    rollout: withClusters(withRevision(rollout, next.revision, now), survey.clusters, now, before),
  };
}
