import { parseHeader } from "../../flags/headers.ts";
import { recordNamespaceOf } from "../../placements/relay/consent.ts";
import { explainingRules, placementRules } from "../../placements/relay/install.ts";
import { cut } from "../../protocol/frames.ts";
import type { Grant } from "../../protocol/manifest.ts";
import { type PolicyRule, relayRules } from "../../protocol/rbac.ts";
import { limitArguments } from "../../relay/command/limits.ts";
import { NODE_FLAGS } from "../../relay/node-flags.ts";
import { NONROOT_RULE, picksUser } from "./openshift.ts";
import { NODE_IMAGE, type RelayBundle, relayBundle } from "./relay-bundle.ts";
import { schedulingOf } from "./scheduling.ts";
import type { RelaySettings } from "./settings.ts";

export interface RelayObject {
  apiVersion: string;
  kind: string;
  metadata: { name: string; namespace?: string | undefined; annotations?: object };
  [field: string]: unknown;
}

export const NAME = "outrigger-relay";
const RBAC = "rbac.authorization.k8s.io";
const MOUNTS = "/etc/outrigger";
export const labels = { "app.kubernetes.io/name": NAME, "app.kubernetes.io/instance": NAME };

/** The labels are the Deployment's selector, which an upgrade cannot change. */
function metadataOf({ namespace, helmRelease = NAME }: RelaySettings) {
  const name = `${helmRelease.replace(/-relay$/, "")}-relay`;
  return { name, namespace, labels: { ...labels, "app.kubernetes.io/instance": name } };
}

export function accountObjects(settings: RelaySettings, grants: readonly Grant[]): RelayObject[] {
  const { watchNamespace: namespaces = [], readOnly = false, placementKind = [], placementNamespace } = settings;
  const account = metadataOf(settings);
  const scoped = namespaces.length > 0;
  const rules = relayRules(grants, { scoped, readOnly });
  const bound = boundRole.bind(undefined, account);
  const placed = [
    ...placementRules(placementKind, readOnly),
    ...(readOnly ? [] : explainingRules(placementKind, scoped)),
  ];
  const records = recordNamespaceOf({ placementNamespace, namespaces });
  const forPlacements = [
    ...(scoped ? [] : bound("ClusterRole", placed, undefined, ":placements")),
    ...namespaces.flatMap((where) => bound("Role", placed, where, ":placements")),
    ...bound("Role", placementRules(["configmaps"], readOnly), records, ":placement-records"),
  ];
  return [
    { apiVersion: "v1", kind: "ServiceAccount", metadata: account },
    ...bound("ClusterRole", rules.cluster),
    ...namespaces.flatMap((where) => bound("Role", rules.namespace, where)),
    ...(settings.acceptPlacementsFrom ? forPlacements : []),
  ];
}

function boundRole(
  account: RelayObject["metadata"],
  kind: string,
  rules: PolicyRule[],
  where?: string,
  suffix = "",
): RelayObject[] {
  // Roles lie outside the relay's namespace, and must not clash with those of a relay in another.
  const name = `${account.name}:${account.namespace}${suffix}`;
  const metadata = { ...account, name, namespace: where };
  const subjects = [{ kind: "ServiceAccount", name: account.name, namespace: account.namespace }];
  return [
    { apiVersion: `${RBAC}/v1`, kind, metadata, rules },
    { apiVersion: `${RBAC}/v1`, kind: `${kind}Binding`, metadata, roleRef: { apiGroup: RBAC, kind, name }, subjects },
  ];
}

