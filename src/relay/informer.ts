import { ApiError, isApiError, messageOf } from "../kube/errors.ts";
import { parseJson } from "../kube/json.ts";
import { resourceName } from "../kube/kind.ts";
import type { KubeObject } from "../kube/object.ts";
import type { Problem } from "../protocol/reports.ts";
import { type ApiServer, failureOf } from "./api-server.ts";
import { type Entry, entryOf, termsOf } from "./entry.ts";
import { listAll, requestFor, type Selection } from "./listing.ts";
import type { Log } from "./log.ts";
import { addTo, removeFrom } from "./multimap.ts";
import { backoff, pause } from "./waiting.ts";

export interface Change {
  type: "create" | "update" | "delete";
  entry: Entry;
  old?: Entry | undefined;
  /** `first`: found by the first list. `list`: found by a later one, so it may stand for several changes. */
  via: "first" | "list" | "watch";
}

/** A cache of one selection, kept by list and watch. */
export interface Informer {
  readonly selection: Selection;
  readonly entries: ReadonlyMap<string, Entry>;
  readonly index: ReadonlyMap<string, ReadonlySet<Entry>>;
  readonly state: "syncing" | "synced" | "unserved";
  /** Whether reads may be answered from it: it is synced, and not known to be cut off or behind. */
  readonly current: boolean;
  readonly problem: Problem | undefined;
  /** It has shown everything up to this resourceVersion, and everything before this `performance.now()`. */
  readonly version: string;
  readonly listedAt: number;
  /** Lists again, and is not `current` until then. */
  refresh(): void;
  stop(): void;
}

export interface InformerOptions {
  api: ApiServer;
  log: Log;
  stallMs: number;
  onChange(informer: Informer, change: Change): void;
  /** Its state or its version has moved. */
  onProgress(informer: Informer): void;
}

const UNSERVED_POLL_MS = 3000;
/**
 * Failures that have nothing to do with our place in the watch; 0 is no answer. Any other might recur at that place
 * for ever, as the 500 does for an event whose previous value etcd has compacted.
 */
const PASSING = [0, 401, 403, 429, 502, 503, 504];

