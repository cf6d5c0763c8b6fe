import type { Resource } from "../../kube/kind.ts";
import { formatKey, type ObjectKey } from "../../kube/object.ts";
import type { Answer } from "../../protocol/batch.ts";
import type { ControllerSpec } from "../../protocol/manifest.ts";
import type { Cause } from "../../protocol/run.ts";
import { type Echoes, eventId } from "../cache/echoes.ts";
import type { Demand } from "../queue/pending-work.ts";
import { isInProgress, type WorkQueue } from "../queue/work-queue.ts";
import { holdsFinalizer, isSurelySelected, ownerKey, passes } from "./filters.ts";
import { type KnownKeys, MAX_DELETED } from "./keys.ts";
import type { PendingMapping, PendingMappings, RoutedChange } from "./mappings.ts";
import { cachedIn, type WatchedSource, watchesOf } from "./sources.ts";
import type { TrackedReads } from "./tracked-reads.ts";

export interface RouterOptions {
  spec(): ControllerSpec;
  /** `for` comes first. */
  sources(): readonly WatchedSource[];
  keys: KnownKeys;
  queue: WorkQueue;
  reads: TrackedReads;
  mappings: PendingMappings;
  echoes: Echoes;
  /** A mapping is ready to be sent. */
  onMapping(): void;
  /** Changes could not be mapped to keys, so every object must run. `problem` is absent where that is nobody's fault. */
  onUnmapped(problem?: string): void;
}

/** Turns the changes that one controller's watches show into keys in its queue. */
export class Router {
  readonly #options: RouterOptions;

  constructor(options: RouterOptions) {
    this.#options = options;
  }

  route(source: WatchedSource, change: RoutedChange): void {
    if (source.spec.role === "for" && this.#routeOwnObject(source, change)) return;
    if (!passes(source.spec, change)) return;
    if (source.spec.inWorker) this.#awaitMapping(source, change);
    else this.#wake(source, change);
  }

  /** Wakes a key for a change in a watch that its own run asked for. Without a change, one may have been missed. */
  routeWatched(key: string, resource: Resource, change: RoutedChange | undefined): void {
    if (!this.#options.keys.has(key)) return;
    this.enqueue(key, change ? this.#demandOf(resource, change) : { cause: { type: "resync" }, urgent: true });
  }

  /** Whether a change will wake this key, where no function of the Worker's has a say in that. */
  wouldWake(key: string, source: WatchedSource, change: RoutedChange): boolean {
    const { spec } = source;
    if (spec.inWorker || !isSurelySelected(spec, change.entry) || !passes(spec, change)) return false;
    return [...this.#keysFor(source, change, [])].includes(key);
  }

  enqueue(key: string, demand: Demand): void {
    this.#options.keys.remember(key);
    this.#options.queue.add(key, demand);
  }

  /** Takes the Worker's answer to a mapping that was taken from `mappings`. */
  mapped(mapping: PendingMapping, { mapped, ack }: Answer): void {
    const { mappings, sources, onMapping, onUnmapped } = this.#options;
    const { source, change } = mapping;
    mappings.done(mapping);
    onMapping();
    if (!sources().includes(source)) {
      // A deploy has replaced the function that this change was meant for.
      onUnmapped();
    } else if (!mapped && ack?.fault === "link") {
      mappings.putBack(mapping);
    } else {
      if (mapped?.pass !== false) this.#wake(source, change, mapped?.keys);
      const error = mapped ? mapped.error : (ack?.error ?? "the Worker does not know it");
      const what = `the filter or mapping for ${source.spec.resource.kind} ${change.entry.key}`;
      if (error) onUnmapped(`${what} failed: ${error}`);
    }
  }

  /** Handles what no filter may hide from a key about its own object. Gives whether that settles the change. */
  #routeOwnObject(source: WatchedSource, change: RoutedChange): boolean {
    const { keys, queue } = this.#options;
    const { type, entry, old } = change;
    const { key } = entry;
    if (type === "create") keys.noteCreated(key);
    if (type === "update" && entry.generation !== old?.generation) queue.noteNewSpec(key);

    const leaving = type === "delete" || (entry.terminating && !old?.terminating);
    const mustFinalize = leaving && holdsFinalizer(this.#options.spec(), entry);
    const { stored, gauges } = keys.memoryOf(key);
    const mustClear = type === "delete" && (stored || gauges.length > 0 || isInProgress(queue.stateOf(key)));
    if (mustFinalize || mustClear) this.#wake(source, change);
    return mustFinalize || mustClear || (type === "delete" && !keys.dismiss(key));
  }

  #awaitMapping(source: WatchedSource, change: RoutedChange): void {
    const { mappings, onMapping, onUnmapped } = this.#options;
    const sources = this.#options.sources();
    mappings.add({ source, position: sources.indexOf(source), change });
    onMapping();
    if (change.type !== "delete") return;
    // The mappings of living objects are bounded by the cache. Those of deleted ones are not.
    const cached = watchesOf(sources).reduce((sum, { size }) => sum + size, 0);
    if (mappings.size <= cached + MAX_DELETED) return;
    mappings.clear();
    onUnmapped(`over ${MAX_DELETED} deletions were waiting to be mapped`);
  }

  /** Enqueues the keys that a change concerns. `mapped` is what the source's own function named. */
  #wake(source: WatchedSource, change: RoutedChange, mapped: readonly ObjectKey[] = []): void {
    const { type, entry } = change;
    const { role, resource } = source.spec;
    const demand = this.#demandOf(resource, change);
    if (role === "for" && type === "delete" && !cachedIn(source, entry)) this.#options.keys.noteDeleted(entry.key);
    for (const key of this.#keysFor(source, change, mapped)) this.enqueue(key, demand);
  }

  #demandOf(resource: Resource, change: RoutedChange): Demand {
    const { type, entry, via } = change;
    const cause: Cause = change.cause
      ? { type: change.cause }
      : { type, kind: resource.kind, namespace: entry.namespace, name: entry.name };
    const event = via === "watch" ? eventId(resource, entry.version) : undefined;
    const possibleEcho = event !== undefined && this.#options.echoes.mayBeEcho(event) ? event : undefined;
    return { cause, urgent: via !== "first", possibleEcho };
  }

  #keysFor({ spec }: WatchedSource, { entry, old }: RoutedChange, mapped: readonly ObjectKey[]): Iterable<string> {
    const { keys, reads } = this.#options;
    const [primary] = this.#options.sources();
    const versions = old ? [old, entry] : [entry];
    if (spec.role === "for" || !primary) return [entry.key];
    if (spec.role === "reads") return reads.readersOf(spec.resource, versions);
    const named = spec.role === "owns" ? versions.flatMap((one) => ownerKey(primary.spec.resource, one) ?? []) : mapped;
    // A key with no object has nothing to reconcile, and if its object is only late, that one's own event will wake
    // it. An object that left the selector and awaits `finalize` is known, though it is not cached.
    return named.filter((key) => cachedIn(primary, key) || keys.has(formatKey(key))).map(formatKey);
  }
}
