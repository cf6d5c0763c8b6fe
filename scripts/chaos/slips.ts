import { setTimeout as sleep } from "node:timers/promises";
import { ConfigMap } from "../../src/kinds.ts";
import type { PlacementStatus } from "../../src/placements/model/status.ts";
import { directClient } from "../../src/testing/direct-client.ts";
import { placementMethods } from "../../src/testing/fleet.ts";
import { patiently } from "./patience.ts";
import type { PlacementWorkloadOptions } from "./placements.ts";

const NAME = "slips";
const PATH = `/v1/placements/${NAME}`;
const DESELECTED_MS = 2000;

const keyOf = (name: string) => ({ namespace: "default", name });
const map = (name: string, data?: object) => ({ apiVersion: "v1", kind: "ConfigMap", metadata: keyOf(name), data });

/**
 * Takes a placement through rounds of slips until the signal, in each cluster by turns: a bad revision that adopts an
 * object is undone, the cluster is relabelled out of the selector, and the removal is confirmed. Gives the rounds.
 */
export async function keepSlipping(options: PlacementWorkloadOptions, signal: AbortSignal): Promise<number> {
  let rounds = 0;
  for (; !signal.aborted; rounds++) await slip(options, rounds);
  await options.worker.admin("DELETE", PATH).catch(() => {});
  return rounds;
}

async function slip({ worker, clusters, findings, sabotaged }: PlacementWorkloadOptions, round: number): Promise<void> {
  const { id, api, workload } = clusters[round % clusters.length] as (typeof clusters)[number];
  const { place, placement } = placementMethods(worker);
  const client = directClient(api);
  const [ours, theirs] = [`slipped-${round}`, `theirs-${round}`];
  const startedAt = Date.now();

  // Any part may be down, and a request may take effect and still fail. So each step is repeated until it shows.
  const insist = (what: string, step: () => Promise<unknown>) => patiently(what, () => step().then(() => true));
  const until = (what: string, shows: (status: PlacementStatus) => unknown, step?: () => Promise<unknown>) =>
    patiently(`${NAME} to show ${what}`, async () => {
      const status = await placement(NAME);
      if (status && shows(status)) return status;
      await step?.();
      return undefined;
    });
  const relabel = (value: string | null) =>
    insist("a label to be set", () => worker.admin("PATCH", `/v1/clusters/${id}`, { labels: { [NAME]: value } }));
  const stateIn = (status: PlacementStatus) => status.clusters.find((cluster) => cluster.id === id)?.state;
  async function check(name: string, wanted: string | undefined, after: string): Promise<void> {
    const { found } = await patiently("a look", async () => ({ found: await client.get(ConfigMap, keyOf(name)) }));
    // A restore of etcd can take an object away, or bring it back.
    if (found?.data?.is === wanted || workload.restoredSince(startedAt)) return;
    const problem = `${id}: ${name} is ${found?.data?.is ?? "gone"} after ${after}`;
    findings.add(found ? "lost change" : "deletion without an order", problem);
  }
  // Sabotage empties a cluster that stops matching, so that the check for that can be seen to fail.
  const spec = { clusters: { [NAME]: "yes" }, adopt: true, removal: sabotaged ? "automatic" : "confirm" } as const;
  const apply = (...objects: ReturnType<typeof map>[]) =>
    patiently("a revision to be stored", () => place(NAME, { ...spec, objects }));

  await insist("an object to adopt", () =>
    client.apply(ConfigMap, { metadata: keyOf(theirs), data: { is: "theirs" } }),
  );
  await relabel("yes");
  const good = await apply(map(ours, { is: "good" }));
  await until("the good revision", (status) => stateIn(status) === "healthy" && status.phase === "complete");

  const { revision } = await apply(map(ours, { is: "bad" }), map(theirs), map("invalid", { "not a key": "" }));
  await until("the halt", ({ phase }) => phase === "halted");
  const undo = () => worker.admin("POST", `${PATH}/undo`, { revision });
  await until("the undo", (status) => status.revision === good.revision, undo);
  await until("the good revision again", (status) => stateIn(status) === "healthy");
  await check(ours, "good", "undo");
  await check(theirs, "theirs", "undo");

  await relabel(null);
  await until("the deselection", ({ total }) => total === 0);
  await sleep(DESELECTED_MS);
  await check(ours, "good", "its cluster was relabelled");
  const confirm = () => worker.admin("POST", `${PATH}/approve`, { removal: true });
  await until("the removal", (status) => stateIn(status) === undefined, confirm);
  await check(ours, undefined, "its removal");
  await check(theirs, "theirs", "the removal");
}
