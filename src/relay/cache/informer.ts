import { failureOf } from "../../apiserver/api-server.ts";
import { type Entry, entryOf } from "../../apiserver/entry.ts";
import { currentVersion, listAll, requestFor, type Selection } from "../../apiserver/listing.ts";
import { hasDefinition, type Installation, installationOf } from "../../apiserver/unserved.ts";
import { ApiError, isApiError, messageOf } from "../../kube/errors.ts";
import { parseJson } from "../../kube/json.ts";
import { resourceName } from "../../kube/kind.ts";
import { compareVersions, deepEqual, type KubeObject } from "../../kube/object.ts";
import type { Problem } from "../../protocol/reports.ts";
import { sleep } from "../clock.ts";
import type { Basics } from "../options.ts";
import { Barriers } from "./barriers.ts";
import { BodyLoader, hasBody, sharingWith } from "./bodies.ts";
import type { Echoes } from "./echoes.ts";
import type { RewindChecks } from "./rewinds.ts";
import { ObjectStore } from "./store.ts";
import { type UnservedStatus, unservedProblem, unservedStatus } from "./unserved.ts";
import { FIRST_STATE, hasLostItsPlace, stepWatch, type WatchInput, type WatchState } from "./watch-state.ts";

export interface Change {
  type: "create" | "update" | "delete";
  entry: Entry;
  old?: Entry | undefined;
  /** `first`: found by the first list. `list`: found by a later one, so it may stand for several changes. */
  via: "first" | "list" | "watch";
}

export type WatchStatus = "syncing" | "synced" | "stopped" | UnservedStatus;

export interface InformerOptions extends Basics {
  /** An informer whose texts have fewer characters than this keeps every body, needed or not. Default: 2 MiB. */
  spareSize?: number | undefined;
}

/** How long a reader waits for a list that the informer is making anyway. A second one would be no quicker. */
const LIST_WAIT_MS = 15_000;

export interface Subscriber {
  onChange(change: Change): void;
  /** The watch's status has changed, or it may have shown a writer's writes. */
  onProgress(): void;
  /**
   * A list has taken the place of events that the watch missed, and these writers wrote or read live in that gap. They
   * may have seen an object that was then deleted, of which the list shows no trace.
   */
  onGap?(writers: ReadonlySet<string>): void;
  /** The first list had to start over after `inLongList`. No event shows what changed between the two starts. */
  onLateList?(): void;
  /**
   * Whether the cache should keep this object's text. Where no subscriber needs it, the `text` of the entry may be
   * empty, in changes and in `get` and `all`. Default: always.
   */
  needsBody?(entry: Entry): boolean;
}

/** For how long the answer about a missing CRD is kept, while no cached object depends on it. */
const INSTALLATION_MS = 30_000;
const SPARE_SIZE = 2 * 1024 * 1024;

/** Keeps the objects of one selection by list and watch. `stepWatch` decides each step, and this class takes it. */
export class Informer {
  readonly objects = new ObjectStore();
  readonly barriers: Barriers;
  readonly bodies: BodyLoader;
  readonly subscribers = new Set<Subscriber>();
  // Only this class changes the next five. The rest of the relay sees them through a `WatchView`.
  selection: Selection;
  status: WatchStatus = "syncing";
  /** Whether reads may be answered from it: it is synced, and not known to be cut off or behind. */
  current = false;
  version = "";
  problem: Problem | undefined;
  readonly #options: InformerOptions;
  readonly #echoes: Echoes;
  readonly #rewinds: RewindChecks;
  readonly #waiting = new Set<() => void>();
  /** The writers that have read this kind from the API server since the watch last showed anything. */
  readonly #liveReaders = new Set<string>();
  #state: WatchState | undefined = FIRST_STATE;
  #attempt = new AbortController();
  #listedBefore = false;
  #long = false;
  /** The version of the first list that proved long, until a list is complete. */
  #longSince: string | undefined;
  #hadCrd = Promise.resolve(false);
  #installation: { answer: Installation; until: number } | undefined;

