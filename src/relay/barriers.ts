import type { Resource } from "../kube/kind.ts";
import { compareVersions } from "../kube/object.ts";
import { sameResource } from "../protocol/query.ts";
import type { Informer } from "./informer.ts";
import { currentVersion } from "./listing.ts";
import type { KeyState, RelayState } from "./state.ts";

/** What an informer must show before a key that wrote may read from it again. */
interface Barrier {
  /** `performance.now()` after the last write. A list begun later has shown it, even if etcd was rewound. */
  at: number;
  version: string | undefined;
  /** The uid, by key, of each object that must have left. */
  gone: Map<string, string> | undefined;
  /** A write left no version to wait for. */
  unknown: boolean;
}
export type Barriers = Map<Informer, Barrier>;

/** What a write's reply proves. With neither field, nothing is known. */
export interface Effect {
  version?: string | undefined;
  gone?: { key: string; uid: string } | undefined;
}

export function raiseBarrier(
  state: RelayState,
  key: KeyState,
  resource: Resource,
  namespace: string | undefined,
  effect: Effect,
): void {
  // Every informer, not only the controller's: a deploy may hand it another before the key's next run.
  for (const informer of state.informers.values()) {
    const { selection } = informer;
    if (!sameResource(selection.resource, resource) || (selection.namespace ?? namespace) !== namespace) continue;
    key.barriers ??= new Map();
    const barrier = key.barriers.get(informer) ?? { at: 0, version: undefined, gone: undefined, unknown: false };
    key.barriers.set(informer, barrier);
    barrier.at = performance.now();
    if (effect.version) extend(barrier, effect.version);
    if (effect.gone && informer.entries.get(effect.gone.key)?.uid === effect.gone.uid) {
      barrier.gone = (barrier.gone ?? new Map()).set(effect.gone.key, effect.gone.uid);
    } else if (!effect.version) {
      // Also where a deleted object is not cached: the watch may have yet to show it arrive.
      barrier.unknown = true;
    }
  }
}

function extend(barrier: Barrier, version: string): void {
  if (!barrier.version || (compareVersions(version, barrier.version) ?? 1) > 0) barrier.version = version;
}

/** Whether the informer has shown all of the key's writes. */
export function hasShown(key: KeyState, informer: Informer): boolean {
  const barrier = key.barriers?.get(informer);
  if (!barrier) return true;
  if (informer.listedAt <= barrier.at) {
    if (barrier.unknown) return false;
    if (barrier.version && !((compareVersions(informer.version, barrier.version) ?? -1) >= 0)) return false;
    for (const [name, uid] of barrier.gone ?? []) if (informer.entries.get(name)?.uid === uid) return false;
  }
  key.barriers?.delete(informer);
  if (key.barriers?.size === 0) key.barriers = undefined;
  return true;
}

export function allShown(key: KeyState): boolean {
  return (
    !key.barriers ||
    key.workload.sources.every(({ informers }) => informers.every((informer) => hasShown(key, informer)))
  );
}

/** Drops the barriers that are passed, and learns a version for those that lack one. Call it with no write in flight. */
export function tidyBarriers(state: RelayState, key: KeyState): void {
  for (const [informer, barrier] of key.barriers ?? []) {
    if (![...state.informers.values()].includes(informer)) key.barriers?.delete(informer);
    else if (!hasShown(key, informer) && barrier.unknown) {
      const { at } = barrier;
      currentVersion(state.api, informer.selection).then(
        (version) => {
          if (barrier.at !== at || !version) return;
          extend(barrier, version);
          barrier.unknown = false;
        },
        // The key goes on reading live, and its next run asks again.
        () => {},
      );
    }
  }
}
