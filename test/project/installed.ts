import { execFile } from "node:child_process";
import { cp, mkdir, mkdtemp, readdir, realpath, rm, symlink } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { buildModules } from "../../scripts/build.ts";

export const ROOT = resolve(import.meta.dirname, "../..");

/** Runs a program to its end, and gives its exit code and all that it printed. The promise has the process as `child`. */
export function run(cwd, program, args, env = {}) {
  // Vitest's own variables would make a nested run take itself for a worker.
  const inherited = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith("VITEST")));
  const { promise, resolve: done } = Promise.withResolvers();
  const child = execFile(
    program,
    args,
    { cwd, env: { ...inherited, NO_COLOR: "1", ...env } },
    (error, stdout, stderr) => done({ code: error ? error.code : 0, output: stdout + stderr }),
  );
  return Object.assign(promise, { child });
}

/**
 * A new project with the built package in its node_modules, made by that package's `init`. The dependencies are links
 * to ours, so this needs no registry. scripts/check-package.ts does the same with npm.
 */
export async function installedProject() {
  const parent = await realpath(await mkdtemp(join(tmpdir(), "outrigger-project-")));
  const directory = join(parent, "hello");
  const modules = join(directory, "node_modules");
  const installed = join(modules, "outrigger");
  await mkdir(installed, { recursive: true });
  for (const name of await readdir(join(ROOT, "node_modules"))) {
    if (!name.startsWith(".") || name === ".bin") await symlink(join(ROOT, "node_modules", name), join(modules, name));
  }
  for (const path of ["package.json", "bin", "templates/operator"]) {
    await cp(join(ROOT, path), join(installed, path), { recursive: true });
  }
  await buildModules(join(installed, "dist"));

  const bin = join(installed, "bin/outrigger.js");
  const outrigger = (...args) => run(directory, process.execPath, [bin, ...args]);
  const made = await outrigger("init", ".");
  if (made.code !== 0) throw new Error(made.output);
  return {
    ...{ parent, directory, installed, bin, outrigger },
    tool: (name, ...args) => run(directory, join(modules, ".bin", name), args),
    remove: () => rm(parent, { recursive: true, force: true }),
  };
}
