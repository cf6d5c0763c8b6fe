import { readFile } from "node:fs/promises";
import type { RequestOptions } from "node:https";
import { isIPv6 } from "node:net";
import { dirname, join, resolve } from "node:path";
import type { KubeConfig } from "@kubernetes/client-node/dist/config.js";
import { messageOf } from "../kube/errors.ts";
import { checkedBundle } from "./outside.ts";

export interface CredentialSource {
  /** Default: the Pod's service account. */
  kubeconfig?: string | undefined;
  context?: string | undefined;
}

export interface Access {
  server: URL;
  headers: Record<string, string>;
  tls: Pick<RequestOptions, "ca" | "cert" | "key" | "servername" | "rejectUnauthorized">;
  proxy: string | undefined;
}

const SERVICE_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount";
const REREAD_MS = 60_000;
const PLUGIN_TIMEOUT_MS = 60_000;

/**
 * Gives the current way in to the API server, read again each minute. Pass one that was `rejected` to have it read
 * again now. Only one reading runs at a time, since it may start a credential plugin.
 */
export function createCredentials({ kubeconfig, context }: CredentialSource): (rejected?: Access) => Promise<Access> {
  let config: KubeConfig | undefined;
  let current: { access: Access; until: number } | undefined;
  let reading: Promise<Access> | undefined;

  async function read(afresh: boolean): Promise<Access> {
    if (kubeconfig === undefined) return readServiceAccount();
    // A plugin's token is cached inside its KubeConfig, until it expires.
    if (afresh || !config?.getCurrentUser()?.exec) config = await loadConfig(kubeconfig, context);
    const cluster = config.getCurrentCluster();
    if (!cluster) throw new Error("no cluster");
    const options: RequestOptions & { headers: Record<string, string> } = { headers: {} };
    const timeout = AbortSignal.timeout(PLUGIN_TIMEOUT_MS);
    await new Promise<void>((done, fail) => {
      timeout.onabort = () => fail(new Error("the kubeconfig's credential plugin did not answer"));
      config?.applyToHTTPSOptions(options).then(done, (cause: unknown) => {
        fail(new Error(`cannot sign in with the kubeconfig ${kubeconfig}`, { cause }));
      });
    });
    const { headers, auth, ca, cert, key, servername, rejectUnauthorized } = options;
    if (auth) headers.Authorization = `Basic ${Buffer.from(auth).toString("base64")}`;
    if (headers.Authorization) headers.Authorization = headers.Authorization.trim();
    if (ca) checkedBundle(String(ca), `the certificate authority in ${kubeconfig}`);
    const tls = { ca, cert, key, servername, rejectUnauthorized };
    return { server: new URL(cluster.server), headers, tls, proxy: cluster.proxyUrl };
  }

  return async (rejected) => {
    const afresh = rejected !== undefined && rejected === current?.access;
    if (current && !afresh && Date.now() < current.until) return current.access;
    reading ??= read(afresh)
      .then((access) => {
        current = { access, until: Date.now() + REREAD_MS };
        return access;
      })
      .finally(() => {
        reading = undefined;
      });
    return reading;
  };
}

/** Three facts, for which a Pod need not hold client-node and its sign-in methods in memory. */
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

async function loadConfig(kubeconfig: string, context: string | undefined): Promise<KubeConfig> {
  // The package's index would load every generated client, which the relay does not use.
  const { KubeConfig } = await import("@kubernetes/client-node/dist/config.js");
  const config = new KubeConfig();
  try {
    config.loadFromString(await readKubeconfig(kubeconfig));
    config.makePathsAbsolute(dirname(kubeconfig));
    const names = config.getContexts().map(({ name }) => name);
    const name = context ?? (config.getCurrentContext() || (names.length === 1 ? names[0] : undefined));
    if (!name || !names.includes(name)) {
      throw new Error(
        `it has no ${name ? `context "${name}"` : "current context"}; its contexts are: ${names.join(", ") || "none"}`,
      );
    }
    config.setCurrentContext(name);
    if (!config.getCurrentCluster()) throw new Error(`context "${name}" names a cluster that the file does not have`);
    return config;
  } catch (error) {
    // A parser's message goes on to quote the file, which holds credentials.
    throw new Error(`cannot use the kubeconfig ${kubeconfig}: ${messageOf(error).split("\n")[0]}`);
  }
}

/** The file as JSON, in the form that client-node reads. */
async function readKubeconfig(file: string): Promise<string> {
  const { parse } = await import("yaml");
  const document = parse(decodeText(await readFile(file)), { merge: true, logLevel: "error" }) as {
    users?: { user?: { tokenFile?: string; token?: string } }[];
  } | null;
  if (typeof document !== "object" || document === null) throw new Error("it is empty, or not a kubeconfig");
  // kubectl spells it tokenFile, which client-node does not know.
  for (const { user } of document.users ?? []) {
    if (user?.tokenFile)
      Object.assign(user, {
        "auth-provider": { name: "tokenFile", config: { tokenFile: resolve(dirname(file), user.tokenFile) } },
      });
  }
  return JSON.stringify(document);
}

/** PowerShell's `>` writes UTF-16, and Notepad a byte order mark. */
export function decodeText(bytes: Uint8Array): string {
  return new TextDecoder(bytes[0] === 0xff ? "utf-16le" : bytes[0] === 0xfe ? "utf-16be" : "utf-8").decode(bytes);
}
