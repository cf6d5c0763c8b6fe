/**
 * What becomes of a placement that comes out of a backup. The backup may be days old, and whatever was under way then may
 * since have been finished, undone or called off. So nothing that takes something from a cluster goes on by itself, and
 * each cluster's record is compared with what the backup knows before that cluster obeys again.
 */
import { afterSurvey, type FleetSurvey } from "./changes.ts";
import { isUntaken, type Member, takenBack } from "./members.ts";
import { isFinished, type Rollout } from "./rollout.ts";
import type { ContentReader, PlacementState } from "./state.ts";

export interface Restoring {
  survey: FleetSurvey;
  /** The clusters that the Worker had already. Their hubs did not come from the backup. */
  kept: readonly string[];
}

export function afterRestore(
  saved: PlacementState,
  { survey, kept }: Restoring,
  read: ContentReader,
  now: number,
): PlacementState {
  // An empty scope selects no cluster, so the objects stay until somebody deletes or applies the placement again.
  const undeleted = saved.rollout.deleting ? { deleting: false, skipsHooks: undefined, scope: [] } : {};
  // A backup is not one instant, so its labels may deselect a cluster. That must be known before removals are called off.
  const state = afterSurvey({ ...saved, rollout: { ...saved.rollout, ...undeleted } }, survey, read, now);
  const live = new Set(kept);
  const members = state.rollout.members.map((given): Member => {
    const known = saved.rollout.members.get(given.id);
    const restored =
      known && (known.restored ?? { ticket: known.ticket, hadRecord: known.selected && known.taken !== undefined });
    const member = {
      ...(given.selected
        ? heldBack(untimed(given, now), state.rollout, !known || live.has(given.id))
        : spared(given, now)),
      restored: restored && { ...restored, at: now },
    };
    return live.has(member.id) && member.assigned ? { ...member, send: "order" } : member;
  });
  const rollout = { ...state.rollout, members };
  const paused =
    rollout.paused || members.all().some((one) => one.selected && (live.has(one.id) || lags(one, rollout)));
  return { ...state, rollout: { ...rollout, paused } };
}

function lags({ taken }: Member, rollout: Rollout): boolean {
  return !isFinished(rollout) || (taken ?? rollout.current) !== rollout.current;
}

/**
 * Its deadline has most likely passed in the backup, and the next one begins when it reports. An order that it had not
 * fetched may have been undone since.
 */
function untimed(member: Member, now: number): Member {
  if (isUntaken(member)) return takenBack(member, now);
  return member.health === "progressing" && member.revision !== undefined ? { ...member, held: true } : member;
}

/**
 * A pause alone would not keep a complete revision from a cluster that missed it, and that too may have been undone.
 * A Worker that has stayed in use may also have deleted the placement, and enrolled the cluster afterwards.
 */
function heldBack(member: Member, { completed = 0 }: Rollout, isInUse: boolean): Member {
  const has = member.taken ?? (isInUse ? 0 : completed);
  return has < completed ? { ...member, added: true } : member;
}

/** `ahead` is what keeps `removal: automatic` from deciding again, so only a person can. */
function spared(member: Member, now: number): Member {
  const idle = takenBack(member, now);
  return { ...idle, leaving: false, removeAt: undefined, send: undefined, held: undefined, health: "ahead" };
}
