import { createHash } from "node:crypto";
import { type ContainerStatus, Pod, type PodStatus } from "../kinds.ts";
import { findCondition, setCondition } from "../kube/conditions.ts";
import { deepEqual } from "../kube/object.ts";
import type { Selector } from "../kube/selector.ts";
import type { Client } from "../runtime/client/types.ts";
import { type RoundOptions, type Rounds, startRounds } from "./rounds.ts";

export interface KubeletOptions extends RoundOptions {
  /** Default: every namespace. */
  namespace?: string;
  labels?: Selector;
  /** Whether a Pod should be ready. Asked again in every round. Default: all are. */
  ready?(pod: Pod): boolean;
  /** Leaves a Pod as it is for now, as a slow image pull would. */
  ignore?(pod: Pod): boolean;
  /**
   * How a Pod ends whose `restartPolicy` is `Never` or `OnFailure`, such as a Job's. `undefined` keeps it running, and
   * it is asked again in the next round. Default: 0 under the `workloads` option, and otherwise no Pod ends.
   */
  exitCode?(pod: Pod): number | undefined;
}

export type Kubelet = Rounds;

/**
 * Stands in for the scheduler and the kubelet of a control plane that has no nodes. It runs nothing: it reports Pods
 * as scheduled, running and ready, with an `imageID` that follows each container's image. A Pod with readiness gates
 * is ready only while they are all True. Pods are bound to no node, so they go as soon as they are deleted, and a Pod
 * that is on a node is left alone.
 *
 * @example
 * const kubelet = startKubelet(env.client, { namespace });
 */
export function startKubelet(client: Client, options: KubeletOptions = {}): Kubelet {
  return visitPods(client, options, async (pod) => pod.spec?.nodeName || runPod(client, pod, options));
}

/** Visits, in every round, each Pod that the options select and do not ignore. */
export function visitPods(client: Client, options: KubeletOptions, visit: (pod: Pod) => Promise<unknown>): Rounds {
  const { namespace, labels, ignore } = options;
  const list = () => client.list(Pod, { namespace, allNamespaces: !namespace, labels });
  return startRounds(list, async (pod) => ignore?.(pod) || visit(pod), options);
}

/** Reports a Pod as the options would have it. */
export async function runPod(client: Client, pod: Pod, { ready, exitCode }: KubeletOptions): Promise<void> {
  if (!isRunnable(pod)) return;
  const code = pod.spec?.restartPolicy === "Always" ? undefined : exitCode?.(pod);
  const status = code === undefined ? runningStatus(pod, ready?.(pod) ?? true) : exitedStatus(pod, code);
  await writeStatus(client, pod, status);
}

/** Writes what the kubelet would report of a running Pod that is on no node, and gives whether that was a change. */
export async function reportPod(client: Client, pod: Pod, ready: boolean): Promise<boolean> {
  return !pod.spec?.nodeName && isRunnable(pod) && writeStatus(client, pod, runningStatus(pod, ready));
}

async function writeStatus(client: Client, pod: Pod, status: PodStatus): Promise<boolean> {
  if (deepEqual({ ...pod.status, ...status }, pod.status)) return false;
  const metadata = { resourceVersion: pod.metadata.resourceVersion };
  await client.patch(Pod, pod, { metadata, status }, { subresource: "status" });
  return true;
}

function isRunnable({ metadata, status }: Pod): boolean {
  return !metadata.deletionTimestamp && status?.phase !== "Succeeded" && status?.phase !== "Failed";
}

function runningStatus({ metadata, spec, status }: Pod, ready: boolean): PodStatus {
  const scheduled = setCondition(status?.conditions, { type: "PodScheduled", status: "True" });
  const isOpen = (type: string) => findCondition(status?.conditions, type)?.status === "True";
  const podReady = ready && (spec?.readinessGates ?? []).every(({ conditionType }) => isOpen(conditionType));
  // The API server adds a null `lastProbeTime`, which must not look like a difference in the next round.
  const conditions = setCondition(scheduled, { type: "Ready", status: podReady ? "True" : "False" }).map(
    (condition) => ({
      lastProbeTime: findCondition(status?.conditions, condition.type)?.lastProbeTime,
      ...condition,
    }),
  );
  return {
    phase: "Running",
    conditions,
    containerStatuses: spec?.containers.map(({ name, image = "" }) => ({
      name,
      image,
      imageID: `sha256:${createHash("sha256").update(image).digest("hex")}`,
      ready,
      restartCount: 0,
      state: { running: { startedAt: metadata.creationTimestamp } },
      lastState: {},
    })),
  };
}

/** Under `OnFailure`, a Pod that fails stays Running and counts a restart, which is how its Job learns of it. */
function exitedStatus(pod: Pod, exitCode: number): PodStatus {
  const { conditions, containerStatuses } = runningStatus(pod, false);
  const terminated = {
    exitCode,
    reason: exitCode === 0 ? "Completed" : "Error",
    startedAt: pod.metadata.creationTimestamp,
    finishedAt: new Date().toISOString(),
  };
  const withContainers = (phase: PodStatus["phase"], changes: Partial<ContainerStatus>): PodStatus => ({
    phase,
    conditions,
    containerStatuses: containerStatuses?.map((container) => ({ ...container, ...changes })),
  });
  if (exitCode === 0) return withContainers("Succeeded", { state: { terminated } });
  if (pod.spec?.restartPolicy === "Never") return withContainers("Failed", { state: { terminated } });
  return withContainers("Running", {
    restartCount: (pod.status?.containerStatuses?.[0]?.restartCount ?? 0) + 1,
    state: { waiting: { reason: "CrashLoopBackOff" } },
    lastState: { terminated },
  });
}
