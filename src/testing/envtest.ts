import { createHash } from "node:crypto";
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Sandbox } from "./processes.ts";

export interface EnvtestRelease {
  url: string;
  sha512: string;
}

const VERSION = "v1.34.1";

/** From envtest-releases.yaml in kubernetes-sigs/controller-tools. Pinned here, so a replaced archive is refused. */
const SHA512: Record<string, string> = {
  "linux-amd64":
    "c5e7c237ae18a8c65d0df1214b864ecd19aa9ff4f1383dbd477c202546d778c0f74efe15750ec38f57d8de26ba17cd62f404446cdd3c975399a5d4589de35cdd",
  "linux-arm64":
    "bf13d2456183e66d084e28e1c9eed6a408fb77a06d8d1fd0461a7d9bc0c90b63d29ea67870b28f80d1f992acb026007d6f43987753c859c81d6a78bc1ca2c903",
  "darwin-amd64":
    "d9e0464dc1708c36ab41147b5e364c8b8e201eafc14c299dcbe58ebeaa82c651b8e834647167a951ded8c6d08c616aadbae1673a54743f9c8fa15a278c78c0c0",
  "darwin-arm64":
    "43d7c10b74100d20044df7c73be03e26f8243a9cb7c1d3035e581ee7bb0c7ffcaf759b9e182186b5bb2f47d1608835414ca443181a02d9ecb6c9cf04b43e3809",
};

export function officialRelease(): EnvtestRelease | undefined {
  const platform = `${process.platform}-${process.arch === "x64" ? "amd64" : process.arch}`;
  const sha512 = SHA512[platform];
  const base = "https://github.com/kubernetes-sigs/controller-tools/releases/download";
  return sha512 ? { url: `${base}/envtest-${VERSION}/envtest-${VERSION}-${platform}.tar.gz`, sha512 } : undefined;
}

/** Unpacks etcd, kube-apiserver and kubectl into `prefix`/bin. */
export async function installEnvtest(
  release: EnvtestRelease | undefined,
  prefix: string,
  sandbox: Sandbox,
  progress: (line: string) => void,
): Promise<void> {
  if (!release) throw new Error(`there is no release for ${process.platform} on ${process.arch}`);
  progress(`Downloading ${release.url}`);
  const archive = await download(release.url);
  const sha512 = createHash("sha512").update(archive).digest("hex");
  if (sha512 !== release.sha512) {
    throw new Error(`${release.url} has the wrong checksum: its SHA-512 is ${sha512}, not ${release.sha512}`);
  }
  const file = join(sandbox.directory, "envtest.tar.gz");
  const bin = join(prefix, "bin");
  await writeFile(file, archive);
  await mkdir(bin, { recursive: true });
  const tar = sandbox.spawn("tar", ["-xzf", file, "-C", bin, "--strip-components=2"]);
  if ((await tar.exited) !== 0)
    throw new Error(`tar could not unpack it (are tar and gzip installed?)\n${tar.output()}`);
}

async function download(url: string): Promise<Uint8Array> {
  try {
    const response = await fetch(url, { signal: AbortSignal.timeout(600_000) });
    if (!response.ok) throw new Error(`status ${response.status}`);
    return new Uint8Array(await response.arrayBuffer());
  } catch (error) {
    const { message, cause } = error as Error;
    throw new Error(`could not download ${url}: ${cause instanceof Error ? cause.message : message}`);
  }
}
