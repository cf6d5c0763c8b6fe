import { readFile } from "node:fs/promises";
import { isIPv6 } from "node:net";
import { join } from "node:path";
import type { Access } from "./access.ts";
import { checkedBundle } from "./certificates.ts";

export interface CredentialSource {
  /** A file, or a list of them as in KUBECONFIG. Default: the Pod's service account. */
  kubeconfig?: string | undefined;
  context?: string | undefined;
}

const SERVICE_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount";
const REREAD_MS = 60_000;

/**
 * Gives the current way in to the API server, read again each minute and when it expires. Pass one that was
 * `rejected` to have it read again now. Only one reading runs at a time, since it may start a credential plugin.
 */
export function createCredentials({ kubeconfig, context }: CredentialSource): (rejected?: Access) => Promise<Access> {
  let readKubeconfig: ((afresh: boolean) => Promise<Access>) | undefined;
  let current: { access: Access; rereadAt: number } | undefined;
  let reading: Promise<Access> | undefined;

  async function read(afresh: boolean): Promise<Access> {
    if (kubeconfig === undefined) return readServiceAccount();
    // Loaded late, so that a Pod does not hold a YAML parser in memory.
    readKubeconfig ??= (await import("./kubeconfig-access.ts")).kubeconfigReader(kubeconfig, context);
    return readKubeconfig(afresh);
  }

  return async (rejected) => {
    const afresh = rejected !== undefined && rejected === current?.access;
    const expired = (current?.access.expiresAt ?? Number.POSITIVE_INFINITY) <= Date.now();
    if (current && !afresh && !expired && performance.now() < current.rereadAt) return current.access;
    reading ??= read(afresh)
      .then((access) => {
        current = { access, rereadAt: performance.now() + REREAD_MS };
        return access;
      })
      .finally(() => {
        reading = undefined;
      });
    return reading;
  };
}

async function readServiceAccount(): Promise<Access> {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port = "443" } = process.env;
  if (!host) throw new Error("this is not a Pod: name a kubeconfig with --kubeconfig");
  const read = (name: string): Promise<string> =>
    readFile(join(process.env.OUTRIGGER_SERVICE_ACCOUNT_DIR || SERVICE_ACCOUNT, name), "utf8").catch((cause) => {
      throw new Error("cannot read the Pod's service account; is automountServiceAccountToken off?", { cause });
    });
  return {
    server: new URL(`https://${isIPv6(host) ? `[${host}]` : host}:${port}`),
    headers: { Authorization: `Bearer ${(await read("token")).trim()}` },
    tls: { ca: checkedBundle(await read("ca.crt"), "the service account's ca.crt") },
    proxy: undefined,
  };
}
