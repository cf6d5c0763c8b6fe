import { formatKey } from "../kube/object.ts";
import { LIMITS } from "../protocol/limits.ts";
import { MAX_GONE, type Routed, wake } from "./routing.ts";
import type { RelayState, Source, Workload } from "./state.ts";

/** A change that awaits the Worker's filter or mapping: the version last mapped, and the newest. */
export interface PendingMapping {
  source: Source;
  change: Routed;
}

const IN_FLIGHT = 2 * LIMITS.batchItems;
const TIMEOUT_MS = 30_000;
/** A mapping that throws on every event must not resync on every event. */
const RESYNC_GAP_MS = 30_000;

export function queueMapping(state: RelayState, workload: Workload, source: Source, change: Routed): void {
  const id = idOf(workload, source, change);
  const earlier = workload.mappings.get(id)?.change;
  workload.mappings.set(id, { source, change: earlier ? merged(earlier, change) : change });
  state.pump();
  if (change.type !== "delete") return;
  // Living objects bound themselves. Deleted ones do not.
  const cached = workload.sources
    .flatMap(({ informers }) => informers)
    .reduce((sum, { entries }) => sum + entries.size, 0);
  if (workload.mappings.size > cached + MAX_GONE) {
    workload.mappings.clear();
    resync(state, workload, `over ${MAX_GONE} deletions were waiting to be mapped`);
  }
}

function idOf(workload: Workload, source: Source, { entry }: Routed): string {
  return `${workload.sources.indexOf(source)} ${entry.uid}`;
}

function merged(earlier: Routed, later: Routed): Routed {
  // An object that left a selector and came back must be seen to arrive.
  const type = later.type === "update" && earlier.type !== "update" ? "create" : later.type;
  const via = earlier.via === "first" && later.via === "first" ? "first" : "list";
  return { type, entry: later.entry, old: earlier.old ?? earlier.entry, via, cause: later.cause };
}

export function sendMappings(state: RelayState, workload: Workload): void {
  if (workload.mappings.size === 0 || workload.mappingsInFlight.size >= IN_FLIGHT) return;
  // Changes go before an initial list.
  for (const first of [false, true]) {
    for (const [id, pending] of workload.mappings) {
      if (workload.mappingsInFlight.size >= IN_FLIGHT) return;
      // One at a time for each object, so that a failed one can be put back in front of its successor.
      if ((pending.change.via === "first") !== first || workload.mappingsInFlight.has(id)) continue;
      workload.mappings.delete(id);
      void send(state, workload, pending);
    }
  }
}

async function send(state: RelayState, workload: Workload, { source, change }: PendingMapping): Promise<void> {
  const mapping = { controller: workload.spec.name, source: workload.sources.indexOf(source), event: change.type };
  const id = idOf(workload, source, change);
  workload.mappingsInFlight.add(id);
  const { mapped, ack } = await state.webhook.send(
    { mapping },
    change.old ? `${change.entry.text}\t${change.old.text}` : change.entry.text,
    TIMEOUT_MS,
  );
  workload.mappingsInFlight.delete(id);
  state.pump();

  if (!workload.sources.includes(source)) {
    // A deploy replaced the function that this was meant for.
    if (workload.offer) workload.offer.unfiltered = true;
    else workload.offer = { at: 0, cause: "resync", unfiltered: true };
  } else if (!mapped && ack?.fault === "webhook") {
    const later = workload.mappings.get(id)?.change;
    workload.mappings.set(id, { source, change: later ? merged(change, later) : change });
  } else {
    if (mapped?.pass !== false) wake(state, workload, source, change, mapped?.keys);
    const error = mapped ? mapped.error : (ack?.error ?? "the Worker does not know it");
    if (error)
      resync(
        state,
        workload,
        `the filter or mapping for ${source.spec.resource.kind} ${formatKey(change.entry)} failed: ${error}`,
      );
  }
}

function resync(state: RelayState, workload: Workload, message: string): void {
  const now = Date.now();
  const at = Math.max(now, (workload.mappingProblem?.at ?? 0) + RESYNC_GAP_MS);
  if (workload.offer) {
    workload.offer.unfiltered = true;
    return;
  }
  state.log("error", `${message}; every object will be reconciled`, { controller: workload.spec.name });
  workload.mappingProblem = { message, at };
  workload.offer = { at, cause: "resync", unfiltered: true };
  state.pump();
}
