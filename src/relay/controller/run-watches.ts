import { byKey, type Entry } from "../../apiserver/entry.ts";
import { refusal } from "../../apiserver/paths.ts";
import { isSecret } from "../../kube/kind.ts";
import type { LabelRequirement } from "../../kube/selector.ts";
import { type Query, queryId } from "../../protocol/query.ts";
import type { CacheWatch } from "../cache/cache.ts";
import { sleep } from "../clock.ts";
import { type Interest, ListWatches, type ListWatchesOptions } from "./list-watches.ts";

interface WatchedList extends Interest {
  watches: ListWatches;
  /** The key of `watches` among those that are shared. */
  sharedAs: string;
  /** The key's current or last run has asked it. */
  used: boolean;
}

const MAX_PER_KEY = 1000;
/** How long a read waits for a new watch's first list, before it asks the API server itself. */
const FIRST_LIST_MS = 5000;

/** The watches that one controller's runs have asked for, of kinds that no declaration names. */
export class RunWatches {
  readonly #options: ListWatchesOptions;
  readonly #shared = new Map<string, ListWatches>();
  readonly #byKey = new Map<string, Map<string, WatchedList>>();

  constructor(options: ListWatchesOptions) {
    this.#options = options;
  }

  /**
   * Watches the objects with `labels` from now on, and wakes the key when the answer to `query` changes. Gives that
   * answer, or `undefined` if it must come from the API server.
   */
  async read(
    key: string,
    writer: string,
    query: Query,
    labels: readonly LabelRequirement[],
  ): Promise<Entry[] | undefined> {
    if (isSecret(query.resource) && !query.metadataOnly) throw refusal("Secrets are watched only as metadata");
    const interest = this.#interestIn(key, query, labels);
    interest.used = true;
    const { watches } = interest;
    const { clock } = this.#options;
    const until = clock.now() + FIRST_LIST_MS;
    while (awaitsFirstList(watches.watchOf(interest)) && clock.now() < until) await sleep(clock, 5);
    if (!watches.watchOf(interest)?.read(writer, query)) await watches.watchOf(interest)?.prepare(writer, query, false);
    const watch = watches.watchOf(interest);
    if (watch?.status !== "synced") watches.noteEarly(interest);
    const entries = watch?.read(writer, query);
    return entries && [...entries].sort(byKey);
  }

  /** The key's standing queries with their answers, where the watch can vouch for one. */
  *answers(key: string, writer: string): Iterable<[Query, Entry[]]> {
    for (const list of this.#byKey.get(key)?.values() ?? []) {
      const entries = list.watches.watchOf(list)?.read(writer, list.query);
      if (entries) yield [list.query, [...entries].sort(byKey)];
    }
  }

  hasShown(key: string, writer: string): boolean {
    return [...(this.#byKey.get(key)?.values() ?? [])].every((list) => list.watches.watchOf(list)?.hasShown(writer));
  }

  beginRun(key: string): void {
    for (const interest of this.#byKey.get(key)?.values() ?? []) interest.used = false;
  }

  /**
   * Call this after a run that succeeded. One that stopped early has not asked all that the key depends on.
   * `fromSnapshot` are the queries that the run did not have to ask, because their answers came with its delivery.
   */
  releaseUnused(key: string, fromSnapshot: readonly Query[]): void {
    const kept = new Set(fromSnapshot.map(queryId));
    for (const [id, interest] of this.#byKey.get(key) ?? [])
      if (!interest.used && !kept.has(id)) this.#release(interest);
  }

  releaseKeys(unwanted: (key: string) => boolean): void {
    for (const [key, interests] of this.#byKey) {
      if (unwanted(key)) for (const interest of interests.values()) this.#release(interest);
    }
  }

  #interestIn(key: string, query: Query, labels: readonly LabelRequirement[]): WatchedList {
    const interests = this.#byKey.get(key) ?? new Map<string, WatchedList>();
    const known = interests.get(queryId(query));
    if (known) return known;
    if (interests.size >= MAX_PER_KEY) throw refusal(`a key may watch ${MAX_PER_KEY} lists`);
    const selection = { resource: query.resource, metadataOnly: query.metadataOnly, labels: [...labels] };
    const sharedAs = queryId(selection);
    const watches = this.#shared.get(sharedAs) ?? new ListWatches({ ...selection, managers: [] }, this.#options);
    const interest = { key, query, watches, sharedAs, used: false };
    this.#shared.set(sharedAs, watches);
    this.#byKey.set(key, interests.set(queryId(query), interest));
    watches.add(interest);
    return interest;
  }

  #release(interest: WatchedList): void {
    const { key, query, watches, sharedAs } = interest;
    const interests = this.#byKey.get(key);
    interests?.delete(queryId(query));
    if (interests?.size === 0) this.#byKey.delete(key);
    watches.delete(interest);
    if (watches.isEmpty) this.#shared.delete(sharedAs);
  }
}

function awaitsFirstList(watch: CacheWatch | undefined): boolean {
  return watch?.status === "syncing" && !watch.problem;
}
