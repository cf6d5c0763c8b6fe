import type { Draft } from "../../index.ts";
import type { Container, PodTemplateSpec } from "../../kinds.ts";
import { CLUSTER_LABEL, GROUP, type Redkey, type RedkeySpec } from "./kinds.ts";

const ALL = ["get", "list", "watch", "create", "update", "patch", "delete"];

/** What Robin may do in its namespace. */
export const ROBIN_RULES = [
  { apiGroups: ["apps"], resources: ["statefulsets"], verbs: ALL },
  { apiGroups: [""], resources: ["services", "configmaps"], verbs: ALL },
  { apiGroups: [""], resources: ["pods"], verbs: ["get", "list", "watch", "delete"] },
  { apiGroups: [""], resources: ["persistentvolumeclaims"], verbs: ["list", "delete"] },
  { apiGroups: ["policy"], resources: ["poddisruptionbudgets"], verbs: ALL },
  { apiGroups: [""], resources: ["secrets"], verbs: ["get"] },
  { apiGroups: [GROUP], resources: ["redkeys"], verbs: ["get"] },
  { apiGroups: [GROUP], resources: ["redkeyconfigs"], verbs: ["get", "list", "watch"] },
  { apiGroups: [GROUP], resources: ["redkeyconfigs/status"], verbs: ["update", "patch"] },
];

export function robinName(redkey: Redkey): string {
  return `${redkey.metadata.name}-robin`;
}

export function baseLabels(redkey: Redkey): Record<string, string> {
  return { [CLUSTER_LABEL]: redkey.metadata.name, [`${GROUP}/component`]: "robin" };
}

/** The metadata of all four of Robin's objects. */
export function robinMetadata(redkey: Redkey, spec: RedkeySpec) {
  return { name: robinName(redkey), labels: { ...spec.labels, ...baseLabels(redkey) }, annotations: spec.annotations };
}

/** Robin's pod. Only the parts of `spec.robin.template` that are named here reach it. */
export function robinPod(redkey: Redkey, spec: RedkeySpec): Draft<PodTemplateSpec> {
  const { metadata, spec: pod } = spec.robin.template ?? {};
  return {
    metadata: {
      labels: { ...(unlessEmpty(metadata?.labels) ?? spec.labels), ...baseLabels(redkey) },
      annotations: unlessEmpty(metadata?.annotations) ?? spec.annotations,
    },
    spec: {
      serviceAccountName: robinName(redkey),
      nodeSelector: pod?.nodeSelector,
      tolerations: pod?.tolerations,
      affinity: pod?.affinity,
      securityContext: pod?.securityContext,
      imagePullSecrets: pod?.imagePullSecrets,
      priorityClassName: pod?.priorityClassName,
      topologySpreadConstraints: pod?.topologySpreadConstraints,
      volumes: pod?.volumes,
      containers: [robinContainer(redkey, spec, pod?.containers?.[0])],
    },
  };
}

function robinContainer({ metadata }: Redkey, { robin }: RedkeySpec, given: Partial<Container> = {}): Draft<Container> {
  const identity = [
    { name: "CLUSTER_NAME", value: metadata.name },
    { name: "NAMESPACE", value: metadata.namespace },
  ];
  // A Map keeps a name's first place and its last value, so Robin's identity both leads and wins.
  const env = new Map([...identity, ...(given.env ?? []), ...identity].map((variable) => [variable.name, variable]));
  return {
    name: "robin",
    image: given.image || robin.image,
    args: ["--cluster-name=$(CLUSTER_NAME)", "--namespace=$(NAMESPACE)"],
    ports: [{ name: "metrics", containerPort: 8080, protocol: "TCP" }],
    resources: given.resources?.limits || given.resources?.requests ? given.resources : robin.resources,
    env: [...env.values()],
    envFrom: given.envFrom,
    volumeMounts: given.volumeMounts,
    securityContext: given.securityContext,
  };
}

function unlessEmpty<T extends object>(map: T | undefined): T | undefined {
  return Object.keys(map ?? {}).length > 0 ? map : undefined;
}
