import type { ApiServer } from "../../apiserver/api-server.ts";
import { messageOf } from "../../kube/errors.ts";
import { formatKey, type KubeObject, type ObjectKey } from "../../kube/object.ts";
import type { ClusterView } from "../../protocol/admin/views.ts";
import { parseCredential, signedHeaders, TUNNEL_BODY } from "../../protocol/signing.ts";
import { type AdminClient, Refusal, v1 } from "../admin/client.ts";
import type { Finding } from "../inspect/findings.ts";

export interface ClusterSideFlags {
  kubeconfig?: string;
  context?: string;
  secret?: ObjectKey;
  operator?: string;
}

/** Looks from the cluster's side, which is the only way to tell why a relay is refused. */
export async function checkInstallation(
  client: AdminClient,
  cluster: ClusterView,
  installation: ClusterSideFlags,
): Promise<Finding[]> {
  if (!installation.kubeconfig) return [];
  const { connect } = await import("../../apiserver/api-server.ts");
  const api = await connect(installation);
  try {
    const { namespace = "outrigger", name = "outrigger-relay" } = installation.secret ?? {};
    const found = [await checkIdentity(api, cluster), await checkSecret(api, client, cluster, { namespace, name })];
    const { operator, kubeconfig, context } = installation;
    if (operator === undefined) return found;
    const { checkOperator } = await import("./operator.ts");
    return [...found, ...(await checkOperator(cluster, { operator, kubeconfig, context, namespace }))];
  } finally {
    await api.close();
  }
}

async function checkIdentity(api: ApiServer, { id, uid: pinned }: ClusterView): Promise<Finding> {
  const check = "identity";
  const { text } = await api.request({ path: "/api/v1/namespaces/kube-system" });
  const { uid } = (JSON.parse(text) as KubeObject).metadata;
  if (pinned === undefined) return { level: "ok", check, message: "the first relay to connect will pin it" };
  if (pinned === uid) return { level: "ok", check, message: `this is the cluster that ${id} is bound to` };
  return {
    level: "fail",
    check,
    message: `${id} is bound to another cluster (${pinned}), so this one's relay is refused`,
    fix: `if it replaces that cluster, \`outrigger cluster rebind ${id} --uid ${uid}\`; otherwise enrol it under an id of its own`,
  };
}

async function checkSecret(
  api: ApiServer,
  client: AdminClient,
  { id }: ClusterView,
  key: ObjectKey & { namespace: string },
): Promise<Finding> {
  const check = "secret";
  try {
    const path = `/api/v1/namespaces/${encodeURIComponent(key.namespace)}/secrets/${encodeURIComponent(key.name)}`;
    const { data } = JSON.parse((await api.request({ path })).text) as { data?: { credential?: string } };
    if (!data?.credential) throw new Error("it has no key named credential");
    const credential = await parseCredential(atob(data.credential));
    // The Worker checks the signature first, so a demand to upgrade means that it passed. No socket is opened.
    await client
      .call(v1.clusters[":id"].tunnel.$get, { param: { id } }, await signedHeaders(credential, TUNNEL_BODY))
      .catch((error: unknown) => {
        if (!(error instanceof Refusal)) throw error;
        if (error.status !== 426) throw new Error(String(error.body.error));
      });
    return { level: "ok", check, message: `the Worker accepts the credential in ${formatKey(key)}` };
  } catch (error) {
    const fix = `\`outrigger cluster rotate ${id}\` prints a new credential, and the command that stores it`;
    return { level: "fail", check, message: `${formatKey(key)}: ${messageOf(error)}`, fix };
  }
}