  constructor(selection: Selection, options: InformerOptions, echoes: Echoes, rewinds: RewindChecks) {
    this.selection = selection;
    this.#options = options;
    this.#echoes = echoes;
    this.#rewinds = rewinds;
    this.bodies = new BodyLoader(options.api, this.objects);
    this.barriers = new Barriers({
      version: () => this.version,
      uidOf: (key) => this.objects.get(key)?.uid,
    });
    void this.#run();
  }

  get inOtherVersion(): boolean {
    return this.#installation?.answer === "other-versions";
  }

  /** Whether a list is under way or about to begin, and nothing has gone wrong so far. */
  get listing(): boolean {
    return this.#state?.step === "list" && !this.problem;
  }

  get inLongList(): boolean {
    return this.#long && this.listing;
  }

  /** Waits until a condition on this informer holds, for at most `listEcho`, or `LIST_WAIT_MS` during a list. */
  until(holds: () => boolean): Promise<void> {
    const ms = this.listing ? LIST_WAIT_MS : this.#options.timing.listEcho;
    const over = new AbortController();
    const check = (): void => void (holds() && over.abort());
    this.#waiting.add(check);
    check();
    return sleep(this.#options.clock, ms, over.signal).finally(() => this.#waiting.delete(check));
  }

  noteLiveRead(writer: string): void {
    this.#liveReaders.add(writer);
  }

  /** Lists again, and is not `current` until then. */
  relist(): void {
    this.#interrupt({ type: "relist" });
  }

  /** Keeps more of each object from now on. That takes a new list, and the informer is `syncing` until then. */
  widen(form: Pick<Selection, "index" | "managers">): void {
    this.selection = { ...this.selection, ...form };
    this.status = "syncing";
    this.relist();
  }

  stop(): void {
    this.#state = undefined;
    this.status = "stopped";
    this.relist();
  }

  #interrupt(event: WatchInput): void {
    this.current = false;
    this.#state &&= stepWatch(this.#state, event, this.#options.clock.random());
    this.#attempt.abort();
  }

