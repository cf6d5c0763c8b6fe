import { readFile } from "node:fs/promises";
import { type Document, LineCounter } from "yaml";
import { messageOf } from "../kube/errors.ts";
import { nestsDeeperThan, parseJson } from "../kube/json.ts";
import { isRecord } from "../kube/object.ts";
import { LIMITS } from "../protocol/limits.ts";
import { manifestFilesAt } from "./folders.ts";
import { isOwnApi } from "./keys.ts";
import { plainDocuments } from "./plain-yaml.ts";
import { decodeText } from "./text.ts";
import { offsetIn, type Path, plainLines, valueOfDocument, yamlDocuments } from "./yaml.ts";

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

export function parseInput(origin: string, bytes: Uint8Array): Input {
  try {
    return { origin, documents: parseDocuments(textOf(bytes)) };
  } catch (error) {
    throw new Error(`${origin}: ${messageOf(error)}`);
  }
}

/** Gives `file:line:column` for a path that begins with a document's index, in bytes that `parseInput` accepts. */
export function locatorFor(origin: string, bytes: Uint8Array): (path: Path) => string {
  const lines = new LineCounter();
  let documents: Document[] | undefined;
  return ([index, ...path]) => {
    // Most files have no mistake, so their syntax trees are not kept for this.
    if (!documents) {
      const text = textOf(bytes);
      documents = [...yamlDocuments(jsonDocuments(text) ? jsonPieces(text) : [text], lines)];
    }
    const document = documents[Number(index)];
    const { line, col } = lines.linePos(document ? offsetIn(document, path) : 0);
    return `${origin}:${line}:${col}`;
  };
}

/** A file's text, without what tools print around YAML. Every line stays where it is. */
function textOf(bytes: Uint8Array): string {
  const text = plainLines(decodeText(bytes));
  if (text.startsWith("version https://git-lfs."))
    throw new Error("it is a Git LFS pointer, and not the file itself; run `git lfs pull`");
  const conflict = text.search(/^(?:<{7}|>{7})(?: |$)/m);
  if (conflict >= 0)
    throw new Error(`line ${text.slice(0, conflict).split("\n").length} marks a merge conflict; resolve it first`);
  return (
    text
      // Helm prints these before a chart from an OCI registry. After another chart, they would join its last object.
      .replace(/^Pulled: \S+\nDigest: \S+$/gm, "#\n#")
      // kubectl takes this for a separator with a comment.
      .replace(/^---#/gm, "--- #")
  );
}

function parseDocuments(text: string): unknown[] {
  const documents = jsonDocuments(text);
  if (documents && nestsDeeperThan(text, LIMITS.jsonDepth))
    throw new Error(`it nests deeper than ${LIMITS.jsonDepth} levels`);
  // The JSON parser is much the quicker, but does not notice a repeated key, which only a cluster's objects may have.
  if (documents && objectsIn(documents).every(({ apiVersion }) => apiVersion && !isOwnApi(apiVersion)))
    return documents;
  const plain = plainDocuments(text);
  if (plain) return plain;
  try {
    return Array.from(yamlDocuments(documents ? jsonPieces(text) : [text]), valueOfDocument);
  } catch (error) {
    // A chart's templates folder is where many projects keep their CRDs.
    if (!/\{\{-?\s*(if|include|\.Values|\.Release)/.test(text) || /^# Source: /m.test(text)) throw error;
    throw new Error(`${messageOf(error)}; render Helm templates with \`helm template\` first`);
  }
}

/** Tools such as jq print one object after another, which is not YAML. */
function jsonPieces(text: string): string[] {
  return text.split(/(?=\{)(?<=\}\n+)/);
}

function jsonDocuments(text: string): unknown[] | undefined {
  try {
    return jsonPieces(text).map(parseJson);
  } catch {
    // So it is YAML, of which JSON is a part. That parser says where a mistake is.
    return undefined;
  }
}

/** The objects in a document, which may be one object, an array or a List. */
export function objectsIn(document: unknown): Record<string, unknown>[] {
  return itemsIn(document)
    .map(({ value }) => value)
    .filter(isRecord);
}

/** What stands where a document should have an object, within arrays and Lists of any depth, and the way to each. */
export function itemsIn(value: unknown, path: Path = []): { value: unknown; path: Path }[] {
  if (Array.isArray(value)) return value.flatMap((item, index) => itemsIn(item, [...path, index]));
  if (!isRecord(value) || !isList(value)) return [{ value, path }];
  // The API server leaves the kind out of the items of a typed list.
  const { apiVersion } = value;
  const kind = typeof value.kind === "string" ? value.kind.slice(0, -"List".length) : "";
  return itemsIn(value.items, [...path, "items"]).map((item) =>
    kind && isRecord(item.value) ? { ...item, value: { apiVersion, kind, ...item.value } } : item,
  );
}

function isList({ kind, metadata, items }: Record<string, unknown>): boolean {
  if (!Array.isArray(items)) return false;
  // A custom resource may have a field named `items` too.
  const hasName = isRecord(metadata) && Boolean(metadata.name);
  return kind === "List" || (!hasName && (typeof kind !== "string" || kind.endsWith("List")));
}
