import type { ApiServer } from "../../apiserver/api-server.ts";
import { messageOf } from "../../kube/errors.ts";
import { formatKey, type KubeObject, type ObjectKey } from "../../kube/object.ts";
import type { ClusterView } from "../../protocol/admin/views.ts";
import { parseCredential } from "../../protocol/signing.ts";
import type { AdminClient } from "../admin/client.ts";
import type { Finding } from "../inspect/findings.ts";
import { refusalOf } from "../join/enrolment.ts";
import type { TargetFlags } from "../join/target.ts";

export interface ClusterSideFlags extends TargetFlags {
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
  const { openTarget } = await import("../join/target.ts");
  const target = await openTarget(installation);
  const { api } = target;
  try {
    const { namespace = "outrigger", name = "outrigger-relay" } = installation.secret ?? {};
    const found = [await checkIdentity(api, cluster), await checkSecret(api, client, cluster, { namespace, name })];
    if (installation.operator === undefined) return found;
    const { checkOperator } = await import("./operator.ts");
    return [...found, ...(await checkOperator(target, cluster, installation.operator, namespace))];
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
    const refusal = await refusalOf(client, id, await parseCredential(atob(data.credential)));
    if (refusal) throw new Error(String(refusal.body.error));
    return { level: "ok", check, message: `the Worker accepts the credential in ${formatKey(key)}` };
  } catch (error) {
    const fix = `\`outrigger cluster rotate ${id}\` prints a new credential, and the command that stores it`;
    return { level: "fail", check, message: `${formatKey(key)}: ${messageOf(error)}`, fix };
  }
}
