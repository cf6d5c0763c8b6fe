// The kinds of the shipped controllers, as far as the conventions do not cover them. The rules read only what the
// upstream operators write too, so they hold whichever of the two runs in a cluster.

import { byConvention } from "./health-conventions.ts";
import {
  type Condition,
  type Conditioned,
  condition,
  conditionsOf,
  describe,
  failed,
  HEALTHY,
  type HealthVerdict,
  progressing,
} from "./health-verdict.ts";
import type { KubeObject } from "./object.ts";

const UNSEEN = progressing("its controller has not seen it yet");

/** For a kind that always gets this condition, so that its absence is never a sign of health. */
function awaiting(type: string): (object: Conditioned) => HealthVerdict {
  return (object) => (conditionsOf(object).some((one) => one.type === type) ? byConvention(object) : UNSEEN);
}

interface CollaSet extends KubeObject {
  spec?: {
    replicas?: number;
    paused?: boolean;
    updateStrategy?: { rollingUpdate?: { byPartition?: { partition?: number }; byLabel?: object } };
  };
  status?: Conditioned["status"] &
    Partial<Record<`${"updated" | "available" | "operating"}Replicas` | "replicas", number>>;
}

function collaSet(object: CollaSet): HealthVerdict {
  const { spec, status } = object;
  if (status?.observedGeneration === undefined) return UNSEEN;
  const errors = ["Managed", "Scale", "Update"].flatMap((type) => condition(object, type, "False") ?? []);
  const terminal = errors.find(({ type, reason }) => type === "Managed" || reason === "InvalidSpec");
  if (terminal) return failed(describe(terminal));

  const { replicas = 0, updatedReplicas = 0, availableReplicas = 0, operatingReplicas = 0 } = status;
  const wanted = spec?.replicas ?? 0;
  const { byLabel, byPartition } = spec?.updateStrategy?.rollingUpdate ?? {};
  // Pods that are behind the partition, or lack the label, stay as they are until somebody says otherwise.
  const due = byLabel ? 0 : wanted - (byPartition?.partition ?? 0);
  const waiting = [
    replicas !== wanted && `it has ${replicas} Pods, and wants ${wanted}`,
    updatedReplicas < due && `${updatedReplicas} of ${due} Pods are updated`,
    availableReplicas < wanted && `${availableReplicas} of ${wanted} Pods are available`,
    operatingReplicas > 0 && `${operatingReplicas} Pods are in an operation`,
  ].find(Boolean);
  if (!waiting) return HEALTHY;
  return progressing([spec?.paused ? `it is paused, and ${waiting}` : waiting, ...errors.map(describe)].join(": "));
}

interface PlanStatus {
  conditions?: Condition[];
  failedMigrations?: unknown[];
  invalidMigrations?: unknown[];
}

/** A plan moves nothing until a migration names it, so it is healthy when it is ready, and not when it has completed. */
function migrationPlan({ status = {} }: { status?: PlanStatus }): HealthVerdict {
  const { failedMigrations, invalidMigrations } = status;
  if (failedMigrations?.length) return failed(`${failedMigrations.length} of its migrations have failed`);
  const unready = condition({ status }, "Ready", "False") ?? condition({ status }, "Ready", "Unknown");
  if (unready) return progressing(describe(unready));
  if (invalidMigrations?.length) return progressing(`${invalidMigrations.length} of its migrations are invalid`);
  return Object.keys(status).some((field) => field !== "name") ? HEALTHY : UNSEEN;
}

interface MultiNamespacePlan extends KubeObject {
  spec?: { namespaces?: { name: string }[] };
  status?: { conditions?: Condition[]; namespaces?: (PlanStatus & { name: string })[] };
}

function multiNamespacePlan(object: MultiNamespacePlan): HealthVerdict {
  const outdated = condition(object, "OutdatedPlan", "True");
  if (outdated) return failed(describe(outdated));
  // The namespace may be yet to come.
  const invalid = condition(object, "InvalidNamespace", "True");
  if (invalid) return progressing(describe(invalid));
  const statuses = new Map(object.status?.namespaces?.map((status) => [status.name, status]));
  const unwell = (object.spec?.namespaces ?? []).flatMap(({ name }) => {
    const { health, message } = migrationPlan({ status: statuses.get(name) ?? {} });
    return health === "healthy" ? [] : { health, message: `the plan in ${name}: ${message}` };
  });
  return unwell.find(({ health }) => health === "failed") ?? unwell[0] ?? HEALTHY;
}

interface Gardened extends KubeObject {
  spec?: { seedName?: string };
  status?: Conditioned["status"] & {
    seedName?: string;
    constraints?: Condition[];
    lastOperation?: { type?: string; state?: string; description?: string };
  };
}

/** A Shoot or a Seed. Each of their conditions is `True` when all is well. */
function gardened(object: Gardened): HealthVerdict {
  const { spec, status } = object;
  if (!status?.observedGeneration && !status?.seedName) return UNSEEN;
  const { type, state = "Succeeded", description } = status.lastOperation ?? {};
  const operation = describe({ reason: `${type} is in the state ${state}`, message: description ?? "" });
  // Gardener tries again after `Error`, and has given up at `Failed`.
  if (state === "Failed") return failed(operation);
  if (spec?.seedName && status.seedName && spec.seedName !== status.seedName) {
    const obstacle = condition({ status: { conditions: status.constraints ?? [] } }, "ReadyForMigration", "False");
    return progressing(`it has yet to move to ${spec.seedName}${obstacle ? `: ${describe(obstacle)}` : ""}`);
  }
  if (state !== "Succeeded") return progressing(operation);
  const unwell = conditionsOf(object).find((one) => one.status !== "True");
  return unwell ? progressing(describe(unwell)) : HEALTHY;
}

/** By `group/Kind`, or by the group alone for all its kinds. */
export const OPERATOR_RULES: Record<string, (object: KubeObject) => HealthVerdict> = {
  "apps.kusionstack.io/CollaSet": collaSet,
  "core.gardener.cloud/Seed": gardened,
  "core.gardener.cloud/Shoot": gardened,
  "migrations.kubevirt.io/MultiNamespaceVirtualMachineStorageMigrationPlan": multiNamespacePlan,
  "migrations.kubevirt.io/VirtualMachineStorageMigrationPlan": (plan: Conditioned) => migrationPlan(plan),
  "openstack.k-orc.cloud": awaiting("Available"),
  "redkey.inditex.dev/Redkey": awaiting("Ready"),
};
