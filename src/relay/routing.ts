import { type Resource, resourceName } from "../kube/kind.ts";
import { deepEqual, formatKey, type ObjectKey } from "../kube/object.ts";
import type { SourceSpec } from "../protocol/manifest.ts";
import type { Cause } from "../protocol/run.ts";
import { type Entry, objectOf } from "./entry.ts";
import type { Change } from "./informer.ts";
import { endsStreak } from "./loops.ts";
import { endDelay, forget, keyFor, mark } from "./queue.ts";
import { cachedObject, countObjects, holdsFinalizer, type RelayState, type Source, type Workload } from "./state.ts";
import { readersOf } from "./tracking.ts";

/** A change, and how the keys that it wakes should hear of it. */
export interface Routed extends Change {
  /** Stands in for the change's own type: `start`, `deploy`. */
  cause?: string | undefined;
}

/** How many keys of deleted objects may wait beside those of living ones. */
export const MAX_GONE = 10_000;

export function eventId(resource: Resource, version: string): string {
  return `${resourceName(resource)} ${version}`;
}

/** Applies the filters that are data. Gives whether the change still has to go through the Worker's functions. */
export function route(state: RelayState, workload: Workload, source: Source, change: Routed): boolean {
  const { spec } = source;
  if (spec.role === "for" && routeOwn(state, workload, source, change)) return false;
  if (!passes(spec, change)) return false;
  if (!spec.inWorker) wake(state, workload, source, change);
  return spec.inWorker;
}

/** What no filter may hide from a key about its own object. Gives whether that settles the change. */
function routeOwn(state: RelayState, workload: Workload, source: Source, change: Routed): boolean {
  const { type, entry, old } = change;
  const key = workload.keys.get(entry.key);
  if (key && type === "update" && entry.generation !== old?.generation && endsStreak(key)) endDelay(state, key);

  const mustFinalize =
    holdsFinalizer(workload, entry) && (type === "delete" || (entry.terminating && !old?.terminating));
  const mustClear =
    type === "delete" && key !== undefined && (key.stored || key.run !== undefined || key.gauges.length > 0);
  if (mustFinalize || mustClear) {
    wake(state, workload, source, change);
    return true;
  }
  if (type !== "delete") return false;
  // While the Worker is away, objects that come and go must not pile up. Only a `gone` hook misses them.
  const overflowing = workload.keys.size > countObjects(workload) + MAX_GONE;
  if (key && (overflowing || !key.dirt) && !key.barriers) forget(state, key);
  return overflowing;
}

function passes({ changes, terminating }: SourceSpec, { type, entry, old }: Change): boolean {
  if (terminating && !entry.terminating) return false;
  if (type !== "update" || !old || !changes || entry.terminating !== old.terminating) return true;
  return changes.some((what) => !deepEqual(aspect(entry, what), aspect(old, what)));
}

function aspect(entry: Entry, what: string): unknown {
  if (what === "generation" || what === "labels" || what === "finalizers") return entry[what];
  // An aspect from a newer Worker counts as changed.
  return what === "annotations" ? objectOf(entry).metadata.annotations : entry.version;
}

/** Marks the keys that a change maps to. `mapped` is what the source's own function named. */
export function wake(
  state: RelayState,
  workload: Workload,
  source: Source,
  change: Routed,
  mapped: readonly ObjectKey[] = [],
): void {
  const { type, entry, old, via } = change;
  const { role, resource } = source.spec;
  const cause: Cause = change.cause
    ? { type: change.cause }
    : { type, kind: resource.kind, namespace: entry.namespace, name: entry.name };
  const event = via === "watch" ? eventId(resource, entry.version) : undefined;
  const versions = old ? [old, entry] : [entry];

  let targets: Iterable<ObjectKey> = [entry];
  if (role === "reads") targets = readersOf(workload, source, versions);
  else if (role === "watches") targets = mapped.filter((key) => mayExist(workload, key));
  else if (role === "owns")
    targets = versions.flatMap((version) => ownerKey(workload, version)).filter((key) => mayExist(workload, key));
  for (const target of targets) mark(state, keyFor(workload, target), cause, via !== "first", event);
}

function ownerKey({ sources: [primary] }: Workload, { owner }: Entry): ObjectKey[] {
  const { group, kind, namespaced } = primary?.spec.resource ?? {};
  if (!owner || owner.kind !== kind || owner.group !== group) return [];
  return [{ namespace: namespaced ? owner.namespace || undefined : undefined, name: owner.name }];
}

/** A key with no object has nothing to reconcile. If its object is only late, that one's own event will wake it. */
function mayExist(workload: Workload, key: ObjectKey): boolean {
  // One that left the selector and awaits `finalize` is known, but not cached.
  return cachedObject(workload, key) !== undefined || workload.keys.has(formatKey(key));
}
