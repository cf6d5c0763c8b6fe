/** Which clusters are ordered to take a revision or to empty themselves, within the places that are free. */
import { awaitsConfirmation, condemned, hasFailed, isUntaken, type Member, ordered, takenBack } from "./members.ts";
import { hasCurrent, isFinished, isUndone, type Rollout, SELECTED, withEach } from "./rollout.ts";
import { type Basis, counted, counting, forEach, tally } from "./roster.ts";
import { anySelects } from "./spec.ts";
import { isUnderway } from "./timing.ts";

const CHANGING = counting((one, basis) => (one.leaving || hasCurrent(one, basis)) && isUnderway(one, basis));

/** How many more of `total` clusters may begin to change. */
function freePlaces(rollout: Rollout, total: number): number {
  const { maxConcurrent = Number.POSITIVE_INFINITY } = rollout.strategy ?? {};
  const places =
    typeof maxConcurrent === "number" ? maxConcurrent : Math.ceil((Number.parseInt(maxConcurrent, 10) * total) / 100);
  return Math.max(0, places - tally(rollout, CHANGING));
}

function isDueCompleted(member: Member, basis: Basis, stopped: boolean): boolean {
  const { current, completed } = basis;
  if (completed === undefined || isUndone(basis, completed)) return false;
  const waits = member.added || (completed === current && stopped);
  // No stop keeps a cluster on a revision that has been undone.
  const wanted = isUndone(basis, member.revision) || (!waits && (member.revision ?? 0) < completed);
  return wanted && anySelects(basis.proven, member);
}

function lacksCurrent({ selected, away, revision }: Member, { current }: Basis): boolean {
  return selected && !away && revision !== current;
}

const RECALLED_BY_A_STOP = counting(
  (one, basis) =>
    hasCurrent(one, basis) &&
    isUntaken(one) &&
    !hasFailed(one) &&
    !(basis.completed === basis.current && isDueCompleted({ ...one, revision: one.taken }, basis, true)),
);
const LACKING = counting(lacksCurrent);
const IN_TURN = counting((one, basis) => lacksCurrent(one, basis) && one.wave < basis.begun);
const dueCompleted = forEach((stopped: boolean) =>
  counting((one, basis) => lacksCurrent(one, basis) && isDueCompleted(one, basis, stopped)),
);

/** Gives each cluster that is present the newest revision that it may have. A stop recalls the orders not yet fetched. */
export function admit(given: Rollout, halted: boolean, now: number): Rollout {
  const { current, completed, paused } = given;
  const free = (isFinished(given) && !halted) || (!given.strategy && !paused);
  const stopped = paused || halted;
  const giveCurrent = (one: Member): Member => ordered(one, { revision: current }, now);
  if (free) return withEach(given, counted(given, LACKING), giveCurrent);

  const rollout = stopped
    ? withEach(given, counted(given, RECALLED_BY_A_STOP), (one) => takenBack(one, now))
    : withEach(given, counted(given, IN_TURN).take(freePlaces(given, tally(given, SELECTED))), giveCurrent);
  // An older revision puts an older policy on its objects, so it has to be told the newest again.
  return withEach(rollout, counted(rollout, dueCompleted(stopped)), (one) =>
    ordered({ ...one, settledAt: undefined }, { revision: completed }, now),
  );
}

const LEAVING_THOUGH_AHEAD = counting(({ health, leaving }) => health === "ahead" && leaving);
const UNCONFIRMED = counting((one) => awaitsConfirmation(one) && one.health !== "ahead");
const DUE_TO_LEAVE = counting(({ removeAt, leaving, away }) => removeAt !== undefined && !leaving && !away);

/** Orders the removals that have been decided, as far as a pause and the places that updates have left allow. */
export function withRemovals(given: Rollout, now: number): Rollout {
  const places = given.paused ? 0 : freePlaces(given, given.members.size);
  // The cluster has had an order since this removal was decided, and would never obey it. A person must decide anew.
  let rollout = withEach(given, counted(given, LEAVING_THOUGH_AHEAD), (one) => ({
    ...one,
    leaving: false,
    removeAt: undefined,
  }));
  if (rollout.removal === "automatic")
    rollout = withEach(rollout, counted(rollout, UNCONFIRMED), (one) => condemned(one, now));
  return withEach(rollout, counted(rollout, DUE_TO_LEAVE).take(places), (one) => ordered(one, { leaving: true }, now));
}
