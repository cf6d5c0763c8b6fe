import { CORE_TYPES } from "../go/core-types.ts";
import type { GoTypes } from "../go/form.ts";

/** A config's spec as upstream's operator and Robin hold it. A field that is not listed is written as it is given. */
export const CONFIG_TYPES: GoTypes = {
  ...CORE_TYPES,
  // They are built with a later k8s.io/api than the list above, which leaves out an empty time and has these fields.
  ObjectMeta:
    "name generateName namespace creationTimestamp:*Time labels:{}string annotations:{}string finalizers:[]string",
  Container: `${CORE_TYPES.Container} resizePolicy:[]any restartPolicyRules:[]any`,
  ResourceRequirements: `${CORE_TYPES.ResourceRequirements} claims:[]any`,
  PersistentVolumeClaimStatus: `${CORE_TYPES.PersistentVolumeClaimStatus} allocatedResources:{}Quantity`,
  PodAffinityTerm: `${CORE_TYPES.PodAffinityTerm} matchLabelKeys:[]string mismatchLabelKeys:[]string`,
  TopologySpreadConstraint: `${CORE_TYPES.TopologySpreadConstraint} matchLabelKeys:[]string`,

  ConfigSpec: `
    storage storageClassName image version redisConfig resources:*ResourceRequirements auth:Auth pdb:Pdb
    override:*Override robinConfig:*RobinConfig`,
  Auth: "secret",
  Pdb: "enabled:bool pdbSizeAvailable:IntOrString pdbSizeUnavailable:IntOrString",
  RobinConfig: "metrics:*RobinMetrics",
  RobinMetrics: "redisInfoKeys:[]string metricsLabels:{}string",
  Override: "statefulSet:*StatefulSet service:*Service",
  StatefulSet: "apiVersion kind metadata:ObjectMeta spec:*StatefulSetSpec",
  StatefulSetSpec: `
    selector:*LabelSelector serviceName podManagementPolicy template:*PartialPodTemplate
    volumeClaimTemplates:[]PersistentVolumeClaim`,
  PartialPodTemplate: "metadata:ObjectMeta spec:PartialPodSpec",
  PartialPodSpec: CORE_TYPES.PodSpec?.replace("containers:[]Container!", "containers:[]Container") ?? "",
  Service: "apiVersion kind metadata:ObjectMeta spec:*ServiceSpec",
  ServiceSpec: "ports:[]ServicePort selector:{}string clusterIP type publishNotReadyAddresses:bool",
  ServicePort: "name protocol port:int! targetPort:IntOrString nodePort:int",
};
