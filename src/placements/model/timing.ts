/** What the passing of time does to a member: deadlines, and asking after a cluster that is silent. */
import { isUntaken, type Member, ordered } from "./members.ts";
import { type Rollout, withEach } from "./rollout.ts";
import { type Basis, counting, forEach, greatest, least, type Reader, tally } from "./roster.ts";
import { DEFAULT_DEADLINE_MS } from "./spec.ts";

export const NOT_HEALTHY = "not healthy within the deadline: ";
const NOT_EMPTIED = "not emptied within the deadline: ";

interface Pace {
  probeMs: number;
  /** When a cluster last became healthy. */
  movedAt: number;
}

const LAST_MOVEMENT = greatest(({ health, since }) => (health === "healthy" ? since : 0));

export function paceOf(rollout: Rollout, probeMs: number): Pace {
  return { probeMs, movedAt: tally(rollout, LAST_MOVEMENT) };
}

function deadlineIn({ strategy }: Basis): number {
  return strategy?.deadlineMs ?? DEFAULT_DEADLINE_MS;
}

/**
 * Whether a member's deadline is running. It keeps running for one that goes away after it has fetched the current
 * revision, because that revision may be what cut it off.
 */
export function isUnderway(member: Member, { current }: Basis): boolean {
  const { selected, revision, health, away, leaving, taken, held } = member;
  const isOnTrial = !away || (taken === current && !held);
  return health === "progressing" && (leaving || (selected && revision !== undefined && isOnTrial));
}

/** Gives `undefined` for a member to forget, and the same member if no more than a probe can be due. */
function keepDeadline(member: Member, basis: Basis, now: number): Member | undefined {
  const overdue = !member.held && now >= member.since + deadlineIn(basis);
  if (basis.deleting) {
    if (!member.leaving) return member.assigned ? ordered(member, { leaving: true }, now) : undefined;
    // Once its hub has the order, that is carried out whenever the cluster can, with or without this placement.
    const isHopeless = member.health === "refused" || member.health === "ahead";
    if (!member.send && (member.away || overdue || isHopeless)) return undefined;
  } else if (member.leaving && member.away) {
    // When it returns, it may be selected again, or have to wait for a pause to end.
    return { ...member, leaving: false };
  } else if (overdue && isUnderway(member, basis)) {
    const why = member.away ? "it went away" : (member.message ?? "it has not reported");
    return { ...member, health: "failed", message: (member.leaving ? NOT_EMPTIED : NOT_HEALTHY) + why };
  }
  return member;
}

const DUE_WHATEVER_THE_TIME = counting((one, basis) => keepDeadline(one, basis, Number.NEGATIVE_INFINITY) !== one);
const DEADLINE = least((one, basis) =>
  !one.held && (basis.deleting ? !one.send : isUnderway(one, basis)) ? one.since + deadlineIn(basis) : undefined,
);

function awaitsFetch(member: Member): boolean {
  const { send, away, held, leaving, health } = member;
  return !send && !away && !held && health === "progressing" && (leaving || isUntaken(member));
}

/** With no deadline, only this shows that a cluster has gone away. */
const PROBE_OF_HELD = least(({ held, send, away, probedAt }, basis) =>
  held && !send && !away ? probedAt + deadlineIn(basis) : undefined,
);
const LAST_PROBED = least((one) => (awaitsFetch(one) ? one.probedAt : undefined));
const latestProbe = forEach((probeMs: number) =>
  least((one, basis) =>
    awaitsFetch(one) ? Math.max(one.probedAt + probeMs, one.since + deadlineIn(basis) / 2) : undefined,
  ),
);

/**
 * When to ask whether a cluster that has not fetched its order is still there. While other clusters keep finishing it is
 * probably just waiting its turn, and asking would add to the load, so that is put off for up to half its deadline.
 * For a group, this gives the earliest time of any of its members.
 */
function probeTime(read: Reader, { probeMs, movedAt }: Pace): number {
  const putOff = Math.min(movedAt + probeMs, read(latestProbe(probeMs)));
  return Math.min(read(PROBE_OF_HELD), Math.max(read(LAST_PROBED) + probeMs, putOff));
}

/** When time alone next changes one of these members. */
export function nextTime(read: Reader, pace: Pace): number {
  return Math.min(read(DEADLINE), probeTime(read, pace));
}

export function keepTime(rollout: Rollout, pace: Pace, now: number): Rollout {
  const { members } = rollout;
  const overdue = members.search(rollout, (read) => read(DUE_WHATEVER_THE_TIME) > 0 || read(DEADLINE) <= now);
  const timed = withEach(rollout, overdue, (one) => keepDeadline(one, rollout, now));
  // One that has just changed is probed the next time round, if that is still called for.
  const silent = members.search(rollout, (read) => probeTime(read, pace) <= now);
  const unchanged = silent.filter((one) => timed.members.get(one.id) === one);
  return withEach(timed, unchanged, (one) => ({ ...one, send: "probe" }));
}
