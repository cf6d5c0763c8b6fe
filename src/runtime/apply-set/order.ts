import { groupKindOf, type ObjectRef } from "./manifest.ts";

const RBAC = "rbac.authorization.k8s.io";
const ADMISSION = "admissionregistration.k8s.io";
export const DEFINITION = "CustomResourceDefinition.apiextensions.k8s.io";

/** The objects of one stage are applied together, after those of the stage before. `*` is every other kind. */
const STAGES = [
  ["Namespace", DEFINITION],
  // What Pods need in order to be admitted and to start.
  [
    "ServiceAccount",
    "Secret",
    "ConfigMap",
    "ResourceQuota",
    "LimitRange",
    "PriorityClass.scheduling.k8s.io",
    "StorageClass.storage.k8s.io",
    "NetworkPolicy.networking.k8s.io",
    `Role.${RBAC}`,
    `ClusterRole.${RBAC}`,
  ],
  // The API server lets only an all-powerful user bind a role that does not exist yet.
  [`RoleBinding.${RBAC}`, `ClusterRoleBinding.${RBAC}`, "Service", "PersistentVolumeClaim"],
  ["*"],
  // Until its server runs, one of these would block the writes that it covers.
  [
    `MutatingWebhookConfiguration.${ADMISSION}`,
    `ValidatingWebhookConfiguration.${ADMISSION}`,
    "APIService.apiregistration.k8s.io",
  ],
];
const STAGE_OF = new Map(STAGES.flatMap((kinds, stage) => kinds.map((kind) => [kind, stage])));

/** Splits items into the stages in which to apply them. Removal goes the other way. */
export function inStages<T>(items: readonly T[], kindOf: (item: T) => Pick<ObjectRef, "apiVersion" | "kind">): T[][] {
  const stageOf = (item: T): number | undefined => STAGE_OF.get(groupKindOf(kindOf(item))) ?? STAGE_OF.get("*");
  return STAGES.map((_, stage) => items.filter((item) => stageOf(item) === stage));
}