export async function workloadObjects(settings: RelaySettings): Promise<RelayObject[]> {
  const metadata = metadataOf(settings);
  const bundle = settings.image ? undefined : bundleObject(metadata, await relayBundle());
  const { labels } = metadata;
  const selector = { matchLabels: labels };
  // Objects that are made unseen must do for every cluster. The chart knows this role by the end of its name.
  const mayBeRefused = bundle && picksUser(settings) === undefined;
  return [
    ...(mayBeRefused ? boundRole(metadata, "Role", [NONROOT_RULE], settings.namespace, ":openshift") : []),
    ...(bundle ? [bundle] : []),
    {
      apiVersion: "apps/v1",
      kind: "Deployment",
      metadata,
      spec: {
        replicas: 2,
        selector,
        strategy: { rollingUpdate: { maxUnavailable: 0, maxSurge: 1 } },
        template: { metadata: { labels }, spec: podSpec(settings, bundle?.metadata.name) },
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
function bundleObject(metadata: RelayObject["metadata"], { digest, data, binaryData }: RelayBundle): RelayObject {
  // A client-side apply would copy it into an annotation, for which it is too large.
  const annotations = { "argocd.argoproj.io/sync-options": "ServerSideApply=true" };
  return {
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { ...metadata, name: `${metadata.name}-${digest}`, annotations },
    immutable: true,
    data,
    binaryData,
  };
}

/** `bundle` names the ConfigMap that holds the relay, unless the image does. */
function podSpec(settings: RelaySettings, bundle: string | undefined): object {
  const { image, nodeImage, pullSecret, proxy, proxyBypass } = settings;
  const { name, labels } = metadataOf(settings);
  const { args, volumes: named } = commandLine(settings);
  const volumes = bundle ? [...named, { name: "bundle", configMap: { name: bundle } }] : named;
  const { resources, ...scheduling } = schedulingOf(settings);
  const user = bundle && !picksUser(settings) ? { runAsUser: 65532, runAsGroup: 65532 } : {};
  const env = Object.entries({ HTTPS_PROXY: proxy, NO_PROXY: proxyBypass }).flatMap(([name, value]) =>
    value ? [{ name, value }] : [],
  );
  const probe = (path: string): object => ({ httpGet: { path, port: "metrics" }, timeoutSeconds: 5 });
  return {
    serviceAccountName: name,
    automountServiceAccountToken: settings.kubeconfigSecret ? false : undefined,
    // Longer than a write in flight can take.
    terminationGracePeriodSeconds: 45,
    enableServiceLinks: false,
    securityContext: { runAsNonRoot: true, ...user, seccompProfile: { type: "RuntimeDefault" } },
    ...scheduling,
    topologySpreadConstraints: [
      {
        maxSkew: 1,
        topologyKey: "kubernetes.io/hostname",
        whenUnsatisfiable: "ScheduleAnyway",
        labelSelector: { matchLabels: labels },
      },
    ],
    imagePullSecrets: pullSecret?.map((name) => ({ name })),
    containers: [
      {
        name: "relay",
        image: image || nodeImage || NODE_IMAGE,
        command: bundle ? ["node", ...NODE_FLAGS, `${MOUNTS}/bundle/start.mjs`] : undefined,
        args,
        env: env.length > 0 ? env : undefined,
        ports: [{ name: "metrics", containerPort: 8080 }],
        readinessProbe: { ...probe("/readyz"), periodSeconds: 5 },
        livenessProbe: { ...probe("/healthz"), periodSeconds: 10, failureThreshold: 6 },
        resources,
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
function commandLine(given: RelaySettings): { args: string[]; volumes: { name: string }[] } {
  const volumes: { name: string }[] = [];
  const mount = (name: string, source: object): string => {
    volumes.push({ name, ...source });
    return `${MOUNTS}/${name}`;
  };
  // Naming the key makes a missing one an event on the Pod, before anything starts.
  const only = (key: string): object[] => [{ key, path: key }];
  const certificate = (volume: string, name: string): string =>
    `${mount(volume, { configMap: { name, items: only("ca.crt") } })}/ca.crt`;
  const secret = (volume: string, secretName: string, items?: object[]): string =>
    mount(volume, { secret: { secretName, items } });
  const {
    watchNamespace = [],
    relayHeader = [],
    allowOrigin = [],
    headersSecret,
    caConfigMap,
    kubeconfigSecret,
  } = given;

  const args = [
    `--worker-url=${given.url}`,
    `--cluster=${given.cluster}`,
    `--credential-file=${secret("credential", given.secret, only("credential"))}/credential`,
    "--listen=:8080",
    ...watchNamespace.map((name) => `--namespace=${name}`),
    ...limitArguments(given),
    ...relayHeader.map((line) => `--header=${parseHeader(line, "--relay-header").join(": ")}`),
    headersSecret && `--headers-from=${secret("headers", headersSecret)}`,
    caConfigMap && `--ca-file=${certificate("ca", caConfigMap)}`,
    ...allowOrigin.map((text, i) => {
      const [origin, name] = cut(text, "=");
      return `--allow-origin=${origin}${name && `=${certificate(`origin-${i}`, name)}`}`;
    }),
    kubeconfigSecret && `--kubeconfig=${secret("kubeconfig", kubeconfigSecret)}/kubeconfig`,
  ];
  return { args: args.filter((arg): arg is string => Boolean(arg)), volumes };
}
