import { createHash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import pMap from "p-map";
import { Pod } from "../kinds.ts";
import { findCondition, setCondition } from "../kube/conditions.ts";
import { isApiError, messageOf } from "../kube/errors.ts";
import { deepEqual } from "../kube/object.ts";
import type { Selector } from "../kube/selector.ts";
import type { Client } from "../runtime/client/types.ts";

export interface KubeletOptions {
  /** Default: every namespace. */
  namespace?: string;
  labels?: Selector;
  /** Whether a Pod should be ready. Asked again in every round. Default: all are. */
  ready?(pod: Pod): boolean;
  /** Leaves a Pod as it is for now, as a slow image pull would. */
  ignore?(pod: Pod): boolean;
  /** The least time between rounds. Default: 200. */
  intervalMs?: number;
  /** Told of a round that failed. The next round tries again. Default: prints it. */
  onError?(error: unknown): void;
}

export interface Kubelet {
  /** Resolves once its last write has been answered. */
  stop(): Promise<void>;
}

const WRITES_AT_ONCE = 20;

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
  const { namespace, labels, ready = () => true, ignore = () => false, intervalMs = 200 } = options;
  const { onError = (error) => console.error(`stand-in kubelet: ${messageOf(error)}`) } = options;
  const stopping = new AbortController();

  async function report(pod: Pod): Promise<void> {
    if (stopping.signal.aborted || !isRunnable(pod) || ignore(pod)) return;
    await reportPod(client, pod, ready(pod)).catch((error: unknown) => {
      if (!isApiError(error, "Conflict", "NotFound")) onError(error);
    });
  }

  async function run(): Promise<void> {
    while (!stopping.signal.aborted) {
      const started = Date.now();
      try {
        const pods = await client.list(Pod, { namespace, allNamespaces: !namespace, labels });
        const listMs = Date.now() - started;
        await pMap(pods, report, { concurrency: WRITES_AT_ONCE });
        // Listing many Pods is slow, and should not take most of the machine.
        await pause(Math.max(intervalMs, 2 * listMs));
      } catch (error) {
        onError(error);
        await pause(Math.max(intervalMs, 1000));
      }
    }
  }

  const pause = (ms: number) => sleep(ms, undefined, { signal: stopping.signal }).catch(() => {});
  const running = run();
  return {
    stop() {
      stopping.abort();
      return running;
    },
  };
}

/** Writes what the kubelet would report of a Pod, and gives whether that was a change. */
export async function reportPod(client: Client, pod: Pod, ready: boolean): Promise<boolean> {
  const status = runningStatus(pod, ready);
  if (!isRunnable(pod) || deepEqual({ ...pod.status, ...status }, pod.status)) return false;
  const metadata = { resourceVersion: pod.metadata.resourceVersion };
  await client.patch(Pod, pod, { metadata, status }, { subresource: "status" });
  return true;
}

function isRunnable({ metadata, spec, status }: Pod): boolean {
  return !metadata.deletionTimestamp && !spec?.nodeName && status?.phase !== "Succeeded" && status?.phase !== "Failed";
}

function runningStatus({ metadata, spec, status }: Pod, ready: boolean): Pod["status"] {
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
