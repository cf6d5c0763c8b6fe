import { LineCounter, parseAllDocuments } from "yaml";
import * as z from "zod";

const value = z
  .string({ error: "must be a single value; put it in quotes if it starts with [ or {" })
  .refine((text) => !text.includes("\uFFFD"), "is not valid text; save the file as UTF-8")
  .nullish()
  .transform((text) => text || undefined);
const section = { error: "must be a mapping; check the indentation below it" };

const Cloud = z.object(
  {
    auth: z.object(
      {
        auth_url: value,
        token: value,
        username: value,
        user_id: value,
        password: value,
        application_credential_id: value,
        application_credential_name: value,
        application_credential_secret: value,
        project_id: value,
        project_name: value,
        user_domain_id: value,
        user_domain_name: value,
        project_domain_id: value,
        project_domain_name: value,
        domain_id: value,
        domain_name: value,
        default_domain: value,
        system_scope: value,
      },
      section,
    ),
    region_name: value,
    endpoint_type: value,
    interface: value,
    verify: value,
  },
  section,
);

/** One entry of a clouds.yaml. Every value is text, since a password may look like a number. */
export type Cloud = z.output<typeof Cloud>;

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

/** Reads the entry `name` from the bytes of a clouds.yaml. Its errors never hold a value from the file. */
export function readCloud(file: Uint8Array, name: string): Cloud {
  const clouds = (parse(decode(file)) as { clouds?: unknown } | null | undefined)?.clouds;
  if (!clouds || typeof clouds !== "object" || Array.isArray(clouds)) {
    throw new Error("clouds.yaml has no mapping named clouds at its top level");
  }
  const entry = Object.entries(clouds).find(([key]) => key === name);
  if (!entry) throw new Error(`clouds.yaml has no cloud named "${name}"; check spec.cloudCredentialsRef.cloudName`);
  const { data, error } = Cloud.safeParse(entry[1]);
  if (data) return data;
  const problems = error.issues.map(({ path, message }) => `${["clouds", name, ...path].join(".")} ${message}`);
  throw new Error(`in clouds.yaml, ${problems.join("; ")}`);
}

/** Windows PowerShell writes UTF-16. YAML tells it by a byte order mark, or by the zero in the first character. */
function decode(file: Uint8Array): string {
  const [first, second] = file;
  const encoding = first === 0xfe || first === 0 ? "utf-16be" : first === 0xff || second === 0 ? "utf-16le" : "utf-8";
  return new TextDecoder(encoding).decode(file).replace(/\r\n?/g, "\n");
}

function parse(text: string): unknown {
  // Pasting from a web page brings these, and they can leave valid YAML with another meaning.
  const pasted = text.split("\n").findIndex((line) => /^ *(```|([\w-]+: *)?\u00A0)/.test(line));
  if (pasted >= 0) throw new Error(`clouds.yaml has a no-break space or a Markdown fence at line ${pasted + 1}`);

  const lineCounter = new LineCounter();
  const options = { schema: "failsafe", merge: true, logLevel: "error", lineCounter } as const;
  const documents = parseAllDocuments(text, { ...options, customTags: ["null"] });
  // An unknown tag is only a warning, but it would turn the password `!abc` into an empty one.
  const [problem] = documents.flatMap(({ errors, warnings }) => [
    ...errors,
    ...warnings.filter(({ code }) => code === "TAG_RESOLVE_FAILED"),
  ]);
  if (problem) {
    const advice = PROBLEMS[problem.code] ?? `check the indentation, or ${QUOTE}`;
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
