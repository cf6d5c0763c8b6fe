import { rename, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { ApiServer } from "../../src/apiserver/api-server.ts";
import { Secret, ServiceAccount } from "../../src/kinds.ts";
import type { Grant } from "../../src/protocol/manifest.ts";
import { BASE_RULES, rulesOf } from "../../src/protocol/rbac.ts";
import { directClient } from "../../src/testing/direct-client.ts";
import { applyManifests } from "../../src/testing/manifests.ts";
import { patiently } from "./patience.ts";

export interface Account {
  readonly kubeconfig: string;
  /** Replaces the token file, as the kubelet does, and revokes the token that was in it. */
  rotate(): Promise<void>;
}

/** The relay's service account, with only the permissions that the controllers declare. */
export async function createAccount(
  api: ApiServer,
  { directory, server, grants }: { directory: string; server: string; grants: Grant[] },
): Promise<Account> {
  const client = directClient(api);
  const metadata = { name: "relay", namespace: "kube-system" };
  const apiGroup = "rbac.authorization.k8s.io";
  const rbac = { apiVersion: `${apiGroup}/v1`, metadata: { name: "relay" } };
  await applyManifests(api, [
    { apiVersion: "v1", kind: "ServiceAccount", metadata },
    { ...rbac, kind: "ClusterRole", rules: [...BASE_RULES, ...rulesOf(grants)] },
    {
      ...rbac,
      kind: "ClusterRoleBinding",
      roleRef: { apiGroup, kind: "ClusterRole", name: "relay" },
      subjects: [{ kind: "ServiceAccount", ...metadata }],
    },
  ]);

  const tokenFile = join(directory, "relay-token");
  let revoke: (() => Promise<unknown>) | undefined;
  async function rotate(): Promise<void> {
    // A token that is bound to an object stops working when that object is deleted.
    const { anchor, token } = await patiently("a new token", async () => {
      const anchor = await client.create(Secret, { metadata: { namespace: "kube-system", generateName: "token-" } });
      const boundObjectRef = { apiVersion: "v1", kind: "Secret", name: anchor.metadata.name };
      const reply = await client.createSubresource(ServiceAccount, metadata, "token", {
        spec: { boundObjectRef, expirationSeconds: 86_400 },
      });
      return { anchor, token: (reply as { status: { token: string } }).status.token };
    });
    await writeFile(`${tokenFile}.new`, token, { mode: 0o600 });
    await rename(`${tokenFile}.new`, tokenFile);
    await revoke?.();
    revoke = () => patiently("the old token to be revoked", () => client.delete(Secret, anchor).then(() => true));
  }
  await rotate();

  const kubeconfig = join(directory, "relay-kubeconfig");
  const config = {
    // The gate speaks plain HTTP on loopback, over which a token is sent only with this flag.
    clusters: [{ name: "chaos", cluster: { server, "insecure-skip-tls-verify": true } }],
    users: [{ name: "relay", user: { tokenFile } }],
    contexts: [{ name: "chaos", context: { cluster: "chaos", user: "relay" } }],
  };
  await writeFile(kubeconfig, JSON.stringify(config));
  return { kubeconfig, rotate };
}
