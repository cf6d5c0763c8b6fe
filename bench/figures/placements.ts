import { setTimeout as sleep } from "node:timers/promises";
import pMap from "p-map";
import type { PlacementSummary } from "../../src/placements/model/status.ts";
import { waitFor } from "../../src/testing/wait.ts";
import { type Deployment, deploy } from "../deployment.ts";
import { startHelper } from "../processes/children.ts";
import { judge, type Outcome } from "../results.ts";
import { onStage, type Stage } from "../stage.ts";
import { startStandIn } from "../stand-in-relay.ts";
import { figure, quantile } from "../stats.ts";
import { METER_PATH, type PlacementUsage } from "../usage.ts";

const FEW = 10;
const CHANGES_PER_ROUND = 5;
const RELAYS_PER_PROCESS = 50;
const DELIVERIES_AT_ONCE = 50;
const HANG_MS = 600_000;
/** Longer than any timer that a rollout sets while it waits for a cluster. */
const SETTLED_MS = 12_000;

export async function placements(stage: Stage): Promise<Outcome> {
  const { relays, clusters: standIns, samples, rounds } = stage.options;
  const few = await onStage(stage, (scene) => countWith(scene, FEW));
  const many = await onStage(stage, (scene) => countWith(scene, standIns));
  stage.progress(`  counted: ${JSON.stringify({ few, many })}`);
  const one = await onStage(stage, (scene) => timeWith(scene, 1, samples));
  stage.progress(`  one cluster: ${figure(one.placedMs)} ms`);
  const all = await onStage(stage, (scene) => timeWith(scene, relays, rounds * CHANGES_PER_ROUND));
  const ratio = (what: "requests" | "rowsWritten"): number => many[what] / few[what];
  const each = (what: "requests" | "rowsWritten"): string => `${figure(many[what])} against ${figure(few[what])}`;
  return {
    rows: [
      {
        figure: "A placement's change reaching one cluster, p50",
        target: "under 100 ms",
        measured: `${figure(one.placedMs)} ms`,
        ...judge(one.placedMs, { atMost: 100 }),
      },
      {
        figure: `A placement's change reaching ${relays} clusters, against a bare client`,
        target: "≤ 3×",
        measured: `${figure(all.placedMs / all.bareMs)}×: ${figure(all.placedMs)} ms against ${figure(all.bareMs)} ms`,
        ...judge(all.placedMs / all.bareMs, { atMost: 3 }),
      },
      {
        figure: `Requests and rows for each cluster, among ${figure(standIns)} against among ${FEW}`,
        target: "≤ 1.25×",
        measured: `${each("requests")} requests, ${each("rowsWritten")} rows`,
        ...judge(Math.max(ratio("requests"), ratio("rowsWritten")), { atMost: 1.25 }),
      },
      {
        figure: `Subrequests in any invocation, with ${figure(standIns)} clusters`,
        target: "under 1,000",
        measured: `at most ${many.mostSubrequests}`,
        ...judge(many.mostSubrequests, { atMost: 999 }),
      },
      {
        figure: `Requests of a settled placement in ${SETTLED_MS / 1000} s`,
        target: "none",
        measured: `${many.settledRequests}, with ${figure(standIns)} clusters`,
        ...judge(many.settledRequests, { atMost: 0 }),
      },
    ],
    rounds: { few, many, one, all },
  };
}

/** Each cluster gets one ConfigMap, in the namespace that is named after it. */
function change(deployment: Deployment, turn: number): Promise<unknown> {
  const metadata = { namespace: `$\{cluster.id}`, name: "placed" };
  const objects = [{ apiVersion: "v1", kind: "ConfigMap", metadata, data: { turn: String(turn) } }];
  const spec = { clusters: {}, substitute: true, objects };
  return deployment.admin("PUT", "/v1/placements/bench", {
    apiVersion: "outrigger.dev/v1",
    kind: "Placement",
    metadata: { name: "bench" },
    spec,
  });
}

/** As much metadata as a placed object has, so that the writes are the same. The keys differ, so no relay watches it. */
function marksLike(namespace: string): object {
  return {
    labels: { "benchmark.dev/applied": "true", "applyset.benchmarks.io/part-of": `applyset-${"x".repeat(43)}-v1` },
    annotations: { "benchmark.dev/apply-set": `${namespace}/placement.bench` },
  };
}

async function usageOf({ url }: Deployment): Promise<PlacementUsage> {
  return (await fetch(url + METER_PATH)).json() as Promise<PlacementUsage>;
}

/** Waits until nothing has happened for a while. Reading the meter is not counted, as asking the placement would be. */
async function quiet(deployment: Deployment, ms: number): Promise<PlacementUsage> {
  for (let last = await usageOf(deployment); ; ) {
    await sleep(ms);
    const usage = await usageOf(deployment);
    if (usage.busy === 0 && usage.requests === last.requests) return usage;
    last = usage;
  }
}

async function checkHealthy(deployment: Deployment, clusters: number): Promise<void> {
  const { healthy } = await deployment.admin<PlacementSummary>("GET", "/v1/placements/bench");
  if (healthy !== clusters) throw new Error(`${healthy} of ${clusters} clusters have the placement's change`);
}

