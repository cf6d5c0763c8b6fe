// The built-in kinds. Each name is both a kind and the type of its objects, and a bundle holds only those it imports.
// After naming another type here, run scripts/generate-api-types.ts.
import type * as api from "./kube/api-types.ts";
import { resource } from "./kube/kind.ts";
import type { KubeObject } from "./kube/object.ts";

export type {
  Affinity,
  Condition,
  Container,
  ContainerPort,
  ContainerStatus,
  DeploymentSpec,
  EnvFromSource,
  EnvVar,
  JobSpec,
  JSONSchemaProps,
  LocalObjectReference,
  NodeSelector,
  ObjectReference,
  PersistentVolumeClaimSpec,
  PodCondition,
  PodSecurityContext,
  PodSpec,
  PodStatus,
  PodTemplateSpec,
  PolicyRule,
  Probe,
  ResourceRequirements,
  Scale,
  SecurityContext,
  ServicePort,
  ServiceSpec,
  StatefulSetSpec,
  Subject,
  Taint,
  Toleration,
  TopologySpreadConstraint,
  Volume,
  VolumeMount,
} from "./kube/api-types.ts";

const NAMESPACED = true;
const CLUSTER = false;

export type ConfigMap = api.ConfigMap;
export const ConfigMap = /* @__PURE__ */ resource<ConfigMap>("", "v1", "ConfigMap", "configmaps", NAMESPACED);
export type Endpoints = api.Endpoints;
export const Endpoints = /* @__PURE__ */ resource<Endpoints>("", "v1", "Endpoints", "endpoints", NAMESPACED);
export type Event = api.Event;
export const Event = /* @__PURE__ */ resource<Event>("", "v1", "Event", "events", NAMESPACED);
export type LimitRange = api.LimitRange;
export const LimitRange = /* @__PURE__ */ resource<LimitRange>("", "v1", "LimitRange", "limitranges", NAMESPACED);
export type Namespace = api.Namespace;
export const Namespace = /* @__PURE__ */ resource<Namespace>("", "v1", "Namespace", "namespaces", CLUSTER);
export type Node = api.Node;
export const Node = /* @__PURE__ */ resource<Node>("", "v1", "Node", "nodes", CLUSTER);
export type PersistentVolume = api.PersistentVolume;
export const PersistentVolume = /* @__PURE__ */ resource<PersistentVolume>(
  "",
  "v1",
  "PersistentVolume",
  "persistentvolumes",
  CLUSTER,
);
export type PersistentVolumeClaim = api.PersistentVolumeClaim;
export const PersistentVolumeClaim = /* @__PURE__ */ resource<PersistentVolumeClaim>(
  "",
  "v1",
  "PersistentVolumeClaim",
  "persistentvolumeclaims",
  NAMESPACED,
);
export type Pod = api.Pod;
export const Pod = /* @__PURE__ */ resource<Pod>("", "v1", "Pod", "pods", NAMESPACED);
export type PodTemplate = api.PodTemplate;
export const PodTemplate = /* @__PURE__ */ resource<PodTemplate>("", "v1", "PodTemplate", "podtemplates", NAMESPACED);
export type ReplicationController = api.ReplicationController;
export const ReplicationController = /* @__PURE__ */ resource<ReplicationController>(
  "",
  "v1",
  "ReplicationController",
  "replicationcontrollers",
  NAMESPACED,
);
export type ResourceQuota = api.ResourceQuota;
export const ResourceQuota = /* @__PURE__ */ resource<ResourceQuota>(
  "",
  "v1",
  "ResourceQuota",
  "resourcequotas",
  NAMESPACED,
);
export type Secret = api.Secret;
/** Watches and write replies carry a Secret's metadata alone. Its data comes only from a read. */
export const Secret = /* @__PURE__ */ resource<Secret, KubeObject>("", "v1", "Secret", "secrets", NAMESPACED);
export type Service = api.Service;
export const Service = /* @__PURE__ */ resource<Service>("", "v1", "Service", "services", NAMESPACED);
export type ServiceAccount = api.ServiceAccount;
export const ServiceAccount = /* @__PURE__ */ resource<ServiceAccount>(
  "",
  "v1",
  "ServiceAccount",
  "serviceaccounts",
  NAMESPACED,
);

