/** What the passing of time does to a member: deadlines, and asking after a cluster that is silent. */
import { isUntaken, type Member, ordered } from "./members.ts";
import type { Progress } from "./rollout.ts";

export const NOT_HEALTHY = "not healthy within the deadline: ";
const NOT_EMPTIED = "not emptied within the deadline: ";

export interface RolloutTime {
  now: number;
  deadlineMs: number;
  probeMs: number;
  /** When a cluster last became healthy. */
  movedAt: number;
}

export function lastMovement(members: readonly Member[]): number {
  return members.reduce((latest, { health, since }) => (health === "healthy" ? Math.max(latest, since) : latest), 0);
}

/**
 * Whether a member's deadline is running. It keeps running for one that goes away after it has fetched the current
 * revision, because that revision may be what cut it off.
 */
export function isUnderway(member: Member, { current }: Progress): boolean {
  const { selected, revision, health, away, leaving, taken, held } = member;
  const isOnTrial = !away || (taken === current && !held);
  return health === "progressing" && (leaving || (selected && revision !== undefined && isOnTrial));
}

/** Gives `undefined` for a member to forget. */
export function keepTime(member: Member, progress: Progress, moment: RolloutTime): Member | undefined {
  const { now, deadlineMs } = moment;
  const overdue = !member.held && now >= member.since + deadlineMs;
  if (progress.deleting) {
    if (!member.leaving) return member.assigned ? ordered(member, { leaving: true }, now) : undefined;
    // Once its hub has the order, that is carried out whenever the cluster can, with or without this placement.
    const isHopeless = member.health === "refused" || member.health === "ahead";
    if (!member.send && (member.away || overdue || isHopeless)) return undefined;
  } else if (member.leaving && member.away) {
    // When it returns, it may be selected again, or have to wait for a pause to end.
    return { ...member, leaving: false };
  } else if (overdue && isUnderway(member, progress)) {
    const why = member.away ? "it went away" : (member.message ?? "it has not reported");
    return { ...member, health: "failed", message: (member.leaving ? NOT_EMPTIED : NOT_HEALTHY) + why };
  }
  return now >= probeTime(member, moment) ? { ...member, send: "probe" } : member;
}

/**
 * When to ask whether a cluster that has not fetched its order is still there. While other clusters keep finishing it is
 * probably just waiting its turn, and asking would add to the load, so that is put off for up to half its deadline.
 */
function probeTime(member: Member, { deadlineMs, probeMs, movedAt }: RolloutTime): number {
  const { send, away, leaving, health, since, probedAt } = member;
  // With no deadline, only this shows that it has gone away.
  if (member.held && !send && !away) return probedAt + deadlineMs;
  const awaitsFetch = !send && !away && health === "progressing" && (leaving || isUntaken(member));
  if (!awaitsFetch) return Number.POSITIVE_INFINITY;
  return Math.max(probedAt, Math.min(movedAt, since + deadlineMs / 2 - probeMs)) + probeMs;
}

export function nextTimeOf(member: Member, progress: Progress, moment: RolloutTime): number {
  const timed = !member.held && (progress.deleting ? !member.send : isUnderway(member, progress));
  return Math.min(timed ? member.since + moment.deadlineMs : Number.POSITIVE_INFINITY, probeTime(member, moment));
}
