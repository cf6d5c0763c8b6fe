import type { ApiServer } from "../../apiserver/api-server.ts";
import { parseKey } from "../../kube/object.ts";
import type { ControllerSpec } from "../../protocol/manifest.ts";
import type { Problem } from "../../protocol/reports.ts";
import type { Clock } from "../clock.ts";
import type { Log } from "../log.ts";
import type { KnownKeys } from "./keys.ts";
import { type ResyncOrder, ResyncSchedule } from "./resync-schedule.ts";
import type { Router } from "./router.ts";
import { cachedIn, hasSelectors, type WatchedSource, watchesOf } from "./sources.ts";
import { findStrays } from "./strays.ts";

export interface ResyncsOptions {
  api: ApiServer;
  clock: Clock;
  log: Log;
  spec(): ControllerSpec;
  /** `for` comes first. */
  sources(): readonly WatchedSource[];
  keys: KnownKeys;
  router: Router;
  /** `runIfDue` may now have something to do. */
  onDue(): void;
}

/** A mapping that throws on every event must not cause a resync on every event. */
const MAPPING_GAP_MS = 30_000;
const MAPPING_PROBLEM_MS = 600_000;

/**
 * A resync enqueues every object of one controller, at low priority. That happens when a relay starts or takes over,
 * after a deploy, at the controller's `resync` period, and when changes could not be mapped to keys.
 */
export class Resyncs {
  readonly #options: ResyncsOptions;
  readonly #schedule: ResyncSchedule;
  #background = new AbortController();
  #mappingProblem: { message: string; at: number } | undefined;

  constructor(options: ResyncsOptions) {
    this.#options = options;
    this.#schedule = new ResyncSchedule(options.clock, options.onDue);
  }

  /** The time until the pending resync is due, or `undefined` if there is none. */
  get dueInMs(): number | undefined {
    return this.#schedule.dueInMs;
  }

  /** The failure of a mapping that has caused a resync in the last ten minutes, if one has. */
  get problems(): Problem[] {
    const problem = this.#mappingProblem;
    const recent = problem && this.#options.clock.now() - problem.at < MAPPING_PROBLEM_MS;
    return recent ? [{ type: "mapping", message: problem.message }] : [];
  }

  order(order: ResyncOrder, delayMs: number): void {
    this.#schedule.order(order, delayMs);
  }

  /** Changes could not be mapped to keys. `problem` is absent where that is nobody's fault. */
  orderUnfiltered(problem: string | undefined): void {
    const { clock, log, spec } = this.#options;
    let delayMs = this.dueInMs ?? 0;
    if (problem !== undefined && this.dueInMs === undefined) {
      delayMs = Math.max(0, (this.#mappingProblem?.at ?? Number.NEGATIVE_INFINITY) + MAPPING_GAP_MS - clock.now());
      this.#mappingProblem = { message: problem, at: clock.now() + delayMs };
      log("error", `${problem}; every object will be reconciled`, { controller: spec().name });
    }
    this.order({ cause: "resync", unfiltered: true }, delayMs);
  }

  cancel(): void {
    this.#schedule.cancel();
    this.#background.abort();
    this.#background = new AbortController();
  }

  runIfDue(): void {
    const { sources, spec } = this.#options;
    if ((this.dueInMs ?? 1) > 0) return;
    // After a takeover every kind is being listed again. Until that is done, each run would have to list it too.
    const relisting = watchesOf(sources()).some(
      ({ status, current, problem }) => status === "synced" && !current && !problem,
    );
    const order = relisting ? undefined : this.#schedule.takeDue(spec().resyncMs);
    if (order) this.#enqueueAll(order);
  }

  #enqueueAll({ cause, unfiltered }: ResyncOrder): void {
    const { keys, router } = this.#options;
    const sources = this.#options.sources();
    const [primary] = sources;
    if (!primary) return;
    const demand = { cause: { type: cause }, urgent: false };
    // A deploy can replace a cache, and what was deleted in between then has no event.
    for (const [key] of keys.all()) if (!cachedIn(primary, parseKey(key))) router.enqueue(key, demand);

    // Unless `for` has a filter, its objects alone name every key.
    const filtered = !unfiltered && (primary.spec.inWorker || primary.spec.terminating);
    for (const source of filtered ? sources.filter(({ spec }) => spec.role !== "reads") : [primary]) {
      for (const entry of source.watches.flatMap((watch) => [...watch.all()])) {
        if (filtered) router.route(source, { type: "create", entry, via: "first", cause });
        else router.enqueue(entry.key, demand);
      }
    }
    void this.#enqueueStrays(primary);
  }

  async #enqueueStrays(primary: WatchedSource): Promise<void> {
    const spec = this.#options.spec();
    if (spec.finalizers.length === 0 || !hasSelectors(primary.spec)) return;
    const { signal } = this.#background;
    const strays = await findStrays(this.#options, spec, primary, signal);
    if (signal.aborted) return;
    for (const { key } of strays) this.#options.router.enqueue(key, { cause: { type: "resync" }, urgent: false });
  }
}
