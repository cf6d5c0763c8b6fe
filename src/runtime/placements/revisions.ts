import * as z from "zod";
import { PLACEMENT_LIMITS } from "../../protocol/placements.ts";
import { type Advanced, hasFailed, type Rollout } from "./rollout.ts";

/** What is kept about a revision, beside its content. */
export const Revision = z.object({
  revision: z.int(),
  /** Of its content. It is never shown, since a short Secret could be guessed from it. */
  digest: z.string(),
  size: z.int(),
  objects: z.int(),
  createdAt: z.number(),
  healthy: z.boolean(),
  restores: z.int().optional(),
});
export type Revision = z.infer<typeof Revision>;

export function findRevision(revisions: readonly Revision[], wanted: number | undefined): Revision | undefined {
  return revisions.find(({ revision }) => revision === wanted);
}

export function nextNumber(revisions: readonly Revision[]): number {
  return (revisions.at(-1)?.revision ?? 0) + 1;
}

/** Adds a revision, and drops those that are old and that no cluster or `undo` may still need. */
export function withAdded(revisions: readonly Revision[], added: Revision, rollout: Rollout | undefined): Revision[] {
  const needed = new Set([
    rollout?.completed,
    revisions.findLast(({ healthy }) => healthy)?.revision,
    ...(rollout?.members.flatMap(({ revision, taken }) => [revision, taken]) ?? []),
  ]);
  const all = [...revisions, added];
  return all.filter(({ revision }, index) => needed.has(revision) || index >= all.length - PLACEMENT_LIMITS.history);
}

/** Marks the current revision once it is complete and no cluster has failed. */
export function withHealthNoted(revisions: Revision[], { rollout, standing }: Advanced): Revision[] {
  const current = findRevision(revisions, rollout.current);
  const complete = standing.phase === "complete" && rollout.completed === rollout.current;
  if (!current || current.healthy || !complete || rollout.members.some(hasFailed)) return revisions;
  return revisions.map((revision) => (revision === current ? { ...revision, healthy: true } : revision));
}

/** The last revision that was healthy everywhere and differs from the current one. */
export function undoTarget(revisions: readonly Revision[], current: number): Revision | undefined {
  const digest = findRevision(revisions, current)?.digest;
  return revisions.findLast((revision) => revision.healthy && revision.digest !== digest);
}
