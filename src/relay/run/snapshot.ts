import type { ApiServer } from "../../apiserver/api-server.ts";
import type { Entry } from "../../apiserver/entry.ts";
import { listAll } from "../../apiserver/listing.ts";
import { readLive } from "../../apiserver/reads.ts";
import { isApiError } from "../../kube/errors.ts";
import { type ObjectKey, parseKey } from "../../kube/object.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { SourceSpec } from "../../protocol/manifest.ts";
import { type Query, queryId, sameResource } from "../../protocol/query.ts";
import type { SnapshotIndex } from "../../protocol/run.ts";
import type { ControllerState } from "../controller/controller.ts";
import { type Found, hasSelectors, isServed, readCached, watchFor } from "../controller/sources.ts";

/** The object that a run is about. */
export interface Subject {
  state: SnapshotIndex["subject"];
  entry?: Entry | undefined;
}

const ABSENT: Subject = { state: "absent" };
/** A larger answer is cheaper to read through the tunnel, where only the objects that the hub lacks are sent. */
const LARGE_ANSWER = 32 * 1024;
/** The rough size of a watched list's entry in the index. It is counted because a key may watch 1,000 empty lists. */
const LIST_OVERHEAD = 500;
/** The versions of the keys' own objects that have been in a snapshot. */
const delivered = new WeakSet<Entry>();

type Marks = Pick<SnapshotIndex["reads"][number], "settled" | "lacks">;

/**
 * Finds a key's own object. It asks the API server where the cache is behind, or cannot tell a deleted object from one
 * that left the selector. It throws unless it has the object or proof that there is none.
 */
export async function findSubject(
  api: ApiServer,
  controller: ControllerState,
  key: string,
  scope: readonly string[] | undefined,
): Promise<Subject> {
  const { namespace, name } = parseKey(key);
  const [primary] = controller.sources;
  if (!primary) throw new Error(`${controller.spec.name} no longer runs here`);
  const watch = watchFor(primary, namespace);
  if (watch?.current && watch.hasShown(controller.ownWrites.writerOf(key), key)) {
    const entry = watch.get(key);
    if (entry) return { state: "present", entry };
    if (!hasSelectors(primary.spec)) return ABSENT;
  }
  if (namespace !== undefined && scope?.includes(namespace) === false) {
    throw new Error(`namespace ${namespace} is outside the relay's scope`);
  }
  try {
    return await readSubject(api, primary.spec, controller.spec.formerManagers, { namespace, name });
  } catch (error) {
    if (isApiError(error, "NotServed") && watch && !isServed(watch) && controller.keys.isProvenGone(key)) return ABSENT;
    throw error;
  }
}

/** Reads an object from the API server, and finds out whether the namespaces and selectors of `for` take it in. */
export async function readSubject(
  api: ApiServer,
  primary: SourceSpec,
  managers: readonly string[],
  { namespace, name }: ObjectKey,
): Promise<Subject> {
  const { resource, metadataOnly, labels, namespaces } = primary;
  const [entry] = await readLive(api, { resource, metadataOnly, namespace, name }, managers);
  if (!entry) return ABSENT;
  if (namespace !== undefined && namespaces?.includes(namespace) === false) return { state: "outside", entry };
  if (!hasSelectors(primary)) return { state: "present", entry };
  // Only the API server knows what a field selector means.
  const byName = `metadata.name=${name.replace(/[\\,=]/g, "\\$&")}`;
  const fieldSelector = primary.fieldSelector ? `${primary.fieldSelector},${byName}` : byName;
  const { entries } = await listAll(api, { resource, metadataOnly, namespace, labels, fieldSelector, managers });
  return entries[0] ? { state: "present", entry: entries[0] } : { state: "unselected", entry };
}

/** The object, what it owns and what its last run read or had watched, as far as the cache can answer each in full. */
export function buildSnapshot(controller: ControllerState, key: string, subject: Subject): string {
  const { sources } = controller;
  const { entry } = subject;
  const owned: Query[] = sources.flatMap(({ spec: { role, resource, metadataOnly, labels } }) =>
    role === "owns" && entry ? [{ resource, metadataOnly, labels, owner: entry.uid }] : [],
  );
  const reads = controller.reads.of(key);
  const writer = controller.ownWrites.writerOf(key);
  const answers = new Map<Query, Found[]>();
  const included = new Set<string>();
  let room: number = LIMITS.snapshotSize;

  for (const query of entry ? [...owned, ...reads] : []) {
    const id = queryId(query);
    // Until a key has read a kind, what it owns is the best guess, and saves it a call for each child.
    const leavesLarge = reads.some(({ resource }) => sameResource(resource, query.resource));
    const maxSize = leavesLarge ? Math.min(room, LARGE_ANSWER) : room;
    const found = included.has(id) ? undefined : readCached(sources, writer, query, maxSize);
    if (!found) continue;
    answers.set(query, found);
    included.add(id);
    for (const item of found) {
      // A run answers a get from any list that holds the object.
      if (query.name === undefined) included.add(queryId({ ...query, ...parseKey(item.key) }));
      room -= item.text.length;
    }
  }
  if (sources.some(({ spec }) => spec.role === "reads")) {
    controller.track(
      key,
      owned.filter((query) => answers.has(query)),
    );
  }
  // A new version of the key's own object may ask for changes to the settled ones, and the run then needs those too.
  const isNew = entry !== undefined && !delivered.has(entry);
  if (entry) delivered.add(entry);
  const watched = new Set<Query>();
  const marked = new Map<Query, Marks>();
  for (const [query, found, marks] of controller.runWatches.answers(key, writer)) {
    const settled = found.flatMap(({ version }) => marks.get(version) ?? []);
    const unsettled = found.filter(({ version }) => !marks.has(version));
    const sizeOf = (some: readonly Entry[]): number => some.reduce((sum, { text }) => sum + text.length, LIST_OVERHEAD);
    const fitting = [...(isNew ? [found] : []), unsettled].find((some) => sizeOf(some) <= Math.min(room, LARGE_ANSWER));
    if (!fitting && settled.length === 0) continue;
    const sent = fitting ?? [];
    answers.set(query, sent);
    watched.add(query);
    if (settled.length > 0) marked.set(query, { settled, lacks: found.length - sent.length });
    room -= sizeOf(sent);
  }
  return encodeSnapshot(subject, answers, controller.keys.memoryOf(key).applied, watched, marked);
}

export function encodeSnapshot(
  { state, entry }: Subject,
  answers: ReadonlyMap<Query, readonly Found[]> = new Map(),
  applied: readonly string[] = [],
  watched: ReadonlySet<Query> = new Set(),
  marked: ReadonlyMap<Query, Marks> = new Map(),
): string {
  const index: SnapshotIndex = {
    subject: state,
    reads: [...answers].map(([query, found]) => ({
      query,
      keys: found.map(({ key }) => key),
      watched: watched.has(query) || undefined,
      ...marked.get(query),
    })),
    applied: [...applied],
  };
  const objects = [...(entry ? [entry] : []), ...[...answers.values()].flat()];
  return [JSON.stringify(index), ...objects.map(({ text }) => text)].join("\t");
}
