import { isBuiltIn } from "../../kube/built-in.ts";
import { groupOf } from "../../kube/owner.ts";
import { groupKindOf, type KindName } from "./manifest.ts";

const RBAC = "rbac.authorization.k8s.io";
const ADMISSION = "admissionregistration.k8s.io";
export const DEFINITION = "CustomResourceDefinition.apiextensions.k8s.io";
export const CLUSTER_ROLE = `ClusterRole.${RBAC}`;
/** Other objects need these, and are deleted with them. */
export const HOLDERS = ["Namespace", DEFINITION];
/** The built-in kinds that make Pods. */
export const WORKLOADS = ["Deployment.apps", "StatefulSet.apps", "DaemonSet.apps", "ReplicaSet.apps", "Job.batch"];
const API_SERVICE = "APIService.apiregistration.k8s.io";
const WEBHOOKS = [`MutatingWebhookConfiguration.${ADMISSION}`, `ValidatingWebhookConfiguration.${ADMISSION}`];
const GUARDS = [
  ...WEBHOOKS,
  `MutatingAdmissionPolicyBinding.${ADMISSION}`,
  `ValidatingAdmissionPolicyBinding.${ADMISSION}`,
];

/** The objects of one stage are applied together, after those of the stage before. `*` is every other kind. */
const STAGES = [
  HOLDERS,
  // What Pods need in order to be admitted and to start.
  [
    "ServiceAccount",
    "Secret",
    "ConfigMap",
    "ResourceQuota",
    "LimitRange",
    "PriorityClass.scheduling.k8s.io",
    "StorageClass.storage.k8s.io",
    "PersistentVolume",
    "NetworkPolicy.networking.k8s.io",
    `Role.${RBAC}`,
    CLUSTER_ROLE,
  ],
  // The API server lets only an all-powerful user bind a role that does not exist yet.
  [`RoleBinding.${RBAC}`, `ClusterRoleBinding.${RBAC}`, "Service", "PersistentVolumeClaim"],
  ["*"],
  // Until its server runs, one of these would block the writes that it covers.
  [...WEBHOOKS, API_SERVICE],
];
const STAGE_OF = new Map(STAGES.flatMap((kinds, stage) => kinds.map((kind) => [kind, stage])));

/** Splits items into the stages in which to apply them. */
export function inStages<T>(items: readonly T[], kindOf: (item: T) => KindName): T[][] {
  const stageOf = (item: T): number | undefined => STAGE_OF.get(groupKindOf(kindOf(item))) ?? STAGE_OF.get("*");
  return STAGES.map((_, stage) => items.filter((item) => stageOf(item) === stage));
}

/** Whether objects of this kind judge the writes of others. */
export function isGuard(kind: KindName): boolean {
  return GUARDS.includes(groupKindOf(kind));
}

/** Whether a CRD or an aggregated API defines this kind. */
export function isCustom(kind: KindName): boolean {
  return !isBuiltIn({ group: groupOf(kind.apiVersion) }) && ![DEFINITION, API_SERVICE].includes(groupKindOf(kind));
}

/**
 * The stages of removal. Custom resources go before the workloads that hold their finalizers and the APIService that
 * serves them. The rest go the other way than they came.
 */
export function inRemovalStages<T extends KindName>(items: readonly T[]): T[][] {
  const others = items.filter((item) => !isGuard(item) && !isCustom(item));
  return [items.filter(isGuard), items.filter(isCustom), ...inStages(others, (item) => item).reverse()];
}
