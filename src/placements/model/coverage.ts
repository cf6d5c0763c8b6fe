/** What a token that is limited to some clusters may have to do with placements. */
import { implies } from "../../kube/selector.ts";
import { type ClusterMatch, selects } from "./spec.ts";
import type { PlacementState } from "./state.ts";

/** Whether a selector can never match a cluster that is not covered, however clusters are labelled later. */
export function staysWithin({ labels, ids }: ClusterMatch, covered: ClusterMatch): boolean {
  const keepsToIds = !covered.ids || ids?.every((id) => covered.ids?.includes(id)) === true;
  return keepsToIds && implies(labels, covered.labels);
}

/**
 * Whether all of a placement concerns only the covered clusters. That includes its history, or a diff or an undo could
 * draw on what was meant for others, and the clusters that it has left, from which it could be told to delete.
 */
function liesWithin({ rollout, revisions }: PlacementState, covered: ClusterMatch): boolean {
  const selectors = [rollout.clusters, ...revisions.flatMap((revision) => revision.selectors)];
  return (
    selectors.every((one) => staysWithin(one, covered)) && rollout.members.all().every((one) => selects(covered, one))
  );
}

/** Without `covered`, the token is for the whole fleet. */
export function exceeds(state: PlacementState | undefined, covered: ClusterMatch | undefined): boolean {
  return state !== undefined && covered !== undefined && !liesWithin(state, covered);
}

export function beyondCoverage(name: string): string {
  return `placement ${name} concerns clusters that this token does not cover; use a token that covers them`;
}
