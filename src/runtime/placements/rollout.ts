/**
 * Every decision of a rollout, as functions of its state and the time. The `Placement` Durable Object changes the
 * state with one of them, calls `advance`, stores what differs, and sends what the members' `send` fields ask for.
 *
 * A cluster is given the current revision only once its wave has begun, while the rollout is neither paused nor halted
 * and a place is free. Until then it keeps what it has, or gets the last revision that completed if that is newer.
 */
import * as z from "zod";
import { deepEqual } from "../../kube/object.ts";
import { type EnrolledCluster, isUntaken, type Member, newMember, ordered, withNewTicket } from "./members.ts";
import { ClusterMatch, DEFAULT_DEADLINE_MS, Strategy, selects } from "./spec.ts";
import type { PlacementPhase } from "./status.ts";

export const Progress = z.object({
  clusters: ClusterMatch,
  /** Absent if every cluster gets a change at once. */
  strategy: Strategy.optional(),
  /** The revision that is being rolled out. */
  current: z.int(),
  /** The last revision that passed its last wave. */
  completed: z.int().optional(),
  /** How many waves have begun with the current revision. */
  begun: z.int(),
  /** The waves that have been approved for the current revision. */
  approved: z.array(z.int()),
  paused: z.boolean(),
  deleting: z.boolean(),
});
export type Progress = z.infer<typeof Progress>;

export interface Rollout extends Progress {
  members: readonly Member[];
}

export interface Standing {
  phase: PlacementPhase;
  /** What the rollout is doing or waiting for, as a sentence. */
  message: string;
  /** When time alone may change something. */
  wakeAt?: number | undefined;
  /** With `approval`: the wave that waits. */
  awaitedWave?: number | undefined;
}

export interface Advanced {
  rollout: Rollout;
  standing: Standing;
}

/** How long a cluster may take to fetch an order before its hub is asked whether it is still there. */
export const PROBE_MS = 10_000;

const AT_ONCE: Strategy = { waves: [], soakMs: 0, deadlineMs: DEFAULT_DEADLINE_MS, maxFailures: 0 };

export function newRollout(clusters: ClusterMatch, strategy: Strategy | undefined, revision: number): Rollout {
  return { clusters, strategy, current: revision, begun: 0, approved: [], paused: false, deleting: false, members: [] };
}

export function waveName(strategy: Strategy | undefined, wave: number): string {
  return strategy?.waves[wave]?.name ?? String(wave + 1);
}

/** Starts a revision at the first wave. An order that no cluster has fetched yet is taken back. */
export function withRevision(rollout: Rollout, revision: number, now: number): Rollout {
  const members = rollout.members.map((member) =>
    isUntaken(member) && member.revision !== rollout.completed
      ? { ...withNewTicket(member, now), revision: member.taken }
      : member,
  );
  return { ...rollout, current: revision, begun: 0, approved: [], members };
}

/** Follow this with `withClusters`, which puts each member in its new wave. */
export function withSettings(rollout: Rollout, clusters: ClusterMatch, strategy: Strategy | undefined): Rollout {
  // The number of a wave that has begun or been approved means nothing among other waves.
  const sameWaves = deepEqual(strategy?.waves, rollout.strategy?.waves);
  return { ...rollout, clusters, strategy, ...(!sameWaves && { begun: 0, approved: [] }) };
}

/** Brings the members in line with the fleet. One that has left the fleet is forgotten, and keeps its objects. */
export function withClusters(rollout: Rollout, fleet: readonly EnrolledCluster[], now: number): Rollout {
  const known = new Map(rollout.members.map((member) => [member.id, member]));
  const waves = rollout.strategy?.waves ?? [];
  const members = fleet.flatMap((cluster): Member[] => {
    const member = known.get(cluster.id)?.enrolledAt === cluster.enrolledAt ? known.get(cluster.id) : undefined;
    if (rollout.deleting || !selects(rollout.clusters, cluster)) {
      return member ? [member.selected ? { ...member, selected: false } : member] : [];
    }
    const listed = waves.findIndex(({ clusters }) => selects(clusters, cluster));
    const wave = listed < 0 ? waves.length : listed;
    if (!member) return [newMember(cluster, wave, now)];
    // Some of its objects may be gone already, so it starts again as a newcomer.
    if (member.leaving) {
      return [{ ...newMember(cluster, wave, now), ticket: withNewTicket(member, now).ticket, assigned: true }];
    }
    const next = { ...member, selected: true, wave, labels: cluster.labels };
    if (deepEqual(next, member)) return [member];
    // Patches and variables depend on labels, so its objects may have changed.
    const relabelled = member.revision !== undefined && !deepEqual(member.labels, cluster.labels);
    return [relabelled ? ordered(next, {}, now) : next];
  });
  return { ...rollout, members };
}

