import type { ApiServer } from "../../apiserver/api-server.ts";
import type { Entry } from "../../apiserver/entry.ts";
import { deepEqual, parseKey } from "../../kube/object.ts";
import type { LabelRequirement } from "../../kube/selector.ts";
import type { Answer } from "../../protocol/batch.ts";
import type { ControllerSpec, Manifest } from "../../protocol/manifest.ts";
import type { Query } from "../../protocol/query.ts";
import type { Problem, RunRecord } from "../../protocol/reports.ts";
import type { Ack } from "../../protocol/run.ts";
import type { Cache } from "../cache/cache.ts";
import { backoff, type Clock } from "../clock.ts";
import type { Log } from "../log.ts";
import type { RunActivity } from "../queue/loops.ts";
import type { PendingWork } from "../queue/pending-work.ts";
import { createWorkQueue, type WorkQueue } from "../queue/work-queue.ts";
import { afterFinishedRun, afterLostRun, type FinishedRun, type KeyMemory } from "./key-memory.ts";
import { isPaused, KnownKeys } from "./keys.ts";
import type { PendingMapping } from "./mappings.ts";
import { OwnWrites } from "./own-writes.ts";
import { Resyncs } from "./resyncs.ts";
import { Router } from "./router.ts";
import { RunWatches } from "./run-watches.ts";
import {
  acquireSources,
  cachedIn,
  haveSynced,
  isServed,
  problemsOf,
  type WatchedSource,
  watchesOf,
} from "./sources.ts";
import { TrackedReads } from "./tracked-reads.ts";

export interface ControllerStateOptions {
  api: ApiServer;
  cache: Cache;
  clock: Clock;
  log: Log;
  /** The namespaces that the relay is limited to, if it is. */
  scope: readonly string[] | undefined;
  timing: {
    /** How long a key waits for the watch to show its own writes. */
    echo: number;
    /** The first wait before a key runs again because its Durable Object had old code. */
    oldCode: number;
  };
  /** A controller may now have a key or a mapping to take. */
  onReady(): void;
  /** A key of the named controller has got work. */
  onAdded(controller: string): void;
}

/** The part of a controller's queue that reports may look at. */
export type QueueView = Pick<WorkQueue, "running" | "stateOf" | "states" | "slowedBy">;

/** The part of a controller that reports and metrics may look at. */
export type ControllerView = Pick<
  ControllerState,
  | "spec"
  | "sources"
  | "queue"
  | "synced"
  | "ready"
  | "problems"
  | "backlog"
  | "objectCount"
  | "objectOf"
  | "memoryOf"
  | "keys"
  | "isPaused"
>;

/**
 * One controller's share of the relay: its watches, its queue, and what it remembers of each key. Keys are written
 * `namespace/name`, and outlive changes to the controller's spec.
 */
export class ControllerState {
  readonly #options: ControllerStateOptions;
  readonly #queue: WorkQueue;
  readonly #reads = new TrackedReads();
  readonly #keys: KnownKeys;
  readonly #router: Router;
  readonly #resyncs: Resyncs;
  readonly #runWatches: RunWatches;
  readonly #ownWrites: OwnWrites;
  #spec: ControllerSpec;
  #sources: readonly WatchedSource[] = [];
  #pauses: Manifest["paused"] = [];
  /** Whether this is the active relay. */
  #active = false;
  #primaryStatus = "";

