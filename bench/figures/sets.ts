import { setTimeout as sleep } from "node:timers/promises";
import pMap from "p-map";
import type { PlacementSummary } from "../../src/placements/model/status.ts";
import { DEFAULT_TIMING } from "../../src/relay/options.ts";
import { waitFor } from "../../src/testing/wait.ts";
import { EVICTION_MS } from "../deployment.ts";
import { type Placing, startPlacing } from "../placing.ts";
import { judge, type Outcome } from "../results.ts";
import { onStage, type Stage } from "../stage.ts";
import { figure, summarize, withSpread } from "../stats.ts";
import { merge } from "../workloads.ts";

const RBAC = "rbac.authorization.k8s.io/v1";
const PLACED_RESOURCES = /resource="(configmaps|serviceaccounts|roles)"/;
const ADD_ONS = ["first", "second"];
const WORKLOADS = ["controller", "webhook", "injector"];

/** What placements cost a cluster once they have settled. */
export async function sets(stage: Stage): Promise<Outcome> {
  const count = Math.ceil(stage.options.objects / 5);
  const { lists, watches } = await onStage(stage, (scene) => whileSettled(scene, count));
  stage.progress(`  ${count} settled placements: ${watches} watches, ${lists} lists in 30 s`);
  const uploads = await onStage(stage, onStatusChange);
  const upload = (when: string, values: number[]) => ({
    figure: `Uploaded when a status changes among two 2.5 MB add-ons${when}`,
    target: "≤ 20 KB",
    measured: withSpread(summarize(values), " KB"),
    ...judge(summarize(values).median, { atMost: 20 }),
  });
  return {
    rows: [
      {
        figure: `Lists in 30 s with ${count} settled placements`,
        target: "≤ 10",
        measured: `${lists}, with ${watches} watches`,
        ...judge(lists, { atMost: 10 }),
      },
      upload("", uploads.warm),
      upload(", after eviction", uploads.evicted),
    ],
    rounds: { lists, watches, ...uploads },
  };
}

/** Each placement has three kinds in a namespace of its own. The API server's own metrics do the counting. */
async function whileSettled(stage: Stage, count: number) {
  async function total(metric: string, verb: string): Promise<number> {
    const { text } = await stage.api.request({ path: "/metrics", accept: "text/plain" });
    const isWanted = (line: string): boolean =>
      line.startsWith(`${metric}{`) && line.includes(`verb="${verb}"`) && PLACED_RESOURCES.test(line);
    return text.split("\n").reduce((sum, line) => sum + (isWanted(line) ? Number(line.split(" ").at(-1)) : 0), 0);
  }
  const others = await total("apiserver_longrunning_requests", "WATCH");
  const { place, healthy, atRest } = await startPlacing(stage);
  async function placeOne(): Promise<void> {
    const namespace = await stage.namespace();
    const metadata = { namespace, name: "placed" };
    await place(namespace, [
      { apiVersion: "v1", kind: "ConfigMap", metadata },
      { apiVersion: "v1", kind: "ServiceAccount", metadata },
      { apiVersion: RBAC, kind: "Role", metadata },
    ]);
    await healthy(namespace);
  }
  await pMap(Array.from({ length: count }), placeOne, { concurrency: 8 });
  await atRest();
  // A watch that has lately shown something is not checked.
  await sleep(DEFAULT_TIMING.rewindCheck / 2);
  const before = await total("apiserver_request_total", "LIST");
  await sleep(DEFAULT_TIMING.rewindCheck);
  const lists = (await total("apiserver_request_total", "LIST")) - before;
  return {
    lists: (lists * 30_000) / DEFAULT_TIMING.rewindCheck,
    watches: (await total("apiserver_longrunning_requests", "WATCH")) - others,
  };
}

/** As many objects as cert-manager has, of which ten make up nearly all of 2.5 MB, as an add-on's CRDs do. */
function addOn(namespace: string): object[] {
  const many = <T>(count: number, make: (name: string) => T): T[] =>
    Array.from({ length: count }, (_, index) => make(`add-on-part-${index}`));
  const named = (apiVersion: string, kind: string, name: string) => ({
    apiVersion,
    kind,
    metadata: { namespace, name },
  });
  const roleRef = (name: string) => ({ apiGroup: "rbac.authorization.k8s.io", kind: "Role", name });
  const rules = many(8, (name) => ({ apiGroups: ["example.com"], resources: [name], verbs: ["get", "list", "watch"] }));
  return [
    ...many(10, (name) => ({ ...named("v1", "ConfigMap", name), data: { text: name.padEnd(245_000, namespace) } })),
    ...many(4, (name) => named("v1", "ServiceAccount", name)),
    ...many(16, (name) => ({ ...named(RBAC, "Role", name), rules })),
    ...many(14, (name) => ({ ...named(RBAC, "RoleBinding", name), roleRef: roleRef(name) })),
    ...many(3, (name) => ({ ...named("v1", "Service", name), spec: { ports: [{ port: 443 }] } })),
    ...WORKLOADS.map((name) => {
      const labels = { app: name };
      const containers = [{ name, image: `${name}:1`, args: many(8, (flag) => `--${flag}`) }];
      const spec = { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: { containers } } };
      return { ...named("apps/v1", "Deployment", name), spec };
    }),
  ];
}

/** The KB that the relay sends from a change of a Deployment's status until its placement has been told. */
async function onStatusChange(stage: Stage) {
  const placing = await startPlacing(stage, { delayed: true, evict: true });
  const names = await Promise.all(ADD_ONS.map(stage.namespace));
  for (const name of names) {
    await placing.place(name, addOn(name));
    for (const workload of WORKLOADS) await setReady(stage, name, workload, true);
    await placing.healthy(name);
  }
  const unready = new Set<string>();
  async function flip(name: string): Promise<number> {
    await placing.atRest();
    const before = await placing.sentBytes();
    const isReady = unready.delete(name) || !unready.add(name);
    await setReady(stage, name, "webhook", isReady);
    await told(placing, name, isReady);
    await placing.atRest();
    return ((await placing.sentBytes()) - before) / 1000;
  }
  const [warm, evicted]: [number[], number[]] = [[], []];
  for (let round = 0; round < stage.options.rounds; round++) {
    await sleep(EVICTION_MS);
    evicted.push(await flip(names[0] as string));
    await flip(names[1] as string);
    warm.push(await flip(names[0] as string));
    stage.progress(`  a status: ${figure(warm.at(-1) ?? 0)} KB, and ${figure(evicted.at(-1) ?? 0)} KB after eviction`);
  }
  return { warm, evicted };
}

function told({ deployment }: Placing, name: string, isHealthy: boolean): Promise<unknown> {
  return waitFor(`${name} to hear of the status`, async () => {
    const { healthy } = await deployment.admin<PlacementSummary>("GET", `/v1/placements/${name}`);
    return healthy === Number(isHealthy);
  });
}

function setReady({ api }: Stage, namespace: string, name: string, isReady: boolean): Promise<unknown> {
  const ready = Number(isReady);
  const status = {
    ...{ observedGeneration: 1, replicas: 1, updatedReplicas: 1, readyReplicas: ready, availableReplicas: ready },
    conditions: [
      { type: "Progressing", status: "True", reason: "NewReplicaSetAvailable" },
      { type: "Available", status: isReady ? "True" : "False" },
    ],
  };
  const path = `/apis/apps/v1/namespaces/${namespace}/deployments/${name}/status`;
  return waitFor(`the Deployment ${name}`, () => merge(api, path, { status }).catch(() => undefined));
}
