/**
 * Every decision of a rollout, as a function of its state and the time. The `Placement` Durable Object changes the
 * state, calls `advance`, stores what differs, and sends what the members' `send` fields ask for.
 *
 * A cluster is given the current revision only once its wave has begun, while the rollout is neither paused nor halted
 * and a place is free. Until then it keeps what it has, or gets the last revision that completed if that is meant for it.
 *
 * This runs for each report, so it goes by tallies, and looks only at the members that it changes.
 */
import { TIMING } from "../../protocol/timing.ts";
import { admit, withRemovals } from "./admission.ts";
import { hasFailed, type Member } from "./members.ts";
import {
  AHEAD,
  FAILED,
  hasCurrent,
  isFinished,
  type Rollout,
  SELECTED,
  waveName,
  wavesInUse,
  withEach,
} from "./rollout.ts";
import { type Basis, counting, forEach, greatest, least, tally } from "./roster.ts";
import { type ClusterMatch, DEFAULT_DEADLINE_MS, type Strategy, selects } from "./spec.ts";
import type { PlacementPhase } from "./status.ts";
import { isUnderway, keepTime, nextTime, paceOf } from "./timing.ts";

export interface Standing {
  phase: PlacementPhase;
  /** What the rollout is doing or waiting for, as a sentence. */
  message: string;
  /** When time alone may change something. */
  wakeAt?: number | undefined;
  soakEndsAt?: number | undefined;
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
  const pace = paceOf(given, probeMs);
  const timed = keepTime(given, pace, now);
  const { rollout, standing }: Advanced = given.deleting
    ? { rollout: timed, standing: { phase: "deleting", message: removingFrom(timed.members.size) } }
    : proceedWithRemovals(proceed(timed, strategy, now), now);
  const wakeAt = Math.min(standing.wakeAt ?? Number.POSITIVE_INFINITY, nextTime(rollout.members.reader(rollout), pace));
  return { rollout, standing: { ...standing, wakeAt: Number.isFinite(wakeAt) ? wakeAt : undefined } };
}

/** Why the rollout has halted, if it has. */
function haltOf(rollout: Rollout, { maxFailures }: Strategy): string | undefined {
  const ahead = tally(rollout, AHEAD);
  if (ahead > maxFailures) {
    return `Halted: the Worker's storage is older than what ${clusterCount(ahead)} had from it. Apply the placement again.`;
  }
  const others = rollout.suspects.filter((id) => {
    const member = rollout.members.get(id);
    return !(member && hasCurrent(member, rollout) && hasFailed(member));
  });
  const failed = tally(rollout, FAILED) + others.length;
  if (failed <= maxFailures || isFinished(rollout)) return undefined;
  const halt = `Halted: ${clusterCount(failed)} failed, and maxFailures is ${maxFailures}.`;
  const names = others.slice(0, NAMES_SHOWN).join(", ") + (others.length > NAMES_SHOWN ? " and others" : "");
  return others.length > 0
    ? `${halt} ${names} failed before being relabelled or taken away, which still counts.`
    : halt;
}

const BUSY = counting(
  (one, basis) =>
    one.selected && (one.revision === basis.current ? isUnderway(one, basis) : one.wave < basis.begun && !one.away),
);
/** A cluster that was moved into a later wave with the revision does not open that wave for those that join it later. */
const WAITING = counting(
  ({ selected, wave, revision }, { begun, current, completed }) =>
    selected && wave >= begun && (revision !== current || completed !== current),
);
const FIRST_WAVE = least(({ selected, wave }) => (selected ? wave : undefined));
const LATEST_WAVE = greatest(({ selected, wave }, { begun }) => (selected && wave < begun ? wave : undefined));
const staffOf = forEach((wave: number) => counting((one) => one.selected && one.wave === wave));

function vouches(member: Member, basis: Basis): boolean {
  return hasCurrent(member, basis) && member.health === "healthy" && !member.away;
}

const VOUCHING = counting(vouches);
const vouchersOf = forEach((wave: number) => {
  const isOne = (one: Member, basis: Basis): boolean => one.wave === wave && vouches(one, basis);
  return {
    count: counting(isOne),
    healthySince: greatest((one, basis) => (isOne(one, basis) ? one.since : undefined)),
    probedAt: least((one, basis) => (isOne(one, basis) ? one.probedAt : undefined)),
    probedAtUnlessSending: least((one, basis) => (isOne(one, basis) && !one.send ? one.probedAt : undefined)),
  };
});

