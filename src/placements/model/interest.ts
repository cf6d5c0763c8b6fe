/**
 * Which changes to the fleet can matter to a placement. Fleet tells it of no others, so a member's labels are up to date
 * only for the keys named here. Whatever brings in another key must first register that and take a new survey.
 */
import * as z from "zod";
import { own } from "../../kube/object.ts";
import type { Content } from "./render.ts";
import { anySelects, ClusterMatch, type LabelledCluster, type Settings } from "./spec.ts";
import type { PlacementState } from "./state.ts";
import { LABELS, variablesIn } from "./variables.ts";

export const Interest = z.object({
  /** The labels that it goes by. Absent if they are too many to list. */
  keys: z.array(z.string()).optional(),
  /** The new clusters that it may select. */
  selectors: z.array(ClusterMatch),
});
export type Interest = z.infer<typeof Interest>;

/** These keep an interest within a small row. One that passes a bound becomes wider. */
const MAX_KEYS = 200;
const MAX_SELECTOR_SIZE = 10_000;
/** Each registration names the selector in force and the proposed one. Older ones are kept for applies that overlap. */
const MAX_SELECTORS = 8;

export function keysIn(selectors: readonly (ClusterMatch | undefined)[]): string[] {
  return [...new Set(selectors.flatMap((selector) => selector?.labels.map(({ key }) => key) ?? []))];
}

export function keysInContent({ objects, patches, substitute }: Content): string[] {
  const parts = substitute ? [...objects, ...patches.map(({ patch }) => patch)] : [];
  const names = parts.flatMap((part) => [...variablesIn(part).names].filter((name) => name.startsWith(LABELS)));
  const variables = names.map((name) => name.slice(LABELS.length));
  return [...new Set([...keysIn(patches.map(({ clusters }) => clusters)), ...variables])];
}

export function keysInSettings({ clusters, strategy }: Settings): string[] {
  return keysIn([clusters, ...(strategy?.waves ?? []).map((wave) => wave.clusters)]);
}

/** The keys of every selector that a placement has stored outside its revisions' content. */
export function keysInState({ rollout, revisions, keeping }: PlacementState): string[] {
  const earlier = [...rollout.proven, ...(rollout.scope ?? []), ...revisions.flatMap(({ selectors }) => selectors)];
  return [...keysInSettings(rollout), ...keysIn([...earlier, ...keeping.kept.map(({ clusters }) => clusters)])];
}

export function joined(earlier: Interest | undefined, next: Interest): Interest {
  const both = earlier ? [earlier, next] : [next];
  const keys = [...new Set(both.flatMap((one) => one.keys ?? []))].sort();
  const selectors = new Map<string, ClusterMatch>();
  for (const given of both.flatMap((one) => one.selectors)) {
    const selector = JSON.stringify(given).length > MAX_SELECTOR_SIZE ? { labels: [] } : given;
    const text = JSON.stringify(selector);
    selectors.delete(text);
    selectors.set(text, selector);
  }
  return {
    keys: keys.length <= MAX_KEYS && both.every((one) => one.keys) ? keys : undefined,
    selectors: [...selectors.values()].slice(-MAX_SELECTORS),
  };
}

/** Whether a placement must hear that a cluster now has these labels. Without `before`, it has just been enrolled. */
export function isConcerned(
  { keys, selectors }: Interest,
  cluster: LabelledCluster,
  before: LabelledCluster["labels"] | undefined,
): boolean {
  if (!before) return anySelects(selectors, cluster);
  return keys?.some((key) => own(before, key) !== own(cluster.labels, key)) ?? true;
}
