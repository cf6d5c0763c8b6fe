/**
 * Every decision of a rollout, as a function of its state and the time. The `Placement` Durable Object changes the
 * state, calls `advance`, stores what differs, and sends what the members' `send` fields ask for.
 *
 * A cluster is given the current revision only once its wave has begun, while the rollout is neither paused nor halted
 * and a place is free. Until then it keeps what it has, or gets the last revision that completed if that is meant for it.
 */
import { TIMING } from "../../protocol/timing.ts";
import { awaitsConfirmation, condemned, hasFailed, isUntaken, type Member, ordered, takenBack } from "./members.ts";
import { hasCurrent, isFinished, isUndone, type Rollout, waveName, wavesInUse } from "./rollout.ts";
import { anySelects, type ClusterMatch, DEFAULT_DEADLINE_MS, type Strategy, selects } from "./spec.ts";
import type { PlacementPhase } from "./status.ts";
import { isUnderway, keepTime, lastMovement, nextTimeOf } from "./timing.ts";

export interface Standing {
  phase: PlacementPhase;
  /** What the rollout is doing or waiting for, as a sentence. */
  message: string;
  /** When time alone may change something. */
  wakeAt?: number | undefined;
  /** With `approval`: the wave that waits. */
  awaitedWave?: number | undefined;
  /** With `waiting`: the wave that has lost its clusters, if that is why. */
  lostWave?: number | undefined;
}

export interface Advanced {
  rollout: Rollout;
  standing: Standing;
}

const AT_ONCE: Strategy = { waves: [], soakMs: 0, deadlineMs: DEFAULT_DEADLINE_MS, maxFailures: 0 };
const MAX_PROVEN = 5;
const NAMES_SHOWN = 5;

/** Makes every change that is due at `now`. Calling it again at the same time changes nothing. */
export function advance(given: Rollout, now: number, probeMs: number = TIMING.probe): Advanced {
  const strategy = given.strategy ?? AT_ONCE;
  const moment = { now, deadlineMs: strategy.deadlineMs, probeMs, movedAt: lastMovement(given.members) };
  const members = given.members.flatMap((member) => keepTime(member, given, moment) ?? []);
  const message = `Removing its objects from ${clusterCount(members.length)}.`;
  const { rollout, standing }: Advanced = given.deleting
    ? { rollout: { ...given, members }, standing: { phase: "deleting", message } }
    : withRemovals(proceed({ ...given, members }, strategy, now), strategy, now);
  const wakeAt = rollout.members.reduce(
    (earliest, member) => Math.min(earliest, nextTimeOf(member, rollout, moment)),
    standing.wakeAt ?? Number.POSITIVE_INFINITY,
  );
  return { rollout, standing: { ...standing, wakeAt: Number.isFinite(wakeAt) ? wakeAt : undefined } };
}

/** How many more of `total` clusters may begin to change. */
function freePlaces(rollout: Rollout, { maxConcurrent = Number.POSITIVE_INFINITY }: Strategy, total: number): number {
  const places =
    typeof maxConcurrent === "number" ? maxConcurrent : Math.ceil((Number.parseInt(maxConcurrent, 10) * total) / 100);
  const isChanging = (one: Member): boolean => (one.leaving || hasCurrent(one, rollout)) && isUnderway(one, rollout);
  return places - rollout.members.filter(isChanging).length;
}

/** Why the rollout has halted, if it has. */
function haltOf(rollout: Rollout, { maxFailures }: Strategy): string | undefined {
  const failed = rollout.members.filter((member) => hasCurrent(member, rollout) && hasFailed(member));
  const ahead = failed.filter(({ health }) => health === "ahead").length;
  if (ahead > maxFailures) {
    return `Halted: the Worker's storage is older than what ${clusterCount(ahead)} had from it. Apply the placement again.`;
  }
  const ids = new Set(failed.map(({ id }) => id));
  const others = rollout.suspects.filter((id) => !ids.has(id));
  if (ids.size + others.length <= maxFailures || isFinished(rollout)) return undefined;
  const halt = `Halted: ${clusterCount(ids.size + others.length)} failed, and maxFailures is ${maxFailures}.`;
  const names = others.slice(0, NAMES_SHOWN).join(", ") + (others.length > NAMES_SHOWN ? " and others" : "");
  return others.length > 0
    ? `${halt} ${names} failed before being relabelled or taken away, which still counts.`
    : halt;
}

/** Gives each cluster that is present the newest revision that it may have. A stop recalls the orders not yet fetched. */
function admit(rollout: Rollout, strategy: Strategy, halted: boolean, now: number): Rollout {
  const { current, completed, begun, paused } = rollout;
  const free = (isFinished(rollout) && !halted) || (!rollout.strategy && !paused);
  const stopped = paused || halted;
  let places = freePlaces(rollout, strategy, rollout.members.filter(({ selected }) => selected).length);

  function isDueCompleted(member: Member): boolean {
    if (completed === undefined || isUndone(rollout, completed)) return false;
    const waits = member.added || (completed === current && stopped);
    // No stop keeps a cluster on a revision that has been undone.
    const wanted = isUndone(rollout, member.revision) || (!waits && (member.revision ?? 0) < completed);
    return wanted && anySelects(rollout.proven, member);
  }
  const members = rollout.members.map((given) => {
    const recalls = stopped && !free && hasCurrent(given, rollout) && isUntaken(given) && !hasFailed(given);
    const stands = recalls && completed === current && isDueCompleted({ ...given, revision: given.taken });
    const member = recalls && !stands ? takenBack(given, now) : given;
    if (!member.selected || member.away || member.revision === current) return member;
    if (free || (!stopped && member.wave < begun && places-- > 0)) {
      return ordered(member, { revision: current }, now);
    }
    // An older revision puts an older policy on its objects, so it has to be told the newest again.
    return isDueCompleted(member) ? ordered({ ...member, settledAt: undefined }, { revision: completed }, now) : member;
  });
  return { ...rollout, members };
}

