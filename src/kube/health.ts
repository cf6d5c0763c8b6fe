import { findCondition } from "./conditions.ts";
import { type KubeObject, own } from "./object.ts";
import { groupOf } from "./owner.ts";

/** What kstatus calls Current, InProgress and Failed. An object that is being deleted is progressing. */
export type Health = "healthy" | "progressing" | "failed";

export interface HealthVerdict {
  health: Health;
  /** What it waits for, or why it failed. */
  message?: string | undefined;
}

interface Condition {
  type?: string;
  status?: string;
  reason?: string;
  message?: string;
}

type Count =
  | "replicas"
  | "updatedReplicas"
  | "currentReplicas"
  | "readyReplicas"
  | "availableReplicas"
  | "fullyLabeledReplicas"
  | "desiredNumberScheduled"
  | "currentNumberScheduled"
  | "updatedNumberScheduled"
  | "numberAvailable"
  | "numberReady";

/** The fields that the rules look at, whichever kind has them. */
interface Observed extends KubeObject {
  spec?: {
    replicas?: number;
    type?: string;
    clusterIP?: string;
    updateStrategy?: { type?: string; rollingUpdate?: { partition?: number } };
  };
  status?: Partial<Record<Count, number>> & {
    observedGeneration?: number;
    conditions?: Condition[];
    phase?: string;
    startTime?: string;
    currentRevision?: string;
    updateRevision?: string;
    containerStatuses?: { name: string; state?: { waiting?: { reason?: string } } }[];
  };
}

const HEALTHY: HealthVerdict = { health: "healthy" };

function progressing(message: string): HealthVerdict {
  return { health: "progressing", message };
}

function failed(message: string): HealthVerdict {
  return { health: "failed", message };
}

/** Whether an object has reached the state that its spec asks for, by the rules of kstatus (kubernetes-sigs/cli-utils). */
export function healthOf(object: KubeObject): HealthVerdict {
  const { metadata, status } = object as Observed;
  if (metadata.deletionTimestamp) return progressing("it is being deleted");
  const observed = status?.observedGeneration;
  if (typeof observed === "number" && metadata.generation !== undefined && observed !== metadata.generation) {
    return progressing(`its controller has seen generation ${observed}, not yet ${metadata.generation}`);
  }
  const reconciling = condition(object, "Reconciling", "True");
  if (reconciling) return progressing(describe(reconciling));
  const stalled = condition(object, "Stalled", "True");
  if (stalled) return failed(describe(stalled));
  const rule = own(RULES, `${groupOf(object.apiVersion)}/${object.kind}`) ?? readiness;
  return rule(object);
}

/** The condition of this type, if it has this status. A custom resource's `conditions` can have any shape. */
function condition({ status }: Observed, type: string, wanted: string): Condition | undefined {
  const found = findCondition(Array.isArray(status?.conditions) ? status.conditions.filter(Boolean) : [], type);
  return found?.status === wanted ? found : undefined;
}

function describe({ type, status, reason, message }: Condition): string {
  return [reason, message].filter(Boolean).join(": ") || `${type} is ${status}`;
}

function readiness(object: Observed): HealthVerdict {
  const unready = condition(object, "Ready", "False") ?? condition(object, "Ready", "Unknown");
  return unready ? progressing(describe(unready)) : HEALTHY;
}

/** The first of these counts that is below `wanted`. Each comes with the word for what it counts. */
function shortfall(
  object: Observed,
  wanted: number,
  counts: Partial<Record<Count, string>>,
): HealthVerdict | undefined {
  for (const [field, word] of Object.entries(counts)) {
    const count = object.status?.[field as Count] ?? 0;
    if (count < wanted) return progressing(`${count} of ${wanted} Pods are ${word}`);
  }
  return undefined;
}

function surplus({ spec, status }: Observed): HealthVerdict | undefined {
  const extra = (status?.replicas ?? 0) - (spec?.replicas ?? 1);
  return extra > 0 ? progressing(`${extra} old Pods have yet to end`) : undefined;
}

