import { Composer, type CST, Document, isSeq, Lexer, LineCounter, Parser, type ScalarTag, visit } from "yaml";
import { parseJson, stringifyJson } from "../kube/json.ts";
import { LIMITS } from "../protocol/limits.ts";
import { resolveAliases } from "./aliases.ts";

/** Where kubectl departs from YAML 1.2, so that a file means here what it means to the cluster. */
const KUBECTL_SCALARS = (
  [
    { tag: "bool", test: /^(?:[yY]|[yY]es|YES|[oO]n|ON)$/, resolve: () => true },
    { tag: "bool", test: /^(?:[nN]|[nN]o|NO|[oO]ff|OFF)$/, resolve: () => false },
    { tag: "int", test: /^[-+]?0[0-7]+$/, resolve: (text) => Number.parseInt(text, 8) },
    { tag: "int", test: /^[-+]?[1-9][\d_]*$/, resolve: (text) => parseJson(text.replace(/[+_]/g, "")) },
  ] satisfies ScalarTag[]
).map((scalar): ScalarTag => ({ ...scalar, tag: `tag:yaml.org,2002:${scalar.tag}`, default: true }));

/** Gives every line the same ending, and drops the byte order marks that files joined with `cat` keep. */
export function plainLines(text: string): string {
  return text.replace(/\r+\n?/g, "\n").replace(/^\uFEFF+/gm, "");
}

/** Parses YAML as kubectl does. An error gives the position and quotes no line, since a line may hold a credential. */
export function parseYaml(text: string): Document[] {
  const lines = new LineCounter();
  const composer = new Composer({
    schema: "core",
    merge: true,
    logLevel: "error",
    customTags: (tags) => [...KUBECTL_SCALARS, ...tags],
  });
  const documents = [...composer.compose(tokensOf(plainLines(text), lines))];
  const [error] = documents.length > 0 ? documents.flatMap(({ errors }) => errors) : composer.streamInfo().errors;
  if (error) {
    const { line, col } = lines.linePos(error.pos[0]);
    throw new Error(`not valid YAML or JSON: ${error.message} at line ${line}, column ${col}`);
  }
  resolveAliases(documents, lines);
  return documents;
}

/** Drives the parser step by step, so as to stop at the depth limit and not read the rest. */
function* tokensOf(text: string, lines: LineCounter): Generator<CST.Token> {
  const parser = new Parser(lines.addNewLine);
  lines.addNewLine(0);
  for (const lexeme of new Lexer().lex(text)) {
    yield* parser.next(lexeme);
    // Beside the collections, the stack holds the document and a scalar.
    if (parser.stack.length > LIMITS.jsonDepth + 2) throw new Error(`it nests deeper than ${LIMITS.jsonDepth} levels`);
  }
  yield* parser.end();
}

/** Going through JSON leaves only what a cluster could be sent. */
export function valueOfDocument(document: Document): unknown {
  // JSON would write these as `null`, which in a patch or a setting removes the field.
  visit(document, {
    Scalar(_, scalar) {
      if (typeof scalar.value !== "number" || Number.isFinite(scalar.value)) return;
      // A short commit id such as 12e3456 is too large for a number, and kubectl then takes it for text.
      if (/\d/.test(scalar.source ?? "")) scalar.value = scalar.source;
      else throw new Error(`JSON has no number ${scalar.source}; if it is text, put it in quotes`);
    },
  });
  return parseJson(stringifyJson(document.toJS() ?? null));
}

/** Writes a value so that kubectl and Helm read it back. They read YAML 1.1, where an unquoted `no` is a boolean. */
export function formatYaml(value: object): string {
  const document = new Document(value, { compat: "yaml-1.1", aliasDuplicateObjects: false });
  // A permission reads best on few lines.
  visit(document, {
    Pair(_, { key, value: node }) {
      if (/^(apiGroups|resources|resourceNames|verbs)$/.test(String(key)) && isSeq(node)) node.flow = true;
    },
  });
  return document.toString({ lineWidth: 0, flowCollectionPadding: false });
}

/** Writes Kubernetes objects as YAML documents, or as one JSON List. */
export function formatObjects(items: readonly object[], { json }: { json?: boolean } = {}): string {
  if (json) return `${stringifyJson({ apiVersion: "v1", kind: "List", items })}\n`;
  return items.map((item) => `---\n${formatYaml(item)}`).join("");
}
