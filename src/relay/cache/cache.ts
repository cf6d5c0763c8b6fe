import type { Entry } from "../../apiserver/entry.ts";
import { currentVersion, type Selection } from "../../apiserver/listing.ts";
import type { Effect } from "../../apiserver/writes.ts";
import type { Resource } from "../../kube/kind.ts";
import { formatKey, type ObjectKey } from "../../kube/object.ts";
import { formatSelector, implies } from "../../kube/selector.ts";
import { type Query, queryId, sameResource } from "../../protocol/query.ts";
import type { Problem } from "../../protocol/reports.ts";
import { backoff, sleep } from "../clock.ts";
import { hasBody } from "./bodies.ts";
import { Echoes } from "./echoes.ts";
import { Informer, type InformerOptions, type Subscriber, type WatchStatus } from "./informer.ts";
import { RewindChecks } from "./rewinds.ts";

/**
 * What the relay has seen of the cluster.
 *
 * - Only lists and watches change it. An object leaves it only on proof: a deletion event, a complete list without
 *   the object, or the deletion of its CRD.
 * - Those who acquire the same selection share one watch, which stops when the last of them releases it.
 * - Subscribers hear of each change synchronously, in the API server's order, after the cache has taken it in. There
 *   is no order between different selections.
 * - A writer is any text that names one key. A writer never reads anything older than its own writes: until the
 *   watch has shown those, its lists and its gets of those objects get no answer, and must go to the API server.
 */
export interface Cache {
  readonly echoes: Echoes;
  acquire(selection: Selection, subscriber: Subscriber): CacheWatch;
  /** Call this once a write has been answered. For a write with no answer, call it again once it can no longer land. */
  noteWrite(writer: string, resource: Resource, object: Partial<ObjectKey>, effect: Effect): void;
  /** Call this before a writer's read goes to the API server. A namespace of `undefined` is all of them. */
  noteLiveRead(writer: string, resource: Resource, namespace: string | undefined): void;
  /** Call this when the writer has no write in flight. It finds out what to wait for where a write left no version. */
  noteIdle(writer: string): void;
  /** Lists every selection again. No read is answered from a selection until its list is complete. */
  relist(): void;
  watches(): WatchView[];
}

/** What a watch has shown. This may be older than the caller's own writes. */
export interface WatchView {
  readonly selection: Selection;
  readonly status: WatchStatus;
  /** It is synced, and not known to be cut off or behind. */
  readonly current: boolean;
  /** It has shown every change up to this resourceVersion. */
  readonly version: string;
  readonly problem: Problem | undefined;
  /** The kind is installed, but not in the version that is watched. Its objects may exist, and cannot be seen. */
  readonly inOtherVersion?: boolean;
  /** A list of many objects is well under way. The watch that follows it will show every change from now on. */
  readonly inLongList?: boolean;
  readonly size: number;
  /** Takes `namespace/name`. */
  get(key: string): Entry | undefined;
  all(): Iterable<Entry>;
}

export interface CacheWatch extends WatchView {
  /** Whether the watch has shown all of this writer's writes, or all to the object with this `namespace/name`. */
  hasShown(writer: string, key?: string): boolean;
  /** The full answer to a query, in no particular order, or `undefined` if the watch cannot vouch for one. */
  read(writer: string, query: Query): readonly Entry[] | undefined;
  /**
   * Does what it can to let `read` answer, where that is cheaper than asking the API server: it fetches the bodies that
   * are missing, and for a list it may wait a moment for the watch. Never rejects.
   */
  prepare(writer: string, query: Query, mayWait: boolean): Promise<void>;
  /** Whether this is a list that `read` could answer, were the watch not still syncing. */
  isTooEarlyFor?(query: Query): boolean;
  release(): void;
}

export function createCache(options: InformerOptions): Cache {
  const shared = new Map<string, Informer>();
  const echoes = new Echoes();
  const rewinds = new RewindChecks(options);

  /** Until this succeeds the writer reads live, which is correct and only slower. */
  async function lookUpVersion(informer: Informer, writer: string): Promise<void> {
    const { api, clock } = options;
    const { subscribers } = informer;
    const supply = informer.barriers.beginLookup(writer);
    for (let tries = 1; supply && tries <= 3 && subscribers.size > 0; tries++) {
      try {
        supply(await currentVersion(api, informer.selection));
        for (const subscriber of subscribers) subscriber.onProgress();
        return;
      } catch {
        // The writer's next run asks again, and the list that follows an outage drops the barrier anyway.
        await sleep(clock, backoff(tries, 500, 2000, clock.random()));
      }
    }
  }

  return {
    echoes,

    acquire(selection, subscriber) {
      const id = idOf(selection);
      const informer = shared.get(id) ?? new Informer(selection, options, echoes, rewinds);
      const { subscribers } = informer;
      shared.set(id, informer);
      widenToCover(informer, selection, subscriber);
      // The same subscriber may acquire twice, and each acquisition is released on its own.
      const subscription = { ...subscriber };
      subscribers.add(subscription);
      return new InformerWatch(informer, () => {
        if (!subscribers.delete(subscription) || subscribers.size > 0) return;
        informer.stop();
        shared.delete(id);
      });
    },

    noteWrite(writer, resource, { namespace, name }, effect) {
      const key = name === undefined ? undefined : formatKey({ namespace, name });
      // This covers watches that the writer does not use, since a deploy may hand it one before its next run.
      for (const informer of shared.values()) {
        const { selection } = informer;
        if (sameResource(selection.resource, resource) && (selection.namespace ?? namespace) === namespace) {
          informer.barriers.raise(writer, effect, key);
        }
      }
    },

    noteLiveRead(writer, resource, namespace) {
      for (const informer of shared.values()) {
        const { selection } = informer;
        const overlaps = namespace === undefined || (selection.namespace ?? namespace) === namespace;
        if (overlaps && sameResource(selection.resource, resource)) informer.noteLiveRead(writer);
      }
    },

    noteIdle(writer) {
      for (const informer of shared.values()) {
        if (informer.barriers.blocks(writer)) void lookUpVersion(informer, writer);
      }
    },

    relist() {
      for (const informer of shared.values()) informer.relist();
    },

    watches: () => [...shared.values()].map((one) => new InformerWatch(one, () => {})),
  };
}

