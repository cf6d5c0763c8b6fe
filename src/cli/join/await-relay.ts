import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../kube/errors.ts";
import type { KubeObject } from "../../kube/object.ts";
import type { ClusterView } from "../../protocol/admin/views.ts";
import { type AdminClient, v1 } from "../admin/client.ts";
import { labels } from "../manifests/objects.ts";
import { print, span } from "../output.ts";
import { deploymentIn, type RelayWorkload } from "./installed.ts";
import type { TargetCluster } from "./target.ts";

const POLL_MS = 1000;
/** The same news is repeated this often, to show that the wait goes on. */
const REMINDER_MS = 15_000;
/** Every Pod is unready at first. One that still runs unready after this long is taken to be waiting for the deploy. */
const SETTLED_MS = 15_000;

interface Explained {
  reason?: string;
  message?: string;
}

interface ContainerStatus {
  name: string;
  ready: boolean;
  state?: { waiting?: Explained; running?: { startedAt: string }; terminated?: Explained };
  lastState?: { terminated?: Explained };
}

interface RelayPod extends KubeObject {
  status?: {
    conditions?: (Explained & { type: string; status: string })[];
    containerStatuses?: ContainerStatus[];
  };
}

interface Restart {
  cluster: Pick<ClusterView, "connection" | "relays">;
  deployment: RelayWorkload | undefined;
  pods: readonly RelayPod[];
  /** The relays that were connected before their Deployment changed. */
  outdated: readonly string[];
  /** The Worker is behind, so a new relay cannot connect until it is deployed. */
  awaitsDeploy: boolean;
  now: number;
}

/** What `join` still waits for, or `undefined` once a relay of the new Deployment has connected or awaits the deploy. */
export function pendingOf({ cluster, deployment, pods, outdated, awaitsDeploy, now }: Restart): string | undefined {
  const { replicas = 0, updatedReplicas = 0, observedGeneration, conditions = [] } = deployment?.status ?? {};
  const connected =
    cluster.connection === "connected" && cluster.relays.some((one) => !outdated.includes(one.instance));
  if (!awaitsDeploy && connected && replicas <= updatedReplicas) return undefined;
  if (awaitsDeploy && updatedReplicas > 0 && observedGeneration === deployment?.metadata.generation) {
    const born = ({ metadata }: RelayPod): number => Date.parse(metadata.creationTimestamp ?? "");
    const [newest] = pods.toSorted((a, b) => born(b) - born(a));
    const container = relayIn(newest?.status);
    if (container?.ready) return "its Pods work with the Worker as it is, so their image is not new: give --image";
    const running = container?.state?.running;
    if (running && now - Date.parse(running.startedAt) >= SETTLED_MS) return undefined;
  }
  const refused = conditions.find(({ type }) => type === "ReplicaFailure");
  if (refused) return `the Pods cannot be made: ${refused.message}`;
  if (pods.length === 0) return "there is no Pod yet";
  return pods.map((pod) => `${pod.metadata.name}: ${stateOf(pod)}`).join("; ");
}

/** A service mesh may have added containers of its own. */
function relayIn(status: RelayPod["status"]): ContainerStatus | undefined {
  return status?.containerStatuses?.find(({ name }) => name === "relay");
}

function stateOf({ status }: RelayPod): string {
  const container = relayIn(status);
  const unscheduled = status?.conditions?.find((one) => one.type === "PodScheduled" && one.status === "False");
  const hindrance = unscheduled ?? container?.state?.waiting ?? container?.state?.terminated;
  if (!hindrance) return !container ? "pending" : container.ready ? "ready" : "running, and not yet ready";
  const detail = container?.lastState?.terminated?.message ?? hindrance.message;
  return `${hindrance.reason}${detail ? ` (${detail.trim().slice(-300)})` : ""}`;
}

interface Awaited {
  id: string;
  namespace: string;
  outdated: readonly string[];
  timeoutMs: number;
}

/** Prints a line whenever the rollout moves, and tells whether the relay got that far in time. */
export async function awaitRelay(admin: AdminClient, target: TargetCluster, wanted: Awaited): Promise<boolean> {
  const { id, namespace, outdated, timeoutMs } = wanted;
  async function look(): Promise<string | undefined> {
    const [cluster, deployment, pods] = await Promise.all([
      admin.call(v1.clusters[":id"].$get, { param: { id } }),
      target.get<RelayWorkload>(deploymentIn(namespace)),
      target.list<RelayPod>({ apiVersion: "v1", kind: "Pod" }, labels, { namespace }),
    ]);
    return pendingOf({ cluster, deployment, pods, outdated, awaitsDeploy: admin.awaitsDeploy(), now: Date.now() });
  }

  const startedAt = Date.now();
  let shown = { pending: "", at: startedAt };
  for (;;) {
    const pending = await look().catch(messageOf);
    if (pending === undefined) return true;
    const now = Date.now();
    if (pending !== shown.pending || now - shown.at >= REMINDER_MS) {
      print([`waiting for the relay (${span(now - startedAt)}): ${pending}`]);
      shown = { pending, at: now };
    }
    if (now - startedAt >= timeoutMs) return false;
    await sleep(POLL_MS);
  }
}
