import { type Entry, entryOf } from "../../apiserver/entry.ts";
import type { Selection } from "../../apiserver/listing.ts";
import type { Resource } from "../../kube/kind.ts";
import type { KubeObject } from "../../kube/object.ts";
import { isVirtual } from "../../kube/virtual.ts";
import type { Cache, CacheWatch } from "./cache.ts";
import type { Change, Subscriber } from "./informer.ts";

interface VirtualKind {
  entries: Map<string, Entry>;
  subscribers: Set<Subscriber>;
  /** It has had an object. */
  used?: true;
}

export function virtualEntry(resource: Resource, name: string, version: number, spec?: object): Entry {
  // The uid stays the same for ever, so that a key's stored state outlives the relay.
  const metadata = { name, uid: name, resourceVersion: String(version), generation: version };
  return entryOf({ metadata, spec } as unknown as KubeObject, { resource, managers: [] });
}

/**
 * Objects that exist only in the relay. They give keys to the controllers that have no object in the cluster, and are
 * watched like any other kind, so queues, pauses, resyncs and reports need to know nothing of the difference.
 */
export class VirtualObjects {
  readonly #kinds = new Map<string, VirtualKind>();

  /** A cache that also serves these objects. */
  addTo(cache: Cache): Cache {
    return {
      ...cache,
      acquire: (selection, subscriber) =>
        isVirtual(selection.resource) ? this.#watch(selection, subscriber) : cache.acquire(selection, subscriber),
    };
  }

  /** Whether this is a virtual kind that has never had an object. */
  isUnused(resource: Resource): boolean {
    return isVirtual(resource) && !this.#kinds.get(resource.plural)?.used;
  }

  names(resource: Resource): string[] {
    return [...this.#kind(resource).entries.keys()];
  }

  /** Creates an object, or updates it if `version` is not the one that it has. */
  set(resource: Resource, name: string, version: number, spec?: object): void {
    const kind = this.#kind(resource);
    kind.used = true;
    const old = kind.entries.get(name);
    if (old?.version === String(version)) return;
    const entry = virtualEntry(resource, name, version, spec);
    kind.entries.set(name, entry);
    this.#tell(resource, { type: old ? "update" : "create", entry, old, via: "watch" });
  }

  delete(resource: Resource, name: string): void {
    const { entries } = this.#kind(resource);
    const entry = entries.get(name);
    entries.delete(name);
    if (entry) this.#tell(resource, { type: "delete", entry, via: "watch" });
  }

  #tell(resource: Resource, change: Change): void {
    for (const subscriber of this.#kind(resource).subscribers) subscriber.onChange(change);
  }

  #kind({ plural }: Resource): VirtualKind {
    const kind = this.#kinds.get(plural) ?? { entries: new Map(), subscribers: new Set() };
    this.#kinds.set(plural, kind);
    return kind;
  }

  #watch(selection: Selection, subscriber: Subscriber): CacheWatch {
    const { entries, subscribers } = this.#kind(selection.resource);
    const subscription = { ...subscriber };
    subscribers.add(subscription);
    return {
      selection,
      status: "synced",
      current: true,
      version: "",
      problem: undefined,
      get size() {
        return entries.size;
      },
      get: (key) => entries.get(key),
      all: () => entries.values(),
      hasShown: () => true,
      prepare: async () => {},
      read: (_writer, { name }) => [...entries.values()].filter((entry) => entry.name === (name ?? entry.name)),
      release: () => void subscribers.delete(subscription),
    };
  }
}
