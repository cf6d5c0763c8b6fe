import type { Echoes } from "../cache/echoes.ts";
import type { PendingWork } from "../queue/pending-work.ts";
import type { WorkQueue } from "../queue/work-queue.ts";
import type { RunWatches } from "./run-watches.ts";
import { hasShown, type WatchedSource } from "./sources.ts";

export interface OwnWritesOptions {
  controller: string;
  echoes: Echoes;
  queue: WorkQueue;
  runWatches: RunWatches;
  sources(): readonly WatchedSource[];
}

/** Follows the writes of one controller's keys until the watches show them. */
export class OwnWrites {
  readonly #options: OwnWritesOptions;
  readonly #awaitingEcho = new Set<string>();

  constructor(options: OwnWritesOptions) {
    this.#options = options;
  }

  /** The name under which the cache knows this key's writes. */
  writerOf(key: string): string {
    return `${this.#options.controller} ${key}`;
  }

  keysAmong(writers: ReadonlySet<string>): string[] {
    const prefix = this.writerOf("");
    return [...writers].filter((writer) => writer.startsWith(prefix)).map((writer) => writer.slice(prefix.length));
  }

  /** Whether nothing but the key's own writes has caused this work. */
  explain(key: string, { possibleEchoes }: PendingWork): boolean {
    return possibleEchoes?.every((event) => this.#options.echoes.isOnlyEchoOf(event, this.writerOf(key))) ?? false;
  }

  /** Gives whether the watches have yet to show the key's writes. If so, `releaseShown` ends its hold once they do. */
  awaitEcho(key: string): boolean {
    const awaits = !this.#hasShown(key);
    if (awaits) this.#awaitingEcho.add(key);
    return awaits;
  }

  releaseShown(): void {
    const { queue } = this.#options;
    for (const key of this.#awaitingEcho) {
      if (!this.#hasShown(key) && queue.stateOf(key).is === "held") continue;
      this.#awaitingEcho.delete(key);
      queue.release(key, "echo");
    }
  }

  forgetAll(): void {
    this.#awaitingEcho.clear();
  }

  #hasShown(key: string): boolean {
    const writer = this.writerOf(key);
    return hasShown(this.#options.sources(), writer) && this.#options.runWatches.hasShown(key, writer);
  }
}
