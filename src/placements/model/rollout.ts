/**
 * The state of a rollout, and what people and clusters do to it. Each function gives a new state, and `advance` then
 * makes every decision that follows from it.
 */
import * as z from "zod";
import { deepEqual } from "../../kube/object.ts";
import {
  afterReport,
  awaitsConfirmation,
  condemned,
  hasFailed,
  isUntaken,
  type Member,
  type MemberReport,
  ordered,
  takenBack,
} from "./members.ts";
import { type Basis, counting, Roster, tally } from "./roster.ts";
import { ClusterMatch, Settings, type Strategy } from "./spec.ts";

export const Progress = Settings.extend({
  /** The revision that is being rolled out. */
  current: z.int(),
  /** After `undo`: the selectors that the restored revision was made for. It goes to no cluster outside them. */
  scope: z.array(ClusterMatch).optional(),
  /** The last revision that passed its last wave. */
  completed: z.int().optional(),
  /** The selectors that it passed with. */
  proven: z.array(ClusterMatch),
  /** The revisions that `undo` has left, oldest first. Clusters know a revision by when it was made. */
  undone: z.array(z.object({ revision: z.int(), createdAt: z.number() })),
  /** How many waves have begun with the current revision. */
  begun: z.int(),
  /** The waves that have been approved for the current revision. */
  approved: z.array(z.int()),
  /** The waves that have had a cluster. One that has lost them all cannot pass. */
  staffed: z.array(z.int()),
  /** Clusters that failed with the current revision, and were then relabelled or taken away. They still count. */
  suspects: z.array(z.string()),
  paused: z.boolean(),
  deleting: z.boolean(),
  /** The deletion runs no hooks. */
  skipsHooks: z.boolean().optional(),
});
export type Progress = z.infer<typeof Progress>;

export interface Rollout extends Progress {
  members: Roster;
}

export function newRollout(settings: Settings): Rollout {
  const nothing = { proven: [], undone: [], approved: [], staffed: [], suspects: [], members: Roster.of([]) };
  return { ...settings, ...nothing, current: 1, begun: 0, paused: false, deleting: false };
}

export function waveName(strategy: Strategy | undefined, wave: number): string {
  return strategy?.waves[wave]?.name ?? String(wave + 1);
}

export function wavesInUse(members: readonly Member[]): number[] {
  return [...new Set(members.flatMap(({ selected, wave }) => (selected ? wave : [])))].sort((a, b) => a - b);
}

export const SELECTED = counting(({ selected }) => selected);
/** Those that have failed with the current revision, and those of them that are ahead of the Worker. */
export const FAILED = counting((one, basis) => hasCurrent(one, basis) && hasFailed(one));
export const AHEAD = counting((one, basis) => hasCurrent(one, basis) && one.health === "ahead");
const ADDED = counting(({ selected, added }) => selected && added);

/** Whether the current revision has passed its waves for every cluster that is selected. */
export function isFinished(rollout: Rollout): boolean {
  return rollout.completed === rollout.current && tally(rollout, ADDED) === 0;
}

export function isUndone({ undone }: Basis, wanted: number | undefined): boolean {
  return undone.some(({ revision }) => revision === wanted);
}

export function hasCurrent({ selected, revision }: Member, { current }: Basis): boolean {
  return selected && revision === current;
}

/** Starts a revision at the first wave. An order that no cluster has fetched yet is taken back. */
export function withRevision(rollout: Rollout, revision: number, now: number): Rollout {
  const stands = (due: number | undefined): boolean => due === rollout.completed && !isUndone(rollout, due);
  const members = rollout.members.map((one) => (isUntaken(one) && !stands(one.revision) ? takenBack(one, now) : one));
  return { ...rollout, current: revision, begun: 0, approved: [], suspects: [], members };
}

/** Follow this with `withClusters`, which puts each member in its new wave. */
export function withSettings(rollout: Rollout, settings: Settings): Rollout {
  // Turning automatic removal off calls off the removals that have not begun.
  const spares = rollout.removal === "automatic" && settings.removal !== "automatic";
  const members = spares
    ? rollout.members.map((member) => (member.leaving ? member : { ...member, removeAt: undefined }))
    : rollout.members;
  const next = { ...rollout, ...settings, scope: undefined, members };
  const [before = [], after = []] = [rollout.strategy?.waves, settings.strategy?.waves];
  if (deepEqual(before, after)) return next;
  // A wave's number means nothing among other waves. But a mistyped selector must not make its wave skippable.
  const staffed = rollout.staffed.filter((wave) => wave < Math.min(before.length, after.length));
  return { ...next, begun: 0, approved: [], staffed };
}

export function deleting(rollout: Rollout, now: number, skipsHooks?: boolean): Rollout {
  if (rollout.deleting && (rollout.skipsHooks || !skipsHooks)) return rollout;
  // One that is leaving already is ordered anew, since only this order is left with its hub.
  const members = rollout.members.map((member) => condemned({ ...member, selected: false, leaving: false }, now));
  return { ...rollout, deleting: true, skipsHooks: skipsHooks || undefined, members };
}

/** Confirms the removal from the deselected clusters, or from those of them that are named. */
export function withRemovalConfirmed(rollout: Rollout, ids: readonly string[] | undefined, now: number): Rollout {
  const named = ids && new Set(ids);
  const isMeant = (member: Member): boolean => awaitsConfirmation(member) && (named?.has(member.id) ?? true);
  return { ...rollout, members: rollout.members.map((one) => (isMeant(one) ? condemned(one, now) : one)) };
}

/** Gives each failed cluster a new try and a new deadline. The failure of one that cannot be tried stands. */
export function retried(rollout: Rollout, now: number): Rollout {
  const mayRetry = (member: Member): boolean => hasFailed(member) && (member.selected || member.leaving);
  return {
    ...rollout,
    suspects: rollout.suspects.filter((id) => !rollout.members.get(id)?.selected),
    members: rollout.members.map((member) => (mayRetry(member) ? ordered(member, {}, now) : member)),
  };
}

/** Takes in what a cluster's run found. `healthy`, from one that is leaving, says that the objects are gone. */
export function withReport(rollout: Rollout, id: string, report: MemberReport, now: number): Rollout {
  const member = rollout.members.get(id);
  if (member?.ticket !== report.ticket) return rollout;
  const healthy = report.health === "healthy";
  if (member.leaving && healthy) return withMember(rollout, id, undefined);
  const next = afterReport(member, report, now);
  if (!healthy || !hasCurrent(member, rollout) || member.health === "healthy") return withMember(rollout, id, next);
  const suspects = rollout.suspects.filter((other) => other !== id);
  return withMember({ ...rollout, suspects }, id, { ...next, settledAt: now });
}

/** Replaces one member, or with `undefined` drops it. */
export function withMember(rollout: Rollout, id: string, next: Member | undefined): Rollout {
  return { ...rollout, members: rollout.members.with(id, next) };
}

/** Changes these members, or drops those for which `change` gives `undefined`. */
export function withEach(
  rollout: Rollout,
  chosen: Iterable<Member>,
  change: (member: Member) => Member | undefined,
): Rollout {
  let { members } = rollout;
  for (const member of chosen) members = members.with(member.id, change(member));
  return members === rollout.members ? rollout : { ...rollout, members };
}
