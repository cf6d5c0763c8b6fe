import type { Entry } from "../../apiserver/entry.ts";
import type { Resource } from "../../kube/kind.ts";
import { compareVersions } from "../../kube/object.ts";
import type { Echo } from "../../protocol/calls.ts";
import { sameResource } from "../../protocol/query.ts";
import { type Echoes, eventId } from "../cache/echoes.ts";
import type { PendingWork } from "../queue/pending-work.ts";
import type { WorkQueue } from "../queue/work-queue.ts";
import { isSurelySelected } from "./filters.ts";
import type { Router } from "./router.ts";
import type { RunWatches } from "./run-watches.ts";
import { hasShown, type WatchedSource, watchFor } from "./sources.ts";

export interface OwnWritesOptions {
  controller: string;
  echoes: Echoes;
  queue: WorkQueue;
  router: Router;
  runWatches: RunWatches;
  isPaused(key: string): boolean;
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

  /**
   * What the watch event for a running key's write will do to that key. `undefined` if the run must not answer it by
   * calling its handler again: the key is held back, will run again anyway, or may have lost its object.
   */
  foretell(key: string, resource: Resource, entry: Entry): Echo | undefined {
    const { echoes, queue, router, sources, isPaused } = this.#options;
    const { work } = queue.stateOf(key);
    if (isPaused(key) || queue.slowedBy(key) > 0 || (work && !work.possibleEchoes)) return undefined;
    const event = eventId(resource, entry.version);
    let echo: Echo = "quiet";
    for (const source of sources()) {
      const watch = sameResource(source.spec.resource, resource) && watchFor(source, entry.namespace);
      if (!watch) continue;
      const cached = watch.get(entry.key);
      const isSubject = source.spec.role === "for" && entry.key === key;
      if (isSubject && (cached?.uid !== entry.uid || !isSurelySelected(source.spec, entry))) return undefined;
      if (echoes.isOnlyEchoOf(event, this.writerOf(key))) continue;
      if (cached && (compareVersions(cached.version, entry.version) ?? 0) >= 0) {
        // Either the event has overtaken the reply, or the write changed nothing and there is none.
        if (!work?.possibleEchoes?.includes(event)) continue;
        const cause = work.causes.find(({ kind, name }) => kind === resource.kind && name === entry.name);
        echo = cause?.type === "create" ? "create" : "update";
      } else {
        const old = cached?.uid === entry.uid ? cached : undefined;
        const type = old ? "update" : "create";
        if (router.wouldWake(key, source, { type, entry, old, via: "watch" })) echo = type;
      }
    }
    return echo;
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
