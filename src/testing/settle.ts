import type { ApiServer } from "../apiserver/api-server.ts";
import { listAll } from "../apiserver/listing.ts";
import { isApiError } from "../kube/errors.ts";
import { compareVersions } from "../kube/object.ts";
import type { WatchView } from "../relay/cache/cache.ts";
import { isServed } from "../relay/controller/sources.ts";
import type { Relay } from "../relay/relay.ts";
import { waitFor } from "./wait.ts";

/** Waits until the relay's watches have shown all that the API server holds now. */
export async function catchUp(api: ApiServer, relay: Relay, namespace?: string): Promise<void> {
  await waitFor("the relay to get its manifest", () => relay.manifest);
  // The arrival of a controller's CRD starts the watches of its other kinds.
  do await Promise.all(relay.watches().map(catchUpWith));
  while (relay.watches().some(({ status, problem }) => status === "syncing" && !problem));

  async function catchUpWith(watch: WatchView): Promise<void> {
    const { selection } = watch;
    const scope = selection.resource.namespaced ? (selection.namespace ?? namespace) : undefined;
    let listed: Listed | undefined;
    await waitFor(`the watch of ${selection.resource.plural} to catch up`, async () => {
      if (watch.status === "stopped" || watch.problem?.type === "forbidden") return true;
      try {
        // Under constant edits a watch may never reach the newest list, so keep to one while the watch is sound.
        if (!listed || !watch.current) {
          listed = await listAll(api, { ...selection, namespace: scope, metadataOnly: true, index: [] });
        }
        return hasReached(watch, listed, scope);
      } catch (error) {
        if (isApiError(error, "NotServed")) return !isServed(watch);
        throw error;
      }
    });
  }
}

type Listed = Awaited<ReturnType<typeof listAll>>;

function hasReached(watch: WatchView, listed: Listed, scope: string | undefined): boolean {
  const keys = new Set(listed.entries.map(({ key }) => key));
  const stale = [...watch.all()].some(
    (entry) =>
      (scope ?? entry.namespace) === entry.namespace &&
      !keys.has(entry.key) &&
      (compareVersions(entry.version, listed.version) ?? 0) <= 0,
  );
  const behind = listed.entries.some(
    ({ key, version }) => (compareVersions(watch.get(key)?.version ?? watch.version, version) ?? -1) < 0,
  );
  return watch.current && !stale && !behind;
}

/** Waits until the watches have caught up with every write, and that has left nothing to do. */
export async function settle(api: ApiServer, relay: Relay, writes: () => number, namespace?: string): Promise<void> {
  const busy = (): string | undefined =>
    relay.busyWith((key) => namespace === undefined || key.namespace === namespace);
  const what = (): string => `the relay to settle; it is busy with ${busy() ?? "writing"}`;
  await waitFor(what, async () => {
    await waitFor(what, () => !busy());
    const before = writes();
    await catchUp(api, relay, namespace);
    return !busy() && writes() === before;
  });
}
