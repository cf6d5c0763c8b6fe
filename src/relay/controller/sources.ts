import { byKey, type Entry } from "../../apiserver/entry.ts";
import type { Selection } from "../../apiserver/listing.ts";
import { metadataText } from "../../kube/json.ts";
import { isSecret, type Resource } from "../../kube/kind.ts";
import { formatKey, type ObjectKey } from "../../kube/object.ts";
import type { ControllerSpec, SourceSpec } from "../../protocol/manifest.ts";
import { type Query, sameResource } from "../../protocol/query.ts";
import type { Problem } from "../../protocol/reports.ts";
import type { Cache, CacheWatch, WatchView } from "../cache/cache.ts";
import type { Change } from "../cache/informer.ts";
import { ownerKey } from "./filters.ts";

/** One entry of a controller's `for`, `owns`, `reads` or `watches`, with the watches that serve it. */
export interface WatchedSource {
  readonly spec: SourceSpec;
  /** One for each namespace, or one for all. */
  readonly watches: readonly CacheWatch[];
}

export interface SourceListener {
  onChange(source: WatchedSource, change: Change): void;
  onProgress(): void;
  onGap(writers: ReadonlySet<string>): void;
  onLateList(): void;
  /** Whether any key has read this object, or a list that it is in. */
  wasRead(resource: Resource, entry: Entry): boolean;
}

/** An object in the answer to a read. */
export type Found = Pick<Entry, "key" | "text">;

/**
 * Starts or shares the watches of a controller. `scope` is the namespaces that the relay is limited to, if any.
 *
 * While a CRD that the controller needs is missing, it cannot run. Its other kinds, which may be all of the cluster's
 * Pods, are then not watched. Their sources have no watches until the CRD has arrived. That does not hold for a
 * controller whose objects have run already: their keys must still hear of a child that is deleted meanwhile.
 */
export function acquireSources(
  cache: Cache,
  { sources: specs, formerManagers }: ControllerSpec,
  scope: readonly string[] | undefined,
  listener: SourceListener,
): WatchedSource[] {
  const sources = specs.map((spec) => ({ spec: withoutSecretData(spec), watches: [] as readonly CacheWatch[] }));
  const resting = new Set<(typeof sources)[number]>();
  let mayHaveRun = false;

  function start(source: (typeof sources)[number]): void {
    const subscriber = {
      onChange: (change: Change) => listener.onChange(source, change),
      needsBody: (entry: Entry) => needsBody(source, entry),
      onProgress,
      onGap: listener.onGap,
      onLateList: listener.onLateList,
    };
    source.watches = selectionsOf(source.spec, formerManagers, scope).map((one) => cache.acquire(one, subscriber));
  }

  function needsBody({ spec }: WatchedSource, entry: Entry): boolean {
    // Functions get whole objects, and annotations are compared in the text.
    if (spec.role === "for" || spec.inWorker || spec.changes?.includes("annotations")) return true;
    if (spec.role === "reads") return listener.wasRead(spec.resource, entry);
    return specs[0] !== undefined && ownerKey(specs[0].resource, entry) !== undefined;
  }

  function onProgress(): void {
    if (resting.size === 0 && haveSynced(sources, isListingAside)) mayHaveRun = true;
    if (sources[0]?.watches.every(({ status }) => status === "uninstalled")) mayHaveRun = false;
    const lacksCrd =
      !mayHaveRun &&
      sources.some(({ spec, watches }) => !spec.optional && watches.length > 0 && watches.every(isMissing));
    for (const source of sources.slice(1)) {
      if (!lacksCrd && resting.delete(source)) start(source);
      // A kind that may be missing too stays watched, so that the status names every CRD to install.
      const hasNoCrd = !source.spec.resource.group.includes(".");
      if (!lacksCrd || resting.has(source) || !source.watches.every(({ status }) => status === "synced" || hasNoCrd))
        continue;
      for (const watch of source.watches) watch.release();
      source.watches = [];
      resting.add(source);
    }
    listener.onProgress();
  }

  sources.forEach(start);
  return sources;
}

/** Whatever the manifest says, no Secret's data is cached. */
function withoutSecretData(spec: SourceSpec): SourceSpec {
  if (!isSecret(spec.resource)) return spec;
  return { ...spec, metadataOnly: true, index: spec.index.filter((path) => path.startsWith("metadata.")) };
}

function selectionsOf(
  spec: SourceSpec,
  managers: readonly string[],
  scope: readonly string[] | undefined,
): Selection[] {
  const { resource, labels, fieldSelector, metadataOnly, index } = spec;
  const wanted =
    spec.namespaces && scope ? spec.namespaces.filter((name) => scope.includes(name)) : (spec.namespaces ?? scope);
  const namespaces = resource.namespaced && wanted ? [...new Set(wanted)] : [undefined];
  return namespaces.map((namespace) => ({ resource, namespace, labels, fieldSelector, metadataOnly, index, managers }));
}

export function watchesOf(sources: readonly WatchedSource[]): CacheWatch[] {
  return sources.flatMap(({ watches }) => watches);
}

