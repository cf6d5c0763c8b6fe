import { legacyHookDecode } from "@exodus/bytes/encoding-browser.js";
import { LineCounter, parseAllDocuments } from "yaml";

const QUOTE = "put the value in single quotes";

/** The parser's own messages quote the file, and so its passwords. These do not. */
const PROBLEMS: Readonly<Record<string, string>> = {
  TAB_AS_INDENT: "indent with spaces, not tabs",
  BAD_INDENT: "the indentation is wrong, or a bracket is not closed",
  DUPLICATE_KEY: "a key appears twice",
  MISSING_CHAR: "a quote, colon or bracket is missing",
  BAD_DQ_ESCAPE: `a backslash in double quotes starts an escape; ${QUOTE}`,
  BAD_SCALAR_START: `a value starts with a reserved character; ${QUOTE}`,
  TAG_RESOLVE_FAILED: `a value starts with !; ${QUOTE}`,
};

/** The contents of a clouds.yaml. Every value is text, since a password may look like a number. */
export function parseCloudsFile(file: Uint8Array): unknown {
  // The parser does not take a lone CR for the line break that YAML says it is.
  const text = legacyHookDecode(file, "utf-8").replace(/\r\n?/g, "\n");
  if (text.includes("\0")) throw new Error("clouds.yaml holds zero bytes, so it is not UTF-8 text; save it as UTF-8");
  // Pasting from a web page brings these, and they leave valid YAML with another meaning.
  const pasted = text.split("\n").findIndex((line) => /^ *([\w-]+: *)?\u00A0/.test(line));
  if (pasted >= 0) throw new Error(`clouds.yaml has a no-break space at line ${pasted + 1}; use plain spaces`);

  const lineCounter = new LineCounter();
  const options = { schema: "failsafe", merge: true, logLevel: "error", lineCounter } as const;
  const documents = parseAllDocuments(text, { ...options, customTags: ["null"] });
  // An unknown tag is only a warning, but it would turn the password `!abc` into an empty one.
  const [problem] = documents.flatMap(({ errors, warnings }) => [
    ...errors,
    ...warnings.filter(({ code }) => code === "TAG_RESOLVE_FAILED"),
  ]);
  if (problem) {
    const advice = PROBLEMS[problem.code] ?? `check the indentation, remove any Markdown fence, or ${QUOTE}`;
    throw new Error(`clouds.yaml is not valid YAML at line ${lineCounter.linePos(problem.pos[0]).line}: ${advice}`);
  }
  let contents: unknown[];
  try {
    contents = documents.map((document) => document.toJS()).filter(Boolean);
  } catch {
    throw new Error(`clouds.yaml has an alias that cannot be resolved; if a value starts with *, ${QUOTE}`);
  }
  if (contents.length > 1) throw new Error("clouds.yaml holds several documents; put every cloud under one clouds key");
  return contents[0];
}
