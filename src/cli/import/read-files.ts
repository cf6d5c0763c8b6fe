import { existsSync } from "node:fs";
import { buffer } from "node:stream/consumers";
import { type Input, parseInput, readManifestFiles } from "../../files/manifest-files.ts";

/** Reads files, folders (their YAML and JSON files, at any depth) and `-`, which is standard input. */
export async function readFiles(paths: readonly string[]): Promise<Input[]> {
  const inputs: Input[] = [];
  for (const path of paths) inputs.push(...(await readPath(path)));
  return inputs;
}

async function readPath(path: string): Promise<Input[]> {
  if (path === "-") return [parseInput("standard input", await buffer(process.stdin))];
  if (/^https?:\/\//.test(path)) throw new Error(`${path} is a URL: download it, or pipe it to standard input`);
  if (!existsSync(path))
    throw new Error(`${path}: no such file or folder (to name a cluster's CRD, pass --kubeconfig FILE)`);
  const inputs = await readManifestFiles(path, { recursive: true });
  if (inputs.length === 0) throw new Error(`${path} holds no .yaml, .yml or .json file`);
  return inputs;
}
