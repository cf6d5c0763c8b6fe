import { parseKey } from "../../kube/object.ts";
import type { Manifest } from "../../protocol/manifest.ts";
import type { WorkQueue } from "../queue/work-queue.ts";
import { BLANK, type KeyMemory } from "./key-memory.ts";
import { cachedIn, hasSelectors, type WatchedSource, watchFor } from "./sources.ts";
import type { TrackedReads } from "./tracked-reads.ts";

/** How many keys of deleted objects may wait for a run, beside those of living ones. */
export const MAX_DELETED = 10_000;

/** The keys that one controller knows, by `namespace/name`. This class alone decides when one is forgotten. */
export class KnownKeys {
  readonly #memories = new Map<string, KeyMemory>();
  /** Keys whose object the watch has seen go. */
  readonly #deleted = new Set<string>();
  readonly #queue: WorkQueue;
  readonly #reads: TrackedReads;
  /** The source of `for`. */
  readonly #primary: () => WatchedSource | undefined;

  constructor(queue: WorkQueue, reads: TrackedReads, primary: () => WatchedSource | undefined) {
    this.#queue = queue;
    this.#reads = reads;
    this.#primary = primary;
  }

  all(): Iterable<[string, KeyMemory]> {
    return this.#memories;
  }

  has(key: string): boolean {
    return this.#memories.has(key);
  }

  memoryOf(key: string): KeyMemory {
    return this.#memories.get(key) ?? BLANK;
  }

  remember(key: string, memory: KeyMemory = this.memoryOf(key)): void {
    this.#memories.set(key, memory);
  }

  /** Whether the key's object can neither be read nor be shown to be gone. Running it would have to guess. */
  lacksProof(key: string): boolean {
    const status = watchFor(this.#primary(), parseKey(key).namespace)?.status;
    return (status === "unserved" || status === "interrupted") && !this.isProvenGone(key);
  }

  /** For a key whose kind is not served: whether its object is known to be gone all the same. */
  isProvenGone(key: string): boolean {
    const primary = this.#primary();
    if (watchFor(primary, parseKey(key).namespace)?.status === "uninstalled") return true;
    // A watch with a selector also sends a deletion for an object that has merely left the selector.
    return primary !== undefined && !hasSelectors(primary.spec) && this.#deleted.has(key);
  }

  noteCreated(key: string): void {
    this.#deleted.delete(key);
  }

  /** Call this once the key is known to be wanted after its object's deletion. */
  noteDeleted(key: string): void {
    this.#deleted.add(key);
    this.remember(key);
  }

  /**
   * Forgets a key whose object was deleted and that has nothing to clean up, so that a namesake starts afresh. Gives
   * whether there is room for the key to wait for a run. While the Worker is away, objects that come and go must not
   * pile up, and only a `gone` hook misses those that are turned away.
   */
  dismiss(key: string): boolean {
    const hasRoom = this.#deleted.size < MAX_DELETED;
    if (!hasRoom || !this.#queue.stateOf(key).work) this.#forget(key);
    return hasRoom;
  }

  /** Forgets a key that has no object, no work, no timer and no storage. */
  forgetIfUnneeded(key: string): void {
    const { stored, dueAt } = this.memoryOf(key);
    const isIdle = !stored && dueAt === undefined && this.#queue.stateOf(key).is === "idle";
    if (isIdle && !cachedIn(this.#primary(), parseKey(key))) this.#forget(key);
  }

  forgetAll(): void {
    for (const key of this.#memories.keys()) this.#forget(key);
  }

  #forget(key: string): void {
    this.#memories.delete(key);
    this.#deleted.delete(key);
    this.#reads.replace(key, []);
    this.#queue.drop(key);
  }
}

/** Whether a pause holds back the whole controller, or this key of it. */
export function isPaused(pauses: Manifest["paused"], controller: string, key?: string): boolean {
  if (pauses.length === 0) return false;
  const object = key === undefined ? undefined : parseKey(key);
  return pauses.some(
    (pause) =>
      (pause.controller ?? controller) === controller &&
      (pause.name === undefined || (pause.name === object?.name && pause.namespace === object.namespace)),
  );
}
