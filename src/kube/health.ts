import { isBuiltIn } from "./built-in.ts";
import { byConvention, readiness } from "./health-conventions.ts";
import { OPERATOR_RULES } from "./health-operators.ts";
import { type ObservedPod, podHealth } from "./health-pods.ts";
import {
  type Condition,
  condition,
  conditionsOf,
  describe,
  failed,
  HEALTHY,
  type HealthVerdict,
  isStale,
  outdated,
  progressing,
} from "./health-verdict.ts";
import { type KubeObject, own } from "./object.ts";
import { groupOf } from "./owner.ts";

export type { Health, HealthVerdict } from "./health-verdict.ts";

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
    paused?: boolean;
    suspend?: boolean;
    progressDeadlineSeconds?: number;
    type?: string;
    clusterIP?: string;
    updateStrategy?: { type?: string; rollingUpdate?: { partition?: number } };
  };
  status?: Partial<Record<Count, number>> & {
    observedGeneration?: number;
    conditions?: Condition[];
    phase?: string;
    currentRevision?: string;
    updateRevision?: string;
  };
}

/** With this `progressDeadlineSeconds`, a Deployment has no condition `Progressing`. */
const NO_DEADLINE = 2 ** 31 - 1;

/**
 * Their status is about other things, and can stay bad or out of date for good: an autoscaler with no metrics, a budget
 * whose Pods cannot be counted. An APIService may need a hook that runs only once the rest is healthy.
 */
const NOT_AWAITED = [
  "autoscaling/HorizontalPodAutoscaler",
  "policy/PodDisruptionBudget",
  "apiregistration.k8s.io/APIService",
];

/** Whether an object has been seen to reach the state that its spec asks for. The rules build on those of kstatus. */
export function healthOf(object: KubeObject): HealthVerdict {
  const group = groupOf(object.apiVersion);
  const id = `${group}/${object.kind}`;
  if (NOT_AWAITED.includes(id) && !object.metadata.deletionTimestamp) return HEALTHY;
  const early = outdated(object);
  if (early) return early;
  const reconciling = condition(object, "Reconciling", "True");
  if (reconciling && !isStale(object, reconciling.observedGeneration)) return progressing(describe(reconciling));
  const stalled = condition(object, "Stalled", "True");
  if (stalled && !isStale(object, stalled.observedGeneration)) return failed(describe(stalled));
  const rule = own(RULES, id) ?? own(OPERATOR_RULES, id) ?? own(OPERATOR_RULES, group);
  return (rule ?? (isBuiltIn({ group }) ? readiness : byConvention))(object);
}

/** Whether a status says nothing yet, beyond what a CRD's defaults put there. */
export function lacksStatus(object: KubeObject): boolean {
  const { conditions: _, ...others } = (object as Observed).status ?? {};
  return Object.keys(others).length === 0 && conditionsOf(object).every(({ status }) => status === "Unknown");
}

/** When an object was made or last changed by an apply, to the second. */
export function lastAppliedAt({ metadata }: KubeObject): number {
  const applies = metadata.managedFields?.filter(({ operation, subresource }) => operation === "Apply" && !subresource);
  const times = [metadata.creationTimestamp, ...(applies ?? []).map(({ time }) => time)];
  return Math.max(0, ...times.map((time) => Date.parse(time ?? "") || 0));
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
  return extra > 0 ? progressing(`${extra} old ${extra > 1 ? "Pods have" : "Pod has"} yet to end`) : undefined;
}

function deployment(object: Observed): HealthVerdict {
  const progress = condition(object, "Progressing", "False");
  const refusal = condition(object, "ReplicaFailure", "True");
  // After an undo the condition stays, under the new generation, until a Pod has come or gone.
  const isOfEarlierSpec = Date.parse(progress?.lastUpdateTime ?? "") <= lastAppliedAt(object);
  if (progress?.reason === "ProgressDeadlineExceeded" && !isOfEarlierSpec) {
    return failed([progress, ...(refusal ? [refusal] : [])].map(describe).join(": "));
  }
  const wanted = object.spec?.replicas ?? 1;
  const waiting =
    shortfall(object, wanted, { replicas: "created", updatedReplicas: "updated" }) ??
    surplus(object) ??
    shortfall(object, wanted, { availableReplicas: "available", readyReplicas: "ready" });
  const { paused, progressDeadlineSeconds } = object.spec ?? {};
  if (waiting && paused) return progressing(`it is paused, and ${waiting.message}`);
  if (waiting) return refusal ? progressing(`${waiting.message}: ${describe(refusal)}`) : waiting;
  const reportsProgress = !paused && progressDeadlineSeconds !== NO_DEADLINE;
  if (reportsProgress && condition(object, "Progressing", "True")?.reason !== "NewReplicaSetAvailable") {
    return progressing("its new ReplicaSet is not available yet");
  }
  return condition(object, "Available", "True") ? HEALTHY : progressing("it is not available yet");
}

/** Whether a workload has old Pods that are replaced only when somebody deletes them. Waiting would change nothing. */
function awaitsDeletions({ spec, status }: Observed, updated: Count, all: Count): boolean {
  return spec?.updateStrategy?.type === "OnDelete" && (status?.[updated] ?? 0) < (status?.[all] ?? 0);
}

function statefulSet(object: Observed): HealthVerdict {
  const { replicas: wanted = 1, updateStrategy } = object.spec ?? {};
  if (awaitsDeletions(object, "updatedReplicas", "replicas")) return HEALTHY;
  const waiting = shortfall(object, wanted, { replicas: "created", readyReplicas: "ready" }) ?? surplus(object);
  if (waiting) return waiting;
  if (updateStrategy?.type === "OnDelete") return HEALTHY;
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
  if (awaitsDeletions(object, "updatedNumberScheduled", "currentNumberScheduled")) return HEALTHY;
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

function job(object: Observed): HealthVerdict {
  const failure = condition(object, "Failed", "True");
  if (failure) return failed(describe(failure));
  return condition(object, "Complete", "True") || object.spec?.suspend ? HEALTHY : progressing("it has not completed");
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
  "/Pod": (object) => podHealth(object as ObservedPod),
  "/PersistentVolumeClaim": ({ status }) => (status?.phase === "Bound" ? HEALTHY : progressing("it is not bound")),
  "/Service": ({ spec }) =>
    spec?.type === "LoadBalancer" && !spec.clusterIP ? progressing("it has no cluster IP") : HEALTHY,
};
