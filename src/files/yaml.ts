import { Composer, type CST, Document, isMap, isNode, isScalar, isSeq, Lexer, LineCounter, Parser, visit } from "yaml";
import { stringifyJson } from "../kube/json.ts";
import { LIMITS } from "../protocol/limits.ts";
import { aliasResolver } from "./aliases.ts";
import { checkKeys, type Fail, nameOf, pairAt, pairsOf } from "./keys.ts";
import { KUBECTL_SCALARS } from "./scalars.ts";

/** The keys and indexes that lead to a part of a value. */
export type Path = readonly PropertyKey[];

/** Gives every line the same ending, and drops the byte order marks that files joined with `cat` keep. */
export function plainLines(text: string): string {
  return text.replace(/\r+\n?/g, "\n").replace(/^\uFEFF+/gm, "");
}

/** Parses YAML as kubectl does. An error gives the position and quotes no line, since a line may hold a credential. */
export function parseYaml(text: string): Document[] {
  return [...yamlDocuments([plainLines(text)])];
}

/**
 * Parses one document at a time, so that a large file's syntax tree is never held whole. `pieces` are the file's text,
 * cut wherever a document ends with no `---` to say so.
 */
export function* yamlDocuments(pieces: readonly string[], lines = new LineCounter()): Generator<Document> {
  function failAt(offset: number, problem: string): never {
    const { line, col } = lines.linePos(offset);
    throw new Error(`${problem} at line ${line}, column ${col}`);
  }
  function refuseAny(errors: Document["errors"]): void {
    // To kubectl, `"text"# note` is text with a comment.
    const error = errors.find(({ message }) => !message.startsWith("Comments must be separated"));
    if (!error) return;
    // Text from a web page has them, and they look like spaces.
    const noBreak = /^.*\u00a0/.test(pieces.join("").slice(error.pos[0]));
    failAt(error.pos[0], `not valid YAML or JSON: ${noBreak ? "a no-break space stands for a space" : error.message}`);
  }
  const fail: Fail = (node, problem) => failAt(offsetOf(node) ?? 0, problem);
  const resolveAliases = aliasResolver(fail);
  const composer = new Composer({
    schema: "failsafe",
    customTags: KUBECTL_SCALARS,
    resolveKnownTags: false,
    // The parser's own check compares every key with every other.
    uniqueKeys: false,
    logLevel: "error",
  });
  for (const document of composer.compose(tokensOf(pieces, lines))) {
    refuseAny(document.errors);
    resolveAliases(document);
    checkKeys(document.contents, fail);
    yield document;
  }
  refuseAny(composer.streamInfo().errors);
}

/** Drives the parser step by step, so as to stop at the depth limit and not read the rest. */
function* tokensOf(pieces: readonly string[], lines: LineCounter): Generator<CST.Token> {
  const parser = new Parser(lines.addNewLine);
  lines.addNewLine(0);
  for (const piece of pieces) {
    for (const lexeme of lenientLexer().lex(piece)) {
      yield* parser.next(lexeme);
      // Beside the collections, the stack holds the document and a scalar.
      if (parser.stack.length > LIMITS.jsonDepth + 2)
        throw new Error(`it nests deeper than ${LIMITS.jsonDepth} levels`);
    }
    yield* parser.end();
  }
}

/**
 * kubectl lets the lines within quotes or brackets have any indentation, and charts rely on it. The lexer has no option
 * for that, so two of its private steps first clear the least indentation, which the next key or item sets again.
 */
function lenientLexer(): Lexer {
  const lexer = new Lexer();
  for (const name of ["parseQuotedScalar", "parseFlowCollection"]) {
    const step: () => unknown = Reflect.get(lexer, name);
    Reflect.set(lexer, name, () => step.call(Object.assign(lexer, { indentNext: 0 })));
  }
  return lexer;
}

function offsetOf(node: unknown): number | undefined {
  return isNode(node) ? node.range?.[0] : undefined;
}

/** Where the deepest part of a path that the document has begins. */
export function offsetIn({ contents }: Document, path: Path): number {
  let node: unknown = contents;
  let offset = offsetOf(node) ?? 0;
  for (const step of path) {
    const pair = pairAt(node, String(step));
    node = isSeq(node) ? node.items[Number(step)] : pair?.value;
    offset = offsetOf(pair?.key ?? node) ?? offset;
  }
  return offset;
}

/** The JSON that kubectl makes of a document. */
export function valueOfDocument({ contents }: Document): unknown {
  return valueOfNode(contents);
}

function valueOfNode(node: unknown): unknown {
  if (isMap(node)) return Object.fromEntries(pairsOf(node).map((pair) => [nameOf(pair), valueOfNode(pair.value)]));
  if (isSeq(node)) return node.items.map(valueOfNode);
  if (!isScalar(node)) return null;
  // JSON would write it as `null`, which in a patch or a setting removes the field.
  if (Number.isNaN(node.value)) throw new Error(`JSON has no number ${node.source}; if it is text, put it in quotes`);
  return node.value;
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
