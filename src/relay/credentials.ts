import { readFile } from "node:fs/promises";
import type { RequestOptions } from "node:https";
import { dirname, resolve } from "node:path";
// The package's index would load every generated client, which the relay does not use.
import { KubeConfig } from "@kubernetes/client-node/dist/config.js";
import { messageOf } from "../kube/errors.ts";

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

const REREAD_MS = 60_000;
const PLUGIN_TIMEOUT_MS = 60_000;

/**
 * Gives the current way in to the API server, read again each minute. Pass one that was `rejected` to have it read
 * again now. Only one reading runs at a time, since it may start a credential plugin.
 */
export function createCredentials(source: CredentialSource): (rejected?: Access) => Promise<Access> {
  let config: KubeConfig | undefined;
  let current: { access: Access; until: number } | undefined;
  let reading: Promise<Access> | undefined;

  async function read(afresh: boolean): Promise<Access> {
    // A plugin's token is cached inside its KubeConfig, until it expires.
    if (afresh || !config?.getCurrentUser()?.exec) config = await loadConfig(source);
    const cluster = config.getCurrentCluster();
    if (!cluster) throw new Error("no cluster");
    const options: RequestOptions & { headers: Record<string, string> } = { headers: {} };
    const timeout = AbortSignal.timeout(PLUGIN_TIMEOUT_MS);
    await new Promise<void>((done, fail) => {
      timeout.onabort = () => fail(new Error("the kubeconfig's credential plugin did not answer"));
      config?.applyToHTTPSOptions(options).then(done, fail);
    });
    const { headers, auth, ca, cert, key, servername, rejectUnauthorized } = options;
    if (auth) headers.Authorization = `Basic ${Buffer.from(auth).toString("base64")}`;
    if (headers.Authorization) headers.Authorization = headers.Authorization.trim();
    const tls = { ca, cert, key, servername, rejectUnauthorized };
    current = {
      access: { server: new URL(cluster.server), headers, tls, proxy: cluster.proxyUrl },
      until: Date.now() + REREAD_MS,
    };
    return current.access;
  }

  return async (rejected) => {
    const afresh = rejected !== undefined && rejected === current?.access;
    if (current && !afresh && Date.now() < current.until) return current.access;
    reading ??= read(afresh).finally(() => {
      reading = undefined;
    });
    return reading;
  };
}

async function loadConfig({ kubeconfig, context }: CredentialSource): Promise<KubeConfig> {
  const config = new KubeConfig();
  if (kubeconfig === undefined) {
    if (!process.env.KUBERNETES_SERVICE_HOST) throw new Error("this is not a Pod: name a kubeconfig with --kubeconfig");
    config.loadFromCluster();
    return config;
  }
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
  const bytes = await readFile(file);
  // PowerShell's `>` writes UTF-16.
  const encoding = bytes[0] === 0xff ? "utf-16le" : bytes[0] === 0xfe ? "utf-16be" : "utf-8";
  const { parse } = await import("yaml");
  const document = parse(new TextDecoder(encoding).decode(bytes), { merge: true, logLevel: "error" }) as {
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
