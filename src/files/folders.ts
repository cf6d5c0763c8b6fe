import { readdir, realpath, stat } from "node:fs/promises";
import { join, sep } from "node:path";

export interface FolderOptions {
  recursive: boolean;
  /** For a caller that deletes what it does not find. Git makes an empty folder only for a submodule that it lacks. */
  refuseEmpty?: boolean;
}

/** A file's own path, or those of a folder's YAML and JSON files in the order of their names. */
export async function manifestFilesAt(path: string, { recursive, refuseEmpty }: FolderOptions): Promise<string[]> {
  if (!(await stat(path)).isDirectory()) return [path];
  const found: string[][] = [];
  const seen = new Set<string>();
  const queue = [path];
  for (const folder of queue) {
    // Links can lead to a folder in many ways, and in a circle.
    const real = await realpath(folder);
    if (seen.has(real)) continue;
    seen.add(real);
    const { files, folders } = await entriesOf(folder);
    if (refuseEmpty && (await readdir(folder)).length === 0)
      throw new Error(`${folder} is empty, as after a failed render or for a missing submodule; fill it or remove it`);
    found.push(files);
    if (recursive) for (const inner of folders) queue.push(await notAround(inner, real));
  }
  return found.flat().sort();
}

/** A link upwards would bring in everything beside the folder that was named. */
async function notAround(folder: string, realParent: string): Promise<string> {
  if (!join(realParent, sep).startsWith(join(await realpath(folder), sep))) return folder;
  throw new Error(`${folder} is a link to a folder that it lies in, which makes a loop; remove it`);
}

/** The YAML and JSON files and the folders that lie directly in a folder, with links followed and hidden ones left out. */
export async function entriesOf(folder: string): Promise<{ files: string[]; folders: string[] }> {
  const [files, folders]: [string[], string[]] = [[], []];
  for (const name of (await readdir(folder)).sort()) {
    if (name.startsWith(".") || name === "node_modules") continue;
    const path = join(folder, name);
    const entry = await stat(path).catch((error: NodeJS.ErrnoException) => {
      if (error.code !== "ENOENT" && error.code !== "ELOOP") throw error;
      throw new Error(`${path} is a link that leads nowhere; mend it or remove it`);
    });
    if (entry.isDirectory()) folders.push(path);
    else if (/\.(ya?ml|json)$/i.test(name)) files.push(path);
  }
  return { files, folders };
}
