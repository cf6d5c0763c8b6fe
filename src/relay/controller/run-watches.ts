import { byKey, type Entry, matches } from "../../apiserver/entry.ts";
import { refusal } from "../../apiserver/paths.ts";
import { isSecret } from "../../kube/kind.ts";
import type { LabelRequirement } from "../../kube/selector.ts";
import { type Query, queryId } from "../../protocol/query.ts";
import type { Cache, CacheWatch } from "../cache/cache.ts";
import type { Change } from "../cache/informer.ts";
import { type Clock, sleep } from "../clock.ts";
import { MultiMap } from "../collections.ts";

export interface RunWatchesOptions {
  cache: Cache;
  clock: Clock;
  /** The answer to one of a key's queries has changed. Without a change, it only may have. */
  onChanged(key: string, query: Query, change: Change | undefined): void;
  onProgress(): void;
  onGap(writers: ReadonlySet<string>): void;
}

/** One key's standing query. */
interface Interest {
  key: string;
  query: Query;
  shared: SharedWatch;
  /** The key's current or last run has asked it. */
  used: boolean;
}

interface SharedWatch {
  id: string;
  watch: CacheWatch;
  /** By a label that their query demands, so that a change is not compared with every key's query. */
  interests: MultiMap<string, Interest>;
  /** Those that were answered before the first list, which cannot show what was deleted in between. */
  early: Set<Interest>;
}

const MAX_PER_KEY = 1000;
/** How long a read waits for a new watch's first list, before it asks the API server itself. */
const FIRST_LIST_MS = 5000;

/** The watches that one controller's runs have asked for, of kinds that no declaration names. */
export class RunWatches {
  readonly #options: RunWatchesOptions;
  readonly #shared = new Map<string, SharedWatch>();
  readonly #byKey = new Map<string, Map<string, Interest>>();

  constructor(options: RunWatchesOptions) {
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
    const { watch, early } = interest.shared;
    const { clock } = this.#options;
    const until = clock.now() + FIRST_LIST_MS;
    while (watch.status === "syncing" && !watch.problem && clock.now() < until) await sleep(clock, 5);
    if (watch.status !== "synced") early.add(interest);
    const entries = watch.read(writer, query);
    return entries && [...entries].sort(byKey);
  }

  /** The key's standing queries with their answers, where the watch can vouch for one. */
  *answers(key: string, writer: string): Iterable<[Query, Entry[]]> {
    for (const { query, shared } of this.#byKey.get(key)?.values() ?? []) {
      const entries = shared.watch.read(writer, query);
      if (entries) yield [query, [...entries].sort(byKey)];
    }
  }

  hasShown(key: string, writer: string): boolean {
    return [...(this.#byKey.get(key)?.values() ?? [])].every(({ shared }) => shared.watch.hasShown(writer));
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

  #interestIn(key: string, query: Query, labels: readonly LabelRequirement[]): Interest {
    const interests = this.#byKey.get(key) ?? new Map<string, Interest>();
    const known = interests.get(queryId(query));
    if (known) return known;
    if (interests.size >= MAX_PER_KEY) throw refusal(`a key may watch ${MAX_PER_KEY} lists`);
    const interest = { key, query, shared: this.#share(query, labels), used: false };
    this.#byKey.set(key, interests.set(queryId(query), interest));
    interest.shared.interests.add(slotOf(query), interest);
    return interest;
  }

  #share({ resource, metadataOnly, namespace }: Query, labels: readonly LabelRequirement[]): SharedWatch {
    const id = queryId({ resource, metadataOnly, namespace, labels: [...labels] });
    const known = this.#shared.get(id);
    if (known) return known;
    const { cache, onChanged, onProgress, onGap } = this.#options;
    const interests: SharedWatch["interests"] = new MultiMap();
    const early: SharedWatch["early"] = new Set();
    const watch = cache.acquire(
      { resource, metadataOnly, namespace, labels, managers: [] },
      {
        onChange(change) {
          if (change.via === "first") return;
          for (const { key, query } of concerned(interests, change)) onChanged(key, query, change);
        },
        onProgress() {
          for (const interest of early) {
            if (interest.shared.watch.status === "synced" && early.delete(interest)) {
              onChanged(interest.key, interest.query, undefined);
            }
          }
          onProgress();
        },
        onGap,
      },
    );
    const shared = { id, watch, interests, early };
    this.#shared.set(id, shared);
    return shared;
  }

  #release(interest: Interest): void {
    const { key, query, shared } = interest;
    const interests = this.#byKey.get(key);
    interests?.delete(queryId(query));
    if (interests?.size === 0) this.#byKey.delete(key);
    shared.early.delete(interest);
    shared.interests.delete(slotOf(query), interest);
    if (shared.interests.size > 0) return;
    shared.watch.release();
    this.#shared.delete(shared.id);
  }
}

/** The last label that the query demands, which for an apply set is the set's id. */
function slotOf({ labels = [] }: Query): string {
  const demanded = labels.findLast(({ operator, values }) => operator === "In" && values?.length === 1);
  return demanded ? `${demanded.key}=${demanded.values?.[0]}` : "";
}

function concerned(interests: SharedWatch["interests"], { entry, old }: Change): Set<Interest> {
  const found = (old ? [old, entry] : [entry]).flatMap((version) => {
    const slots = ["", ...Object.entries(version.labels ?? {}).map(([key, value]) => `${key}=${value}`)];
    return slots.flatMap((slot) => [...interests.get(slot)]).filter(({ query }) => matches(version, query));
  });
  return new Set(found);
}
