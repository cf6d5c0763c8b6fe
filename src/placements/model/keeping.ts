/**
 * The policy on keeping, for clusters that skip revisions. A cluster that applies every revision finds the policy on its
 * own objects. One that was away, or waited for its wave, would delete what a revision in between said to keep.
 */
import * as z from "zod";
import { identityOf, type ObjectManifest, refTo } from "../../runtime/apply-set/manifest.ts";
import { isKept } from "../../runtime/apply-set/membership.ts";
import type { Heir } from "./heirs.ts";
import type { Member } from "./members.ts";
import { type Content, expand, isTarget, RenderError } from "./render.ts";
import { ClusterMatch, selects } from "./spec.ts";
import { type Terms, UndoneSpan } from "./terms.ts";

const Kept = z.object({
  /** As `identityOf` names it, or `EVERYTHING`. */
  object: z.string(),
  /** Set if it is kept only in these clusters. */
  clusters: ClusterMatch.optional(),
  at: z.number(),
});
type Kept = z.infer<typeof Kept>;

export const Keeping = z.object({
  /** Of the current revision. */
  prune: z.enum(["all", "none"]).optional(),
  /** The objects that the last revision to have them said to keep. */
  kept: z.array(Kept),
  /**
   * What a revision from these times adopted is kept. A list of revisions would not do: a cluster can have had one that
   * has left the history, or that a restore has made the Worker forget.
   */
  undoneSpans: z.array(UndoneSpan).optional(),
});
export type Keeping = z.infer<typeof Keeping>;

/**
 * The list shares a row with the rest of the placement, so it is bounded. From this length on, it drops the entries that
 * every member has already seen on its objects. Only a cluster that is removed and enrolled again could still need those.
 */
const TIDIED_AT = 500;
/** A longer list is replaced by `EVERYTHING`, so that a cluster which skipped revisions deletes nothing. */
const MAX_KEPT = 2000;
const EVERYTHING = "*";
const MAX_SPANS = 200;

/** The policy once `content` is the current revision. The objects of `spared` are kept if that drops them. */
export function keepingAfter(
  { kept, ...others }: Keeping,
  members: readonly Member[],
  content: Content,
  spared: readonly Content[],
  at: number,
): Keeping {
  const nameOf = (object: ObjectManifest, { namespace }: Content): string => identityOf(refTo(object, namespace));
  const named = new Set(content.objects.map((object) => nameOf(object, content)));
  const heardBy = members.reduce(
    (oldest, { taken, settledAt = 0 }) => (taken === undefined ? oldest : Math.min(oldest, settledAt)),
    Number.POSITIVE_INFINITY,
  );
  const next: Kept[] = [
    ...kept.filter((one) => (one.at >= heardBy || kept.length < TIDIED_AT) && !named.has(one.object)),
    ...spared.flatMap((last) =>
      last.objects.map((object) => ({ object: nameOf(object, last), at })).filter(({ object }) => !named.has(object)),
    ),
    ...content.objects.flatMap((object) =>
      whereKept(object, content).map((clusters) => ({ object: nameOf(object, content), clusters, at })),
    ),
  ];
  return bounded({ ...others, prune: content.prune, kept: next }, at);
}

/** Dropped objects that other placements want are let go in those placements' clusters, and not deleted. */
export function withHeirs(keeping: Keeping, heirs: readonly Heir[] = [], at: number): Keeping {
  return bounded({ ...keeping, kept: [...keeping.kept, ...heirs.map((heir) => ({ ...heir, at }))] }, at);
}

/** The policy once an undo has gone back to the revision that was made at `madeAt`. */
export function withUndoneSince(keeping: Keeping, madeAt: number, now: number): Keeping {
  const earlier = (keeping.undoneSpans ?? [])
    .filter(({ after }) => after < madeAt)
    .map(({ after, before }) => ({ after, before: Math.min(before, madeAt) }));
  return { ...keeping, undoneSpans: [...earlier.slice(1 - MAX_SPANS), { after: madeAt, before: now }] };
}

function bounded(keeping: Keeping, at: number): Keeping {
  return keeping.kept.length > MAX_KEPT ? { ...keeping, kept: [{ object: EVERYTHING, at }] } : keeping;
}

/** The selectors of the clusters that keep an object, where `undefined` is all of them. */
function whereKept(object: ObjectManifest, content: Content): (ClusterMatch | undefined)[] {
  const { patches, namespace, prune } = content;
  if (isKept(object, prune)) return [undefined];
  // Only the annotations matter, and patching a whole object for each patch would be slow.
  const { apiVersion, kind, metadata } = object;
  const shell = { apiVersion, kind, metadata: { ...metadata, annotations: metadata.annotations ?? {} } };
  return patches.flatMap((one) => {
    if (!isTarget(one, object, namespace)) return [];
    const patch = Array.isArray(one.patch)
      ? one.patch.filter(({ path }) => path.startsWith("/metadata"))
      : { metadata: (one.patch as { metadata?: unknown }).metadata ?? {} };
    try {
      const patched = expand({ ...content, objects: [shell], patches: [{ ...one, patch }], substitute: false });
      return patched.some((result) => isKept(result, prune)) ? one.clusters : [];
    } catch (error) {
      if (error instanceof RenderError) return [];
      throw error;
    }
  });
}

/** What one cluster must be told of the policy. */
export function keepingFor(
  { prune, kept, undoneSpans }: Keeping,
  member: Member,
): Pick<Terms, "prune" | "keep" | "undoneSpans"> {
  const unheard = kept.filter(
    ({ at, clusters }) => at >= (member.settledAt ?? 0) && (!clusters || selects(clusters, member)),
  );
  const keep = unheard.map(({ object }) => object);
  const keepsAll = prune === "none" || keep.includes(EVERYTHING);
  return keepsAll ? { prune: "none", keep: [] } : { prune, keep, undoneSpans };
}