/** The requests and rows of one change, for each cluster. The first rollout is left out of those, and is in the rest. */
async function countWith(stage: Stage, clusters: number) {
  const deployment = await deploy(stage, "placements");
  const waiting: (() => Promise<void>)[] = [];
  let running = 0;
  function inTurn(delivery?: () => Promise<void>): void {
    if (delivery) waiting.push(delivery);
    const next = running < DELIVERIES_AT_ONCE ? waiting.shift() : undefined;
    if (!next) return;
    running++;
    void next().finally(() => {
      running--;
      inTurn();
    });
  }
  await pMap(
    Array.from({ length: clusters }, (_, index) => `cluster-${index}`),
    async (cluster) => {
      const credential = await deployment.enrol(cluster);
      stage.defer(await startStandIn({ workerUrl: deployment.url, cluster, credential, inTurn }));
    },
    { concurrency: 10 },
  );
  stage.progress(`  ${clusters} stand-ins are connected`);
  await change(deployment, 0);
  const before = await quiet(deployment, 1000);
  await change(deployment, 1);
  const after = await quiet(deployment, 1000);
  if (clusters > FEW) await sleep(SETTLED_MS);
  const settled = await usageOf(deployment);
  await checkHealthy(deployment, clusters);
  return {
    requests: (after.requests - before.requests) / clusters,
    rowsWritten: (after.rowsWritten - before.rowsWritten) / clusters,
    mostSubrequests: after.mostSubrequests,
    settledRequests: settled.requests - after.requests,
  };
}

/** The median time until a watch has shown a change in every namespace: through real relays, and from a bare client. */
async function timeWith(stage: Stage, count: number, turns: number) {
  const { api, controlPlane } = stage;
  const deployment = await deploy(stage, "placements");
  const namespaces = await pMap(Array.from({ length: count }), () => stage.namespace(), { concurrency: 10 });
  for (let from = 0; from < count; from += RELAYS_PER_PROCESS) {
    const relays = await pMap(namespaces.slice(from, from + RELAYS_PER_PROCESS), async (cluster) => {
      return {
        cluster,
        credential: await deployment.enrol(cluster),
        workerUrl: deployment.url,
        kubeconfig: controlPlane.kubeconfig,
      };
    });
    const host = await startHelper("relay-host.ts");
    stage.defer(host.stop);
    await host.ask(relays);
  }

  const over = new AbortController();
  stage.defer(() => over.abort());
  /** By a ConfigMap's name and turn: when the watch showed it in each namespace. */
  const shown = new Map<string, Map<string, number>>();
  const path = "/api/v1/configmaps";
  // From now on only, since earlier figures have left many ConfigMaps. A busy API server may end the watch.
  let { resourceVersion } = JSON.parse((await api.request({ path, query: { limit: "1" } })).text).metadata;
  async function follow(): Promise<never> {
    for (;;) {
      const request = { path, query: { watch: "true", resourceVersion }, signal: over.signal, timeoutMs: HANG_MS };
      for await (const lines of api.watch(request)) {
        for (const { metadata, data } of lines.map((line) => JSON.parse(line).object)) {
          resourceVersion = metadata.resourceVersion;
          const id = `${metadata.name} ${data?.turn}`;
          if (namespaces.includes(metadata.namespace))
            shown.set(id, (shown.get(id) ?? new Map()).set(metadata.namespace, performance.now()));
        }
      }
    }
  }
  const following = follow();
  following.catch(() => {});

  async function timed(name: string, turn: number, act: () => Promise<unknown>): Promise<number> {
    const startedAt = performance.now();
    await act();
    const reached = (): boolean => shown.get(`${name} ${turn}`)?.size === count;
    await Promise.race([following, waitFor(`${name} to reach every namespace`, reached, HANG_MS)]);
    await quiet(deployment, 150);
    return Math.max(...(shown.get(`${name} ${turn}`)?.values() ?? [])) - startedAt;
  }
  const applyBare = (namespace: string, turn: number): Promise<unknown> =>
    api.request({
      method: "PATCH",
      path: `/api/v1/namespaces/${namespace}/configmaps/bare`,
      query: { fieldManager: "bare", force: "true" },
      contentType: "application/apply-patch+yaml",
      body: JSON.stringify({
        apiVersion: "v1",
        kind: "ConfigMap",
        metadata: { name: "bare", ...marksLike(namespace) },
        data: { turn: String(turn) },
      }),
    });

  const [placed, bare]: [number[], number[]] = [[], []];
  // Turn 0 creates the objects and opens the connections, and is left out.
  for (let turn = 0; turn <= turns; turn++) {
    placed.push(await timed("placed", turn, () => change(deployment, turn)));
    bare.push(await timed("bare", turn, () => Promise.all(namespaces.map((namespace) => applyBare(namespace, turn)))));
  }
  await checkHealthy(deployment, count);
  return { placedMs: quantile(placed.slice(1), 0.5), bareMs: quantile(bare.slice(1), 0.5) };
}
