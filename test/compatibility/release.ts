// Builds a release from git history.

import { execFile, spawnSync } from "node:child_process";
import { cp, mkdir, realpath, symlink } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";

export const OPERATOR = "test/compatibility/operator.ts";
const run = promisify(execFile);

/** A shallow clone lacks the releases. */
export const isMissing = (release) => spawnSync("git", ["cat-file", "-e", `${release}^{commit}`]).status !== 0;

/** Unpacks a release in `root`, on today's dependencies, and gives its relay's bundle and its Worker's module. */
export async function buildRelease(release, root) {
  await mkdir(root);
  const paths = ["package.json", "src", "durable-objects", "scripts", "deploy", "templates", "bin"];
  await run("git", ["archive", "--output", join(root, "release.tar"), release, ...paths]);
  await run("tar", ["-xf", "release.tar"], { cwd: root });
  await symlink(await realpath("node_modules"), join(root, "node_modules"));
  await cp(OPERATOR, join(root, OPERATOR));
  await run(process.execPath, ["scripts/bundle-relay.ts", "relay.mjs"], { cwd: root });
  return { relay: join(root, "relay.mjs"), worker: join(root, OPERATOR) };
}
