import { basename } from "node:path";
import { messageOf } from "../kube/errors.ts";
import { isRecord } from "../kube/object.ts";
import { manifestFilesAt } from "./folders.ts";
import { itemsIn, locatorFor, parseInput } from "./manifest-files.ts";
import { readSource } from "./source.ts";
import type { Path } from "./yaml.ts";

/** YAML takes more room than the compact JSON by which a placement is measured. */
const MAX_FILE_MIB = 32;

/** Gives `file:line:column` of the deepest part of a path that the file has. */
export type Locate = (path: Path) => string;

export interface Found {
  value: Record<string, unknown>;
  locate: Locate;
}

/** The objects in files, folders and `-`. Throws with a line for each file that cannot be placed. */
export async function readObjects(paths: readonly string[]): Promise<Found[]> {
  const files = await allOrMistakes(paths, filesAt);
  return (await allOrMistakes(files.flat(), readFile)).flat();
}

/** Reads one after another, and goes on after a mistake so that one run reports them all. */
export async function allOrMistakes<T>(paths: readonly string[], read: (path: string) => Promise<T>): Promise<T[]> {
  const results: T[] = [];
  const mistakes: string[] = [];
  for (const path of paths) {
    try {
      results.push(await read(path));
    } catch (error) {
      mistakes.push(messageOf(error));
    }
  }
  if (mistakes.length > 0) throw new Error(mistakes.join("\n"));
  return results;
}

const KEEP_APART = "and keep the sources elsewhere, or in a hidden folder such as .source";
const RENDER_CHART = `this is a Helm chart, which is not rendered here; place the output of \`helm template\`, ${KEEP_APART}`;
const BUILD_KUSTOMIZATION = `this is a kustomization, which is not built here; place the output of \`kustomize build\`, ${KEEP_APART}`;

async function filesAt(path: string): Promise<string[]> {
  const files = path === "-" ? [path] : await manifestFilesAt(path, { recursive: true, refuseEmpty: true });
  if (files.length === 0) throw new Error(`${path} holds no .yaml, .yml or .json file`);
  // One message says more than one for each of its templates.
  const chart = files.find((file) => basename(file) === "Chart.yaml");
  if (chart) throw new Error(`${chart}: ${RENDER_CHART}`);
  return files;
}

async function readFile(file: string): Promise<Found[]> {
  const { origin, bytes } = await readSource(file, MAX_FILE_MIB);
  const locate = locatorFor(origin, bytes);
  const items = parseInput(origin, bytes).documents.flatMap((document, index) =>
    document === null ? [] : itemsIn(document, [index]),
  );
  // A `helm template` that fails leaves an empty file, and placing without that file would delete its objects.
  if (items.length === 0)
    throw new Error(`${origin} holds no object, as when a render has failed; if that is meant, leave it out`);
  return items.map(({ value, path }) => {
    // Leaving out what is not an object would, again, delete the object that was meant.
    if (!isRecord(value)) throw new Error(`${locate(path)}: expected a Kubernetes object`);
    const problem = whyNotForClusters(value, file);
    if (problem) throw new Error(`${locate(path)}: ${problem}`);
    return { value, locate: (within) => locate([...path, ...within]) };
  });
}

/** Recognises what a repository holds beside manifests. */
function whyNotForClusters(object: Record<string, unknown>, file: string): string | undefined {
  const { apiVersion, metadata } = object;
  if (isEncrypted(object))
    return "this is encrypted with SOPS, and would be placed so; place the output of `sops decrypt`";
  // Flux's Kustomization has another group, and is an object like any other.
  if (String(apiVersion).startsWith("kustomize.config.k8s.io/")) return BUILD_KUSTOMIZATION;
  if (apiVersion !== undefined) return undefined;
  if (/^kustomization\.ya?ml$/.test(basename(file))) return BUILD_KUSTOMIZATION;
  if (metadata !== undefined) return undefined;
  return "apiVersion and metadata are missing, so this is no Kubernetes object; keep other files, such as Helm's values, elsewhere or in a hidden folder such as .source";
}

function isEncrypted({ kind, sops, data, stringData }: Record<string, unknown>): boolean {
  // An operator decrypts a SopsSecret in the cluster.
  if (isRecord(sops) && "mac" in sops) return kind !== "SopsSecret";
  // A chart that was rendered with encrypted values has lost the `sops` field.
  const values = kind === "Secret" ? [data, stringData].filter(isRecord).flatMap(Object.values) : [];
  return values.some((value) => ENCRYPTED.some((start) => String(value).startsWith(start)));
}

/** How SOPS begins a value, as it is and in base64. */
const ENCRYPTED = ["ENC[AES256_GCM,", btoa("ENC[AES256_GCM,")];
