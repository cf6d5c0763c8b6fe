import { deepEqual } from "../../kube/object.ts";
import type { Standing } from "./advance.ts";
import { conflict, type Refused, refused } from "./host.ts";
import { keepingAfter, withUndoneSince } from "./keeping.ts";
import { awaitsConfirmation, type EnrolledCluster } from "./members.ts";
import { describeOwner } from "./owner.ts";
import { type Authorship, findRevision, nextRevision, type Revision, withAdded } from "./revisions.ts";
import { AHEAD, FAILED, isFinished, isUndone, type Rollout, withRevision } from "./rollout.ts";
import { counted, tally } from "./roster.ts";
import { withClusters } from "./selection.ts";
import type { ContentReader, PlacementState } from "./state.ts";
import type { UndoneStatus } from "./status.ts";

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
  return !isFinished(rollout) || (isEdited && members.all().some(awaitsConfirmation));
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
  {
    to,
    survey,
    by,
  }: { to?: number | undefined; survey: { clusters: readonly EnrolledCluster[] }; by?: Authorship | undefined },
  read: ContentReader,
  now: number,
): (PlacementState & Pick<UndoneStatus, "undo">) | Refused {
  const plan = planUndo(name, state, to);
  if ("refused" in plan) return plan;
  const undo = { to: plan.target.revision, atOnce: plan.atOnce };
  return { ...goneBack(state, { ...plan, to, by }, survey.clusters, read, now), undo };
}

/** What `onFailure: undo` makes of a rollout that has halted, or `undefined` if it is to stay as it is. */
export function afterFailure(
  state: PlacementState,
  { phase }: Standing,
  read: ContentReader,
  now: number,
): PlacementState | undefined {
  const { rollout, revisions } = state;
  const { current, completed, members, removal } = rollout;
  if (phase !== "halted" || rollout.strategy?.onFailure !== "undo") return undefined;
  const target = findRevision(revisions, completed);
  // With the same content the fault is not the revision's. This is also what keeps it from going back twice.
  if (!target || isUndone(rollout, completed) || target.digest === findRevision(revisions, current)?.digest) {
    return undefined;
  }
  // The Worker's storage is old, so what it takes for the last complete revision is old too.
  if (tally(rollout, AHEAD) > 0) return undefined;

  const failed = [...counted(rollout, FAILED)];
  const [first] = failed;
  const count = new Set([...failed.map(({ id }) => id), ...rollout.suspects]).size;
  const who = `${first?.id ?? rollout.suspects[0]}${count > 1 ? ` (and ${count - 1} more)` : ""}`;
  const reason = `${who} failed${first?.message ? `: ${first.message}` : ""}`;
  const by = { author: "rollout.onFailure", note: reason };
  // Going back selects no further cluster, so the members can stand for the fleet.
  const back = goneBack(state, { target, atOnce: true, by }, members.all(), read, now);
  return { ...back, setback: { revision: current, reason, removal } };
}

function goneBack(
  state: PlacementState,
  { target, atOnce, to, by }: UndoPlan & { to?: number | undefined; by: Authorship | undefined },
  fleet: readonly EnrolledCluster[],
  read: ContentReader,
  now: number,
): PlacementState {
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
  const policy = keepingAfter(state.keeping, before.members.all(), content, spared, now);
  const keeping = withUndoneSince(policy, target.createdAt, now);

  const scope = target.selectors.some((one) => deepEqual(one, before.clusters)) ? undefined : target.selectors;
  // A cluster that the target was not meant for is deselected. Nobody asked for that, so it is not emptied unasked.
  const removal = scope ? "confirm" : before.removal;
  const rollout = { ...before, undone, scope, removal, paused: false };
  const revisions = state.revisions.map((one) => (left.includes(one) ? { ...one, undoneBy: by } : one));
  const copy = { ...target, restores: target.revision, author: by?.author, note: by?.note };
  const next = atOnce ? target : nextRevision(revisions, copy, now);
  return {
    ...state,
    setback: undefined,
    keeping,
    revisions: atOnce ? revisions : withAdded(revisions, next, rollout),
    rollout: withClusters(withRevision(rollout, next.revision, now), fleet, now, before),
  };
}