/** The watch of a source that would hold the objects of this namespace. */
export function watchFor(source: WatchedSource | undefined, namespace: string | undefined): CacheWatch | undefined {
  return source?.watches.find(({ selection }) => (selection.namespace ?? namespace) === namespace);
}

export function cachedIn(source: WatchedSource | undefined, key: ObjectKey): Entry | undefined {
  return watchFor(source, key.namespace)?.get(formatKey(key));
}

export function hasSelectors({ labels, fieldSelector }: SourceSpec): boolean {
  return labels.length > 0 || Boolean(fieldSelector);
}

export function hasShown(sources: readonly WatchedSource[], writer: string): boolean {
  return sources.every(({ watches }) => watches.every((watch) => watch.hasShown(writer)));
}

export function isServed({ status }: WatchView): boolean {
  return status === "syncing" || status === "synced";
}

/**
 * Whether every kind that a controller needs has synced. An optional kind need not, if it is not installed, and nor
 * need one that `excused` accepts. The kind under `for` always must.
 */
export function haveSynced(sources: readonly WatchedSource[], excused?: (watch: WatchView) => boolean): boolean {
  return (
    sources.length > 0 &&
    sources.every(({ spec, watches }) =>
      watches.every(
        (watch) =>
          watch.status === "synced" ||
          (spec.role !== "for" && ((spec.optional && hasNoObjects(watch)) || excused?.(watch))),
      ),
    )
  );
}

/**
 * Whether keys can run while this watch syncs. Its kind has proved to be served and allowed, and the list's version is
 * fixed, so whatever changes after a run has read it live will come as an event.
 */
export function isListingAside({ status, inLongList }: WatchView): boolean {
  return status === "syncing" && inLongList === true;
}

/** The watches that have yet to sync, and that will then answer this list. */
export function awaitedBy(sources: readonly WatchedSource[], query: Query): CacheWatch[] {
  return sources.flatMap((source) => watchesCovering(source, query)).filter((watch) => watch.isTooEarlyFor?.(query));
}

function isMissing({ status }: CacheWatch): boolean {
  return status === "uninstalled" || status === "unserved";
}

function hasNoObjects(watch: CacheWatch): boolean {
  return isMissing(watch) && !watch.inOtherVersion;
}

/** Whether a 404 for this kind may be answered as "there are none": it is optional, and no object is known to exist. */
export function readsAsEmpty(sources: readonly WatchedSource[], resource: Resource): boolean {
  return sources.some(
    ({ spec, watches }) =>
      spec.optional &&
      sameResource(spec.resource, resource) &&
      watches.every(({ status, size, inOtherVersion }) => size === 0 && status !== "interrupted" && !inOtherVersion),
  );
}

export function problemsOf(sources: readonly WatchedSource[]): Problem[] {
  return sources.flatMap(({ spec: { optional }, watches }) =>
    watches.flatMap(({ problem, inOtherVersion }) => {
      const isExpected = optional && problem?.type === "missing-crd" && !inOtherVersion;
      return problem && !isExpected ? [problem] : [];
    }),
  );
}

/** The full answer to a query from the cache, or `undefined` if there is none, or it is over `maxSize` characters. */
export function readCached(
  sources: readonly WatchedSource[],
  writer: string,
  query: Query,
  maxSize: number,
): Found[] | undefined {
  for (const source of sources) {
    const entries = answerFrom(source, writer, query, maxSize);
    if (!entries) continue;
    if (!query.metadataOnly || source.spec.metadataOnly) return entries;
    return entries.map((entry) => ({ key: entry.key, text: metadataText(entry.text) }));
  }
  return undefined;
}

/** Lets the cache get ready to answer a query. See `CacheWatch.prepare`. */
export async function prepareRead(
  sources: readonly WatchedSource[],
  writer: string,
  query: Query,
  mayWait: boolean,
): Promise<void> {
  const covering = sources.flatMap((source) => watchesCovering(source, query));
  await Promise.all(covering.map((watch) => watch.prepare(writer, query, mayWait)));
}

/** The watches of a source that together hold whatever answers a query, if there are such. */
function watchesCovering({ spec, watches }: WatchedSource, { resource, namespace, metadataOnly }: Query): CacheWatch[] {
  if (!sameResource(spec.resource, resource) || spec.resource.version !== resource.version) return [];
  if (spec.metadataOnly && !metadataOnly) return [];
  if (namespace === undefined && resource.namespaced && spec.namespaces) return [];
  return watches.filter(({ selection }) => namespace === undefined || (selection.namespace ?? namespace) === namespace);
}

function answerFrom(source: WatchedSource, writer: string, query: Query, maxSize: number): Entry[] | undefined {
  const { spec } = source;
  const covering = watchesCovering(source, query);
  if (covering.length === 0) return undefined;

  const found: Entry[] = [];
  let size = 0;
  for (const watch of covering) {
    const entries = spec.optional && hasNoObjects(watch) && watch.hasShown(writer) ? [] : watch.read(writer, query);
    if (!entries) return undefined;
    for (const entry of entries) {
      size += entry.text.length;
      if (size > maxSize) return undefined;
      found.push(entry);
    }
  }
  return found.sort(byKey);
}
