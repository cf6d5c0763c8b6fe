// What a git checkout says about the files that are applied from it.
import { execFile } from "node:child_process";
import { realpath, stat } from "node:fs/promises";
import { dirname, posix } from "node:path";
import { promisify } from "node:util";
import { PLACEMENT_LIMITS } from "../protocol/names.ts";

const GIT_TIMEOUT_MS = 10_000;

/** Gives `undefined` without git, outside a checkout, or if there is no such thing as is asked for. */
function git(cwd: string, ...args: string[]): Promise<string | undefined> {
  return promisify(execFile)("git", ["--no-optional-locks", ...args], { cwd, timeout: GIT_TIMEOUT_MS }).then(
    ({ stdout }) => stdout.trim(),
    () => undefined,
  );
}

/**
 * The default note: the commit of the checkout that holds the first of these files or folders, and whether that folder
 * differs from it. Standard input stands for the current folder.
 */
export async function commitNote(paths: readonly string[]): Promise<string | undefined> {
  const path = paths.find((one) => one !== "-") ?? ".";
  const cwd = (await stat(path).catch(() => undefined))?.isDirectory() ? path : dirname(path);
  const [commit, changes] = await Promise.all([
    git(cwd, "log", "-1", "--no-show-signature", "--format=%h %s"),
    git(cwd, "status", "--porcelain", "--untracked-files=normal", "--", "."),
  ]);
  const dirty = changes ? " (dirty: with uncommitted changes)" : "";
  return commit && commit.slice(0, PLACEMENT_LIMITS.note - dirty.length).toWellFormed() + dirty;
}

/** A name for a folder that is the same in every clone of its repository. Any other folder goes by its path. */
export async function folderName(dir: string): Promise<string> {
  const [origin, prefix] = await Promise.all([
    git(dir, "config", "--get", "remote.origin.url"),
    git(dir, "rev-parse", "--show-prefix"),
  ]);
  return origin && prefix !== undefined ? posix.join(repositoryAt(origin), prefix).replace(/\/$/, "") : realpath(dir);
}

/** The same for the SSH and the HTTPS address of a repository, and without the credential that CI puts in one. */
export function repositoryAt(address: string): string {
  const url = URL.parse(address.includes("://") ? address : `ssh://${address.replace(":", "/")}`);
  const name = url?.hostname ? (url.hostname + url.pathname).toLowerCase() : (url?.pathname ?? address);
  return name.replace(/\/?(\.git)?\/?$/, "");
}
