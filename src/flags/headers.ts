import { validateHeaderName, validateHeaderValue } from "node:http";
import { cut } from "../protocol/frames.ts";

/** The relay sets these itself, or they describe one hop. */
const RESERVED_HEADER =
  /^(host|connection|upgrade|keep-alive|expect|content-.*|transfer-encoding|accept-encoding|(sec-websocket|webhook|outrigger)-.*)$/;

/** The headers of OUTRIGGER_HEADERS or a file, one on each line. Blank lines and comments are skipped. */
export function parseHeaderLines(text: string, source: string): [string, string][] {
  return text.split("\n").flatMap((line) => (/^\s*(#|$)/.test(line) ? [] : [parseHeader(line, source)]));
}

/** No message quotes the line, which may be a secret. */
export function parseHeader(line: string, source: string): [string, string] {
  const [name = "", value = ""] = cut(line, ":").map((part) => part.trim());
  try {
    validateHeaderName(value && name);
    validateHeaderValue(name, value);
  } catch {
    throw new Error(`a header in ${source} is not one line of the form "Name: value"`);
  }
  if (RESERVED_HEADER.test(name.toLowerCase())) throw new Error(`${source} may not set ${name}: the relay does`);
  return [name.toLowerCase(), value];
}
