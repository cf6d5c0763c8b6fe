// Most objects of a kind such as Pod belong to other people. Of an object that no key owns or has read, the cache keeps
// only what it needs to tell which lists the object is in. The rest, its body, is fetched when it is first wanted.
import type { ApiServer } from "../../apiserver/api-server.ts";
import type { Entry } from "../../apiserver/entry.ts";
import type { Selection } from "../../apiserver/listing.ts";
import { readLive } from "../../apiserver/reads.ts";
import { deepEqual } from "../../kube/object.ts";
import { type Query, queryId } from "../../protocol/query.ts";
import type { ObjectStore } from "./store.ts";

/** Up to this many bodies are fetched one by one. For more, one list is cheaper. */
const MAX_GETS = 16;

export function hasBody({ text }: Entry): boolean {
  return text !== "";
}

/** Objects that are made together have equal labels and owners, so an entry saves memory by sharing `like`'s. */
export function sharingWith(entry: Entry, like: Entry | undefined): Entry {
  const shared = <Field extends "namespace" | "labels" | "owner" | "finalizers">(field: Field): Entry[Field] =>
    like && deepEqual(like[field], entry[field]) ? like[field] : entry[field];
  return {
    ...entry,
    namespace: shared("namespace"),
    labels: shared("labels"),
    finalizers: shared("finalizers"),
    owner: shared("owner"),
  };
}

/** Fetches the bodies that a store lacks. Keys that want the same answer at the same time share the requests. */
export class BodyLoader {
  readonly #api: ApiServer;
  readonly #store: ObjectStore;
  readonly #loading = new Map<string, Promise<void>>();

  constructor(api: ApiServer, store: ObjectStore) {
    this.#api = api;
    this.#store = store;
  }

  /** `missing` are the entries without a body in the answer to `query`. Never rejects, and may leave some without. */
  async load(selection: Selection, query: Query, missing: readonly Entry[]): Promise<void> {
    const { resource, metadataOnly } = selection;
    const reads: Query[] =
      missing.length > MAX_GETS
        ? [{ ...query, metadataOnly, namespace: query.namespace ?? selection.namespace }]
        : missing.map(({ namespace, name }) => ({ resource, metadataOnly, namespace, name }));
    await Promise.all(
      reads.map((read) => {
        const id = queryId(read);
        const loading = this.#loading.get(id) ?? this.#fetch(selection, read).finally(() => this.#loading.delete(id));
        this.#loading.set(id, loading);
        return loading;
      }),
    );
  }

  async #fetch({ managers }: Selection, read: Query): Promise<void> {
    // The read that wanted these bodies goes to the API server itself if this fails, and reports the cause.
    for (const { key, uid, version, text } of await readLive(this.#api, read, managers).catch(() => [])) {
      const cached = this.#store.get(key);
      // Only the watch moves the cache forward, so a body fits only the very version that the watch has shown.
      if (cached?.uid === uid && cached.version === version && !hasBody(cached)) this.#store.set({ ...cached, text });
    }
  }
}
