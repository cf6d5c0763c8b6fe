import { recordNamespaceOf } from "../../placements/relay/consent.ts";
import { type PlacementConsent, placementArguments, placementRules } from "../../placements/relay/install.ts";
import type { Grant } from "../../protocol/manifest.ts";
import { type PolicyRule, relayRules } from "../../protocol/rbac.ts";
import { NODE_FLAGS } from "../../relay/node-flags.ts";
import { NODE_IMAGE, type RelayBundle, relayBundle } from "./relay-bundle.ts";

/** One relay's installation. For the same choices, deploy/chart gives the same objects. */
export interface Installation {
  namespace: string;
  workerUrl: string;
  cluster: string;
  /** An image of the relay. If it is empty, the relay runs from a ConfigMap, on `nodeImage`. */
  image: string;
  nodeImage: string | undefined;
  pullSecrets: readonly string[];
  secret: string;
  controllers: readonly string[];
  namespaces: readonly string[];
  readOnly: boolean;
  audit: boolean;
  allowQueries: boolean;
  placements: PlacementConsent;
  origins: readonly { origin: string; caConfigMap?: string | undefined }[];
  headers: Readonly<Record<string, string>>;
  headersSecret: string | undefined;
  caConfigMap: string | undefined;
  proxy: string | undefined;
  noProxy: string | undefined;
}

export const NAME = "outrigger-relay";
const RBAC = "rbac.authorization.k8s.io";
const MOUNTS = "/etc/outrigger";
export const labels = { "app.kubernetes.io/name": NAME, "app.kubernetes.io/instance": NAME };

export function accountObjects(
  {
    namespace,
    namespaces,
    readOnly,
    placements,
  }: Pick<Installation, "namespace" | "namespaces" | "readOnly"> & Partial<Pick<Installation, "placements">>,
  grants: readonly Grant[],
): object[] {
  const rules = relayRules(grants, { scoped: namespaces.length > 0, readOnly });
  const bound = (kind: string, rules: PolicyRule[], where?: string, suffix = ""): object[] => {
    const name = `${NAME}:${namespace}${suffix}`;
    const metadata = { name, namespace: where, labels };
    const subjects = [{ kind: "ServiceAccount", name: NAME, namespace }];
    return [
      { apiVersion: `${RBAC}/v1`, kind, metadata, rules },
      { apiVersion: `${RBAC}/v1`, kind: `${kind}Binding`, metadata, roleRef: { apiGroup: RBAC, kind, name }, subjects },
    ];
  };
  const forPlacements = ({ kinds, namespace: placementNamespace }: PlacementConsent): object[] => {
    const placed = placementRules(kinds, readOnly);
    const records = recordNamespaceOf({ placementNamespace, namespaces });
    return [
      ...(namespaces.length > 0 ? [] : bound("ClusterRole", placed, undefined, ":placements")),
      ...namespaces.flatMap((where) => bound("Role", placed, where, ":placements")),
      ...bound("Role", placementRules(["configmaps"], readOnly), records, ":placement-records"),
    ];
  };
  return [
    { apiVersion: "v1", kind: "ServiceAccount", metadata: { name: NAME, namespace, labels } },
    ...bound("ClusterRole", rules.cluster),
    ...namespaces.flatMap((where) => bound("Role", rules.namespace, where)),
    ...(placements?.acceptFrom.length ? forPlacements(placements) : []),
  ];
}

export async function workloadObjects(installation: Installation): Promise<object[]> {
  const bundle = installation.image ? undefined : bundleObject(installation.namespace, await relayBundle());
  const metadata = { name: NAME, namespace: installation.namespace, labels };
  const selector = { matchLabels: labels };
  return [
    ...(bundle ? [bundle] : []),
    {
      apiVersion: "apps/v1",
      kind: "Deployment",
      metadata,
      spec: {
        replicas: 2,
        selector,
        strategy: { rollingUpdate: { maxUnavailable: 0, maxSurge: 1 } },
        template: { metadata: { labels }, spec: podSpec(installation, bundle?.metadata.name) },
      },
    },
    {
      apiVersion: "policy/v1",
      kind: "PodDisruptionBudget",
      metadata,
      // Relays are not ready while the Worker is unreachable, and that must not block a drain.
      spec: { maxUnavailable: 1, unhealthyPodEvictionPolicy: "AlwaysAllow", selector },
    },
  ];
}