/** Admits clusters, begins waves and completes the revision as far as it may, and says where the rollout then stands. */
function proceed(given: Rollout, strategy: Strategy, now: number): Advanced {
  const halt = haltOf(given, strategy);
  const rollout = admit(given, halt !== undefined, now);
  const { current, completed, begun, staffed } = rollout;
  const stay = (phase: PlacementPhase, message: string, more?: Partial<Standing>) => ({
    rollout,
    standing: { phase, message, ...more },
  });
  const read = rollout.members.reader(rollout);
  if (rollout.paused) return stay("paused", "Paused: no further cluster gets this revision until it is resumed.");
  if (halt) return stay("halted", halt);
  // A revision that no cluster has tried has not completed, so clusters that are enrolled later get it in waves.
  if (read(SELECTED) === 0) return stay("complete", "It selects no cluster.");

  const busy = read(BUSY);
  if (busy > 0) return stay("progressing", `Waiting for ${clusterCount(busy)} to become healthy.`);
  if (isFinished(rollout)) return stay("complete", `Revision ${current} is complete.`);

  const lost = staffed.filter((wave) => read(staffOf(wave)) === 0);
  const othersWait = read(WAITING) > 0;
  if (othersWait && lost.includes(begun - 1)) {
    const message = `Wave ${waveName(strategy, begun - 1)} has lost its clusters, so it cannot pass.`;
    return stay("waiting", message, { lostWave: begun - 1 });
  }
  // The clusters of a later wave may come back, and would get a complete revision at once. So its gates still apply.
  const isLast = !othersWait && (completed === current || lost.every((wave) => wave < begun));
  const latestWave = read(LATEST_WAVE) < 0 ? undefined : read(LATEST_WAVE);
  const vouchers = latestWave === undefined ? undefined : vouchersOf(latestWave);
  // Somebody must vouch for the revision. The last wave is nobody's canary, so an earlier one can do that for it.
  const vouching = isLast ? VOUCHING : vouchers?.count;
  const name = waveName(strategy, latestWave ?? read(FIRST_WAVE));
  if (vouching && read(vouching) === 0) {
    return stay("waiting", `No cluster of wave ${name} is present and healthy, so the wave cannot pass.`);
  }
  if (isLast) return proceed(asCompleted(rollout), strategy, now);

  if (vouchers && strategy.soakMs > 0) {
    const soakEnd = read(vouchers.healthySince) + strategy.soakMs;
    const message = `Wave ${name} is healthy, and must stay so until ${new Date(soakEnd).toISOString()}.`;
    if (now < soakEnd) return stay("soaking", message, { wakeAt: soakEnd, soakEndsAt: soakEnd });
    // A cluster that has gone away reports nothing, which would pass for staying healthy.
    if (read(vouchers.probedAt) < soakEnd) {
      const unasked = rollout.members.search(rollout, (some) => some(vouchers.probedAtUnlessSending) < soakEnd);
      const probing = withEach(rollout, unasked, (one) => ({ ...one, send: "probe" }));
      return { rollout: probing, standing: { phase: "soaking", message, soakEndsAt: soakEnd } };
    }
  }
  if (strategy.waves[begun]?.approval && !rollout.approved.includes(begun)) {
    return stay("approval", `Wave ${waveName(strategy, begun)} waits for approval.`, { awaitedWave: begun });
  }
  return proceed({ ...rollout, begun: begun + 1 }, strategy, now);
}

function asCompleted(rollout: Rollout): Rollout {
  const { current, completed, clusters, scope } = rollout;
  const members = rollout.members.all();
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
    members: rollout.members.map((member) => (member.added ? { ...member, added: undefined } : member)),
  };
}

const REMOVING = counting((one) => one.removeAt !== undefined && !one.away && !hasFailed(one));

function proceedWithRemovals(advanced: Advanced, now: number): Advanced {
  if (tally(advanced.rollout, SELECTED) === advanced.rollout.members.size) return advanced;
  const rollout = withRemovals(advanced.rollout, now);
  const removing = tally(rollout, REMOVING);
  const isOnlyWork = removing > 0 && advanced.standing.phase === "complete";
  return {
    rollout,
    standing: isOnlyWork ? { phase: "progressing", message: removingFrom(removing) } : advanced.standing,
  };
}

function removingFrom(count: number): string {
  return `Removing its objects from ${clusterCount(count)}.`;
}

function clusterCount(count: number): string {
  return count === 1 ? "1 cluster" : `${count} clusters`;
}
