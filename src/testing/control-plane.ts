import { execFile } from "node:child_process";
import { access, constants, statfs } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { findBinaries, WITHOUT_CONTROLLER_MANAGER } from "./binaries.ts";
import { writeKubeconfig } from "./credentials.ts";
import { compactEtcd } from "./etcd.ts";
import { createSandbox, type Process } from "./processes.ts";
import { goEnvironment, serves, startServers } from "./servers.ts";
import { type Teardown, withTeardown } from "./teardown.ts";

export interface ControlPlaneOptions {
  /**
   * Whether to run kube-controller-manager. By default it runs if it is installed, and `true` insists on it.
   * Its garbage collector looks for new kinds only every 30 s, so to have custom resources collected at once, pass
   * `"later"`, install the CRDs, and then call `startControllerManager()`.
   */
  controllerManager?: boolean | "later";
  /** More flags for kube-apiserver. They come last, so they override ours. */
  apiServerArgs?: string[];
  /** @internal More controllers for kube-controller-manager to run. */
  controllers?: readonly string[];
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
  /** @internal Keeps a copy of etcd's data, in place of any earlier copy. */
  backUpEtcd(): Promise<void>;
  /** @internal Restarts etcd on that copy, and the API server with it. Resource versions go backwards. */
  restoreEtcd(): Promise<void>;
  stop(): Promise<void>;
}

const CONTROLLERS = ["garbagecollector", "namespace", "serviceaccount", "pvc-protection"];

const CONTROLLER_MANAGER_ARGS = [
  "--leader-elect=false",
  "--secure-port=0",
  "--kube-api-qps=1000",
  "--kube-api-burst=2000",
];

/**
 * Starts a throwaway Kubernetes control plane on loopback, with no nodes. Its processes and files go when `stop()` is
 * called or this process ends.
 */
export function startControlPlane(options: ControlPlaneOptions = {}): Promise<ControlPlane> {
  return withTeardown((teardown) => assemble(options, teardown));
}

async function assemble(options: ControlPlaneOptions, { defer, stop }: Teardown): Promise<ControlPlane> {
  const { progress = () => {}, controllerManager, apiServerArgs = [], controllers = [] } = options;
  const binaries = await findBinaries({ progress: options.progress });
  const managerBinary = controllerManager === false ? undefined : binaries.controllerManager;
  if (controllerManager !== false && !managerBinary) {
    if (controllerManager === true) throw new Error(WITHOUT_CONTROLLER_MANAGER);
    progress(WITHOUT_CONTROLLER_MANAGER);
  }

  const sandbox = createSandbox(await scratchSpace());
  defer(sandbox.close);
  const { directory } = sandbox;

  const { adminToken, ...servers } = await startServers(sandbox, { binaries, apiServerArgs, progress, defer });
  const { url, ca, etcdUrl } = servers;
  const kubeconfigFor = (token: string) => writeKubeconfig(directory, { url, ca, token });
  const kubeconfig = await kubeconfigFor(adminToken);

  let manager: Process | undefined;
  const startControllerManager = async () => {
    if (!managerBinary) return;
    if (!manager?.running) {
      progress("Starting kube-controller-manager");
      manager = sandbox.spawn(
        managerBinary,
        [...CONTROLLER_MANAGER_ARGS, `--controllers=${[...CONTROLLERS, ...controllers]}`, `--kubeconfig=${kubeconfig}`],
        goEnvironment(),
      );
    }
    // It serves no health check here, so wait for its first piece of work.
    await manager.waitUntil(() =>
      serves({ url, ca, adminToken }, "/api/v1/namespaces/default/serviceaccounts/default"),
    );
  };
  if (controllerManager !== "later") await startControllerManager();

  const kubectlArgs = [`--kubeconfig=${kubeconfig}`, `--cache-dir=${join(directory, "kubectl-cache")}`];
  return {
    ...servers,
    kubeconfig,
    directory,
    hasControllerManager: managerBinary !== undefined,
    kubectl: (...args) => kubectl(binaries.kubectl, kubectlArgs, args),
    kubeconfigFor,
    startControllerManager,
    compact: () => compactEtcd(etcdUrl),
    stop,
  };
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
