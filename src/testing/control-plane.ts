import { execFile } from "node:child_process";
import { access, constants, statfs } from "node:fs/promises";
import { get } from "node:https";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { findBinaries, WITHOUT_CONTROLLER_MANAGER } from "./binaries.ts";
import { readAuthority, writeCredentials, writeKubeconfig } from "./credentials.ts";
import { compactEtcd, startEtcd } from "./etcd.ts";
import { type PortReservation, reservePort } from "./ports.ts";
import { createSandbox, type Process } from "./processes.ts";

export interface ControlPlaneOptions {
  /**
   * Whether to run kube-controller-manager. By default it runs if it is installed, and `true` insists on it.
   * Its garbage collector looks for new kinds only every 30 s, so to have custom resources collected at once, pass
   * `"later"`, install the CRDs, and then call `startControllerManager()`.
   */
  controllerManager?: boolean | "later";
  /** More flags for kube-apiserver. They come last, so they override ours. */
  apiServerArgs?: string[];
  progress?: (line: string) => void;
}

export interface ControlPlane {
  readonly url: string;
  /** The path of a kubeconfig for an administrator. */
  readonly kubeconfig: string;
  /** Holds the data, the credentials and a log for each component. `stop()` removes it. */
  readonly directory: string;
  /** The API server's certificate authority, as PEM. */
  readonly ca: string;
  readonly etcdUrl: string;
  /** Whether kube-controller-manager runs or, with `"later"`, will run. */
  readonly hasControllerManager: boolean;
  /** Runs kubectl as the administrator and gives its standard output. */
  kubectl(...args: string[]): Promise<string>;
  /** Writes a kubeconfig that presents this bearer token and gives its path. */
  kubeconfigFor(token: string): Promise<string>;
  /** Does nothing if it already runs, or if `hasControllerManager` is false. */
  startControllerManager(): Promise<void>;
  /** Ends the API server with SIGKILL, as a crash would. */
  killApiServer(): Promise<void>;
  /** Starts the API server again, with the same port, certificate and data. */
  startApiServer(): Promise<void>;
  /**
   * Discards etcd's history. The API server's watch cache has a history of its own: for an old resource version to
   * get a 410, also restart the API server or run it with `--watch-cache=false`.
   */
  compact(): Promise<void>;
  stop(): Promise<void>;
}

const API_SERVER_ARGS = [
  "--bind-address=127.0.0.1",
  "--advertise-address=127.0.0.1",
  // The endpoint reconciler refuses a loopback address.
  "--endpoint-reconciler-type=none",
  "--service-cluster-ip-range=10.96.0.0/16",
  "--authorization-mode=RBAC",
  // Some distributions turn this on, so generated RBAC has to satisfy it.
  "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
  "--allow-privileged=true",
  "--profiling=false",
];

const CONTROLLER_MANAGER_ARGS = [
  "--controllers=garbagecollector,namespace,serviceaccount,pvc-protection",
  "--leader-elect=false",
  "--secure-port=0",
  "--kube-api-qps=1000",
  "--kube-api-burst=2000",
];

/**
 * Starts a throwaway Kubernetes control plane on loopback, with no nodes. Its processes and files go when `stop()` is
 * called or this process ends.
 */
