import { type Entry, matches } from "../../apiserver/entry.ts";
import { type Resource, resourceName } from "../../kube/kind.ts";
import { formatKey } from "../../kube/object.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { SourceSpec } from "../../protocol/manifest.ts";
import { type Query, queryId, sameResource } from "../../protocol/query.ts";
import { IndexTerms } from "../cache/terms.ts";
import { MultiMap } from "../collections.ts";

interface Readers {
  terms: IndexTerms;
  keys: MultiMap<string, string>;
}

const NONE: readonly Query[] = [];
/** The term of a list that asks for every object. */
const EVERYTHING = "*";

/**
 * What each key of one controller has read of the kinds that it watches. Every such read goes into the key's next
 * snapshot. A read of a kind that is declared in `reads` also wakes the key when its answer changes.
 */
export class TrackedReads {
  readonly #byKey = new Map<string, readonly Query[]>();
  /** For each kind in `reads`, the keys to look at when an object changes, by index term. */
  #readers = new Map<string, Readers>();
  #sources: readonly SourceSpec[] = [];

  of(key: string): readonly Query[] {
    return this.#byKey.get(key) ?? NONE;
  }

  setSources(sources: readonly SourceSpec[]): void {
    this.#sources = sources;
    const read = sources.filter(({ role }) => role === "reads").map(({ resource }) => resourceName(resource));
    this.#readers = new Map(read.map((name) => [name, { terms: new IndexTerms(), keys: new MultiMap() }]));
    for (const [key, queries] of [...this.#byKey]) this.replace(key, queries);
  }

  replace(key: string, queries: readonly Query[]): void {
    for (const query of this.of(key)) {
      const readers = this.#readers.get(resourceName(query.resource));
      readers?.keys.delete(termOf(readers, query), key);
    }
    this.#byKey.delete(key);
    this.add(key, queries);
  }

  add(key: string, queries: readonly Query[]): void {
    if (queries.length === 0) return;
    const known = new Set(this.of(key).map(queryId));
    const added: Query[] = [];
    for (const given of queries) {
      const watching = this.#sources.filter(({ resource }) => sameResource(resource, given.resource));
      // Sharing the source's copy of the resource saves memory.
      const resource =
        watching.find((one) => one.resource.version === given.resource.version)?.resource ?? given.resource;
      // Only runs that keep failing read this much. One read of the whole kind then stands for the rest.
      const query = known.size < 4 * LIMITS.readsPerKind ? { ...given, resource } : { resource };
      const id = queryId(query);
      if (watching.length === 0 || known.has(id)) continue;
      known.add(id);
      added.push(query);
      const readers = this.#readers.get(resourceName(resource));
      readers?.keys.add(termOf(readers, query), key);
    }
    if (added.length > 0) this.#byKey.set(key, this.of(key).concat(added));
  }

  /** The keys that read any of these versions of an object, or a list or an absence that one of them changes. */
  readersOf(resource: Resource, versions: readonly Entry[]): Set<string> {
    const found = new Set<string>();
    const readers = this.#readers.get(resourceName(resource));
    if (!readers) return found;
    for (const entry of versions) {
      for (const term of [`named ${entry.key}`, ...readers.terms.termsOf(entry), EVERYTHING]) {
        for (const key of readers.keys.get(term)) {
          if (this.of(key).some((query) => sameResource(query.resource, resource) && matches(entry, query)))
            found.add(key);
        }
      }
    }
    return found;
  }
}

function termOf({ terms }: Readers, query: Query): string {
  const { namespace, name } = query;
  return name === undefined ? (terms.termOf(query) ?? EVERYTHING) : `named ${formatKey({ namespace, name })}`;
}
