// What a git checkout says about the files that are applied from it.
import { execFile } from "node:child_process";
import { lstat, realpath, stat } from "node:fs/promises";
import { hostname } from "node:os";
import { dirname, join, posix } from "node:path";
import { promisify } from "node:util";
import type { Commit } from "../model/state.ts";
import { PLACEMENT_LIMITS } from "../protocol/names.ts";

const GIT_LIMITS = { timeout: 10_000, maxBuffer: 256 * 1024 * 1024 };

/** Gives `undefined` without git, outside a checkout, or if there is no such thing as is asked for. */
function git(cwd: string, ...args: string[]): Promise<string | undefined> {
  return promisify(execFile)("git", ["--no-optional-locks", ...args], { cwd, ...GIT_LIMITS }).then(
    ({ stdout }) => stdout.trim(),
    () => undefined,
  );
}

async function isFolder(path: string): Promise<boolean> {
  return (await stat(path).catch(() => undefined))?.isDirectory() === true;
}

/**
 * The default note: the commit of the checkout that holds the first of these files or folders, and whether that folder
 * differs from it. Standard input stands for the current folder.
 */
export async function commitNote(paths: readonly string[]): Promise<string | undefined> {
  const path = paths.find((one) => one !== "-") ?? ".";
  const cwd = (await isFolder(path)) ? path : dirname(path);
  const [commit, changes] = await Promise.all([
    git(cwd, "log", "-1", "--no-show-signature", "--format=%h %s"),
    git(cwd, "status", "--porcelain", "--untracked-files=normal", "--", "."),
  ]);
  const dirty = changes ? " (dirty: with uncommitted changes)" : "";
  return commit && commit.slice(0, PLACEMENT_LIMITS.note - dirty.length).toWellFormed() + dirty;
}

/**
 * A name for a folder that is the same in every clone of its repository. Any other folder goes by its machine and path,
 * since CI gives the files of every repository the same path.
 */
export async function folderName(dir: string): Promise<string> {
  const [origin, prefix] = await Promise.all([
    git(dir, "config", "--get", "remote.origin.url"),
    git(dir, "rev-parse", "--show-prefix"),
  ]);
  if (!origin || prefix === undefined) return `${hostname()}:${await realpath(dir)}`;
  return posix.join(repositoryAt(origin), prefix).replace(/\/$/, "");
}

export async function headOf(dir: string): Promise<Commit | undefined> {
  const [head, branch] = await Promise.all([
    git(dir, "log", "-1", "--no-show-signature", "--format=%H %ct"),
    git(dir, "symbolic-ref", "--quiet", "--short", "HEAD"),
  ]);
  const [id, seconds] = head?.split(" ") ?? [];
  return id ? { id, at: Number(seconds) * 1000, branch } : undefined;
}

/** Whether the checkout builds on a commit. A shallow one has too little history to tell, and goes by branch and time. */
export async function buildsOn(dir: string, head: Commit | undefined, earlier: Commit): Promise<boolean> {
  if (!head) return false;
  if ((await git(dir, "merge-base", "--is-ancestor", earlier.id, head.id)) !== undefined) return true;
  const isOtherBranch = head.branch && earlier.branch && head.branch !== earlier.branch;
  return !isOtherBranch && head.at >= earlier.at && (await git(dir, "rev-parse", "--is-shallow-repository")) === "true";
}

/** Throws if a folder lacks something that its commit has, and git does not count that as a change to the files. */
export async function checkWhole(dir: string): Promise<void> {
  if (!(await isFolder(dir))) return;
  const [files = "", submodules = ""] = await Promise.all([
    git(dir, "ls-files", "-t", "-z"),
    git(dir, "submodule", "status", "--recursive", "--", "."),
  ]);
  const isRead = (path: string): boolean => !/(^|\/)\./.test(path);
  for (const path of files.split("\0").flatMap((line) => (line.startsWith("S ") ? line.slice(2) : []))) {
    if (isRead(path) && !(await lstat(join(dir, path)).catch(() => undefined)))
      throw new Error(`${join(dir, path)} is left out of this sparse checkout; check out all of ${dir}`);
  }
  for (const [, path = ""] of submodules.matchAll(/^\+\w+ (.+?)(?: \(.*\))?$/gm)) {
    if (!isRead(path)) continue;
    const fix = "run `git submodule update`, or `git add` it";
    throw new Error(`the submodule ${join(dir, path)} is not at the commit that the repository has for it; ${fix}`);
  }
}

/** The same for the SSH and the HTTPS address of a repository, and without the credential that CI puts in one. */
export function repositoryAt(address: string): string {
  const url = URL.parse(address.includes("://") ? address : `ssh://${address.replace(":", "/")}`);
  const name = url?.hostname ? (url.hostname + url.pathname).toLowerCase() : (url?.pathname ?? address);
  return name.replace(/\/?(\.git)?\/?$/, "");
}