function idOf({ resource, metadataOnly, namespace, labels, fieldSelector }: Selection): string {
  return `${queryId({ resource, metadataOnly, namespace })}\n${formatSelector(labels)}\n${fieldSelector ?? ""}`;
}

/** A shared informer keeps the bodies, the indexes and the `managedFields` entries that any of its users needs. */
function widenToCover(informer: Informer, wanted: Selection, { needsBody = () => true }: Subscriber): void {
  const { index = [], managers } = informer.selection;
  const wider = {
    index: [...new Set([...index, ...(wanted.index ?? [])])],
    managers: managers === "all" || wanted.managers === "all" ? "all" : [...new Set([...managers, ...wanted.managers])],
  } as const;
  const moreManagers = managers !== "all" && (wider.managers === "all" || wider.managers.length > managers.length);
  const moreBodies = [...informer.objects.all()].some((entry) => !hasBody(entry) && needsBody(entry));
  if (wider.index.length > index.length || moreManagers || moreBodies) informer.widen(wider);
}

class InformerWatch implements CacheWatch {
  readonly #informer: Informer;
  readonly release: () => void;

  constructor(informer: Informer, release: () => void) {
    this.#informer = informer;
    this.release = release;
  }

  get selection(): Selection {
    return this.#informer.selection;
  }

  get status(): WatchStatus {
    return this.#informer.status;
  }

  get current(): boolean {
    return this.#informer.current;
  }

  get version(): string {
    return this.#informer.version;
  }

  get problem(): Problem | undefined {
    return this.#informer.problem;
  }

  get inOtherVersion(): boolean {
    return this.#informer.inOtherVersion;
  }

  get inLongList(): boolean {
    return this.#informer.inLongList;
  }

  isTooEarlyFor(query: Query): boolean {
    return this.status === "syncing" && query.name === undefined && this.#holdsAllOf(query);
  }

  get size(): number {
    return this.#informer.objects.size;
  }

  get(key: string): Entry | undefined {
    return this.#informer.objects.get(key);
  }

  all(): Iterable<Entry> {
    return this.#informer.objects.all();
  }

  hasShown(writer: string, key?: string): boolean {
    return !this.#informer.barriers.blocks(writer, key);
  }

  read(writer: string, query: Query): readonly Entry[] | undefined {
    const entries = this.#find(writer, query);
    return entries?.every(hasBody) ? entries : undefined;
  }

  async prepare(writer: string, query: Query, mayWait: boolean): Promise<void> {
    const informer = this.#informer;
    const mayCatchUp = informer.listing || (informer.current && !informer.barriers.blocksUntilLookup(writer));
    if (mayWait && query.name === undefined && this.#holdsAllOf(query) && mayCatchUp) {
      const settled = (): boolean => (informer.current && this.hasShown(writer)) || informer.problem !== undefined;
      await informer.until(settled);
    }
    const missing = this.#find(writer, query)?.filter((entry) => !hasBody(entry)) ?? [];
    if (missing.length > 0) await informer.bodies.load(this.selection, query, missing);
  }

  #find(writer: string, query: Query): Entry[] | undefined {
    const { namespace, name } = query;
    const key = name === undefined ? undefined : formatKey({ namespace, name });
    if (!this.current || !this.hasShown(writer, key)) return undefined;
    const named = key === undefined ? undefined : this.get(key);
    if (named) return [named];
    if (!this.#holdsAllOf(query)) return undefined;
    return name === undefined ? this.#informer.objects.find(query) : [];
  }

  /** An object that the watch's selectors leave out may well exist. */
  #holdsAllOf(query: Query): boolean {
    const { labels = [], fieldSelector, index = [] } = this.selection;
    return (
      !fieldSelector && implies(query.labels, labels) && (query.fields ?? []).every(({ path }) => index.includes(path))
    );
  }
}