export function deleting(rollout: Rollout): Rollout {
  const members = rollout.members.map((member) => (member.selected ? { ...member, selected: false } : member));
  return { ...rollout, deleting: true, members };
}

/** Ends a pause. If there is none, gives each failed cluster a new try and a new deadline. */
export function resumed(rollout: Rollout, now: number): Rollout {
  if (rollout.paused) return { ...rollout, paused: false };
  return { ...rollout, members: rollout.members.map((one) => (hasFailed(one) ? ordered(one, {}, now) : one)) };
}

/** Replaces one member, or with `undefined` drops it. */
export function withMember(rollout: Rollout, id: string, change: (member: Member) => Member | undefined): Rollout {
  const index = rollout.members.findIndex((member) => member.id === id);
  const member = rollout.members[index];
  if (!member) return rollout;
  const next = change(member);
  return { ...rollout, members: next ? rollout.members.with(index, next) : rollout.members.toSpliced(index, 1) };
}

export function hasFailed({ health }: Member): boolean {
  return health === "failed" || health === "refused";
}

/**
 * Whether a member's deadline is running. It keeps running for one that goes away after it has fetched the current
 * revision, because that revision may be what cut it off.
 */
function isUnderway(member: Member, { current }: Progress): boolean {
  const { revision, health, away, leaving } = member;
  return !leaving && revision !== undefined && health === "progressing" && (!away || member.taken === current);
}

/** Makes every change that is due at `now`. Calling it again at the same time changes nothing. */
export function advance(given: Rollout, now: number): Advanced {
  const strategy = given.strategy ?? AT_ONCE;
  const movedAt = lastMovement(given.members);
  const members = given.members
    .map((member) => keepTime(member, given, strategy, movedAt, now))
    .filter((member) => member !== undefined);
  const message = `Removing its objects from ${clusterCount(members.length)}.`;
  const { rollout, standing }: Advanced = given.deleting
    ? { rollout: { ...given, members }, standing: { phase: "deleting", message } }
    : proceed({ ...given, members }, strategy, now);
  const wakeAt = rollout.members.reduce(
    (earliest, member) => Math.min(earliest, nextTimeOf(member, rollout, strategy, movedAt)),
    standing.wakeAt ?? Number.POSITIVE_INFINITY,
  );
  return { rollout, standing: { ...standing, wakeAt: Number.isFinite(wakeAt) ? wakeAt : undefined } };
}

/** Orders removals, enforces deadlines and asks after silent clusters. Gives `undefined` for a member to forget. */
function keepTime(
  member: Member,
  progress: Progress,
  { deadlineMs }: Strategy,
  movedAt: number,
  now: number,
): Member | undefined {
  const overdue = now >= member.since + deadlineMs;
  if (member.leaving) {
    // Once its hub has the order, that is carried out whenever the cluster can, with or without this placement.
    if (!member.send && (member.away || overdue || member.health === "refused")) return undefined;
  } else if (!member.selected && (progress.deleting || !progress.paused)) {
    return member.assigned ? ordered(member, { leaving: true }, now) : undefined;
  } else if (overdue && isUnderway(member, progress)) {
    const why = member.away ? "it went away" : (member.message ?? "it has not reported");
    return { ...member, health: "failed", message: `not healthy within the deadline: ${why}` };
  }
  return now >= probeTime(member, deadlineMs, movedAt) ? { ...member, send: "probe" } : member;
}

/** When a cluster last became healthy. */
function lastMovement(members: readonly Member[]): number {
  return members.reduce((latest, { health, since }) => (health === "healthy" ? Math.max(latest, since) : latest), 0);
}

/**
 * When to ask whether a cluster that has not fetched its order is still there. While other clusters keep finishing it is
 * probably just waiting its turn, and asking would add to the load, so that is put off for up to half its deadline.
 */
function probeTime(member: Member, deadlineMs: number, movedAt: number): number {
  const { send, away, leaving, health, since, probedAt } = member;
  const awaitsFetch = !send && !away && (leaving || (isUntaken(member) && health === "progressing"));
  if (!awaitsFetch) return Number.POSITIVE_INFINITY;
  return Math.max(probedAt, Math.min(movedAt, since + deadlineMs / 2 - PROBE_MS)) + PROBE_MS;
}

function nextTimeOf(member: Member, progress: Progress, { deadlineMs }: Strategy, movedAt: number): number {
  const timed = (member.leaving && !member.send) || isUnderway(member, progress);
  return Math.min(timed ? member.since + deadlineMs : Number.POSITIVE_INFINITY, probeTime(member, deadlineMs, movedAt));
}

