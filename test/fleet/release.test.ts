// Which finalizers `release` looks for. commands.test.ts has what it does with them.
import { execFile } from "node:child_process";
import { writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { afterAll, expect, test } from "vitest";
import { startCluster } from "../../src/testing/index.ts";
import { commandLine } from "../support/command-line.ts";
import { FINALIZER, GUARD, OLD_FINALIZER } from "./controllers.ts";

const cluster = await startCluster({ controlPlane: { controllerManager: false } });
afterAll(() => cluster.stop());
const { directory, kubeconfig } = cluster.controlPlane;
const RELEASE = ["release", `--kubeconfig=${kubeconfig}`, "--dry-run"];

test("the default operator is the one that the wrangler configuration names", async () => {
  const main = JSON.stringify(resolve("test/fleet/worker.ts"));
  await writeFile(
    join(directory, "wrangler.toml"),
    `name = "mine"\nmain = ${main}\ncompatibility_date = "2026-01-01"\n`,
  );
  const args = [resolve("src/cli/main.ts"), ...RELEASE, "--json"];
  const { stdout } = await promisify(execFile)(process.execPath, args, { cwd: directory });
  expect(JSON.parse(stdout).finalizers.sort()).toEqual([FINALIZER, OLD_FINALIZER, GUARD].sort());
});

test("a group's name stands for its controllers, and no others", async () => {
  const { finalizers } = await commandLine().json(...RELEASE, "--operator=worker.ts", "--controller=orc");
  expect(finalizers).toEqual(expect.arrayContaining(["openstack.k-orc.cloud/network", "openstack.k-orc.cloud/subnet"]));
  expect(finalizers.filter((name) => !name.startsWith("openstack.k-orc.cloud/"))).toEqual([]);
});

test("--module is refused, and names its successor", async () => {
  expect(await commandLine().exits(1, ...RELEASE, "--module=worker.ts")).toContain("Write --operator instead");
});
