import { resourceName } from "../kube/kind.ts";
import { formatKey } from "../kube/object.ts";
import { LIMITS } from "../protocol/limits.ts";
import { type Query, queryId, sameResource } from "../protocol/query.ts";
import { type Entry, matches, termOf, termsOf } from "./entry.ts";
import { addTo, removeFrom } from "./multimap.ts";
import type { KeyState, Source, Workload } from "./state.ts";

/** Replaces what a key is known to have read. Reads of any watched kind go into its next snapshot; those of `reads` also wake it. */
export function setReads(key: KeyState, queries: readonly Query[]): void {
  for (const query of key.reads) removeFrom(key.workload.readers, slotOf(query), key);
  key.reads = [];
  addReads(key, queries);
}

export function addReads(key: KeyState, queries: readonly Query[]): void {
  if (queries.length === 0) return;
  const { sources, readers } = key.workload;
  const known = new Set(key.reads.map(queryId));
  const added: Query[] = [];
  for (const given of queries) {
    const watching = sources.filter(({ spec }) => sameResource(spec.resource, given.resource));
    const resource =
      watching.find(({ spec }) => spec.resource.version === given.resource.version)?.spec.resource ?? given.resource;
    // Only runs that keep failing get here: one read of the whole kind then stands for the rest.
    const query = known.size < 4 * LIMITS.readsPerKind ? { ...given, resource } : { resource };
    const id = queryId(query);
    if (watching.length === 0 || known.has(id)) continue;
    known.add(id);
    added.push(query);
    if (watching.some(({ spec }) => spec.role === "reads")) addTo(readers, slotOf(query), key);
  }
  if (added.length > 0) key.reads = key.reads.concat(added);
}

/** The keys that read any of these versions of an object, or a list or an absence that one of them changes. */
export function readersOf(
  { readers }: Workload,
  { spec: { resource } }: Source,
  versions: readonly Entry[],
): Set<KeyState> {
  const found = new Set<KeyState>();
  for (const entry of versions) {
    for (const term of [`k ${entry.key}`, ...termsOf(entry), "*"]) {
      for (const key of readers.get(`${resourceName(resource)} ${term}`) ?? []) {
        if (key.reads.some((query) => sameResource(query.resource, resource) && matches(entry, query))) found.add(key);
      }
    }
  }
  return found;
}

function slotOf(query: Query): string {
  const { resource, namespace, name } = query;
  return `${resourceName(resource)} ${name === undefined ? (termOf(query) ?? "*") : `k ${formatKey({ namespace, name })}`}`;
}
