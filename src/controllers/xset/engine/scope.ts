// Decides which targets a rollout may touch.
import { first, type Rank, sortBy } from "./order.ts";

/** A slot, or a placeholder: a free ID, whose next target is built from the revision in its entry. */
export interface Candidate {
  rank: Rank;
  placeholder: boolean;
  atUpdatedRevision: boolean;
  inUpdate: boolean;
  inReplaceUpdate: boolean;
  toReplace: boolean;
  updateIncluded: boolean;
  decorationsChanged: boolean;
}

export interface Scope<C> {
  /** These move to the updated revision. */
  rollout: C[];
  /** These keep their revision, and only take their new decorations. */
  redecorate: C[];
}

export function chooseScope<C extends Candidate>(
  candidates: readonly C[],
  { replicas, partition, byLabel }: { replicas: number; partition: number; byLabel: boolean },
): Scope<C> {
  if (byLabel) {
    const slots = candidates.filter((c) => !c.placeholder);
    return {
      rollout: slots.filter((c) => c.updateIncluded),
      redecorate: slots.filter((c) => !c.updateIncluded && c.decorationsChanged && !c.toReplace),
    };
  }
  // The partition is how many stay behind, and has nothing to do with IDs.
  const moving = replicas - partition;
  if (partition === 0 || candidates.length < moving) return { rollout: [...candidates], redecorate: [] };
  if (moving <= 0) return { rollout: [], redecorate: [] };
  const sorted = sortBy(candidates, (c) => c.rank, [
    first((c) => c.atUpdatedRevision),
    first((c) => c.inUpdate),
    first((c) => c.inReplaceUpdate),
    first((c) => !c.placeholder),
    first((c) => !c.rank.ready),
    first((c) => c.decorationsChanged),
  ]);
  return {
    rollout: sorted.slice(0, moving),
    redecorate: sorted.slice(moving, replicas).filter((c) => c.decorationsChanged),
  };
}