export type ControllerRevision = api.ControllerRevision;
export const ControllerRevision = /* @__PURE__ */ resource<ControllerRevision>(
  "apps",
  "v1",
  "ControllerRevision",
  "controllerrevisions",
  NAMESPACED,
);
export type DaemonSet = api.DaemonSet;
export const DaemonSet = /* @__PURE__ */ resource<DaemonSet>("apps", "v1", "DaemonSet", "daemonsets", NAMESPACED);
export type Deployment = api.Deployment;
export const Deployment = /* @__PURE__ */ resource<Deployment>("apps", "v1", "Deployment", "deployments", NAMESPACED);
export type ReplicaSet = api.ReplicaSet;
export const ReplicaSet = /* @__PURE__ */ resource<ReplicaSet>("apps", "v1", "ReplicaSet", "replicasets", NAMESPACED);
export type StatefulSet = api.StatefulSet;
export const StatefulSet = /* @__PURE__ */ resource<StatefulSet>(
  "apps",
  "v1",
  "StatefulSet",
  "statefulsets",
  NAMESPACED,
);

export type CronJob = api.CronJob;
export const CronJob = /* @__PURE__ */ resource<CronJob>("batch", "v1", "CronJob", "cronjobs", NAMESPACED);
export type Job = api.Job;
export const Job = /* @__PURE__ */ resource<Job>("batch", "v1", "Job", "jobs", NAMESPACED);

export type ClusterRole = api.ClusterRole;
export const ClusterRole = /* @__PURE__ */ resource<ClusterRole>(
  "rbac.authorization.k8s.io",
  "v1",
  "ClusterRole",
  "clusterroles",
  CLUSTER,
);
export type ClusterRoleBinding = api.ClusterRoleBinding;
export const ClusterRoleBinding = /* @__PURE__ */ resource<ClusterRoleBinding>(
  "rbac.authorization.k8s.io",
  "v1",
  "ClusterRoleBinding",
  "clusterrolebindings",
  CLUSTER,
);
export type Role = api.Role;
export const Role = /* @__PURE__ */ resource<Role>("rbac.authorization.k8s.io", "v1", "Role", "roles", NAMESPACED);
export type RoleBinding = api.RoleBinding;
export const RoleBinding = /* @__PURE__ */ resource<RoleBinding>(
  "rbac.authorization.k8s.io",
  "v1",
  "RoleBinding",
  "rolebindings",
  NAMESPACED,
);

export type Ingress = api.Ingress;
export const Ingress = /* @__PURE__ */ resource<Ingress>("networking.k8s.io", "v1", "Ingress", "ingresses", NAMESPACED);
export type IngressClass = api.IngressClass;
export const IngressClass = /* @__PURE__ */ resource<IngressClass>(
  "networking.k8s.io",
  "v1",
  "IngressClass",
  "ingressclasses",
  CLUSTER,
);
export type NetworkPolicy = api.NetworkPolicy;
export const NetworkPolicy = /* @__PURE__ */ resource<NetworkPolicy>(
  "networking.k8s.io",
  "v1",
  "NetworkPolicy",
  "networkpolicies",
  NAMESPACED,
);

export type PodDisruptionBudget = api.PodDisruptionBudget;
export const PodDisruptionBudget = /* @__PURE__ */ resource<PodDisruptionBudget>(
  "policy",
  "v1",
  "PodDisruptionBudget",
  "poddisruptionbudgets",
  NAMESPACED,
);