  constructor(spec: ControllerSpec, options: ControllerStateOptions) {
    const { api, cache, clock, log, onReady } = options;
    this.#spec = spec;
    this.#options = options;
    this.#queue = createWorkQueue({
      clock,
      onReady,
      onAdded: () => options.onAdded(spec.name),
      concurrency: () => this.#spec.concurrency,
      gate: (key) => (this.isPaused(key) ? "paused" : this.#keys.lacksProof(key) ? "unserved" : undefined),
    });
    this.#keys = new KnownKeys(this.#queue, this.#reads, () => this.#sources[0]);
    this.#runWatches = new RunWatches({
      cache,
      clock,
      onChanged: (key, query, change) => this.#router.routeWatched(key, query.resource, change),
      onProgress: () => this.#onProgress(),
      onGap: (writers) => this.#onGap(writers),
    });
    this.#ownWrites = new OwnWrites({
      controller: spec.name,
      echoes: cache.echoes,
      queue: this.#queue,
      runWatches: this.#runWatches,
      sources: () => this.#sources,
    });
    this.#router = new Router({
      spec: () => this.#spec,
      sources: () => this.#sources,
      keys: this.#keys,
      queue: this.#queue,
      reads: this.#reads,
      echoes: cache.echoes,
      onMapping: onReady,
      onUnmapped: (problem) => this.#resyncs.orderUnfiltered(problem),
    });
    this.#resyncs = new Resyncs({
      api,
      clock,
      log,
      spec: () => this.#spec,
      sources: () => this.#sources,
      keys: this.#keys,
      router: this.#router,
      onDue: onReady,
    });
  }

  get spec(): ControllerSpec {
    return this.#spec;
  }

  /** The kinds that the controller watches, with its `for` kind first. Empty if it cannot run in this cluster. */
  get sources(): readonly WatchedSource[] {
    return this.#sources;
  }

  get queue(): QueueView {
    return this.#queue;
  }

  /** Whether every kind that the controller needs has synced. */
  get synced(): boolean {
    return haveSynced(this.#sources);
  }

  /** Whether keys may be taken. Without its own kind a controller still runs the keys that are proven gone. */
  get ready(): boolean {
    const watches = this.#sources[0]?.watches ?? [];
    return this.synced || (watches.length > 0 && !watches.some(isServed));
  }

  get objectCount(): number {
    return (this.#sources[0]?.watches ?? []).reduce((sum, { size }) => sum + size, 0);
  }

  get problems(): Problem[] {
    const problems = [...problemsOf(this.#sources), ...this.#resyncs.problems];
    if (this.#spec.problem) problems.push({ type: "settings", message: this.#spec.problem });
    return [...new Map(problems.map((problem) => [problem.message, problem])).values()];
  }

  /** Work that has yet to become keys in the queue. */
  get backlog(): { unmapped: number; resyncInMs: number | undefined } {
    return { unmapped: this.#router.unmapped, resyncInMs: this.#resyncs.dueInMs };
  }

  objectOf(key: string): Entry | undefined {
    return cachedIn(this.#sources[0], parseKey(key));
  }

  memoryOf(key: string): KeyMemory {
    return this.#keys.memoryOf(key);
  }

  keys(): Iterable<[string, KeyMemory]> {
    return this.#keys.all();
  }

  writerOf(key: string): string {
    return this.#ownWrites.writerOf(key);
  }

  isProvenGone(key: string): boolean {
    return this.#keys.isProvenGone(key);
  }

  /** Whether this key is paused or, with no key, the whole controller. */
  isPaused(key?: string): boolean {
    return isPaused(this.#pauses, this.#spec.name, key);
  }

  readsOf(key: string): readonly Query[] {
    return this.#reads.of(key);
  }

  /** Call this before a read is served, so that no change can fall between the two. */
  track(key: string, queries: readonly Query[]): void {
    this.#keys.remember(key);
    this.#reads.add(key, queries);
  }

  /** Answers a list from a watch that the key keeps until a run succeeds without it. See `RunWatches.read`. */
  watchAndRead(key: string, query: Query, labels: readonly LabelRequirement[]): Promise<Entry[] | undefined> {
    this.#keys.remember(key);
    return this.#runWatches.read(key, this.writerOf(key), query, labels);
  }

  /** The lists that the relay watches for this key, each with the objects that are in it now. */
  watchedBy(key: string): Iterable<[Query, Entry[]]> {
    return this.#runWatches.answers(key, this.writerOf(key));
  }

  /** Takes on a spec. If its version is new, every object is enqueued after `delayMs`, with this `cause`. */
  configure(
    spec: ControllerSpec,
    { runs, pauses, cause, delayMs }: { runs: boolean; pauses: Manifest["paused"]; cause: string; delayMs: number },
  ): void {
    const previous = this.#spec;
    const watchesAlike = deepEqual([spec.sources, spec.formerManagers], [previous.sources, previous.formerManagers]);
    const keepSources = watchesAlike && runs === this.#sources.length > 0;
    this.#spec = spec;
    this.#pauses = pauses;
    // Changes that were waiting for the functions of the old sources cannot be put to those of the new ones.
    const unfiltered = !keepSources && this.#router.unmapped > 0;
    if (!keepSources) this.#replaceSources(runs);
    if (!keepSources || spec.version !== previous.version) this.#resyncs.order({ cause, unfiltered }, delayMs);
    this.#queue.reconsider();
  }

  /** Starts afresh, because the relay has become the active one or a standby. A standby only keeps its cache warm. */
  beginTerm(active: boolean): void {
    this.#active = active;
    this.#keys.forgetAll();
    this.#runWatches.releaseKeys(() => true);
    this.#router.dropMappings();
    this.#ownWrites.forgetAll();
    this.#resyncs.cancel();
    if (active) this.#resyncs.order({ cause: "start", unfiltered: false }, 0);
  }

  close(): void {
    this.beginTerm(false);
    this.#replaceSources(false);
  }

  /** Runs a key now, even if it is being slowed or backed off. Gives `false` if the controller has no such object. */
  trigger(key: string, cause: string): boolean {
    if (!this.#keys.has(key) && !this.objectOf(key)) return false;
    this.#router.enqueue(key, { cause: { type: cause }, urgent: true });
    this.#queue.release(key, "slowed", "backoff");
    return true;
  }

  /** A key's alarm has fired. With `uid` it was only the daily one, and the key runs only if that object is gone. */
  wake(key: string, uid: string | undefined): void {
    this.#keys.remember(key, { ...this.memoryOf(key), stored: true });
    if (uid === undefined) this.#router.enqueue(key, { cause: { type: "timer" }, urgent: true });
    else if (this.objectOf(key)?.uid !== uid) this.#router.enqueue(key, { cause: { type: "resync" }, urgent: false });
  }

  /** Counts a key as failing until it has run here. Its evidence is stored, so it must run even if its object is gone. */
  inheritFailure(key: string, error: string): void {
    this.#keys.remember(key, { ...this.memoryOf(key), stored: true, inheritedError: error });
    if (!this.objectOf(key)) this.#queue.add(key, { cause: { type: "start" }, urgent: false });
  }

  /** Enqueues the keys whose alarm is `overdueMs` late, and frees what idle keys no longer need. */
  sweep(overdueMs: number): void {
    const now = this.#options.clock.now();
    this.#queue.tidy();
    this.#runWatches.releaseKeys((key) => !this.#keys.has(key));
    for (const [key, { dueAt }] of this.#keys.all()) {
      if (this.#queue.stateOf(key).is !== "idle") continue;
      if (dueAt !== undefined && dueAt + overdueMs <= now)
        this.#queue.add(key, { cause: { type: "timer" }, urgent: true });
      else this.#keys.forgetIfUnneeded(key);
    }
  }

  /** Enqueues those keys that have a timer and that `counts` accepts, as if their alarms had fired. */
  fireTimers(counts: (key: string) => boolean): void {
    for (const [key, { dueAt }] of this.#keys.all()) if (dueAt !== undefined && counts(key)) this.wake(key, undefined);
  }

  /** Call this only while the controller is `ready`. */
  resyncIfDue(): void {
    this.#resyncs.runIfDue();
  }

  takeMappings(): PendingMapping[] {
    return this.#router.takeMappings();
  }

  mapped(mapping: PendingMapping, answer: Answer): void {
    this.#router.mapped(mapping, answer);
  }

  isWorthTaking(): boolean {
    return !this.isPaused() && this.#queue.isWorthTaking();
  }

  /** The next key to run. Call `finished` or `lost` for it, and `awaitWrites` first if its writes outlast its run. */
  take(): { key: string; work: PendingWork } | undefined {
    const skipsEchoes = this.#spec.ignoreOwnWrites || this.#spec.trustsApplyReplies;
    for (let next = this.#queue.take(); next; next = this.#queue.take()) {
      const { key, work } = next;
      this.#runWatches.beginRun(key);
      if (!skipsEchoes || !this.#ownWrites.explain(key, work)) return next;
      this.#queue.done(key, { type: "skipped" });
    }
    return undefined;
  }

  awaitWrites(key: string): void {
    this.#queue.awaitWrites(key);
  }

  finished(key: string, work: PendingWork, run: FinishedRun, activity: RunActivity): void {
    const { ack } = run;
    // A run that stopped early has not read all that the key depends on.
    if (ack.outcome === "success") this.#reads.replace(key, ack.reads ?? []);
    else this.#reads.add(key, ack.reads ?? []);
    if (ack.outcome === "success") this.#runWatches.releaseUnused(key, ack.watched ?? []);
    this.#keys.remember(key, afterFinishedRun(this.memoryOf(key), run, this.#spec));
    if (ack.outcome === "continue") this.#queue.add(key, { cause: { type: "continue" }, urgent: work.urgent });
    if (run.ranOldCode) this.#runAgainOnNewCode(key);

    // Waiting for the watch to show the run's writes lets their echoes make one run, with a full snapshot.
    const echoMs = this.#ownWrites.awaitEcho(key) ? this.#options.timing.echo : 0;
    this.#queue.done(key, { type: "finished", activity, echoMs });
    if (!run.selected) this.#keys.forgetIfUnneeded(key);
  }

  lost(key: string, work: PendingWork, ack: Ack, record: RunRecord): void {
    if (!this.#active) {
      // The relay that has taken over enqueues every object itself.
      this.#queue.done(key, { type: "skipped" });
      return;
    }
    // The link has a backoff of its own for the faults that are no key's in particular.
    this.#queue.done(key, { type: "lost", work, backOff: ack.fault !== "link" });
    this.#keys.remember(key, afterLostRun(this.memoryOf(key), ack, record, this.#queue.lossesOf(key)));
  }

  #replaceSources(runs: boolean): void {
    const { cache, scope } = this.#options;
    const old = watchesOf(this.#sources);
    // Acquiring before releasing keeps the caches that are still needed.
    this.#sources = !runs
      ? []
      : acquireSources(cache, this.#spec, scope, {
          onChange: (source, change) => {
            // The pending resync covers what a first list finds, except for the keys that have read it.
            const covered =
              change.via === "first" && this.#resyncs.dueInMs !== undefined && source.spec.role !== "reads";
            if (this.#active && !covered) this.#router.route(source, change);
          },
          onProgress: () => this.#onProgress(),
          onGap: (writers) => this.#onGap(writers),
          wasRead: (resource, entry) => this.#reads.readersOf(resource, [entry]).size > 0,
        });
    for (const watch of old) watch.release();
    this.#router.dropMappings();
    this.#reads.setSources(this.#sources.map(({ spec }) => spec));
  }

  #onProgress(): void {
    this.#ownWrites.releaseShown();
    const status = (this.#sources[0]?.watches ?? []).map((watch) => watch.status).join();
    if (status !== this.#primaryStatus) this.#queue.reconsider();
    this.#primaryStatus = status;
    this.#options.onReady();
  }

  /**
   * Reruns the keys that wrote or read live while a watch was cut off. They may have acted on an object that was both
   * created and deleted in that time, and no event will tell them that it is gone.
   */
  #onGap(writers: ReadonlySet<string>): void {
    for (const key of this.#active ? this.#ownWrites.keysAmong(writers) : []) {
      if (this.objectOf(key)) this.#router.enqueue(key, { cause: { type: "resync" }, urgent: true });
    }
  }

  /**
   * A Durable Object moves to newly deployed code only once it has been idle, so this backs off before it delivers the
   * key again. Changes to the key's object are still delivered at once.
   */
  #runAgainOnNewCode(key: string): void {
    const { clock, timing } = this.#options;
    const { oldCodeRuns } = this.memoryOf(key);
    clock.after(backoff(oldCodeRuns, timing.oldCode, 300_000, clock.random()), () => {
      // A later run has either met the new code, or set a timer of its own.
      if (this.memoryOf(key).oldCodeRuns === oldCodeRuns)
        this.#queue.add(key, { cause: { type: "deploy" }, urgent: false });
    });
  }
}
