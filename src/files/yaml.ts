import { type Document, parseAllDocuments, type ScalarTag } from "yaml";
import { parseJson, stringifyJson } from "../kube/json.ts";

/** Where kubectl departs from YAML 1.2, so that a file means here what it means to the cluster. */
const KUBECTL_SCALARS = (
  [
    { tag: "bool", test: /^(?:[yY]|[yY]es|YES|[oO]n|ON)$/, resolve: () => true },
    { tag: "bool", test: /^(?:[nN]|[nN]o|NO|[oO]ff|OFF)$/, resolve: () => false },
    { tag: "int", test: /^[-+]?0[0-7]+$/, resolve: (text) => Number.parseInt(text, 8) },
    { tag: "int", test: /^[-+]?[1-9][\d_]*$/, resolve: (text) => parseJson(text.replace(/[+_]/g, "")) },
  ] satisfies ScalarTag[]
).map((scalar): ScalarTag => ({ ...scalar, tag: `tag:yaml.org,2002:${scalar.tag}`, default: true }));

const MAX_ALIASES = 10_000;

/** Gives every line the same ending, and drops the byte order marks that files joined with `cat` keep. */
export function plainLines(text: string): string {
  return text.replace(/\r+\n?/g, "\n").replace(/^\uFEFF+/gm, "");
}

/** Parses YAML as kubectl does. An error gives the position and quotes no line, since a line may hold a credential. */
export function parseYaml(text: string): Document[] {
  const documents = parseAllDocuments(plainLines(text), {
    schema: "core",
    merge: true,
    logLevel: "error",
    customTags: (tags) => [...KUBECTL_SCALARS, ...tags],
  });
  const [error] = documents.flatMap(({ errors }) => errors);
  if (error) throw new Error(`not valid YAML or JSON: ${error.message.replace(/:?\n.*/s, "")}`);
  return [...documents];
}

/** Going through JSON undoes aliases, and refuses one that contains itself. */
export function valueOfDocument(document: Document): unknown {
  return parseJson(stringifyJson(document.toJS({ maxAliasCount: MAX_ALIASES }) ?? null));
}