export type CSIDriver = api.CSIDriver;
export const CSIDriver = /* @__PURE__ */ resource<CSIDriver>(
  "storage.k8s.io",
  "v1",
  "CSIDriver",
  "csidrivers",
  CLUSTER,
);
export type CSINode = api.CSINode;
export const CSINode = /* @__PURE__ */ resource<CSINode>("storage.k8s.io", "v1", "CSINode", "csinodes", CLUSTER);
export type CSIStorageCapacity = api.CSIStorageCapacity;
export const CSIStorageCapacity = /* @__PURE__ */ resource<CSIStorageCapacity>(
  "storage.k8s.io",
  "v1",
  "CSIStorageCapacity",
  "csistoragecapacities",
  NAMESPACED,
);
export type StorageClass = api.StorageClass;
export const StorageClass = /* @__PURE__ */ resource<StorageClass>(
  "storage.k8s.io",
  "v1",
  "StorageClass",
  "storageclasses",
  CLUSTER,
);
export type VolumeAttachment = api.VolumeAttachment;
export const VolumeAttachment = /* @__PURE__ */ resource<VolumeAttachment>(
  "storage.k8s.io",
  "v1",
  "VolumeAttachment",
  "volumeattachments",
  CLUSTER,
);

export type Lease = api.Lease;
export const Lease = /* @__PURE__ */ resource<Lease>("coordination.k8s.io", "v1", "Lease", "leases", NAMESPACED);

export type HorizontalPodAutoscaler = api.HorizontalPodAutoscaler;
export const HorizontalPodAutoscaler = /* @__PURE__ */ resource<HorizontalPodAutoscaler>(
  "autoscaling",
  "v2",
  "HorizontalPodAutoscaler",
  "horizontalpodautoscalers",
  NAMESPACED,
);

export type EndpointSlice = api.EndpointSlice;
export const EndpointSlice = /* @__PURE__ */ resource<EndpointSlice>(
  "discovery.k8s.io",
  "v1",
  "EndpointSlice",
  "endpointslices",
  NAMESPACED,
);

export type PriorityClass = api.PriorityClass;
export const PriorityClass = /* @__PURE__ */ resource<PriorityClass>(
  "scheduling.k8s.io",
  "v1",
  "PriorityClass",
  "priorityclasses",
  CLUSTER,
);

export type RuntimeClass = api.RuntimeClass;
export const RuntimeClass = /* @__PURE__ */ resource<RuntimeClass>(
  "node.k8s.io",
  "v1",
  "RuntimeClass",
  "runtimeclasses",
  CLUSTER,
);

export type CertificateSigningRequest = api.CertificateSigningRequest;
export const CertificateSigningRequest = /* @__PURE__ */ resource<CertificateSigningRequest>(
  "certificates.k8s.io",
  "v1",
  "CertificateSigningRequest",
  "certificatesigningrequests",
  CLUSTER,
);

export type MutatingWebhookConfiguration = api.MutatingWebhookConfiguration;
export const MutatingWebhookConfiguration = /* @__PURE__ */ resource<MutatingWebhookConfiguration>(
  "admissionregistration.k8s.io",
  "v1",
  "MutatingWebhookConfiguration",
  "mutatingwebhookconfigurations",
  CLUSTER,
);
export type ValidatingAdmissionPolicy = api.ValidatingAdmissionPolicy;
export const ValidatingAdmissionPolicy = /* @__PURE__ */ resource<ValidatingAdmissionPolicy>(
  "admissionregistration.k8s.io",
  "v1",
  "ValidatingAdmissionPolicy",
  "validatingadmissionpolicies",
  CLUSTER,
);
export type ValidatingAdmissionPolicyBinding = api.ValidatingAdmissionPolicyBinding;
export const ValidatingAdmissionPolicyBinding = /* @__PURE__ */ resource<ValidatingAdmissionPolicyBinding>(
  "admissionregistration.k8s.io",
  "v1",
  "ValidatingAdmissionPolicyBinding",
  "validatingadmissionpolicybindings",
  CLUSTER,
);
export type ValidatingWebhookConfiguration = api.ValidatingWebhookConfiguration;
export const ValidatingWebhookConfiguration = /* @__PURE__ */ resource<ValidatingWebhookConfiguration>(
  "admissionregistration.k8s.io",
  "v1",
  "ValidatingWebhookConfiguration",
  "validatingwebhookconfigurations",
  CLUSTER,
);

export type CustomResourceDefinition = api.CustomResourceDefinition;
export const CustomResourceDefinition = /* @__PURE__ */ resource<CustomResourceDefinition>(
  "apiextensions.k8s.io",
  "v1",
  "CustomResourceDefinition",
  "customresourcedefinitions",
  CLUSTER,
);
