import { readdir, readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { messageOf } from "../kube/errors.ts";
import { nestsDeeperThan, parseJson } from "../kube/json.ts";
import { isRecord } from "../kube/object.ts";
import { LIMITS } from "../protocol/limits.ts";
import { decodeText } from "./text.ts";
import { parseYaml, plainLines, valueOfDocument } from "./yaml.ts";

/** The documents of one file or cluster, and how to name it in an error. */
export interface Input {
  origin: string;
  documents: unknown[];
}

/** Reads a file, or the YAML and JSON files of a folder in the order of their names. Hidden files are left out. */
export async function readManifestFiles(path: string, { recursive }: { recursive: boolean }): Promise<Input[]> {
  const files = await manifestFilesAt(path, { recursive });
  return Promise.all(files.map(async (file) => parseInput(file, await readFile(file))));
}

/** The paths that `readManifestFiles` reads. */
export async function manifestFilesAt(path: string, { recursive }: { recursive: boolean }): Promise<string[]> {
  return (await stat(path)).isDirectory() ? (await filesIn(path, recursive)).sort() : [path];
}

async function filesIn(folder: string, recursive: boolean): Promise<string[]> {
  const files: string[] = [];
  for (const entry of await readdir(folder, { withFileTypes: true })) {
    if (entry.name.startsWith(".") || entry.name === "node_modules") continue;
    const path = join(folder, entry.name);
    if (entry.isDirectory()) files.push(...(recursive ? await filesIn(path, recursive) : []));
    else if (/\.(ya?ml|json)$/i.test(entry.name)) files.push(path);
  }
  return files;
}

export function parseInput(origin: string, bytes: Uint8Array): Input {
  try {
    return { origin, documents: parseDocuments(plainLines(decodeText(bytes))) };
  } catch (error) {
    throw new Error(`${origin}: ${messageOf(error)}`);
  }
}

function parseDocuments(text: string): unknown[] {
  const objects = jsonDocuments(text);
  if (objects && nestsDeeperThan(text, LIMITS.jsonDepth))
    throw new Error(`it nests deeper than ${LIMITS.jsonDepth} levels`);
  if (objects) return objects;
  try {
    return parseYaml(text).map(valueOfDocument);
  } catch (error) {
    // A chart's templates folder is where many projects keep their CRDs.
    if (!/\{\{-?\s*(if|include|\.Values)/.test(text)) throw error;
    throw new Error(`${messageOf(error)}; render Helm templates with \`helm template\` first`);
  }
}

function jsonDocuments(text: string): unknown[] | undefined {
  try {
    // Tools such as jq print one object after another, which is not YAML.
    return text.split(/(?<=\})\n+(?=\{)/).map(parseJson);
  } catch {
    // So it is YAML, of which JSON is a part. That parser says where a mistake is.
    return undefined;
  }
}

/** The objects in a document, which may be one object, an array or a List. */
export function objectsIn(document: unknown): Record<string, unknown>[] {
  if (Array.isArray(document)) return document.flatMap(objectsIn);
  if (!isRecord(document)) return [];
  const { apiVersion, kind, items } = document;
  // A custom resource may have a field named `items` too.
  const isList = Array.isArray(items) && (typeof kind !== "string" || kind.endsWith("List"));
  if (!isList || (isRecord(document.metadata) && document.metadata.name)) return [document];
  // The API server leaves the kind out of the items of a typed list.
  const itemKind = typeof kind === "string" ? kind.slice(0, -"List".length) : "";
  return items.flatMap(objectsIn).map((item) => (itemKind ? { apiVersion, kind: itemKind, ...item } : item));
}
