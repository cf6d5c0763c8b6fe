import { type ApiServer, connect } from "../../src/apiserver/api-server.ts";
import type { ControllerSpec } from "../../src/protocol/manifest.ts";
import { type ControlPlane, startControlPlane } from "../../src/testing/control-plane.ts";
import { installCrds } from "../../src/testing/manifests.ts";
import type { LogLine } from "../../src/testing/worker.ts";
import { type Account, createAccount } from "./account.ts";
import { Parcel, Ticket } from "./controllers.ts";
import type { Findings } from "./findings.ts";
import { type Gate, startGate } from "./gate.ts";
import { type Link, startLink } from "./link.ts";
import { PLACEMENT_GRANT } from "./placements.ts";
import type { Platform } from "./platform.ts";
import { seeded } from "./random.ts";
import { type Relays, startRelays } from "./relays.ts";
import { startUptime, type Uptime } from "./uptime.ts";
import { startWire, type Wire } from "./wire.ts";
import { startWorkload, type Workload } from "./workload.ts";
import { type Writers, watchWriters } from "./writers.ts";

/**
 * `steady` has one relay that is never killed, so its memory can be followed and no restart repairs a lost change. Its
 * API server has no watch cache, so a compaction expires its watches. `replicated` has two relays, which take turns to die.
 */
export const CLUSTERS = ["steady", "replicated"] as const;
export type ClusterId = (typeof CLUSTERS)[number];

export interface Cluster {
  id: ClusterId;
  controlPlane: ControlPlane;
  api: ApiServer;
  account: Account;
  gate: Gate;
  link: Link;
  /** Stands still while a fault has the tunnel down. */
  uptime: Uptime;
  wire: Wire;
  relays: Relays;
  workload: Workload;
  writers: Writers;
}

export interface ClusterOptions {
  platform: Platform;
  bundle: string;
  findings: Findings;
  seed: number;
  deadlineMs: number;
  sabotaged: boolean;
  log(line: LogLine): void;
  onStop(cleanUp: () => unknown): void;
}

export async function startControlPlaneOf(id: ClusterId, onStop: ClusterOptions["onStop"]): Promise<ControlPlane> {
  const apiServerArgs = [`--watch-cache=${id !== "steady"}`];
  const controlPlane = await startControlPlane({ controllerManager: false, apiServerArgs });
  onStop(controlPlane.stop);
  return controlPlane;
}

export async function startCluster(
  id: ClusterId,
  controlPlane: ControlPlane,
  options: ClusterOptions,
): Promise<Cluster> {
  const { platform, bundle, findings, seed, deadlineMs, sabotaged, log, onStop } = options;
  const { worker } = platform;
  const api = await connect(controlPlane);
  onStop(api.close);
  await installCrds(api, [Parcel, Ticket]);

  const writers = watchWriters((problem) => findings.add("overlapping writers", `${id} ${problem}`));
  const gate = await startGate(controlPlane, writers);
  onStop(gate.close);
  const link = await startLink(worker.url);
  onStop(link.close);
  const wire = await startWire(link.url);
  onStop(wire.close);
  const { controllers } = await worker.admin<{ controllers: ControllerSpec[] }>("GET", "/v1/controllers");
  const grants = [...controllers.flatMap((controller) => controller.grants), PLACEMENT_GRANT];
  const account = await createAccount(api, { directory: controlPlane.directory, server: gate.url, grants });
  const { credential } = await worker.admin<{ credential: string }>("POST", "/v1/clusters", { id });

  const relays = startRelays({
    bundle,
    replicas: id === "steady" ? 1 : 2,
    env: {
      OUTRIGGER_URL: wire.url,
      OUTRIGGER_CLUSTER: id,
      OUTRIGGER_CREDENTIAL: credential,
      KUBECONFIG: account.kubeconfig,
      CHAOS_SABOTAGE: sabotaged ? "1" : "",
    },
    onLog: (line) => log({ ...line, cluster: id }),
    onCrash: (problem) => findings.add("relay crash", `${id}: ${problem}`),
  });
  onStop(relays.stop);
  await relays.ready();

  const uptime = startUptime();
  const workload = await startWorkload({ cluster: id, api, random: seeded(seed, id), findings, deadlineMs, uptime });
  onStop(workload.stop);
  return { id, controlPlane, api, account, gate, link, uptime, wire, relays, workload, writers };
}
