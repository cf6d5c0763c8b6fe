import { isApiError } from "../kube/errors.ts";
import { parseKey } from "../kube/object.ts";
import { LIMITS } from "../protocol/limits.ts";
import { type Query, queryId } from "../protocol/query.ts";
import type { SnapshotIndex } from "../protocol/run.ts";
import { hasShown } from "./barriers.ts";
import type { Entry } from "./entry.ts";
import { listAll } from "./listing.ts";
import { readCached, readLive } from "./reads.ts";
import type { KeyState, RelayState, Source } from "./state.ts";
import { addReads } from "./tracking.ts";

export interface Subject {
  state: SnapshotIndex["subject"];
  entry?: Entry | undefined;
}

export function hasSelectors({ spec }: Source): boolean {
  return spec.labels.length > 0 || Boolean(spec.fieldSelector);
}

/** The key's own object. It comes from the API server where the cache is behind, or cannot tell gone from unselected. */
export async function findSubject({ api, options }: RelayState, key: KeyState): Promise<Subject> {
  const { namespace, name, workload } = key;
  const [primary] = workload.sources;
  if (!primary) throw new Error(`${workload.spec.name} no longer runs here`);
  const informer = primary.informers.find(({ selection }) => (selection.namespace ?? namespace) === namespace);
  if (informer?.current && hasShown(key, informer)) {
    const entry = informer.entries.get(key.id);
    if (entry) return { state: "present", entry };
    if (!hasSelectors(primary)) return { state: "absent" };
  }
  if (namespace !== undefined && options.namespaces?.includes(namespace) === false) {
    throw new Error(`namespace ${namespace} is outside the relay's scope`);
  }

  try {
    const { resource, metadataOnly } = primary.spec;
    const [entry] = await readLive(api, { resource, metadataOnly, namespace, name }, workload.spec.formerManagers);
    if (!entry) return { state: "absent" };
    if (!informer) return { state: "unselected", entry };
    if (!hasSelectors(primary)) return { state: "present", entry };
    // Only the API server knows what a field selector means.
    const fieldSelector = [primary.spec.fieldSelector, `metadata.name=${name.replace(/[\\,=]/g, "\\$&")}`]
      .filter(Boolean)
      .join(",");
    const [selected] = (await listAll(api, { ...informer.selection, namespace, fieldSelector })).entries;
    return selected ? { state: "present", entry: selected } : { state: "unselected", entry };
  } catch (error) {
    if (isApiError(error, "NotServed")) return { state: "absent" };
    throw error;
  }
}

/** The object, what it owns and what its last run read, as far as the cache can answer each in full. */
export function buildSnapshot(key: KeyState, { state: subject, entry }: Subject): string {
  const owned: Query[] = key.workload.sources.flatMap(({ spec: { role, resource, metadataOnly, labels } }) =>
    role === "owns" && entry ? [{ resource, metadataOnly, labels, owner: entry.uid }] : [],
  );
  const index: SnapshotIndex = { subject, reads: [], applied: [...key.applied] };
  const texts = entry ? [entry.text] : [];
  const included = new Set<string>();
  const served: Query[] = [];
  let room: number = LIMITS.snapshotSize;

  for (const query of entry ? [...owned, ...key.reads] : []) {
    const id = queryId(query);
    const found = included.has(id) ? undefined : readCached(key, query, room);
    if (!found) continue;
    included.add(id);
    // A run answers a get from any list that holds the object.
    for (const item of query.name === undefined ? found : [])
      included.add(queryId({ ...query, ...parseKey(item.key) }));
    index.reads.push({ query, keys: found.map((item) => item.key) });
    for (const { text } of found) {
      texts.push(text);
      room -= text.length;
    }
    if (owned.includes(query)) served.push(query);
  }
  if (key.workload.sources.some(({ spec }) => spec.role === "reads")) addReads(key, served);
  return [JSON.stringify(index), ...texts].join("\t");
}
