import { execFileSync, spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { readdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { createServer } from "node:http";
import { dirname } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { findBinaries } from "../../src/testing/binaries.ts";
import { bareMachine } from "./machine.ts";

const NAMES = ["etcd", "kube-apiserver", "kubectl"];
const PROVIDE_ALL = `for name in ${NAMES.join(" ")} kube-controller-manager; do
  touch "$prefix/bin/$name"; chmod +x "$prefix/bin/$name"; done`;

/** A bare machine, and a loopback server with an archive laid out as envtest's is. */
async function setUp({ status = 200, sha512 = undefined } = {}) {
  const machine = bareMachine();
  for (const name of NAMES) machine.program(`release/controller-tools/envtest/${name}`, `echo ${name} from envtest`);
  const archive = execFileSync("tar", ["-czf", "-", "-C", machine.at("release"), "controller-tools"]);
  const downloads = [];
  const server = createServer((request, response) => {
    downloads.push(request.url);
    response.writeHead(status, { connection: "close" }).end(archive);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close());
  const envtest = {
    url: `http://127.0.0.1:${server.address().port}/envtest.tar.gz`,
    sha512: sha512 ?? createHash("sha512").update(archive).digest("hex"),
  };
  const lines = [];
  const find = (env = {}) =>
    findBinaries({ env: { ...machine.env, ...env }, envtest, progress: (line) => lines.push(line) });
  return { ...machine, find, downloads, lines, cached: () => readdirSync(machine.at("cache/outrigger")) };
}

test("KUBEBUILDER_ASSETS comes before the cache, and the cache before PATH", async () => {
  const { find, at, program, downloads } = await setUp();
  const installed = await find();
  for (const name of NAMES) for (const directory of ["bin", "assets"]) program(`${directory}/${name}`);
  expect((await find({ KUBEBUILDER_ASSETS: at("assets") })).etcd).toBe(at("assets/etcd"));
  expect(await find()).toEqual(installed);
  rmSync(at("cache"), { recursive: true });
  expect((await find()).etcd).toBe(at("bin/etcd"));
  expect(downloads).toHaveLength(1);
});

test("a controller manager on PATH completes a set that has none", async () => {
  const { find, at, program } = await setUp();
  for (const name of NAMES) program(`assets/${name}`);
  program("bin/kube-controller-manager");
  expect((await find({ KUBEBUILDER_ASSETS: at("assets") })).controllerManager).toBe(at("bin/kube-controller-manager"));
});

test("an incomplete KUBEBUILDER_ASSETS is an error that names what is missing", async () => {
  const { find, at, program } = await setUp();
  program("assets/etcd");
  await expect(find({ KUBEBUILDER_ASSETS: at("assets") })).rejects.toThrow(
    /no executable kube-apiserver, kubectl.*unset/,
  );
});

test.each(["micromamba", "mamba", "conda"])(
  "%s comes before envtest, and installs once for many callers",
  async (name) => {
    const { find, at, conda, downloads, cached } = await setUp();
    conda(name, PROVIDE_ALL);
    const results = await Promise.all([find(), find(), find()]);
    expect(new Set(results.map((found) => found.controllerManager)).size).toBe(1);
    expect(results[0].controllerManager).toContain(at("cache/outrigger"));
    expect(readFileSync(at("conda-calls"), "utf8").match(/--channel conda-forge/g)).toHaveLength(1);
    expect(downloads).toEqual([]);
    expect(cached()).toHaveLength(1);
  },
);

test("envtest follows a failed conda install, of which nothing is kept", async () => {
  const { find, conda, lines } = await setUp();
  conda("micromamba", `${PROVIDE_ALL}; echo disk full; exit 1`);
  const found = await find();
  expect(execFileSync(found.apiServer, { encoding: "utf8" })).toBe("kube-apiserver from envtest\n");
  expect(found.controllerManager).toBeUndefined();
  expect(lines.join("\n")).toMatch(/disk full.*Downloading.*Installed/s);
});

test.each([
  ["the wrong checksum", { sha512: "0".repeat(128) }],
  ["status 404", { status: 404 }],
])("a download with %s installs nothing, and the error gives each cause and the fix", async (cause, release) => {
  const { find, cached } = await setUp(release);
  await expect(find()).rejects.toThrow(new RegExp(`none of micromamba.*${cause}.*set KUBEBUILDER_ASSETS`, "s"));
  expect(cached()).toEqual([]);
});

test("a damaged cache is replaced, even under the lock of an install that was killed", async () => {
  const { find, downloads } = await setUp();
  const { etcd } = await find();
  rmSync(etcd);
  symlinkSync(String(spawnSync("true").pid), `${dirname(dirname(etcd))}.lock`);
  expect((await find()).etcd).toBe(etcd);
  expect(downloads).toHaveLength(2);
});

test("a cache that cannot be made names the variable to set", async () => {
  const { find, program } = await setUp();
  program("cache");
  await expect(find()).rejects.toThrow("Set XDG_CACHE_HOME");
});