function onCurrent({ members, current }: Rollout): Member[] {
  return members.filter(({ selected, revision }) => selected && revision === current);
}

function concurrencyOf({ maxConcurrent = Number.POSITIVE_INFINITY }: Strategy, clusters: number): number {
  return typeof maxConcurrent === "number"
    ? maxConcurrent
    : Math.ceil((Number.parseInt(maxConcurrent, 10) * clusters) / 100);
}

/** Gives each cluster that is present the newest revision that it may have. */
function admit(rollout: Rollout, strategy: Strategy, now: number): Rollout {
  const { current, completed, begun, paused } = rollout;
  const started = onCurrent(rollout);
  const halted = started.filter(hasFailed).length > strategy.maxFailures;
  const total = rollout.members.filter(({ selected }) => selected).length;
  let places = concurrencyOf(strategy, total) - started.filter((member) => isUnderway(member, rollout)).length;

  const members = rollout.members.map((member) => {
    if (!member.selected || member.away || member.revision === current) return member;
    const free = completed === current || (!rollout.strategy && !paused);
    if (free || (!paused && !halted && member.wave < begun && places-- > 0)) {
      return ordered(member, { revision: current }, now);
    }
    const behind = completed !== undefined && (member.revision ?? 0) < completed;
    return behind ? ordered(member, { revision: completed }, now) : member;
  });
  return { ...rollout, members };
}

/** Admits clusters, begins waves and completes the revision as far as it may, and says where the rollout then stands. */
function proceed(given: Rollout, strategy: Strategy, now: number): Advanced {
  const rollout = admit(given, strategy, now);
  const { current, begun } = rollout;
  const stay = (phase: PlacementPhase, message: string, more?: Partial<Standing>) => ({
    rollout,
    standing: { phase, message, ...more },
  });
  const selected = rollout.members.filter((member) => member.selected);
  const started = onCurrent(rollout);
  const failures = started.filter(hasFailed).length;
  const finished = rollout.completed === current;
  if (rollout.paused) return stay("paused", "Paused: no further cluster gets this revision until it is resumed.");
  // A revision that no cluster has tried has not completed, so clusters that are enrolled later get it in waves.
  if (selected.length === 0) return stay("complete", "It selects no cluster.");
  if (!finished && failures > strategy.maxFailures) {
    return stay("halted", `Halted: ${clusterCount(failures)} failed, and maxFailures is ${strategy.maxFailures}.`);
  }

  const open = finished ? selected : selected.filter(({ wave }) => wave < begun);
  const busy = open.filter((one) => (one.revision === current ? isUnderway(one, rollout) : !one.away));
  if (busy.length > 0) return stay("progressing", `Waiting for ${clusterCount(busy.length)} to become healthy.`);
  if (finished) return stay("complete", `Revision ${current} is complete.`);

  const isLast = open.length === selected.length;
  const latestWave = open.reduce((latest, { wave }) => Math.max(latest, wave), -1);
  // Somebody must vouch for the revision. The last wave is nobody's canary, so an earlier one can do that for it.
  const vouching = open.filter(
    (one) => (isLast || one.wave === latestWave) && one.revision === current && one.health === "healthy" && !one.away,
  );
  const name = waveName(strategy, latestWave);
  if (open.length > 0 && vouching.length === 0) {
    return stay("waiting", `No cluster of wave ${name} is present and healthy, so the wave cannot pass.`);
  }
  if (isLast) return proceed({ ...rollout, completed: current }, strategy, now);

  if (open.length > 0 && strategy.soakMs > 0) {
    const soakEnd = vouching.reduce((latest, { since }) => Math.max(latest, since), 0) + strategy.soakMs;
    const message = `Wave ${name} is healthy, and must stay so until ${new Date(soakEnd).toISOString()}.`;
    if (now < soakEnd) return stay("soaking", message, { wakeAt: soakEnd });
    // A cluster that has gone away reports nothing, which would pass for staying healthy.
    const unconfirmed = new Set(vouching.filter(({ probedAt }) => probedAt < soakEnd));
    if (unconfirmed.size > 0) {
      const members = rollout.members.map(
        (one): Member => (unconfirmed.has(one) && !one.send ? { ...one, send: "probe" } : one),
      );
      return { rollout: { ...rollout, members }, standing: { phase: "soaking", message } };
    }
  }
  if (strategy.waves[begun]?.approval && !rollout.approved.includes(begun)) {
    return stay("approval", `Wave ${waveName(strategy, begun)} waits for approval.`, { awaitedWave: begun });
  }
  return proceed({ ...rollout, begun: begun + 1 }, strategy, now);
}

function clusterCount(count: number): string {
  return count === 1 ? "1 cluster" : `${count} clusters`;
}
