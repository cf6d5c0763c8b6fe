import { messageOf } from "../kube/errors.ts";
import { isSecret } from "../kube/kind.ts";
import { formatSelector } from "../kube/selector.ts";
import type { ControllerSpec, Manifest, SourceSpec } from "../protocol/manifest.ts";
import { queryId } from "../protocol/query.ts";
import { type Change, type Informer, startInformer } from "./informer.ts";
import type { Selection } from "./listing.ts";
import { queueMapping } from "./mappings.ts";
import { enqueue, forget, releaseEchoed } from "./queue.ts";
import { route } from "./routing.ts";
import type { RelayState, Source, Workload } from "./state.ts";
import { setReads } from "./tracking.ts";

export function isExcluded({ options }: RelayState, { name }: ControllerSpec): boolean {
  return options.controllers !== undefined && !options.controllers.includes(name);
}

/** Brings watches and queues in line with a manifest. Caches that are still needed, and dirty keys, are kept. */
export function adopt(state: RelayState, manifest: Manifest): void {
  const deployed = state.manifest !== undefined && state.manifest.code !== manifest.code;
  const lacks = ({ controllers }: Manifest, name: string): boolean => !controllers.some((spec) => spec.name === name);
  for (const name of state.options.controllers ?? []) {
    if (!lacks(manifest, name) || (state.manifest && lacks(state.manifest, name))) continue;
    state.log("warn", `--controller names ${name}, which the Worker does not have for this cluster`);
  }
  state.manifest = manifest;
  const runnable = manifest.controllers.filter((spec) => !spec.problem && !isExcluded(state, spec));
  const sourcesOf = reconfigureInformers(state, runnable);
  const offerAt = Date.now() + (deployed ? Math.random() * state.timing.stagger : 0);

  for (const [name, workload] of state.workloads) {
    const spec = manifest.controllers.find((other) => other.name === name);
    const kindOf = ({ sources: [primary] }: ControllerSpec): string =>
      `${primary?.resource.plural}.${primary?.resource.group}`;
    if (spec && kindOf(spec) === kindOf(workload.spec)) continue;
    if (!spec && workload.spec.finalizers.length > 0) warnOfFinalizers(state, workload);
    clear(state, workload);
    workload.sources = [];
    state.workloads.delete(name);
  }

  for (const spec of manifest.controllers) {
    const existing = state.workloads.get(spec.name);
    const workload = existing ?? newWorkload(spec);
    const sources = runnable.includes(spec) ? sourcesOf(spec) : [];
    const sameWatches =
      sources.length === workload.sources.length &&
      sources.every(({ informers }, i) =>
        informers.every((informer, j) => informer === workload.sources[i]?.informers[j]),
      );
    if (!existing || existing.spec.version !== spec.version || !sameWatches) {
      if (spec.problem) state.log("error", spec.problem, { controller: spec.name });
      // Changes that were waiting for the old filters cannot be put to the new ones.
      const unfiltered = workload.mappings.size > 0 || workload.offer?.unfiltered === true;
      Object.assign(workload, {
        spec,
        sources,
        offer: { at: offerAt, cause: existing ? "deploy" : "start", unfiltered },
      });
      workload.mappings.clear();
      for (const key of workload.keys.values()) setReads(key, key.reads);
    }
    state.workloads.set(spec.name, workload);
    // A pause may have ended.
    for (const key of workload.keys.values()) enqueue(state, key);
  }
  try {
    state.metrics.declare();
  } catch (error) {
    state.log("error", `cannot serve a controller's metrics: ${messageOf(error)}`);
  }
  state.pump();
}

function warnOfFinalizers(state: RelayState, { spec }: Workload): void {
  const message = `${spec.name} no longer runs here. Objects that hold ${spec.finalizers[0]} cannot be deleted until \`outrigger release\` removes it`;
  state.log("warn", message, { controller: spec.name });
}

export function clear(state: RelayState, workload: Workload): void {
  for (const key of workload.keys.values()) forget(state, key);
  workload.mappings.clear();
}

function newWorkload(spec: ControllerSpec): Workload {
  return {
    spec,
    sources: [],
    keys: new Map(),
    urgent: new Set(),
    background: new Set(),
    running: 0,
    admitted: 0,
    gatherUntil: undefined,
    readers: new Map(),
    mappings: new Map(),
    mappingsInFlight: new Set(),
    mappingProblem: undefined,
    offer: undefined,
    resyncAt: undefined,
  };
}

function selectionsOf({ options: { namespaces: scope } }: RelayState, source: SourceSpec): Selection[] {
  const { resource, labels, fieldSelector } = source;
  const wanted =
    source.namespaces && scope
      ? source.namespaces.filter((name) => scope.includes(name))
      : (source.namespaces ?? scope);
  // Whatever the manifest says, no Secret's data is cached.
  const metadataOnly = source.metadataOnly || isSecret(resource);
  const namespaces = resource.namespaced && wanted ? [...new Set(wanted)] : [undefined];
  return namespaces.map((namespace) => ({ resource, namespace, labels, fieldSelector, metadataOnly, managers: [] }));
}

/** Controllers that watch the same selection share one informer, which keeps what any of them needs. */
function reconfigureInformers(state: RelayState, specs: ControllerSpec[]): (spec: ControllerSpec) => Source[] {
  const idOf = ({ resource, metadataOnly, namespace, labels, fieldSelector }: Selection): string =>
    `${queryId({ resource, metadataOnly, namespace })}\n${formatSelector(labels)}\n${fieldSelector ?? ""}`;
  const union = (a: readonly string[] | "all" = [], b: readonly string[]): string[] =>
    [...new Set([...a, ...b])].sort();
  const wanted = new Map<string, Selection>();
  for (const spec of specs) {
    for (const source of spec.sources) {
      const index = source.index.filter((path) => !isSecret(source.resource) || path.startsWith("metadata."));
      for (const selection of selectionsOf(state, source)) {
        const shared = wanted.get(idOf(selection));
        wanted.set(idOf(selection), {
          ...selection,
          index: union(shared?.index, index),
          managers: union(shared?.managers, spec.formerManagers),
        });
      }
    }
  }

  for (const [id, informer] of state.informers) {
    if (JSON.stringify(informer.selection) === JSON.stringify(wanted.get(id))) continue;
    informer.stop();
    state.informers.delete(id);
  }
  const onChange = (informer: Informer, change: Change): void => dispatch(state, informer, change);
  const onProgress = (): void => {
    releaseEchoed(state);
    state.pump();
  };
  for (const [id, selection] of wanted) {
    if (state.informers.has(id)) continue;
    state.informers.set(
      id,
      startInformer(selection, {
        api: state.api,
        log: state.log,
        stallMs: state.timing.watchStall,
        onChange,
        onProgress,
      }),
    );
  }

  return ({ sources }) =>
    sources.map((spec) => ({
      spec: { ...spec, metadataOnly: spec.metadataOnly || isSecret(spec.resource) },
      informers: selectionsOf(state, spec).flatMap((selection) => state.informers.get(idOf(selection)) ?? []),
    }));
}

function dispatch(state: RelayState, informer: Informer, change: Change): void {
  // A standby only keeps its cache warm.
  if (state.epoch === undefined) return;
  for (const workload of state.workloads.values()) {
    for (const source of workload.sources) {
      // The offer that is to come covers what a first list finds, except for those who read it.
      if (change.via === "first" && workload.offer && source.spec.role !== "reads") continue;
      if (source.informers.includes(informer) && route(state, workload, source, change))
        queueMapping(state, workload, source, change);
    }
  }
}
