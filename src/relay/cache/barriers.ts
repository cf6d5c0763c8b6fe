// Only watches change the cache, so for a moment after a write the cache is older than what its writer knows. A
// barrier records what a watch has yet to show of one writer's writes. While it stands, that writer reads
// those objects live, and every list.

import type { Effect } from "../../apiserver/writes.ts";
import { remember } from "../../common/remember.ts";
import { compareVersions } from "../../kube/object.ts";

/** Enough for the deletions that a watch can show while one write awaits its reply. Past it, the writer reads live. */
const MAX_DELETED = 256;

/** A barrier that has stood through writes to this many objects covers all of them. */
const MAX_KEYS = 1000;

/** How far a watch has come. */
export interface WatchPosition {
  /** It has shown every change up to this resourceVersion. */
  version(): string;
  /** The uid of the object that it holds under this `namespace/name`. */
  uidOf(key: string): string | undefined;
}

interface Barrier {
  /** The number of the writer's latest write, in the count of all writes that these barriers have been told of. */
  write: number;
  /** The `namespace/name` of each object that was written, or `undefined` if it may have been any. */
  keys: Set<string> | undefined;
  /** The resourceVersion that the watch must reach. */
  version: string | undefined;
  /** The objects that must leave the cache: their uids, by `namespace/name`. */
  gone: Map<string, string> | undefined;
  /** A write left no version to wait for. */
  unknown: boolean;
}

/** The barriers between one informer and the writers of its kind. A barrier is dropped as soon as it is passed. */
export class Barriers {
  readonly #position: WatchPosition;
  readonly #byWriter = new Map<string, Barrier>();
  /** The uids of the objects whose deletion the watch has shown lately. */
  readonly #deleted = new Map<string, true>();
  #writes = 0;

  constructor(position: WatchPosition) {
    this.#position = position;
  }

  /** With a `namespace/name`, the question is about that object alone. */
  blocks(writer: string, key?: string): boolean {
    const barrier = this.#byWriter.get(writer);
    return barrier !== undefined && (key === undefined || (barrier.keys?.has(key) ?? true));
  }

  blocked(): Set<string> {
    return new Set(this.#byWriter.keys());
  }

  /** Call this once a write has been answered, or can no longer land. */
  raise(writer: string, { version, gone }: Effect, key?: string): void {
    const barrier = this.#byWriter.get(writer) ?? {
      write: 0,
      keys: new Set(),
      version: undefined,
      gone: undefined,
      unknown: false,
    };
    if (key === undefined || (barrier.keys?.add(key).size ?? 0) > MAX_KEYS) barrier.keys = undefined;
    barrier.write = ++this.#writes;
    if (version) extend(barrier, version);
    if (gone && this.#position.uidOf(gone.key) === gone.uid) {
      barrier.gone = (barrier.gone ?? new Map()).set(gone.key, gone.uid);
    } else if (!version && !(gone && this.#deleted.has(gone.uid))) {
      // This includes the deletion of an object that is not cached, since the watch may have yet to show it arrive.
      barrier.unknown = true;
    }
    // The watch can be quicker than the reply.
    if (this.#isPassed(barrier)) this.#byWriter.delete(writer);
    else this.#byWriter.set(writer, barrier);
  }

  /** Call this when the watch shows an object's deletion, which it may do before the deletion has been answered. */
  noteDeleted(uid: string): void {
    remember(this.#deleted, uid, true, MAX_DELETED);
  }

  /** Whether waiting for the watch cannot help, because a write left nothing to wait for. */
  blocksUntilLookup(writer: string): boolean {
    return this.#byWriter.get(writer)?.unknown ?? false;
  }

  /** Call this when the watch has moved. */
  dropPassed(): void {
    for (const [writer, barrier] of this.#byWriter) if (this.#isPassed(barrier)) this.#byWriter.delete(writer);
  }

  /**
   * Call this before a list, and call its result once the list is in the cache. A list shows every write that ended
   * before it began, even if a restore of etcd has made resourceVersions go backwards.
   */
  beginList(): () => void {
    const before = this.#writes;
    // A restore brings deleted objects back.
    this.#deleted.clear();
    return () => {
      for (const [writer, { write }] of this.#byWriter) if (write <= before) this.#byWriter.delete(writer);
    };
  }

  /**
   * If the writer's barrier has no version to wait for, gives a function that supplies one. Ask the API server for
   * the kind's version after this call. The answer is ignored if the writer has written again in between.
   */
  beginLookup(writer: string): ((version: string) => void) | undefined {
    const barrier = this.#byWriter.get(writer);
    if (!barrier?.unknown) return undefined;
    const { write } = barrier;
    return (version) => {
      if (barrier.write !== write || !version) return;
      extend(barrier, version);
      barrier.unknown = false;
      this.dropPassed();
    };
  }

  #isPassed({ unknown, version, gone }: Barrier): boolean {
    if (unknown) return false;
    if (version && (compareVersions(this.#position.version(), version) ?? -1) < 0) return false;
    return !gone || [...gone].every(([key, uid]) => this.#position.uidOf(key) !== uid);
  }
}

function extend(barrier: Barrier, version: string): void {
  if (!barrier.version || (compareVersions(version, barrier.version) ?? 1) > 0) barrier.version = version;
}
