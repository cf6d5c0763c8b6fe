import { isApiError } from "../kube/errors.ts";
import { compareVersions } from "../kube/object.ts";
import type { ApiServer } from "../relay/api-server.ts";
import type { Informer } from "../relay/informer.ts";
import { listAll, type Selection } from "../relay/listing.ts";
import { isPaused, isReady } from "../relay/queue.ts";
import type { RelayState } from "../relay/state.ts";
import { waitFor } from "./wait.ts";

/** Waits until the relay's watches have shown all that the API server holds now. */
export async function catchUp(api: ApiServer, state: RelayState, namespace?: string): Promise<void> {
  await waitFor("the relay to get its manifest", () => state.manifest);
  await Promise.all([...state.informers].map(([id, { selection }]) => catchUpWith(id, selection)));

  async function catchUpWith(id: string, selection: Selection): Promise<void> {
    const scope = selection.resource.namespaced ? (selection.namespace ?? namespace) : undefined;
    let listed: Listed | undefined;
    await waitFor(`the watch of ${selection.resource.plural} to catch up`, async () => {
      const informer = state.informers.get(id);
      if (!informer || informer.problem?.type === "forbidden") return true;
      try {
        // Under constant edits a watch may never reach the newest list, so keep to one while the watch is sound.
        if (!listed || !informer.current) {
          listed = await listAll(api, { ...selection, namespace: scope, metadataOnly: true, index: [] });
        }
        return hasReached(informer, listed, scope);
      } catch (error) {
        if (isApiError(error, "NotServed")) return informer.state === "unserved";
        throw error;
      }
    });
  }
}

type Listed = Awaited<ReturnType<typeof listAll>>;

function hasReached(
  { entries, current, version: shown }: Informer,
  listed: Listed,
  scope: string | undefined,
): boolean {
  const keys = new Set(listed.entries.map(({ key }) => key));
  const stale = [...entries.values()].some(
    (entry) =>
      (scope ?? entry.namespace) === entry.namespace &&
      !keys.has(entry.key) &&
      (compareVersions(entry.version, listed.version) ?? 0) <= 0,
  );
  const behind = listed.entries.some(
    ({ key, version }) => (compareVersions(entries.get(key)?.version ?? shown, version) ?? -1) < 0,
  );
  return current && !stale && !behind;
}

/** What keeps the relay from being quiet, if anything. Timers do not count, nor do keys that cannot run. */
export function busyWith(state: RelayState, namespace?: string): string | undefined {
  if (!state.tunnel.leased()) return "connecting";
  for (const workload of state.workloads.values()) {
    const { name } = workload.spec;
    if (!isReady(workload)) continue;
    if (workload.offer && workload.offer.at < Date.now() + 1000) return `offering objects to ${name}`;
    if (workload.mappings.size + workload.mappingsInFlight.size > 0) return `mapping events for ${name}`;
    for (const key of workload.keys.values()) {
      if (namespace !== undefined && key.namespace !== namespace) continue;
      if (key.run || (key.dirt && !isPaused(state, workload, key))) return `${name} ${key.id}`;
    }
  }
  return state.events.idle ? undefined : "writing Events";
}

/** Waits until the watches have caught up with every write, and that has left nothing to do. */
export async function settle(
  api: ApiServer,
  state: RelayState,
  writes: () => number,
  namespace?: string,
): Promise<void> {
  const busy = (): string | undefined => busyWith(state, namespace);
  const what = (): string => `the relay to settle; it is busy with ${busy() ?? "writing"}`;
  await waitFor(what, async () => {
    await waitFor(what, () => !busy());
    const before = writes();
    await catchUp(api, state, namespace);
    return !busy() && writes() === before;
  });
}
