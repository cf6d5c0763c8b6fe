import { LIMITS } from "../../protocol/limits.ts";
import type { Change } from "../cache/informer.ts";
import type { WatchedSource } from "./sources.ts";

/** A change, and how the keys that it wakes should hear of it. */
export interface RoutedChange extends Change {
  /** Stands in for the change's own type: `start`, `deploy`. */
  cause?: string | undefined;
}

/** A change that awaits a filter or a mapping that is a function, and so runs in the Worker. */
export interface PendingMapping {
  readonly source: WatchedSource;
  /** The position of the source in the controller's declaration. */
  readonly position: number;
  readonly change: RoutedChange;
}

const MAX_IN_FLIGHT = 2 * LIMITS.batchItems;

/**
 * The changes of one controller that await the Worker's functions. For each object it keeps the version that was last
 * mapped and the newest one, however many changes lie between.
 */
export class PendingMappings {
  readonly #waiting = new Map<string, PendingMapping>();
  readonly #inFlight = new Set<string>();

  get size(): number {
    return this.#waiting.size + this.#inFlight.size;
  }

  add(mapping: PendingMapping): void {
    const earlier = this.#waiting.get(idOf(mapping));
    this.#waiting.set(idOf(mapping), earlier ? merged(earlier, mapping) : mapping);
  }

  /** The mappings to send now. Call `done` or `putBack` for each. */
  take(): PendingMapping[] {
    const taken: PendingMapping[] = [];
    // Changes go before an initial list.
    for (const first of [false, true]) {
      for (const [id, mapping] of this.#waiting) {
        if (this.#inFlight.size >= MAX_IN_FLIGHT) return taken;
        // One at a time for each object, so that a lost one can be put back in front of its successor.
        if ((mapping.change.via === "first") !== first || this.#inFlight.has(id)) continue;
        this.#waiting.delete(id);
        this.#inFlight.add(id);
        taken.push(mapping);
      }
    }
    return taken;
  }

  done(mapping: PendingMapping): void {
    this.#inFlight.delete(idOf(mapping));
  }

  putBack(mapping: PendingMapping): void {
    this.done(mapping);
    const later = this.#waiting.get(idOf(mapping));
    this.#waiting.set(idOf(mapping), later ? merged(mapping, later) : mapping);
  }

  /** Drops those that have not been sent. */
  clear(): void {
    this.#waiting.clear();
  }
}

function idOf({ position, change }: PendingMapping): string {
  return `${position} ${change.entry.uid}`;
}

function merged({ change: earlier }: PendingMapping, { change: later, ...rest }: PendingMapping): PendingMapping {
  // An object that left a selector and came back must be seen to arrive.
  const type = later.type === "update" && earlier.type !== "update" ? "create" : later.type;
  const via = earlier.via === "first" && later.via === "first" ? "first" : "list";
  return { ...rest, change: { type, entry: later.entry, old: earlier.old ?? earlier.entry, via, cause: later.cause } };
}
