import * as z from "zod";
import { deepEqual } from "../../kube/object.ts";
import { PLACEMENT_LIMITS } from "../protocol/names.ts";
import type { Advanced } from "./advance.ts";
import { hasFailed } from "./members.ts";
import { isUndone, type Rollout } from "./rollout.ts";
import { counting, tally } from "./roster.ts";
import { ClusterMatch } from "./spec.ts";

/** Who did something, and what they said of it. */
export const Authorship = z.object({ author: z.string().optional(), note: z.string().optional() });
export type Authorship = z.infer<typeof Authorship>;

/** What is kept about a revision, beside its content. */
export const Revision = Authorship.extend({
  revision: z.int(),
  /** Of its content. It is never shown, since a short Secret could be guessed from it. */
  digest: z.string(),
  size: z.int(),
  objects: z.int(),
  /** Later than that of every earlier revision. A number can come round again after a restore, and this cannot. */
  createdAt: z.number(),
  /** The clusters that it was meant for. */
  selectors: z.array(ClusterMatch),
  /** It passed its last wave. */
  completed: z.boolean(),
  /** It did so with no failed cluster. */
  healthy: z.boolean(),
  restores: z.int().optional(),
  /** For each placement that it depends on: when the revision was made that was current there at the time. */
  dependsOn: z.record(z.string(), z.number()).optional(),
  undoneBy: Authorship.optional(),
});
export type Revision = z.infer<typeof Revision>;

export type RevisionContent = Pick<Revision, "digest" | "size" | "objects" | "restores" | "dependsOn"> & Authorship;

export function findRevision(revisions: readonly Revision[], wanted: number | undefined): Revision | undefined {
  return revisions.find(({ revision }) => revision === wanted);
}

export function digestOf(revisions: readonly Revision[], wanted: number): string {
  return findRevision(revisions, wanted)?.digest ?? "";
}

export function dependenciesIn(revision: Revision | undefined): string[] | undefined {
  return revision?.dependsOn && Object.keys(revision.dependsOn);
}

export function nextRevision(revisions: readonly Revision[], content: RevisionContent, now: number): Revision {
  const { revision = 0, createdAt = 0 } = revisions.at(-1) ?? {};
  const { digest, size, objects, restores, dependsOn, author, note } = content;
  const place = { revision: revision + 1, createdAt: Math.max(createdAt + 1, now) };
  return {
    ...place,
    digest,
    size,
    objects,
    restores,
    dependsOn,
    author,
    note,
    selectors: [],
    completed: false,
    healthy: false,
  };
}

/** Adds a revision, and drops those that are old and that no cluster or `undo` may still need. */
export function withAdded(revisions: readonly Revision[], added: Revision, rollout: Rollout): Revision[] {
  const needed = new Set([
    rollout.completed,
    revisions.findLast(({ revision, healthy }) => healthy && !isUndone(rollout, revision))?.revision,
    ...rollout.members.all().flatMap(({ revision, taken }) => [revision, taken]),
  ]);
  const all = [...revisions, added];
  return all.filter(({ revision }, index) => needed.has(revision) || index >= all.length - PLACEMENT_LIMITS.history);
}

const FAILING = counting((one) => one.selected && hasFailed(one));

/** Notes on the current revision whom it is meant for, and how far it has got. */
export function withProgressNoted(revisions: Revision[], { rollout, standing }: Advanced): Revision[] {
  const current = findRevision(revisions, rollout.current);
  if (!current) return revisions;
  const completed = rollout.completed === rollout.current;
  const isHealthy = (): boolean => completed && standing.phase === "complete" && tally(rollout, FAILING) === 0;
  const selectors = completed ? rollout.proven : (rollout.scope ?? [rollout.clusters]);
  const next = { ...current, selectors, completed, healthy: current.healthy || isHealthy() };
  return deepEqual(next, current) ? revisions : revisions.map((one) => (one === current ? next : one));
}