function deployment(object: Observed): HealthVerdict {
  const progress = condition(object, "Progressing", "False");
  if (progress?.reason === "ProgressDeadlineExceeded") return failed(describe(progress));
  const wanted = object.spec?.replicas ?? 1;
  const waiting =
    shortfall(object, wanted, { replicas: "created", updatedReplicas: "updated" }) ??
    surplus(object) ??
    shortfall(object, wanted, { availableReplicas: "available", readyReplicas: "ready" });
  if (waiting) return waiting;
  if (condition(object, "Progressing", "True")?.reason !== "NewReplicaSetAvailable") {
    return progressing("its new ReplicaSet is not available yet");
  }
  return condition(object, "Available", "True") ? HEALTHY : progressing("it is not available yet");
}

function statefulSet(object: Observed): HealthVerdict {
  const { replicas: wanted = 1, updateStrategy } = object.spec ?? {};
  // Its Pods change only when somebody deletes them, so there is nothing to wait for.
  if (updateStrategy?.type === "OnDelete") return HEALTHY;
  const waiting = shortfall(object, wanted, { replicas: "created", readyReplicas: "ready" }) ?? surplus(object);
  if (waiting) return waiting;
  const partition = updateStrategy?.rollingUpdate?.partition;
  if (partition !== undefined) return shortfall(object, wanted - partition, { updatedReplicas: "updated" }) ?? HEALTHY;
  const switched = object.status?.currentRevision === object.status?.updateRevision;
  return (
    shortfall(object, wanted, { currentReplicas: "current" }) ??
    (switched ? HEALTHY : progressing("its Pods are moving to a new revision"))
  );
}

function daemonSet(object: Observed): HealthVerdict {
  const { observedGeneration, desiredNumberScheduled } = object.status ?? {};
  // A new DaemonSet's status is all zeros, which would otherwise pass.
  if (observedGeneration === undefined || desiredNumberScheduled === undefined) {
    return progressing("its controller has not seen it yet");
  }
  const counts = {
    currentNumberScheduled: "scheduled",
    updatedNumberScheduled: "updated",
    numberAvailable: "available",
    numberReady: "ready",
  };
  return shortfall(object, desiredNumberScheduled, counts) ?? HEALTHY;
}

function replicaSet(object: Observed): HealthVerdict {
  const failure = condition(object, "ReplicaFailure", "True");
  if (failure) return progressing(describe(failure));
  const counts = { fullyLabeledReplicas: "labelled", availableReplicas: "available", readyReplicas: "ready" };
  return shortfall(object, object.spec?.replicas ?? 1, counts) ?? surplus(object) ?? HEALTHY;
}

function pod(object: Observed): HealthVerdict {
  const { phase = "Pending", containerStatuses = [] } = object.status ?? {};
  if (phase === "Succeeded" || (phase === "Running" && condition(object, "Ready", "True"))) return HEALTHY;
  if (phase === "Failed") return failed("the Pod has failed");
  const crashing = containerStatuses.find(({ state }) => state?.waiting?.reason === "CrashLoopBackOff");
  if (crashing) return failed(`its container ${crashing.name} keeps crashing`);
  const unscheduled = condition(object, "PodScheduled", "False");
  return progressing(unscheduled ? describe(unscheduled) : `it is ${phase}, and not ready`);
}

function job(object: Observed): HealthVerdict {
  const failure = condition(object, "Failed", "True");
  if (failure) return failed(describe(failure));
  // A Job may be meant to run for a long time, so one that has started counts as healthy.
  return condition(object, "Complete", "True") || object.status?.startTime
    ? HEALTHY
    : progressing("it has not started");
}

function definition(object: Observed): HealthVerdict {
  const clash = condition(object, "NamesAccepted", "False");
  if (clash) return failed(describe(clash));
  return condition(object, "Established", "True") ? HEALTHY : progressing("it is not established yet");
}

const RULES: Record<string, (object: Observed) => HealthVerdict> = {
  "apps/Deployment": deployment,
  "apps/StatefulSet": statefulSet,
  "apps/DaemonSet": daemonSet,
  "apps/ReplicaSet": replicaSet,
  "batch/Job": job,
  "apiextensions.k8s.io/CustomResourceDefinition": definition,
  "/Pod": pod,
  "/PersistentVolumeClaim": ({ status }) => (status?.phase === "Bound" ? HEALTHY : progressing("it is not bound")),
  "/Service": ({ spec }) =>
    spec?.type === "LoadBalancer" && !spec.clusterIP ? progressing("it has no cluster IP") : HEALTHY,
};
