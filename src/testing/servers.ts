import { get } from "node:https";
import type { Binaries } from "./binaries.ts";
import { readAuthority, writeCredentials } from "./credentials.ts";
import { startEtcd } from "./etcd.ts";
import { reservePort } from "./ports.ts";
import type { Process, Sandbox } from "./processes.ts";
import type { Teardown } from "./teardown.ts";

/** etcd and the API server of a control plane. The API server's certificate and key are in the sandbox's directory. */
export interface Servers {
  readonly url: string;
  readonly ca: string;
  readonly adminToken: string;
  readonly etcdUrl: string;
  killApiServer(): Promise<void>;
  startApiServer(): Promise<void>;
  backUpEtcd(): Promise<void>;
  restoreEtcd(): Promise<void>;
}

export interface ServersOptions extends Pick<Teardown, "defer"> {
  binaries: Binaries;
  apiServerArgs: readonly string[];
  progress(line: string): void;
}

const API_SERVER_ARGS = [
  "--bind-address=127.0.0.1",
  "--advertise-address=127.0.0.1",
  // The endpoint reconciler refuses a loopback address.
  "--endpoint-reconciler-type=none",
  "--service-cluster-ip-range=10.96.0.0/16",
  // Otherwise a webhook or an APIService that names a Service is called at its cluster IP, on the user's own network.
  "--enable-aggregator-routing=true",
  "--authorization-mode=RBAC",
  // Some distributions turn this on, so generated RBAC has to satisfy it.
  "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
  "--allow-privileged=true",
  "--profiling=false",
];

export function goEnvironment(): NodeJS.ProcessEnv {
  return {
    // Go's collector takes much of the start-up time, so trade some memory for it.
    GOGC: "300",
    ...process.env,
    // A call to a Service would otherwise leave this machine through the user's proxy.
    NO_PROXY: `.svc,${process.env.NO_PROXY || process.env.no_proxy || ""}`,
  };
}

export async function startServers(sandbox: Sandbox, options: ServersOptions): Promise<Servers> {
  const { binaries, apiServerArgs, progress, defer } = options;
  async function nextPort(): Promise<number> {
    const { port, release } = await reservePort();
    // A port is freed only once the processes that use it have ended.
    defer(() => sandbox.close().finally(release));
    return port;
  }

  progress("Starting etcd");
  const etcd = await startEtcd(sandbox, binaries.etcd, await nextPort(), await nextPort());

  progress("Starting kube-apiserver");
  const port = await nextPort();
  const url = `https://127.0.0.1:${port}`;
  const { adminToken, args: credentialArgs } = await writeCredentials(sandbox.directory);
  const args = [...API_SERVER_ARGS, ...credentialArgs, `--secure-port=${port}`, `--etcd-servers=${etcd.url}`];
  let apiServer: Process | undefined;
  const killApiServer = async (): Promise<void> => apiServer?.kill();
  const startApiServer = async (): Promise<void> => {
    if (!apiServer?.running)
      apiServer = sandbox.spawn(binaries.apiServer, [...args, ...apiServerArgs], goEnvironment());
    await apiServer.waitUntil(async () => {
      const server = { url, adminToken, ca: await readAuthority(sandbox.directory) };
      // Readiness does not wait for the default namespace.
      return (await serves(server, "/readyz")) && serves(server, "/api/v1/namespaces/default");
    });
  };
  await startApiServer();

  return {
    url,
    ca: await readAuthority(sandbox.directory),
    adminToken,
    etcdUrl: etcd.url,
    killApiServer,
    startApiServer,
    backUpEtcd: etcd.backUp,
    async restoreEtcd() {
      await killApiServer();
      await etcd.restore();
      await startApiServer();
    },
  };
}

/** Whether the API server answers an administrator's GET with 200. */
export function serves(
  { url, ca, adminToken }: Pick<Servers, "url" | "ca" | "adminToken">,
  path: string,
): Promise<boolean> {
  return new Promise((resolve, reject) => {
    const headers = { authorization: `Bearer ${adminToken}` };
    get(url + path, { ca, headers, agent: false, signal: AbortSignal.timeout(10_000) }, (response) => {
      response.resume();
      resolve(response.statusCode === 200);
    }).on("error", reject);
  });
}