/** Admits clusters, begins waves and completes the revision as far as it may, and says where the rollout then stands. */
function proceed(given: Rollout, strategy: Strategy, now: number): Advanced {
  const halt = haltOf(given, strategy);
  const rollout = admit(given, strategy, halt !== undefined, now);
  const { current, completed, begun, staffed } = rollout;
  const stay = (phase: PlacementPhase, message: string, more?: Partial<Standing>) => ({
    rollout,
    standing: { phase, message, ...more },
  });
  const selected = rollout.members.filter((member) => member.selected);
  if (rollout.paused) return stay("paused", "Paused: no further cluster gets this revision until it is resumed.");
  if (halt) return stay("halted", halt);
  // A revision that no cluster has tried has not completed, so clusters that are enrolled later get it in waves.
  if (selected.length === 0) return stay("complete", "It selects no cluster.");

  const busy = selected.filter((one) =>
    one.revision === current ? isUnderway(one, rollout) : one.wave < begun && !one.away,
  );
  if (busy.length > 0) return stay("progressing", `Waiting for ${clusterCount(busy.length)} to become healthy.`);
  if (isFinished(rollout)) return stay("complete", `Revision ${current} is complete.`);

  const inUse = wavesInUse(selected);
  const lost = staffed.filter((wave) => !inUse.includes(wave));
  // A cluster that was moved into a later wave with the revision does not open that wave for those that join it later.
  const othersWait = selected.some((one) => one.wave >= begun && (one.revision !== current || completed !== current));
  if (othersWait && lost.includes(begun - 1)) {
    const message = `Wave ${waveName(strategy, begun - 1)} has lost its clusters, so it cannot pass.`;
    return stay("waiting", message, { lostWave: begun - 1 });
  }
  // The clusters of a later wave may come back, and would get a complete revision at once. So its gates still apply.
  const isLast = !othersWait && (completed === current || lost.every((wave) => wave < begun));
  const latestWave = inUse.findLast((wave) => wave < begun);
  // Somebody must vouch for the revision. The last wave is nobody's canary, so an earlier one can do that for it.
  const vouching = selected.filter(
    (one) => (isLast || one.wave === latestWave) && one.revision === current && one.health === "healthy" && !one.away,
  );
  const name = waveName(strategy, latestWave ?? inUse[0] ?? 0);
  if ((isLast || latestWave !== undefined) && vouching.length === 0) {
    return stay("waiting", `No cluster of wave ${name} is present and healthy, so the wave cannot pass.`);
  }
  if (isLast) return proceed(asCompleted(rollout), strategy, now);

  if (vouching.length > 0 && strategy.soakMs > 0) {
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

function asCompleted(rollout: Rollout): Rollout {
  const { current, completed, clusters, scope, members } = rollout;
  const lastWave = wavesInUse(members).at(-1) ?? 0;
  // If only the selector has changed, the revision is still meant for the clusters that have it from an earlier one.
  const isNeeded = (earlier: ClusterMatch): boolean =>
    completed === current && members.some((one) => selects(earlier, one) && !selects(clusters, one));
  return {
    ...rollout,
    completed: current,
    proven: scope ?? [...rollout.proven.filter(isNeeded), clusters].slice(-MAX_PROVEN),
    // An empty wave at the end guards nobody.
    staffed: rollout.staffed.filter((wave) => wave <= lastWave),
    suspects: [],
    members: members.map((member) => (member.added ? { ...member, added: undefined } : member)),
  };
}

/** Orders the removals that have been decided, as far as a pause and the places that updates have left allow. */
function withRemovals(advanced: Advanced, strategy: Strategy, now: number): Advanced {
  const { rollout, standing } = advanced;
  if (rollout.members.every(({ selected }) => selected)) return advanced;
  let places = rollout.paused ? 0 : freePlaces(rollout, strategy, rollout.members.length);
  const members = rollout.members.map((given) => {
    const isAhead = given.health === "ahead";
    // The cluster has had an order since this removal was decided, and would never obey it. A person must decide anew.
    if (isAhead && given.leaving) return { ...given, leaving: false, removeAt: undefined };
    const isAutomatic = rollout.removal === "automatic" && awaitsConfirmation(given) && !isAhead;
    const member = isAutomatic ? condemned(given, now) : given;
    const isDue = member.removeAt !== undefined && !member.leaving && !member.away;
    return isDue && places-- > 0 ? ordered(member, { leaving: true }, now) : member;
  });
  const removing = members.filter((one) => one.removeAt !== undefined && !one.away && !hasFailed(one)).length;
  const message = `Removing its objects from ${clusterCount(removing)}.`;
  const isOnlyWork = removing > 0 && standing.phase === "complete";
  return { rollout: { ...rollout, members }, standing: isOnlyWork ? { phase: "progressing", message } : standing };
}

function clusterCount(count: number): string {
  return count === 1 ? "1 cluster" : `${count} clusters`;
}
