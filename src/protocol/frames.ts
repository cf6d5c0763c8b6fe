import type { z } from "zod";

/**
 * Every message is lines of `head TAB body`. The head is JSON that each hop reads. The body is compact JSON texts
 * joined by tabs, which only its final reader parses: that keeps objects exact, and cheap to pass on.
 */
export interface Frame<Head> {
  head: Head;
  body: string;
}

export class ProtocolError extends Error {
  override readonly name = "ProtocolError";
}

export function encodeFrame(head: object, body = ""): string {
  return `${JSON.stringify(head)}\t${body}\n`;
}

export function decodeFrame<Head>(schema: z.ZodType<Head>, line: string): Frame<Head> {
  const [head, body] = cut(line, "\t");
  let json: unknown;
  try {
    json = JSON.parse(head);
  } catch {
    throw new ProtocolError("malformed message: its head is not JSON");
  }
  const parsed = schema.safeParse(json);
  if (parsed.success) return { head: parsed.data, body };
  const [issue] = parsed.error.issues;
  throw new ProtocolError(`malformed message: ${issue?.path.join(".") || "head"}: ${issue?.message}`);
}

export function linesOf(text: string): string[] {
  return text.split("\n").filter((line) => line !== "");
}

export function textsOf(body: string): string[] {
  return body === "" ? [] : body.split("\t");
}

/** The text before and after the first separator. */
export function cut(text: string, separator: string): [string, string] {
  const at = text.indexOf(separator);
  return at < 0 ? [text, ""] : [text.slice(0, at), text.slice(at + 1)];
}
