/** All that a placement stores, apart from its revisions' content. */
import * as z from "zod";
import { RunId } from "../../protocol/run.ts";
import { Keeping, keepingAfter } from "./keeping.ts";
import type { Member } from "./members.ts";
import { PlacementOwner } from "./owner.ts";
import type { Content } from "./render.ts";
import { findRevision, Revision } from "./revisions.ts";
import { Progress, type Rollout, wavesInUse } from "./rollout.ts";
import { Roster } from "./roster.ts";
import { Settings } from "./spec.ts";

export const FORMAT = 2;

export const Commit = z.object({
  id: z.string().regex(/^[0-9a-f]{40,64}$/),
  /** When it was committed, in milliseconds since 1970. */
  at: z.number(),
  branch: z.string().max(500).optional(),
});
export type Commit = z.infer<typeof Commit>;

/** A placement's main row. Each member has a row of its own, so that a report writes one small row. */
export const PlacementRecord = z.object({
  owner: PlacementOwner,
  /** Its owner is gone or out of its controller's scope, and was not seen to be deleted. */
  ownerless: z.boolean().optional(),
  /** The run that last changed it. Older runs are refused. */
  run: RunId.optional(),
  /** The folder that `sync` last applied it from. */
  folder: z.string().optional(),
  /** The commit that the folder was at then. */
  commit: Commit.optional(),
  /** See `Terms`. */
  writer: z.string().optional(),
  /** The backup that it was restored from. */
  backup: z.string().optional(),
  progress: Progress,
  keeping: Keeping,
  /** Oldest first. */
  revisions: z.array(Revision),
  /**
   * The revision that was last asked for has failed, and `onFailure` has undone it. This stays until something else is
   * asked for. `removal` is as it was submitted, since going back can change that.
   */
  setback: z.object({ revision: z.int(), reason: z.string(), removal: Settings.shape.removal }).optional(),
  /** Who last paused the rollout, when and why. Whether it still is paused is in `progress`. */
  pause: z.object({ by: z.string(), at: z.number(), reason: z.string().optional() }).optional(),
  /** Something has changed that its owner has not been woken for. */
  ownerBehind: z.boolean(),
});
type PlacementRecord = z.infer<typeof PlacementRecord>;

export interface PlacementState extends Omit<PlacementRecord, "progress"> {
  rollout: Rollout;
}

/** Gives a stored revision's content. */
export type ContentReader = (digest: string) => Content;

export function rowOf({ rollout, ...rest }: PlacementState): PlacementRecord & { version: number } {
  const { members, ...progress } = rollout;
  return { version: FORMAT, ...rest, progress };
}

export function openState(row: unknown, members: Member[], read: ContentReader): PlacementState {
  if (z.object({ version: z.int() }).parse(row).version === 1) return fromFormat1(Format1.parse(row), members, read);
  const { progress, ...rest } = PlacementRecord.parse(row);
  return { ...rest, rollout: { ...progress, members: Roster.of(members) } };
}

const Format1 = PlacementRecord.omit({ keeping: true }).extend({
  progress: Progress.omit({ removal: true, proven: true, undone: true, staffed: true, suspects: true }),
  revisions: z.array(Revision.omit({ selectors: true, completed: true })),
});

function fromFormat1(
  { progress, ...rest }: z.infer<typeof Format1>,
  given: Member[],
  read: ContentReader,
): PlacementState {
  const { clusters, current, completed } = progress;
  const revisions = rest.revisions.map((one) => ({
    ...one,
    selectors: [clusters],
    completed: one.healthy || one.revision === completed,
  }));
  // An undo shows as a revision above the current one, or as a copy of one from further back.
  const wasUndone = ({ revision }: Revision): boolean =>
    revision > current || revisions.some((copy) => revision > (copy.restores ?? revision) && revision < copy.revision);
  const undone = revisions.filter(wasUndone).map(({ revision, createdAt }) => ({ revision, createdAt }));

  // A removal that has been ordered goes on. A cluster that only waited for one keeps its objects.
  const members = given.flatMap((member): Member | [] => {
    if (member.selected) return member;
    if (member.leaving || progress.deleting) return { ...member, removeAt: member.ticket };
    return member.taken === undefined ? [] : { ...member, revision: member.taken, send: undefined };
  });

  const inForce = findRevision(revisions, current);
  let keeping: Keeping = { kept: [] };
  let last: Content | undefined;
  for (const { digest } of [...revisions.filter((one) => one !== inForce), ...(inForce ? [inForce] : [])]) {
    const content = read(digest);
    keeping = keepingAfter(keeping, members, content, last && content.prune === "none" ? [last] : [], 0);
    last = content;
  }
  const proven = completed === undefined ? [] : [clusters];
  const added = { removal: "confirm" as const, proven, undone, staffed: wavesInUse(members), suspects: [] };
  return { ...rest, revisions, keeping, rollout: { ...progress, ...added, members: Roster.of(members) } };
}