/** It is named for its content, so that another version of the relay rolls the Pods. */
function bundleObject(namespace: string, { digest, data, binaryData }: RelayBundle) {
  // A client-side apply would copy it into an annotation, for which it is too large.
  const annotations = { "argocd.argoproj.io/sync-options": "ServerSideApply=true" };
  return {
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { name: `${NAME}-${digest}`, namespace, labels, annotations },
    immutable: true,
    data,
    binaryData,
  };
}

/** `bundle` names the ConfigMap that holds the relay, unless the image does. */
function podSpec(installation: Installation, bundle: string | undefined): object {
  const { image, nodeImage = NODE_IMAGE, pullSecrets, proxy, noProxy } = installation;
  const { args, volumes: named } = commandLine(installation);
  const volumes = bundle ? [...named, { name: "bundle", configMap: { name: bundle } }] : named;
  // Node's own image would run as root.
  const user = bundle ? { runAsUser: 65532, runAsGroup: 65532 } : {};
  const env = Object.entries({ HTTPS_PROXY: proxy, NO_PROXY: noProxy }).flatMap(([name, value]) =>
    value ? [{ name, value }] : [],
  );
  const probe = (path: string): object => ({ httpGet: { path, port: "metrics" }, timeoutSeconds: 5 });
  return {
    serviceAccountName: NAME,
    // Longer than a write in flight can take.
    terminationGracePeriodSeconds: 45,
    enableServiceLinks: false,
    securityContext: { runAsNonRoot: true, ...user, seccompProfile: { type: "RuntimeDefault" } },
    topologySpreadConstraints: [
      {
        maxSkew: 1,
        topologyKey: "kubernetes.io/hostname",
        whenUnsatisfiable: "ScheduleAnyway",
        labelSelector: { matchLabels: labels },
      },
    ],
    imagePullSecrets: pullSecrets.length > 0 ? pullSecrets.map((name) => ({ name })) : undefined,
    containers: [
      {
        name: "relay",
        image: image || nodeImage,
        command: bundle ? ["node", ...NODE_FLAGS, `${MOUNTS}/bundle/start.mjs`] : undefined,
        args,
        env: env.length > 0 ? env : undefined,
        ports: [{ name: "metrics", containerPort: 8080 }],
        readinessProbe: { ...probe("/readyz"), periodSeconds: 5 },
        livenessProbe: { ...probe("/healthz"), periodSeconds: 10, failureThreshold: 6 },
        resources: { requests: { cpu: "50m", memory: "160Mi" }, limits: { memory: "1Gi" } },
        securityContext: {
          allowPrivilegeEscalation: false,
          readOnlyRootFilesystem: true,
          capabilities: { drop: ["ALL"] },
        },
        terminationMessagePolicy: "FallbackToLogsOnError",
        volumeMounts: volumes.map(({ name }) => ({ name, mountPath: `${MOUNTS}/${name}`, readOnly: true })),
      },
    ],
    volumes,
  };
}

/** The relay's arguments, and the volumes that hold the files they name. */
function commandLine(given: Installation): { args: string[]; volumes: { name: string }[] } {
  const volumes: { name: string }[] = [];
  const mount = (name: string, source: object): string => {
    volumes.push({ name, ...source });
    return `${MOUNTS}/${name}`;
  };
  // Naming the key makes a missing one an event on the Pod, before anything starts.
  const only = (key: string): object[] => [{ key, path: key }];
  const certificate = (volume: string, name: string): string =>
    `${mount(volume, { configMap: { name, items: only("ca.crt") } })}/ca.crt`;
  const credential = mount("credential", { secret: { secretName: given.secret, items: only("credential") } });

  const args = [
    `--worker-url=${given.workerUrl}`,
    `--cluster=${given.cluster}`,
    `--credential-file=${credential}/credential`,
    "--listen=:8080",
    ...given.controllers.map((name) => `--controller=${name}`),
    ...given.namespaces.map((name) => `--namespace=${name}`),
    given.readOnly && "--read-only",
    given.audit && "--audit",
    given.allowQueries && "--allow-queries",
    ...placementArguments(given.placements),
    ...Object.keys(given.headers)
      .sort()
      .map((name) => `--header=${name}: ${given.headers[name]}`),
    given.headersSecret && `--headers-from=${mount("headers", { secret: { secretName: given.headersSecret } })}`,
    given.caConfigMap && `--ca-file=${certificate("ca", given.caConfigMap)}`,
    ...given.origins.map(
      ({ origin, caConfigMap }, i) =>
        `--allow-origin=${origin}${caConfigMap ? `=${certificate(`origin-${i}`, caConfigMap)}` : ""}`,
    ),
  ];
  return { args: args.filter((arg): arg is string => Boolean(arg)), volumes };
}
