// What `join` and `leave` find of an earlier installation, in the cluster and in the Worker.
import type { KubeObject } from "../../kube/object.ts";
import type { ClusterView } from "../../protocol/admin/views.ts";
import { type AdminClient, Refusal, v1 } from "../admin/client.ts";
import { labels, NAME } from "../manifests/objects.ts";
import { byOwner, plainAddress, WEBHOOK_KINDS, type WebhookConfiguration } from "./registered-webhooks.ts";
import type { JoinSettings } from "./settings.ts";
import type { Named, TargetCluster } from "./target.ts";

/** The annotation of the relay's Deployment that holds its `JoinSettings`, as JSON. */
export const SETTINGS = "outrigger.dev/join-settings";
export const MANAGED = { "app.kubernetes.io/managed-by": "outrigger" };

export interface RelayWorkload extends KubeObject {
  spec: {
    template: {
      spec: {
        serviceAccountName?: string;
        containers: { args?: string[] }[];
        volumes?: { name: string; configMap?: { name: string }; secret?: { secretName: string } }[];
      };
    };
  };
  status?: {
    replicas?: number;
    updatedReplicas?: number;
    observedGeneration?: number;
    conditions?: { type: string; message?: string }[];
  };
}

export function deploymentIn(namespace: string): Named {
  return { apiVersion: "apps/v1", kind: "Deployment", metadata: { namespace, name: NAME } };
}

export interface Installed {
  enrolled: ClusterView | undefined;
  deployment: RelayWorkload | undefined;
  /** That of `kube-system`, which stands for the cluster. */
  uid: string | undefined;
}

/** Throws unless the id and the kubeconfig mean the same cluster, so that a slip in either changes nothing. */
export async function findInstalled(
  admin: AdminClient,
  target: TargetCluster,
  id: string,
  namespace: string,
): Promise<Installed> {
  const enrolled = await findEnrolled(admin, id);
  const system = await target.get({ apiVersion: "v1", kind: "Namespace", metadata: { name: "kube-system" } });
  const uid = system?.metadata.uid;
  if (enrolled?.uid !== undefined && enrolled.uid !== uid) {
    throw new Error(
      `${id} is bound to another cluster than the one in this kubeconfig. Check the id and the context; if this cluster replaces that one, run \`outrigger cluster rebind ${id} --uid ${uid}\` first`,
    );
  }

  const deployment = await target.get<RelayWorkload>(deploymentIn(namespace));
  const release = deployment?.metadata.annotations?.["meta.helm.sh/release-name"];
  if (release) throw new Error(`the relay in ${namespace} belongs to the Helm release ${release}: use helm for it`);
  const [other] = deployment ? valuesOf(deployment, "--cluster") : [];
  if (deployment && other !== id) {
    throw new Error(
      `the relay in the namespace ${namespace} is that of ${other}, not of ${id}. Check the id and the context; a second relay needs a --namespace of its own`,
    );
  }
  return { enrolled, deployment, uid };
}

/** Every relay of this id in the cluster, in any namespace, and whatever installed it. */
export async function relaysOf(target: TargetCluster, id: string): Promise<RelayWorkload[]> {
  const type = { apiVersion: "apps/v1", kind: "Deployment" };
  const all = await target.list<RelayWorkload>(type, { "app.kubernetes.io/name": NAME });
  return all.filter((one) => valuesOf(one, "--cluster").includes(id));
}

export function argumentsOf(workload: RelayWorkload | undefined): string[] {
  return workload?.spec.template.spec.containers.flatMap((container) => container.args ?? []) ?? [];
}

export function valuesOf(workload: RelayWorkload, flag: string): string[] {
  return argumentsOf(workload).flatMap((arg) => (arg.startsWith(`${flag}=`) ? arg.slice(flag.length + 1) : []));
}

export async function findEnrolled(admin: AdminClient, id: string): Promise<ClusterView | undefined> {
  return admin.call(v1.clusters[":id"].$get, { param: { id } }).catch((error: unknown) => {
    if (error instanceof Refusal && error.status === 404) return undefined;
    throw error;
  });
}

/** The roles, bindings and bundles of the relay in `namespace`. These are the objects whose names vary. */
export async function rolesAndBundles(target: TargetCluster, namespace: string): Promise<Named[]> {
  const lists = await Promise.all(
    ["ClusterRoleBinding", "RoleBinding", "ClusterRole", "Role"].map((kind) =>
      target.list({ apiVersion: "rbac.authorization.k8s.io/v1", kind }, labels, { metadataOnly: true }),
    ),
  );
  const bundles = await target.list({ apiVersion: "v1", kind: "ConfigMap" }, labels, { namespace, metadataOnly: true });
  // A relay in another namespace has the same labels.
  const roles = lists.flat().filter(({ metadata }) => metadata.name.split(":")[1] === namespace);
  return [...roles, ...bundles];
}

/** What was given to the `join` that made this Deployment, if one did. */
export function settingsOf(deployment: RelayWorkload): JoinSettings | undefined {
  const text = deployment.metadata.annotations?.[SETTINGS];
  return text === undefined ? undefined : (JSON.parse(text) as JoinSettings);
}

/** Where the webhooks that were registered with this relay may call its Worker. */
export function addressesIn(deployment: RelayWorkload | undefined): (string | undefined)[] {
  return deployment ? [...valuesOf(deployment, "--worker-url"), settingsOf(deployment)?.webhookUrl] : [];
}

/** Outrigger's webhook configurations: those that call one of these addresses as this cluster, and the others. */
export async function webhookConfigurations(
  target: TargetCluster,
  id: string,
  addresses: readonly (string | undefined)[],
): Promise<Record<"own" | "others", (Named & WebhookConfiguration)[]>> {
  const lists = await Promise.all(WEBHOOK_KINDS.map((kind) => target.list<WebhookConfiguration>(kind, MANAGED)));
  const known = addresses.flatMap((url) => (url ? plainAddress(url) : []));
  return byOwner(lists.flat(), ({ address = "", cluster }) => cluster === id && known.includes(address));
}
