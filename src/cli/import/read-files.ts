import { readdir, readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { parseAllDocuments, type ScalarTag } from "yaml";
import { messageOf } from "../../kube/errors.ts";
import { parseJson, stringifyJson } from "../../kube/json.ts";

/** The documents of one file or cluster, and how to name it in an error. */
export interface Input {
  origin: string;
  documents: unknown[];
}

/** Reads files, folders (their YAML and JSON files, at any depth) and `-`, which is standard input. */
export async function readFiles(paths: readonly string[]): Promise<Input[]> {
  const inputs: Input[] = [];
  for (const path of paths) {
    for (const file of path === "-" ? [path] : await filesAt(path)) {
      const origin = file === "-" ? "standard input" : file;
      try {
        const bytes = file === "-" ? await buffer(process.stdin) : await readFile(file);
        inputs.push({ origin, documents: parseDocuments(decode(bytes)) });
      } catch (error) {
        throw new Error(`${origin}: ${messageOf(error)}`);
      }
    }
  }
  return inputs;
}

async function filesAt(path: string): Promise<string[]> {
  if (/^https?:\/\//.test(path)) throw new Error(`${path} is a URL: download it, or pipe it to standard input`);
  const found = await stat(path).catch(() => undefined);
  if (!found) throw new Error(`${path}: no such file or folder (to name a cluster's CRD, pass --kubeconfig FILE)`);
  if (!found.isDirectory()) return [path];
  const files = await filesIn(path);
  if (files.length === 0) throw new Error(`${path} holds no .yaml, .yml or .json file`);
  return files.sort();
}

async function filesIn(folder: string): Promise<string[]> {
  const files: string[] = [];
  for (const entry of await readdir(folder, { withFileTypes: true })) {
    if (entry.name.startsWith(".") || entry.name === "node_modules") continue;
    if (entry.isDirectory()) files.push(...(await filesIn(join(folder, entry.name))));
    else if (/\.(ya?ml|json)$/i.test(entry.name)) files.push(join(folder, entry.name));
  }
  return files;
}

function decode(bytes: Uint8Array): string {
  // A manifest starts with a byte order mark or with ASCII, so two bytes tell UTF-16 apart.
  const [first, second] = bytes;
  if ((first === 0xff && second === 0xfe) || second === 0) return new TextDecoder("utf-16le").decode(bytes);
  if ((first === 0xfe && second === 0xff) || first === 0) return new TextDecoder("utf-16be").decode(bytes);
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    return new TextDecoder("windows-1252").decode(bytes);
  }
}

function parseDocuments(raw: string): unknown[] {
  // Files joined with `cat` keep their byte order marks.
  const text = raw.replace(/\r+\n?/g, "\n").replace(/^\uFEFF+/gm, "");
  if (text.includes("\0")) throw new Error("it is not a text file; unpack it first if it is an archive");
  try {
    // Tools such as jq print one object after another.
    return text.split(/(?<=\})\n+(?=\{)/).map(parseJson);
  } catch {
    return parseYaml(text);
  }
}

/** Where kubectl departs from YAML 1.2, so that a file means here what it means to the cluster. */
const KUBECTL_SCALARS = (
  [
    { tag: "bool", test: /^(?:[yY]|[yY]es|YES|[oO]n|ON)$/, resolve: () => true },
    { tag: "bool", test: /^(?:[nN]|[nN]o|NO|[oO]ff|OFF)$/, resolve: () => false },
    { tag: "int", test: /^[-+]?0[0-7]+$/, resolve: (text) => Number.parseInt(text, 8) },
    { tag: "int", test: /^[-+]?[1-9][\d_]*$/, resolve: (text) => parseJson(text.replace(/[+_]/g, "")) },
  ] satisfies ScalarTag[]
).map((scalar): ScalarTag => ({ ...scalar, tag: `tag:yaml.org,2002:${scalar.tag}`, default: true }));

/** Common reasons for a file not to parse, which the parser's message does not give away. */
const HINTS: [RegExp, string][] = [
  [/\{\{-?\s*(if|include|\.Values)/, "render Helm templates with `helm template` first"],
  [/^```/m, "remove the Markdown fence around it"],
  [/^\s*\/\//m, "remove its // comments"],
  [/:\u00a0|^ *\u00a0/m, "replace its no-break spaces with plain ones"],
];

function parseYaml(text: string): unknown[] {
  const documents = parseAllDocuments(text, {
    schema: "core",
    merge: true,
    logLevel: "error",
    customTags: (tags) => [...KUBECTL_SCALARS, ...tags],
  });
  return documents.map((document) => {
    const [error] = document.errors;
    if (error) {
      const hint = HINTS.find(([sign]) => sign.test(text))?.[1];
      throw new Error(`not valid YAML or JSON: ${error.message.replace(/:?\n.*/s, "")}${hint ? `; ${hint}` : ""}`);
    }
    // Going through JSON undoes aliases, and refuses one that contains itself.
    return parseJson(stringifyJson(document.toJS({ maxAliasCount: 10_000 }) ?? null));
  });
}
