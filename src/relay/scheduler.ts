import { messageOf } from "../kube/errors.ts";
import { tidyBarriers } from "./barriers.ts";
import { listAll } from "./listing.ts";
import { queueMapping, sendMappings } from "./mappings.ts";
import { forget, isPaused, isReady, keyFor, mark, takeNext } from "./queue.ts";
import { route } from "./routing.ts";
import { deliver } from "./runs.ts";
import { hasSelectors } from "./snapshot.ts";
import { cachedObject, holdsFinalizer, type RelayState, type Source, type Workload } from "./state.ts";
import { backoff, pause } from "./waiting.ts";

/** Across all controllers. A hub takes only so many calls at once. */
const MAX_RUNNING = 1000;
const GATHER_MS = 25;

/** Starts all that can start, taking one key from each controller in turn. */
export function schedule(state: RelayState): void {
  const { epoch } = state;
  if (epoch === undefined || state.stopping) return;
  const ready = [...state.workloads.values()].filter(isReady);
  for (const workload of ready) if (workload.offer && workload.offer.at <= Date.now()) offer(state, workload);
  if (!state.webhook.open || !state.tunnel.leased()) return;

  for (const workload of ready) sendMappings(state, workload);
  let open = ready.filter((workload) => !isPaused(state, workload) && !isGathering(state, workload));
  while (open.length > 0 && state.runs.size < MAX_RUNNING) {
    open = open.filter((workload) => {
      const key = workload.running < workload.spec.concurrency ? takeNext(state, workload) : undefined;
      if (key) void deliver(state, key, epoch);
      return key !== undefined;
    });
  }
}

/**
 * With a backlog, runs end one by one, and refilling each place at once would make batches of one. So wait a moment
 * for a quarter of them. A key that finds room, with none ahead of it, never waits.
 */
function isGathering(state: RelayState, workload: Workload): boolean {
  const { concurrency } = workload.spec;
  const free = concurrency - workload.running;
  const now = performance.now();
  if (free <= 0) return true;
  if (
    free >= Math.min(concurrency / 4, workload.urgent.size + workload.background.size) ||
    now >= (workload.gatherUntil ?? Infinity)
  ) {
    workload.gatherUntil = undefined;
    return false;
  }
  if (workload.gatherUntil === undefined) {
    workload.gatherUntil = now + GATHER_MS;
    setTimeout(state.pump, GATHER_MS + 2).unref();
  }
  return true;
}

/** Offers every object as a create, at low priority. */
function offer(state: RelayState, workload: Workload): void {
  const { sources, spec } = workload;
  const [primary] = sources;
  const { cause = "resync", unfiltered = false } = workload.offer ?? {};
  workload.offer = undefined;
  workload.resyncAt = spec.resyncMs && Date.now() + spec.resyncMs * (1 + Math.random() / 10);
  if (!primary) return;

  // A deploy can replace a cache, and what was deleted in between then has no event.
  for (const key of workload.keys.values()) if (!cachedObject(workload, key)) mark(state, key, { type: cause }, false);

  // Unless `for` has a filter, its objects alone name every key.
  const filtered = !unfiltered && (primary.spec.inWorker || primary.spec.terminating);
  for (const source of filtered ? sources.filter(({ spec: { role } }) => role !== "reads") : [primary]) {
    for (const entry of source.informers.flatMap(({ entries }) => [...entries.values()])) {
      const change = { type: "create", entry, via: "first", cause } as const;
      if (!filtered) mark(state, keyFor(workload, entry), { type: cause }, false);
      else if (route(state, workload, source, change)) queueMapping(state, workload, source, change);
    }
  }
  if (spec.finalizers.length > 0 && hasSelectors(primary)) void findStrays(state, workload, primary);
}

/** Objects that left the selector while no relay was watching still hold the finalizer. */
async function findStrays(state: RelayState, workload: Workload, primary: Source): Promise<void> {
  const { resource } = primary.spec;
  const controller = workload.spec.name;
  for (let failures = 1; workload.sources[0] === primary && state.epoch !== undefined && !state.stopping; failures++) {
    try {
      for (const { selection, entries, state: informerState } of primary.informers) {
        if (informerState === "unserved") continue;
        const stray = await listAll(
          state.api,
          { resource, namespace: selection.namespace, metadataOnly: true, managers: [] },
          (entry) => (!entries.has(entry.key) && holdsFinalizer(workload, entry) ? entry : undefined),
        );
        for (const entry of stray.entries) mark(state, keyFor(workload, entry), { type: "resync" }, false);
      }
      return;
    } catch (error) {
      state.log("warn", `cannot look for objects that left the selector: ${messageOf(error)}`, { controller });
      await pause(backoff(failures, 1000, 300_000), state.stopped);
    }
  }
}

/** The clock's work: resyncs and staggered offers. Call it several times a second. */
export function tick(state: RelayState): void {
  const now = Date.now();
  for (const workload of state.workloads.values()) {
    if (workload.resyncAt !== undefined && workload.resyncAt <= now)
      workload.offer ??= { at: now, cause: "resync", unfiltered: true };
    if (workload.offer) state.pump();
  }
}

/** Delivers keys whose timer is `overdueMs` late, and frees what idle keys no longer need. */
export function sweep(state: RelayState, overdueMs: number): void {
  const now = Date.now();
  for (const workload of state.workloads.values()) {
    for (const key of workload.keys.values()) {
      if (key.run || key.dirt) continue;
      if (key.streak && key.streak.until < now) key.streak = undefined;
      if (key.barriers) tidyBarriers(state, key);
      if (key.dueAt !== undefined && key.dueAt + overdueMs <= now) mark(state, key, { type: "timer" }, true);
      else if (!key.stored && !key.barriers && key.dueAt === undefined && !cachedObject(workload, key))
        forget(state, key);
    }
  }
}
