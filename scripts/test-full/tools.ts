// The programs that the slow suites need. Each is installed when a suite first asks for it.
import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, rmSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";

export const OLDEST_KUBERNETES = "1.30";
const CACHE = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "outrigger");

/** Installs a tool if it is missing, and gives the variables by which tests find it. */
export type Tool = () => NodeJS.ProcessEnv;

export const helm: Tool = () =>
  onPath("helm") ? {} : { PATH: process.env.PATH + delimiter + fromConda("helm", "kubernetes-helm") };

export const monitoring: Tool = () => ({
  OUTRIGGER_MONITORING_TOOLS: fromConda("monitoring", "prometheus", "opentelemetry-proto"),
});

/** conda-forge's Prometheus lacks it. Debian's is only unpacked, since installing that would start a service. */
export const promtool: Tool = () => {
  const folder = join(CACHE, "test-promtool");
  const program = join(folder, "usr/bin/promtool");
  if (onPath("promtool")) return {};
  if (!succeeds(program, "--version")) {
    if (!onPath("apt-get")) throw new Error("put promtool on PATH; it comes with Prometheus");
    console.log(`Unpacking Debian's prometheus in ${folder}`);
    mkdirSync(folder, { recursive: true });
    aptGet("update");
    execFileSync("apt-get", ["-qq", "download", "prometheus"], { cwd: folder, stdio: "pipe" });
    execFileSync("sh", ["-c", "dpkg-deb --extract prometheus_*.deb . && rm prometheus_*.deb"], { cwd: folder });
  }
  return { OUTRIGGER_PROMTOOL: program };
};

export const oldestKubernetes: Tool = () => {
  const packages = [`kubernetes-server=${OLDEST_KUBERNETES}`, `kubernetes-client=${OLDEST_KUBERNETES}`, "etcd"];
  return { KUBEBUILDER_ASSETS: fromConda(`kubernetes-${OLDEST_KUBERNETES}`, ...packages) };
};

export const chromium: Tool = () => {
  const isThere = process.env.OUTRIGGER_CHROMIUM || ["chromium", "chromium-browser", "google-chrome"].some(onPath);
  if (!isThere) fromDebian("chromium");
  return {};
};

export const openstack: Tool = () => {
  if (!succeeds("bash", "scripts/local-openstack.sh", "installed")) fromDebian("python3-keystone", "python3-neutron");
  return { OUTRIGGER_OPENSTACK: "real" };
};

export const openstackClient: Tool = () => {
  if (!["openstack", "envsubst"].every(onPath)) fromDebian("python3-openstackclient", "gettext-base");
  return {};
};

export const processTools: Tool = () => {
  if (!["ps", "pgrep"].every(onPath)) fromDebian("procps");
  return {};
};

/** Gives the folder of the programs. */
function fromConda(name: string, ...packages: string[]): string {
  const prefix = join(CACHE, `test-${name}`);
  // conda writes its history last, so an install that was interrupted has none.
  if (!existsSync(join(prefix, "conda-meta/history"))) {
    const conda = ["micromamba", "mamba", "conda"].find(onPath);
    if (!conda) throw new Error(`install micromamba, which fetches ${packages.join(", ")} from conda-forge`);
    console.log(`Installing ${packages.join(", ")} from conda-forge in ${prefix}`);
    rmSync(prefix, { recursive: true, force: true });
    const from = ["--override-channels", "--channel", "conda-forge"];
    execFileSync(conda, ["create", "--yes", "--quiet", "--prefix", prefix, ...from, ...packages], { stdio: "inherit" });
  }
  return join(prefix, "bin");
}

function fromDebian(...packages: string[]): void {
  if (!onPath("apt-get")) throw new Error(`install ${packages.join(" and ")}, as Debian 12 has them`);
  console.log(`Installing ${packages.join(", ")} with apt-get`);
  aptGet("update");
  aptGet("install", "--yes", "--no-install-recommends", ...packages);
}

function aptGet(...args: string[]): void {
  const command = ["DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq", ...args];
  execFileSync(process.getuid?.() === 0 ? "env" : "sudo", command, { stdio: ["inherit", "ignore", "inherit"] });
}

function onPath(name: string): boolean {
  return succeeds("sh", "-c", 'command -v "$1"', "sh", name);
}

function succeeds(program: string, ...args: string[]): boolean {
  return spawnSync(program, args, { stdio: "ignore" }).status === 0;
}