  async #run(): Promise<void> {
    const { clock } = this.#options;
    // Whoever else acquires this selection in the same turn can still widen the first list.
    await Promise.resolve();
    while (this.#state) {
      const state = this.#state;
      this.#attempt = new AbortController();
      const { signal } = this.#attempt;
      if (state.step !== "watch" && state.waitMs > 0) await sleep(clock, state.waitMs, signal);
      const event = signal.aborted ? undefined : await this.#take(state.step, signal);
      if (event?.type === "failed" && !signal.aborted) await this.#explain(event.error, state.step, signal);
      // An interruption has already chosen the next state.
      if (event && !signal.aborted) this.#state = stepWatch(state, event, clock.random());
    }
  }

  async #take(step: WatchState["step"], signal: AbortSignal): Promise<WatchInput> {
    try {
      if (step === "list") return await this.#list(signal);
      if (step === "verify") return await this.#verify(signal);
      return await this.#watch(signal);
    } catch (error) {
      return { type: "failed", error, healthy: false };
    }
  }

  async #list(signal: AbortSignal): Promise<WatchInput> {
    const { api } = this.#options;
    const endList = this.barriers.beginList();
    const ahead = this.barriers.blocked().union(this.#liveReaders);
    this.#long = false;
    let size = 0;
    let previous: Entry | undefined;
    const needsText = (entry: Entry): boolean => this.#keepsBodyOf(entry, size);
    const keep = (listed: Entry, version: string): Entry => {
      const entry = hasBody(listed) ? listed : sharingWith(listed, previous);
      const old = this.objects.get(entry.key);
      size += entry.text.length;
      if (!this.#long && size >= SPARE_SIZE) {
        this.#long = true;
        this.#longSince ??= version;
        this.#progress();
      }
      // Keeping the entries that have not changed stops a relist from doubling the memory.
      previous = old && isSame(old, entry) ? old : entry;
      return previous;
    };
    const selection = { ...this.selection, needsText, isKnownUnserved: this.#knownInstallation() !== undefined };
    const { entries, version } = await listAll(api, selection, keep, signal);
    signal.throwIfAborted();
    // A kind that comes back may have moved from a CRD to an aggregated API, or the other way.
    if (this.status !== "synced") this.#lookForCrd();
    // resourceVersions may have started over.
    this.#echoes.forget(this.selection.resource);
    this.#replace(entries);
    this.status = "synced";
    this.version = version;
    this.current = true;
    this.#installation = undefined;
    // A write that was made during the list is in the gap too, unless the watch has yet to show it.
    const blocked = this.barriers.blocked();
    endList();
    this.barriers.dropPassed();
    this.#liveReaders.clear();
    const inGap = ahead.union(blocked.difference(this.barriers.blocked()));
    if (this.#listedBefore) for (const subscriber of this.subscribers) subscriber.onGap?.(inGap);
    else if ((this.#longSince ?? version) !== version) for (const one of this.subscribers) one.onLateList?.();
    this.#long = false;
    this.#longSince = undefined;
    this.#listedBefore = true;
    this.#progress();
    return { type: "listed" };
  }

  async #verify(signal: AbortSignal): Promise<WatchInput> {
    const ours = this.version;
    const theirs = await currentVersion(this.#options.api, this.selection, signal);
    return { type: this.#noticeRewind(ours, theirs) ? "rewound" : "verified" };
  }

  #noticeRewind(ours: string, theirs: string): boolean {
    if ((compareVersions(theirs, ours) ?? 0) >= 0) return false;
    const resource = resourceName(this.selection.resource);
    this.#options.log("warn", `the version of ${resource} went back from ${ours} to ${theirs}; listing again`, {
      resource,
    });
    this.current = false;
    return true;
  }

  async #watch(signal: AbortSignal): Promise<WatchInput> {
    const { api, clock, timing } = this.#options;
    const timeoutSeconds = String(Math.round(300 + 300 * clock.random()));
    const query = { watch: "true", allowWatchBookmarks: "true", resourceVersion: this.version, timeoutSeconds };
    const openedAt = clock.now();
    let heardAt: number | undefined;
    const stopChecking = this.#rewinds.add({
      selection: this.selection,
      heardAt: () => heardAt,
      beginCheck: () => {
        const ours = this.version;
        return (theirs) => {
          if (!signal.aborted && this.#noticeRewind(ours, theirs)) this.#interrupt({ type: "rewound" });
        };
      },
    });
    try {
      const request = { ...requestFor(this.selection, query), timeoutMs: timing.watchStall, signal };
      for await (const lines of api.watch(request)) {
        signal.throwIfAborted();
        for (const line of lines) this.#receive(line);
        if (lines.length > 0) {
          heardAt = clock.now();
          this.#liveReaders.clear();
        }
        this.current = true;
        this.#report(undefined);
        this.#progress();
      }
      return { type: "ended", healthy: heardAt !== undefined || clock.now() - openedAt > 1000 };
    } catch (error) {
      return { type: "failed", error, healthy: heardAt !== undefined };
    } finally {
      stopChecking();
    }
  }

  #receive(line: string): void {
    const { type, object } = parseJson(line) as { type: string; object: KubeObject & { code?: number } };
    if (type === "ERROR") throw new ApiError(failureOf(object.code ?? 500, JSON.stringify(object)));
    if (type === "ADDED" || type === "MODIFIED") {
      const needsText = (entry: Entry): boolean => this.#keepsBodyOf(entry, this.objects.textSize);
      const entry = entryOf(object, { ...this.selection, needsText });
      this.#put(hasBody(entry) ? entry : sharingWith(entry, this.objects.get(entry.key)), "watch");
    } else if (type === "DELETED") {
      const { labels, fieldSelector } = this.selection;
      // An object that only leaves a selector is shown as deleted too, and may come back.
      if (!labels?.length && !fieldSelector) this.barriers.noteDeleted(object.metadata.uid);
      this.#remove(entryOf(object, this.selection), "watch");
    } else if (type !== "BOOKMARK")
      throw new TypeError(`the watch sent an event of unknown type ${JSON.stringify(type)}`);
    this.version = object.metadata.resourceVersion;
  }

  /** An object that has once had its body keeps it. `size` is that of the texts which are kept already. */
  #keepsBodyOf(entry: Entry, size: number): boolean {
    const old = this.objects.get(entry.key);
    const spare = size < (this.#options.spareSize ?? SPARE_SIZE);
    if (spare || (old !== undefined && hasBody(old))) return true;
    return [...this.subscribers].some((subscriber) => subscriber.needsBody?.(entry) ?? true);
  }

  /** Call this only with a complete list, since whatever the list lacks is taken for deleted. */
  #replace(entries: readonly Entry[]): void {
    const via = this.#listedBefore ? "list" : "first";
    const keys = new Set(entries.map(({ key }) => key));
    for (const old of this.objects.all()) if (!keys.has(old.key)) this.#remove(old, via);
    for (const entry of entries) {
      const old = this.objects.get(entry.key);
      // Keeping more of an object is no change to it.
      const widened =
        old?.version === entry.version && (this.status === "syncing" || (!hasBody(old) && hasBody(entry)));
      if (widened) this.objects.set(entry);
      else this.#put(entry, via);
    }
  }

  #put(entry: Entry, via: Change["via"]): void {
    const previous = this.objects.get(entry.key);
    if (previous === entry) return;
    // The same name with another uid is a deletion that went unseen, and then a creation.
    const old = previous?.uid === entry.uid ? previous : undefined;
    if (previous && !old) this.#remove(previous, via);
    this.objects.set(entry);
    for (const subscriber of this.subscribers)
      subscriber.onChange({ type: old ? "update" : "create", entry, old, via });
  }

  #remove(last: Entry, via: Change["via"]): void {
    const old = this.objects.get(last.key);
    if (!old) return;
    this.objects.delete(old.key);
    for (const subscriber of this.subscribers) subscriber.onChange({ type: "delete", entry: last, old, via });
  }

  async #explain(error: unknown, step: WatchState["step"], signal: AbortSignal): Promise<void> {
    this.current = false;
    if (isApiError(error, "NotServed")) await this.#explainUnserved(signal);
    else if (!hasLostItsPlace(error)) {
      this.#report({
        type: isApiError(error, "Forbidden", "Refused") ? "forbidden" : "unreachable",
        message: `cannot ${step === "watch" ? "watch" : "list"} ${resourceName(this.selection.resource)}: ${messageOf(error)}`,
      });
    }
    if (!signal.aborted) this.#progress();
  }

  async #explainUnserved(signal: AbortSignal): Promise<void> {
    const { api, clock } = this.#options;
    const { resource } = this.selection;
    const endList = this.barriers.beginList();
    let installation = this.#knownInstallation();
    if (!installation) {
      installation = await installationOf(api, resource);
      this.#installation = { answer: installation, until: clock.now() + INSTALLATION_MS };
      if (["installed", "other-versions"].includes(installation) && !(await this.#hadCrd)) this.#lookForCrd();
    }
    const hadCrd = await this.#hadCrd;
    if (signal.aborted) return;
    const status = unservedStatus({ installation, hadCrd, hasObjects: this.objects.size > 0 });
    if (status === "uninstalled") {
      this.#replace([]);
      this.#liveReaders.clear();
      endList();
    }
    this.#listedBefore &&= status === "interrupted";
    this.status = status;
    this.#report(unservedProblem(resource, status, installation));
  }

  #knownInstallation(): Installation | undefined {
    const { answer, until = 0 } = this.#installation ?? {};
    return this.status !== "interrupted" && this.#options.clock.now() <= until ? answer : undefined;
  }

  #lookForCrd(): void {
    const known = this.#hadCrd;
    this.#hadCrd = hasDefinition(this.#options.api, this.selection.resource).then((found) => found ?? known);
  }

  #progress(): void {
    this.barriers.dropPassed();
    for (const check of this.#waiting) check();
    for (const subscriber of this.subscribers) subscriber.onProgress();
  }

  #report(problem: Problem | undefined): void {
    if (problem?.message === this.problem?.message) return;
    const resource = resourceName(this.selection.resource);
    const level = !problem || problem.type === "missing-crd" ? "info" : "warn";
    this.#options.log(level, problem?.message ?? `watching ${resource}`, { resource });
    this.problem = problem;
  }
}

function isSame(a: Entry, b: Entry): boolean {
  return a.version === b.version && a.uid === b.uid && a.text === b.text && deepEqual(a.fields, b.fields);
}