export async function startControlPlane(options: ControlPlaneOptions = {}): Promise<ControlPlane> {
  const { progress = () => {}, controllerManager, apiServerArgs = [] } = options;
  const binaries = await findBinaries({ progress: options.progress });
  const managerBinary = controllerManager === false ? undefined : binaries.controllerManager;
  if (controllerManager !== false && !managerBinary) {
    if (controllerManager === true) throw new Error(WITHOUT_CONTROLLER_MANAGER);
    progress(WITHOUT_CONTROLLER_MANAGER);
  }

  const sandbox = createSandbox(await scratchSpace());
  const { directory } = sandbox;
  const reservations: PortReservation[] = [];
  const nextPort = async () => {
    const reservation = await reservePort();
    reservations.push(reservation);
    return reservation.port;
  };
  const stop = async () => {
    await sandbox.close();
    for (const reservation of reservations.splice(0)) reservation.release();
  };
  // Go's collector takes much of the start-up time, so trade some memory for it.
  const env = { GOGC: "300", ...process.env };

  try {
    progress("Starting etcd");
    const etcdUrl = await startEtcd(sandbox, binaries.etcd, await nextPort(), await nextPort());

    progress("Starting kube-apiserver");
    const port = await nextPort();
    const url = `https://127.0.0.1:${port}`;
    const { adminToken, args: credentialArgs } = await writeCredentials(directory);
    const serves = async (path: string) => isOk(url + path, await readAuthority(directory), adminToken);
    const args = [...API_SERVER_ARGS, ...credentialArgs, `--secure-port=${port}`, `--etcd-servers=${etcdUrl}`];
    let apiServer: Process | undefined;
    const startApiServer = async () => {
      if (!apiServer?.running) apiServer = sandbox.spawn(binaries.apiServer, [...args, ...apiServerArgs], env);
      // Readiness does not wait for the default namespace.
      await apiServer.waitUntil(async () => (await serves("/readyz")) && serves("/api/v1/namespaces/default"));
    };
    await startApiServer();

    const ca = await readAuthority(directory);
    const kubeconfigFor = (token: string) => writeKubeconfig(directory, { url, ca, token });
    const kubeconfig = await kubeconfigFor(adminToken);

    let manager: Process | undefined;
    const startControllerManager = async () => {
      if (!managerBinary) return;
      if (!manager?.running) {
        progress("Starting kube-controller-manager");
        manager = sandbox.spawn(managerBinary, [...CONTROLLER_MANAGER_ARGS, `--kubeconfig=${kubeconfig}`], env);
      }
      // It serves no health check here, so wait for its first piece of work.
      await manager.waitUntil(() => serves("/api/v1/namespaces/default/serviceaccounts/default"));
    };
    if (controllerManager !== "later") await startControllerManager();

    const kubectlArgs = [`--kubeconfig=${kubeconfig}`, `--cache-dir=${join(directory, "kubectl-cache")}`];
    return {
      url,
      kubeconfig,
      directory,
      ca,
      etcdUrl,
      hasControllerManager: managerBinary !== undefined,
      kubectl: (...args) => kubectl(binaries.kubectl, kubectlArgs, args),
      kubeconfigFor,
      startControllerManager,
      killApiServer: async () => apiServer?.kill(),
      startApiServer,
      compact: () => compactEtcd(etcdUrl),
      stop,
    };
  } catch (error) {
    await stop();
    throw error;
  }
}

/** Memory if there is room: a container's /dev/shm is often smaller than etcd's write-ahead log. */
async function scratchSpace(): Promise<string> {
  try {
    await access("/dev/shm", constants.W_OK);
    const { bavail, bsize } = await statfs("/dev/shm");
    return bavail * bsize > 2 ** 31 ? "/dev/shm" : tmpdir();
  } catch {
    return tmpdir();
  }
}

function isOk(url: string, ca: string, token: string): Promise<boolean> {
  return new Promise((resolve, reject) => {
    const headers = { authorization: `Bearer ${token}` };
    get(url, { ca, headers, agent: false, signal: AbortSignal.timeout(10_000) }, (response) => {
      response.resume();
      resolve(response.statusCode === 200);
    }).on("error", reject);
  });
}

function kubectl(binary: string, connection: string[], args: string[]): Promise<string> {
  return new Promise((resolve, reject) => {
    const child = execFile(binary, [...connection, ...args], { maxBuffer: 2 ** 28 }, (error, stdout, stderr) => {
      if (error) reject(new Error(`kubectl ${args.join(" ")} failed: ${stderr.trim() || error.message}`));
      else resolve(stdout);
    });
    // Otherwise `-f -` would wait for ever.
    child.stdin?.end();
  });
}
