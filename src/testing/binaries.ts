import { accessSync, constants, statSync } from "node:fs";
import { mkdir, rename, rm } from "node:fs/promises";
import { homedir } from "node:os";
import { basename, delimiter, join, resolve } from "node:path";
import { type EnvtestRelease, installEnvtest, officialRelease } from "./envtest.ts";
import { withLock } from "./lock.ts";
import { createSandbox, type Sandbox } from "./processes.ts";

/** Absolute paths. */
export interface Binaries {
  etcd: string;
  apiServer: string;
  kubectl: string;
  /** envtest's release has none. */
  controllerManager: string | undefined;
}

export interface FindOptions {
  /** Told about installs, which are slow. Default: standard error. */
  progress?: (line: string) => void;
  /** Where KUBEBUILDER_ASSETS, XDG_CACHE_HOME and PATH are read. Default: `process.env`. */
  env?: NodeJS.ProcessEnv;
  /** A mirror of envtest's archive, in place of the official release. */
  envtest?: EnvtestRelease;
}

export const WITHOUT_CONTROLLER_MANAGER =
  "kube-controller-manager was not found. Without it, owned objects are not garbage collected, deleted namespaces " +
  "and PersistentVolumeClaims stay Terminating, and namespaces get no default ServiceAccount. To have it, put it on " +
  "PATH or beside kube-apiserver; conda-forge has it in kubernetes-server.";

const KUBERNETES = "1.34";
const CONDA_PACKAGES = [`kubernetes-server=${KUBERNETES}`, `kubernetes-client=${KUBERNETES}`, "etcd"];
const REQUIRED = ["etcd", "kube-apiserver", "kubectl"];

/**
 * Finds the control plane's programs: in KUBEBUILDER_ASSETS, in our cache, or on PATH. Failing that it fills the
 * cache, from conda-forge if micromamba, mamba or conda is present, or else from envtest's release.
 */
export async function findBinaries(options: FindOptions = {}): Promise<Binaries> {
  const { env = process.env, progress = (line) => console.error(line) } = options;
  const path = pathOf(env);

  if (env.KUBEBUILDER_ASSETS) {
    const assets = [env.KUBEBUILDER_ASSETS];
    const found = findIn(assets, path);
    if (found) return found;
    throw new Error(
      `KUBEBUILDER_ASSETS is ${env.KUBEBUILDER_ASSETS}, which has no executable ${missingFrom(assets)}. ` +
        `Point it at a directory that holds ${REQUIRED.join(", ")}, or unset it to have them installed.`,
    );
  }

  const cache = cacheOf(env);
  const prefix = join(cache, `kubernetes-${KUBERNETES}-${process.platform}-${process.arch}`);
  const cached = () => findIn([join(prefix, "bin")], path);
  const found = cached() ?? findIn(path, path);
  if (found) return found;

  await mkdir(cache, { recursive: true }).catch((error: Error) => {
    throw new Error(`Cannot create the cache (${error.message}). Set XDG_CACHE_HOME to a writable directory.`);
  });
  const lock = `${prefix}.lock`;
  const onWait = (holder: number) =>
    progress(`Waiting for process ${holder} to install the control plane (if it is not doing so, remove ${lock})`);

  return withLock(lock, onWait, async () => {
    const sources: Record<string, Installer> = {
      "conda-forge": (staging, sandbox) => installFromConda(CONDA_PACKAGES, staging, sandbox, env, progress),
      envtest: (staging, sandbox) => installEnvtest(options.envtest ?? officialRelease(), staging, sandbox, progress),
    };
    const failures: string[] = [];
    for (const [source, installer] of Object.entries(sources)) {
      if (cached()) break;
      try {
        await install(installer, cache, prefix);
        progress(`Installed the control plane in ${prefix}`);
      } catch (error) {
        failures.push(`  ${source}: ${(error as Error).message}`);
        progress(`Could not install from ${source}: ${(error as Error).message}`);
      }
    }
    const installed = cached();
    if (installed) return installed;
    throw new Error(
      `Could not find or install ${missingFrom(path)}.\n${failures.join("\n")}\n` +
        `Install micromamba and run this again, or set KUBEBUILDER_ASSETS to a directory that holds ` +
        `${REQUIRED.join(", ")} and, if you have it, kube-controller-manager.`,
    );
  });
}

type Installer = (staging: string, sandbox: Sandbox) => Promise<void>;

/** Installs beside `prefix` and then renames, so that an interrupted install is never mistaken for a whole one. */
async function install(installer: Installer, cache: string, prefix: string): Promise<void> {
  const sandbox = createSandbox(cache);
  try {
    const staging = join(sandbox.directory, "prefix");
    await installer(staging, sandbox);
    const missing = missingFrom([join(staging, "bin")]);
    if (missing) throw new Error(`it did not provide ${missing}`);
    if (!missingFrom([join(prefix, "bin")])) return;
    await rm(prefix, { recursive: true, force: true });
    await rename(staging, prefix);
  } finally {
    await sandbox.close();
  }
}

export async function installFromConda(
  packages: readonly string[],
  prefix: string,
  sandbox: Sandbox,
  env: NodeJS.ProcessEnv,
  progress: (line: string) => void,
): Promise<void> {
  const conda = findProgram(["micromamba", "mamba", "conda"], env);
  if (!conda) throw new Error("none of micromamba, mamba and conda is on PATH");
  progress(`Installing ${packages.join(", ")} from conda-forge with ${basename(conda)}. This happens once.`);
  const args = ["create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"];
  const child = sandbox.spawn(conda, [...args, ...packages], env);
  const started = Date.now();
  const ticker = setInterval(
    () => progress(`Still installing (${Math.round((Date.now() - started) / 1000)} s)`),
    15_000,
  );
  const code = await child.exited;
  clearInterval(ticker);
  if (code !== 0) throw new Error(`${basename(conda)} failed:\n${child.output()}`);
}

function findIn(directories: string[], path: string[]): Binaries | undefined {
  const [etcd, apiServer, kubectl] = REQUIRED.map((name) => which(name, directories));
  if (!etcd || !apiServer || !kubectl) return undefined;
  return { etcd, apiServer, kubectl, controllerManager: which("kube-controller-manager", [...directories, ...path]) };
}

function missingFrom(directories: string[]): string {
  return REQUIRED.filter((name) => !which(name, directories)).join(", ");
}

export function cacheOf(env: NodeJS.ProcessEnv): string {
  return resolve(env.XDG_CACHE_HOME || join(env.HOME || homedir(), ".cache"), "outrigger");
}

/** The file of the first of these programs that is on PATH. */
export function findProgram(names: readonly string[], env: NodeJS.ProcessEnv = process.env): string | undefined {
  return names.map((name) => which(name, pathOf(env))).find(Boolean);
}

function pathOf(env: NodeJS.ProcessEnv): string[] {
  return (env.PATH ?? "").split(delimiter).filter(Boolean);
}

function which(name: string, directories: string[]): string | undefined {
  return directories.map((directory) => resolve(directory, name)).find(isExecutable);
}

function isExecutable(file: string): boolean {
  try {
    accessSync(file, constants.X_OK);
    return statSync(file).isFile();
  } catch {
    return false;
  }
}
