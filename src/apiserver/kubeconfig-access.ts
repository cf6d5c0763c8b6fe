// Turns a kubeconfig's context into a way in to its API server, with kubectl's rules for which key wins.
import { validateHeaderValue } from "node:http";
import { resolve } from "node:path";
import { createSecureContext } from "node:tls";
import { readText } from "../files/text.ts";
import { messageOf } from "../kube/errors.ts";
import type { Access } from "./access.ts";
import { providerToken } from "./auth-provider.ts";
import { checkedBundle } from "./certificates.ts";
import { type PluginCredential, runPlugin } from "./exec-plugin.ts";
import { type ClusterEntry, chooseContext, type Located, type UserEntry } from "./kubeconfig.ts";

const PLUGIN_EXTENSION = "client.authentication.k8s.io/exec";

/**
 * Gives a function that reads the kubeconfig and the files that it names. A plugin's credential is kept until it
 * expires, the entries that led to it change, or `afresh` is set.
 */
export function kubeconfigReader(paths: string, context: string | undefined): (afresh: boolean) => Promise<Access> {
  let kept: { request: string; credential: PluginCredential } | undefined;

  const keptOrNew: typeof runPlugin = async (plugin, cluster) => {
    const request = JSON.stringify([plugin, cluster]);
    if (kept?.request !== request || (kept.credential.expiresAt ?? Number.POSITIVE_INFINITY) <= Date.now())
      kept = { request, credential: await runPlugin(plugin, cluster) };
    return kept.credential;
  };

  return async (afresh) => {
    if (afresh) kept = undefined;
    const { cluster, user } = await chooseContext(paths, context).catch((cause: unknown) => {
      throw new Error(`cannot use the kubeconfig ${paths}: ${messageOf(cause)}`);
    });
    return accessTo(cluster, user, keptOrNew).catch((cause: unknown) => {
      throw new Error(`cannot sign in with the kubeconfig ${paths}: ${messageOf(cause)}`);
    });
  };
}

async function accessTo(
  cluster: Located<ClusterEntry>,
  user: Located<UserEntry>,
  askPlugin: typeof runPlugin,
): Promise<Access> {
  const insecure = cluster.entry["insecure-skip-tls-verify"];
  const ca = fileOrData(cluster, "certificate-authority");
  if (ca !== undefined) checkedBundle(ca, "its certificate authority");
  if (ca !== undefined && insecure)
    throw new Error("the cluster has both a certificate-authority and insecure-skip-tls-verify; remove one");
  const proxy = checkedProxy(cluster.entry["proxy-url"]);
  const own = clientCertificateOf(user);
  const server = serverUrl(cluster.entry.server);
  const impersonation = impersonationHeaders(user.entry);

  const exec = user.entry.exec ?? user.entry["auth-provider"]?.config?.exec;
  let authorization = await authorizationOf(user);
  let fromPlugin: PluginCredential = {};
  // kubectl runs the plugin only for a user who has no other credential.
  if (exec && !authorization && !own) {
    fromPlugin = await askPlugin({ entry: exec, folder: user.folder }, describedForPlugin(cluster.entry, ca));
    authorization = fromPlugin.token && `Bearer ${fromPlugin.token}`;
  }
  if (authorization && server.protocol === "http:" && !insecure)
    throw new Error("the cluster's server is plain http://, over which credentials need insecure-skip-tls-verify");
  const { cert, key } = own ?? fromPlugin;
  if (cert) checkKeyPair(cert, key);
  const headers = { ...(authorization && { Authorization: authorization }), ...impersonation };
  for (const [name, value] of Object.entries(headers)) validateHeaderValue(name, String(value));
  const tls = {
    ca,
    cert,
    key,
    servername: cluster.entry["tls-server-name"],
    rejectUnauthorized: insecure ? false : undefined,
  };
  return { server, headers, tls, proxy, expiresAt: fromPlugin.expiresAt };
}

/** PEM text that an entry gives either as a path under `key`, or as base64 under `key-data`. */
function fileOrData<Key extends string>(
  { entry, folder }: Located<Partial<Record<NoInfer<Key> | `${NoInfer<Key>}-data`, string | undefined>>>,
  key: Key,
): string | undefined {
  const file = entry[key];
  const data = entry[`${key}-data` as const];
  if (file && data) throw new Error(`it has both ${key} and ${key}-data; remove one`);
  if (data?.includes("-----BEGIN")) throw new Error(`${key}-data holds PEM text, and must hold it in base64`);
  if (data) return Buffer.from(data, "base64").toString();
  return file ? readText(resolve(folder, file), `its ${key}`) : undefined;
}