export function startInformer(
  selection: Selection,
  { api, log, stallMs, onChange, onProgress }: InformerOptions,
): Informer {
  const name = resourceName(selection.resource);
  let attempt = new AbortController();
  let stopped = false;
  let mustList = true;
  let failures = 0;

  const self = {
    selection,
    entries: new Map<string, Entry>(),
    index: new Map<string, Set<Entry>>(),
    state: "syncing" as Informer["state"],
    current: false,
    problem: undefined as Problem | undefined,
    version: "",
    listedAt: 0,
    refresh(): void {
      self.current = false;
      mustList = true;
      attempt.abort();
    },
    stop(): void {
      stopped = true;
      self.refresh();
    },
  };

  function remove(old: Entry, last: Entry, via: Change["via"]): void {
    self.entries.delete(old.key);
    for (const term of termsOf(old)) removeFrom(self.index, term, old);
    onChange(self, { type: "delete", entry: last, old, via });
  }

  function put(entry: Entry, via: Change["via"]): void {
    let old = self.entries.get(entry.key);
    if (old === entry) return;
    // The same name with another uid is a deletion that went unseen, and then a creation.
    if (old && old.uid !== entry.uid) {
      remove(old, old, via);
      old = undefined;
    }
    if (old) for (const term of termsOf(old)) removeFrom(self.index, term, old);
    for (const term of termsOf(entry)) addTo(self.index, term, entry);
    self.entries.set(entry.key, entry);
    onChange(self, { type: old ? "update" : "create", entry, old, via });
  }

  /** Only a complete list shows what has been deleted. */
  function replace(entries: Entry[], state: Informer["state"]): void {
    const via = self.state === "synced" ? "list" : "first";
    const keys = new Set(entries.map(({ key }) => key));
    for (const old of self.entries.values()) if (!keys.has(old.key)) remove(old, old, via);
    for (const entry of entries) put(entry, via);
    self.state = state;
  }

  async function list(signal: AbortSignal): Promise<void> {
    const startedAt = performance.now();
    // Keeping the entries that have not changed stops a relist from doubling the memory.
    const reuse = (entry: Entry): Entry => {
      const old = self.entries.get(entry.key);
      return old?.version === entry.version && old.uid === entry.uid && old.text === entry.text ? old : entry;
    };
    const { entries, version } = await listAll(api, selection, reuse, signal);
    signal.throwIfAborted();
    replace(entries, "synced");
    Object.assign(self, { version, listedAt: startedAt, current: true });
    mustList = false;
    onProgress(self);
  }

  async function watch(signal: AbortSignal): Promise<void> {
    const timeoutSeconds = String(Math.round(300 + 300 * Math.random()));
    const query = { watch: "true", allowWatchBookmarks: "true", resourceVersion: self.version, timeoutSeconds };
    const openedAt = Date.now();
    for await (const lines of api.watch({ ...requestFor(selection, query), timeoutMs: stallMs, signal })) {
      signal.throwIfAborted();
      for (const line of lines) receive(line);
      if (lines.length > 0) failures = 0;
      self.current = true;
      report(undefined);
      onProgress(self);
    }
    // A server that ends every watch at once must not be asked in a tight loop.
    if (Date.now() - openedAt > 1000) failures = 0;
    else await pause(backoff(++failures, 50, 5000), signal);
  }

  function receive(line: string): void {
    const { type, object } = parseJson(line) as { type: string; object: KubeObject & { code?: number } };
    if (type === "ERROR") throw new ApiError(failureOf(object.code ?? 500, JSON.stringify(object)));
    if (type === "ADDED" || type === "MODIFIED") put(entryOf(object, selection), "watch");
    else if (type === "DELETED") {
      const last = entryOf(object, selection);
      const old = self.entries.get(last.key);
      if (old) remove(old, last, "watch");
    } else if (type !== "BOOKMARK")
      throw new TypeError(`the watch sent an event of unknown type ${JSON.stringify(type)}`);
    self.version = object.metadata.resourceVersion;
  }

  function report(problem: Problem | undefined): void {
    if (problem?.message === self.problem?.message) return;
    if (problem) log(problem.type === "missing-crd" ? "info" : "warn", problem.message, { resource: name });
    else log("info", `watching ${name}`, { resource: name });
    self.problem = problem;
  }

  /** Gives the time to wait. */
  function recover(error: unknown): number {
    self.current = false;
    failures++;
    if (isApiError(error, "NotServed")) {
      replace([], "unserved");
      mustList = true;
      report({
        type: "missing-crd",
        message: `waiting for the cluster to serve ${name} ${selection.resource.version}: install its CRD`,
      });
      return backoff(failures, 250, UNSERVED_POLL_MS);
    }
    // Our version is too old, or (after a restore) too new; or an event was malformed, and cannot be skipped.
    const lostPlace = !isApiError(error) || error.code === 410 || /too large resource version/i.test(error.message);
    const verb = mustList ? "list" : "watch";
    mustList ||= lostPlace || !PASSING.includes(error.code);
    if (isApiError(error) && lostPlace) return failures === 1 ? 0 : backoff(failures, 100, 30_000);
    const type = isApiError(error, "Forbidden", "Refused") ? "forbidden" : "unreachable";
    report({ type, message: `cannot ${verb} ${name}: ${messageOf(error)}` });
    return Math.max(isApiError(error) ? (error.retryAfterMs ?? 0) : 0, backoff(failures, 250, 10_000));
  }

  void (async () => {
    while (!stopped) {
      attempt = new AbortController();
      const { signal } = attempt;
      try {
        if (mustList) await list(signal);
        await watch(signal);
      } catch (error) {
        if (signal.aborted) continue;
        const wait = recover(error);
        onProgress(self);
        await pause(wait, signal);
      }
    }
  })();
  return self;
}
