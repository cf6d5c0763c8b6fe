// A task is a Job or a Pod that is meant to end.
import { findCondition } from "../../kube/conditions.ts";
import { isRecord, type KubeObject } from "../../kube/object.ts";
import { groupKindOf, type KindName, type ObjectManifest } from "./manifest.ts";

interface Task extends KubeObject {
  status?: { phase?: string; ready?: number; conditions?: { type: string; status: string }[] };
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
export function isAtWork(task: Task): boolean {
  const { ready = 0, conditions } = task.status ?? {};
  return !outcomeOf(task) && (ready > 0 || findCondition(conditions, "Ready")?.status === "True");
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
