import { execFile } from "node:child_process";
import { stat } from "node:fs/promises";
import { dirname } from "node:path";
import { promisify } from "node:util";
import { PLACEMENT_LIMITS } from "../protocol/names.ts";

const GIT_TIMEOUT_MS = 10_000;

/**
 * The default note: the commit of the checkout that holds the first of these files or folders, and whether that folder
 * differs from it. Standard input stands for the current folder. Gives `undefined` without git or a commit.
 */
export async function commitNote(paths: readonly string[]): Promise<string | undefined> {
  const path = paths.find((one) => one !== "-") ?? ".";
  try {
    const cwd = (await stat(path)).isDirectory() ? path : dirname(path);
    const git = async (...args: string[]): Promise<string> =>
      (
        await promisify(execFile)("git", ["--no-optional-locks", ...args], { cwd, timeout: GIT_TIMEOUT_MS })
      ).stdout.trim();
    const [commit, changes] = await Promise.all([
      git("log", "-1", "--no-show-signature", "--format=%h %s"),
      git("status", "--porcelain", "--untracked-files=normal", "--", "."),
    ]);
    const dirty = changes ? " (dirty: with uncommitted changes)" : "";
    return commit.slice(0, PLACEMENT_LIMITS.note - dirty.length).toWellFormed() + dirty;
  } catch {
    return undefined;
  }
}
