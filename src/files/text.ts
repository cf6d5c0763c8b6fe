import { readFileSync } from "node:fs";
import { getBOMEncoding } from "@exodus/bytes/encoding-lite.js";

/** Reads UTF-8, or the encoding that a byte order mark names. Its errors give the cause, and callers add the file. */
export function decodeText(bytes: Uint8Array): string {
  const encoding = getBOMEncoding(bytes) ?? "utf-8";
  let text: string;
  try {
    text = new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    throw new Error(
      `it is not valid ${encoding.toUpperCase()} text; save it as UTF-8, or unpack it if it is an archive`,
    );
  }
  if (text.includes("\0")) {
    throw new Error(
      "it holds zero bytes, so it is not a text file, or is UTF-16 with no byte order mark; save it as UTF-8",
    );
  }
  return text;
}

/** The text of a file that a user saved. `what` names it in an error, as in "--ca-file". */
export function readText(file: string, what: string): string {
  try {
    return decodeText(readFileSync(file));
  } catch (error) {
    throw new Error(`cannot read ${what}: ${(error as Error).message}`);
  }
}
