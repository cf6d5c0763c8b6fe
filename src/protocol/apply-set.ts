// What the Worker and the relay both know of apply sets.
import type { LabelRequirement } from "../kube/selector.ts";

export const SET_LIMITS = {
  objects: 500,
  /** Pairs of a kind and a namespace. The relay may need a watch for each. */
  watches: 100,
  /** As JSON. They are stored in one row. */
  deleteHooksSize: 512 * 1024,
} as const;

/** On every member and record. The relay's watches select by it, so all sets share them and nothing else is cached. */
export const APPLIED = "outrigger.dev/applied";
export const WATCHED: LabelRequirement[] = [{ key: APPLIED, operator: "In", values: ["true"] }];

/** The ConfigMap that records an apply set is named by this and the set's name. */
export const RECORD_PREFIX = "applyset.";

/** Where a record may be that was stored while the relay had other settings. */
export interface RecordSearch {
  /** Default: every namespace. */
  namespaces?: readonly string[] | undefined;
  /** Whether a record there is this relay's even if it does not say who wrote it. */
  trusted: boolean;
}