function clientCertificateOf(user: Located<UserEntry>): { cert: string; key: string } | undefined {
  const cert = fileOrData(user, "client-certificate");
  if (cert === undefined) return undefined;
  const key = fileOrData(user, "client-key");
  if (key === undefined) throw new Error("the user has a client-certificate and no client-key");
  return { cert: checkedBundle(cert, "its client-certificate"), key };
}

/** Otherwise each request would fail as if the API server were away. */
function checkKeyPair(cert: string, key: string | undefined): void {
  try {
    createSecureContext({ cert, key });
  } catch (cause) {
    throw new Error("the client-key is not the unencrypted PEM key of the client-certificate", { cause });
  }
}

function serverUrl(server: string): URL {
  const url = URL.parse(server);
  if (!url || !/^https?:$/.test(url.protocol))
    throw new Error("the cluster's server must begin with https:// or http://");
  if (url.username) throw new Error("the cluster's server has a user name in it; give the user a token instead");
  return url;
}

function checkedProxy(address: string | undefined): string | undefined {
  if (address === undefined || /^(https?|socks5):$/.test(URL.parse(address)?.protocol ?? "")) return address;
  throw new Error("the cluster's proxy-url must begin with http://, https:// or socks5://");
}

async function authorizationOf({ entry, folder }: Located<UserEntry>): Promise<string | undefined> {
  const { username, password, "auth-provider": provider } = entry;
  if (provider && entry.exec) throw new Error("the user has both exec and auth-provider; remove one");
  const tokenFile = entry.tokenFile ?? entry["token-file"] ?? provider?.config?.tokenFile;
  const token = tokenFile ? tokenFromFile(resolve(folder, tokenFile), entry.token) : entry.token?.trim();
  if (token && (username || password))
    throw new Error("the user has both a token and a username or password; remove one");
  if (token) return `Bearer ${token}`;
  if (username) return `Basic ${Buffer.from(`${username}:${password ?? ""}`).toString("base64")}`;
  return provider && !provider.config?.exec ? `Bearer ${await providerToken(provider)}` : undefined;
}

/** The file wins, and the `token` beside it serves while the file cannot be read. */
function tokenFromFile(file: string, spare: string | undefined): string {
  try {
    const token = readText(file, "its tokenFile").trim();
    if (!token) throw new Error(`its tokenFile ${file} is empty`);
    return token;
  } catch (error) {
    if (spare) return spare.trim();
    throw error;
  }
}

function impersonationHeaders(user: UserEntry): Access["headers"] {
  const { as, "as-uid": uid, "as-groups": groups = [], "as-user-extra": extras = {} } = user;
  if (!as) {
    if (!uid && groups.length === 0 && Object.keys(extras).length === 0) return {};
    throw new Error("the user has as-uid, as-groups or as-user-extra, which need `as` too");
  }
  // Node sends each character of a header as one byte, and the API server reads those as UTF-8.
  const bytes = (value: string): string => Buffer.from(value).toString("latin1");
  const headers: Access["headers"] = { "Impersonate-User": bytes(as) };
  if (uid) headers["Impersonate-Uid"] = bytes(uid);
  if (groups.length > 0) headers["Impersonate-Group"] = groups.map(bytes);
  for (const [name, values] of Object.entries(extras)) {
    const escaped = encodeURIComponent(name).replaceAll("(", "%28").replaceAll(")", "%29");
    if (values.length > 0) headers[`Impersonate-Extra-${escaped}`] = values.map(bytes);
  }
  return headers;
}

function describedForPlugin(cluster: ClusterEntry, ca: string | undefined): object {
  return {
    server: cluster.server,
    "tls-server-name": cluster["tls-server-name"],
    "insecure-skip-tls-verify": cluster["insecure-skip-tls-verify"] || undefined,
    "certificate-authority-data": ca && Buffer.from(ca).toString("base64"),
    "proxy-url": cluster["proxy-url"],
    "disable-compression": cluster["disable-compression"] || undefined,
    config: cluster.extensions?.find(({ name }) => name === PLUGIN_EXTENSION)?.extension ?? null,
  };
}
