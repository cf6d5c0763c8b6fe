// A task is a Job or a Pod that is meant to end.
import { findCondition } from "../../kube/conditions.ts";
import { containersOf, type ObservedPod } from "../../kube/health-pods.ts";
import { resource } from "../../kube/kind.ts";
import { isRecord, type KubeObject } from "../../kube/object.ts";
import { type LabelSelector, requirementsOf } from "../../kube/selector.ts";
import { groupKindOf, type KindName, type ObjectManifest } from "./manifest.ts";
import { unlessRefused } from "./results.ts";
import type { SetView } from "./set-view.ts";

export const POD = resource("", "v1", "Pod", "pods", true);

export interface Task extends KubeObject {
  spec?: { selector?: LabelSelector };
  status?: ObservedPod["status"] & { ready?: number };
}

export function isJob(kind: KindName): boolean {
  return groupKindOf(kind) === "Job.batch";
}

export function isTask(kind: KindName): boolean {
  return isJob(kind) || groupKindOf(kind) === "Pod";
}

export function outcomeOf({ status }: Task): "succeeded" | "failed" | undefined {
  const holds = (type: string): boolean => findCondition(status?.conditions, type)?.status === "True";
  if (status?.phase === "Succeeded" || holds("Complete")) return "succeeded";
  return status?.phase === "Failed" || holds("Failed") ? "failed" : undefined;
}

/** Whether deleting it would cut its work short. One that cannot start is not at work, and might never end. */
export async function isAtWork(view: SetView, task: Task): Promise<boolean> {
  const runs = (pod: Task): boolean => containersOf(pod).some(({ state }) => state?.running);
  if (outcomeOf(task)) return false;
  if (!isJob(task)) return runs(task);
  // A Pod in its init containers is not ready. But that count is all there is if Pods may not be read.
  const where = { namespace: task.metadata.namespace, labels: requirementsOf(task.spec?.selector) };
  return (await unlessRefused(view.follow(POD, where, (pods) => pods.some(runs)))) ?? Boolean(task.status?.ready);
}

export function ttlOf(job: object): unknown {
  const { spec } = job as { spec?: unknown };
  return (isRecord(spec) ? spec.ttlSecondsAfterFinished : undefined) ?? undefined;
}

/** A Job gets its time to live once its outcome has been recorded. It could otherwise go before anybody had seen that. */
export function withoutTtl(job: ObjectManifest): ObjectManifest {
  if (ttlOf(job) === undefined) return job;
  const { ttlSecondsAfterFinished: _, ...spec } = job.spec as Record<string, unknown>;
  return { ...job, spec };
}
