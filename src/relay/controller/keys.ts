import { parseKey } from "../../kube/object.ts";
import type { Manifest } from "../../protocol/manifest.ts";
import type { WorkQueue } from "../queue/work-queue.ts";
import { BLANK, type KeyMemory } from "./key-memory.ts";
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
  readonly #hasObject: (key: string) => boolean;

  constructor(queue: WorkQueue, reads: TrackedReads, hasObject: (key: string) => boolean) {
    this.#queue = queue;
    this.#reads = reads;
    this.#hasObject = hasObject;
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

  wasSeenToGo(key: string): boolean {
    return this.#deleted.has(key);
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
    if (!stored && dueAt === undefined && this.#queue.stateOf(key).is === "idle" && !this.#hasObject(key))
      this.#forget(key);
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
