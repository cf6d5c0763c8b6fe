import { setTimeout as sleep } from "node:timers/promises";
import type { ApiServer } from "../../src/apiserver/api-server.ts";
import { ConfigMap } from "../../src/kinds.ts";
import type { Grant } from "../../src/protocol/manifest.ts";
import { directClient } from "../../src/testing/direct-client.ts";
import { placementMethods } from "../../src/testing/fleet.ts";
import type { LocalWorker } from "../../src/testing/worker.ts";
import type { Findings } from "./findings.ts";
import { patiently } from "./patience.ts";
import type { Workload } from "./workload.ts";

export const PLACEMENT_ARGUMENTS = ["--accept-placements-from=admin", "--placement-kind=configmaps"];
export const PLACEMENT_GRANT: Grant = {
  group: "",
  resource: "configmaps",
  verbs: ["get", "list", "watch", "create", "patch", "delete"],
  clusterScoped: false,
};

const NAME = "chaos";
const KEY = { namespace: "default", name: "placed" };
const EDIT_GAP_MS = 3000;
const LOOK_GAP_MS = 500;

export interface PlacementWorkloadOptions {
  worker: LocalWorker;
  /** The first is the canary. */
  clusters: readonly { id: string; api: ApiServer; workload: Workload }[];
  findings: Findings;
  deadlineMs: number;
  sabotaged: boolean;
}

export interface PlacementWorkload {
  /** Edits a placement in mid-rollout and damages its objects until the signal, and checks the order of its waves. */
  flow(signal: AbortSignal): Promise<void>;
  /** Checks that the last edit reaches every cluster, and that deleting the placement leaves nothing. Gives the edits. */
  finish(): Promise<number>;
}

export function placementWorkload({
  worker,
  clusters,
  findings,
  deadlineMs,
  sabotaged,
}: PlacementWorkloadOptions): PlacementWorkload {
  const { place, placement } = placementMethods(worker);
  const clients = clusters.map(({ api }) => directClient(api));
  // Sabotage turns the waves round, so that the check of their order can be seen to fail.
  const canary = clusters.at(sabotaged ? -1 : 0)?.id ?? "";
  let edit = 0;

  /** Each edit also replaces an object that is named after it, so every rollout has something to prune. */
  function apply(): Promise<unknown> {
    const metadata = (name: string) => ({ ...KEY, name, labels: { placed: NAME } });
    const objects = [KEY.name, `${KEY.name}-${edit}`].map((name) => ({
      apiVersion: "v1",
      kind: "ConfigMap",
      metadata: metadata(name),
      data: { edit: String(edit) },
    }));
    return place(NAME, {
      clusters: {},
      rollout: { waves: [{ ids: [canary] }], soak: sabotaged ? "1s" : "0s" },
      objects,
    });
  }

  async function keepEditing(signal: AbortSignal): Promise<void> {
    for (; !signal.aborted; await sleep(EDIT_GAP_MS)) {
      edit++;
      // Any part may be down. An edit that is lost here is followed by another.
      await apply().catch(() => {});
      await clients[edit % clients.length]?.patch(ConfigMap, KEY, { metadata: { labels: null } }).catch(() => {});
    }
  }

  async function keepChecking(signal: AbortSignal): Promise<void> {
    const editIn = async (index: number) => Number((await clients[index]?.get(ConfigMap, KEY))?.data?.edit ?? 0);
    // A restore of etcd takes the canary back in time, so after one nothing is judged until it has the newest edit.
    let upToDateAt = Date.now();
    for (; !signal.aborted; await sleep(LOOK_GAP_MS)) {
      const startedAt = Date.now();
      try {
        // The later wave is read first, so that the canary has had at least as long.
        const later = await editIn(1);
        const first = await editIn(0);
        if (first >= edit) upToDateAt = startedAt;
        if (later > first && !clusters[0]?.workload.restoredSince(upToDateAt)) {
          findings.add("cluster ahead of its wave", `${clusters[1]?.id} has edit ${later}, and the canary ${first}`);
        }
      } catch {
        // Either API server may be down.
      }
    }
  }

  async function expectEverywhere(wanted: string): Promise<void> {
    const describe = async (): Promise<string[]> =>
      Promise.all(
        clients.map(async (client) => {
          const objects = await client.list(ConfigMap, { namespace: KEY.namespace });
          const ours = objects.filter(({ metadata }) => metadata.name.startsWith(KEY.name));
          return ours.map(({ metadata, data }) => `${metadata.name}=${data?.edit}/${metadata.labels?.placed}`).join();
        }),
      );
    const deadline = Date.now() + deadlineMs;
    while ((await describe()).some((found) => found !== wanted) && Date.now() < deadline) await sleep(LOOK_GAP_MS);
    for (const [index, found] of (await describe()).entries()) {
      if (found === wanted) continue;
      const status = JSON.stringify(await placement(NAME));
      findings.add(
        "lost change",
        `${clusters[index]?.id} has [${found}] of the placement, and not [${wanted}]: ${status}`,
      );
    }
  }

  return {
    flow: async (signal) => void (await Promise.all([keepEditing(signal), keepChecking(signal)])),

    async finish() {
      // This changes nothing unless the last edit was lost on its way in.
      await patiently("the placement's last edit to be stored", apply);
      await expectEverywhere(`${KEY.name}=${edit}/${NAME},${KEY.name}-${edit}=${edit}/${NAME}`);
      await worker.admin("DELETE", `/v1/placements/${NAME}`);
      await expectEverywhere("");
      return edit;
    },
  };
}
