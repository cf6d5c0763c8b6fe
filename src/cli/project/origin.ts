import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { basename, dirname, join, relative, resolve } from "node:path";

/** A dependency on Outrigger, as package.json spells it. */
export interface Origin {
  spec: string;
  /** It names a folder, which npm would link to unless told to copy it. */
  folder: boolean;
}

/**
 * Where the copy of Outrigger at `root` came from. It is on no registry, so a version range would fetch a stranger's
 * package of the same name.
 */
export async function originOf(root: string): Promise<Origin> {
  const modules = dirname(root);
  const resolved = basename(modules) === "node_modules" ? await resolvedIn(modules, root) : undefined;
  if (resolved === undefined) return { spec: `file:${root}`, folder: true };
  if (!resolved.startsWith("file:")) return { spec: resolved, folder: false };
  const path = resolve(dirname(modules), resolved.slice("file:".length));
  if (!existsSync(path)) return { spec: `file:${root}`, folder: true };
  return { spec: `file:${path}`, folder: existsSync(join(path, "package.json")) };
}

/** npm notes the source of what it installs, for a project and for `npx` alike, though not for a global install. */
async function resolvedIn(modules: string, root: string): Promise<string | undefined> {
  const text = await readFile(join(modules, ".package-lock.json"), "utf8").catch(() => "{}");
  const { packages } = JSON.parse(text) as { packages?: Record<string, { resolved?: string }> };
  return packages?.[relative(dirname(modules), root)]?.resolved;
}
