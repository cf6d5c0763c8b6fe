// What the figures of placed add-ons share: one cluster that accepts placements, with its relay.
import { NODE_FLAGS } from "../scripts/bundle-relay.ts";
import type { PlacementSummary } from "../src/placements/model/status.ts";
import { waitFor } from "../src/testing/wait.ts";
import { ROUND_TRIP_MS } from "./contenders.ts";
import { type Deployment, deploy } from "./deployment.ts";
import { cpuSeconds, type Pids, startHelper } from "./processes/children.ts";
import type { Stage } from "./stage.ts";

export interface Placing {
  deployment: Deployment;
  /** The cluster's id, and the namespace of its placements' records. */
  cluster: string;
  pids: Pids;
  /** The bytes that the relay has sent. Only the proxy counts them. */
  sentBytes(): Promise<number>;
  place(name: string, objects: readonly object[]): Promise<unknown>;
  /** Waits until the cluster has called the placement healthy. */
  healthy(name: string): Promise<unknown>;
  /** Waits until the Worker, the relay and the API server use next to no CPU. */
  atRest(): Promise<unknown>;
}

const REST_MS = 400;

export async function startPlacing(stage: Stage, { delayed = false, evict = false } = {}): Promise<Placing> {
  const deployment = await deploy(stage, "placements", { evict });
  const cluster = await stage.namespace();
  const proxy = delayed
    ? await startHelper<number, { bytes: number }>("delay-proxy.ts", [new URL(deployment.url).port, `${ROUND_TRIP_MS}`])
    : undefined;
  if (proxy) stage.defer(proxy.stop);
  const args = [
    ...NODE_FLAGS,
    stage.relayProgram,
    `--worker-url=${proxy ? `http://127.0.0.1:${proxy.greeting}` : deployment.url}`,
    `--kubeconfig=${stage.controlPlane.kubeconfig}`,
    `--cluster=${cluster}`,
    "--accept-placements-from=admin",
    "--placement-kind=*",
    `--placement-namespace=${cluster}`,
  ];
  const env = { OUTRIGGER_CREDENTIAL: await deployment.enrol(cluster), NO_PROXY: "127.0.0.1" };
  const relay = stage.spawn(process.execPath, args, env, (error) => stage.progress(error.message));
  const pids = { "API server": stage.pids["API server"] as number, relay, workerd: deployment.pid };
  const used = (): number => Object.values(pids).reduce((sum, pid) => sum + cpuSeconds(pid), 0);
  return {
    deployment,
    cluster,
    pids,
    sentBytes: async () => (await proxy?.ask("count"))?.bytes ?? Number.NaN,
    place: (name, objects) => deployment.admin("PUT", `/v1/placements/${name}`, placementOf(name, { objects })),
    healthy: (name) =>
      waitFor(`${name} to be healthy`, async () => {
        const { healthy } = await deployment.admin<PlacementSummary>("GET", `/v1/placements/${name}`);
        return healthy === 1;
      }),
    atRest: () =>
      waitFor("the cluster to come to rest", async () => {
        const before = used();
        await new Promise((resolve) => setTimeout(resolve, REST_MS));
        return used() - before < 0.035;
      }),
  };
}

export function placementOf(name: string, spec: object): object {
  return { apiVersion: "outrigger.dev/v1", kind: "Placement", metadata: { name }, spec: { clusters: {}, ...spec } };
}
