import * as z from "zod";
import { isSecret } from "../kube/kind.ts";
import { isRecord } from "../kube/object.ts";
import type { Call } from "./calls.ts";
import { textsOf } from "./frames.ts";
import { fromBase64, toBase64 } from "./signing.ts";

/** Shorter values, such as `1` or `on`, would blot out unrelated text. */
const SHORTEST_VALUE = 4;
/** A line of a longer value is hidden by itself too, since a parser's error may quote only that line. */
const SHORTEST_LINE = 16;
/** Messages often cut a long value short, so this much of its start is enough to know it by. */
const KNOWN_BY = 32;

/** Where a value that is a whole file or address holds a credential: `password: …`, `"auth":"…"` or `//user:…@`. */
const CREDENTIALS = [
  /(?:password|passwd|secret|token|key|auth)["']?[ \t]*[:=][ \t]*(?:"([^"\n]+)"|'([^'\n]+)'|([^\s"';&]+))/gi,
  /:\/\/[^\s:/@]*:([^\s/@]+)@/g,
];

const decoder = new TextDecoder();
const encoder = new TextEncoder();

/** The values of the Secrets that one run or review has handled, so that they can be kept out of what is reported. */
export class SecretValues {
  /** Most runs report nothing, so what they learn is taken apart only once there is a text to redact. */
  readonly #unread: (() => string[])[] = [];
  /** Each way in which a value may be written. */
  readonly #spellings = new Set<string>();

  get isEmpty(): boolean {
    return this.#unread.length === 0 && this.#spellings.size === 0;
  }

  /** Takes note of a Secret, or of a patch for one. */
  learn(secret: unknown): void {
    const values = valuesOf(secret);
    if (values.length > 0) this.#unread.push(() => values);
  }

  /** Takes note of a value that comes from no Secret. */
  learnText(value: string): void {
    this.#unread.push(() => [value]);
  }

  /** Takes note of the Secrets among some objects. */
  learnAmong(objects: readonly unknown[]): void {
    for (const object of objects) {
      if (isRecord(object) && object.apiVersion === "v1" && object.kind === "Secret") this.learn(object);
    }
  }

  /** Takes note of the body of a write, or of the reply to a read, if the call is about Secrets. */
  learnFrom(call: Call, body: string): void {
    const resource = call.op === "write" ? call.resource : call.op === "read" ? call.query.resource : undefined;
    if (resource && isSecret(resource))
      this.#unread.push(() => textsOf(body).flatMap((text) => valuesOf(JSON.parse(text))));
  }

  /** Call this before a text is cut, or the start of a value could remain. */
  readonly redact = (text: string): string => {
    for (const read of this.#unread.splice(0)) for (const value of read()) this.#add(value);
    let [safe, done] = ["", 0];
    const found = [...this.#spellings].flatMap((spelling) => placesOf(spelling, text));
    for (const [start, end] of found.sort(([a], [b]) => a - b)) {
      if (start >= done) safe += `${text.slice(done, start)}[redacted]`;
      done = Math.max(done, end);
    }
    return safe + text.slice(done);
  };

  /** A copy of plain data, redacted piece by piece so that it keeps its shape. */
  redactData<T>(data: T): T {
    if (Array.isArray(data)) return data.map((item) => this.redactData(item)) as T;
    if (isRecord(data)) {
      const fields = Object.entries(data).map(([key, value]) => [this.redact(key), this.redactData(value)]);
      return Object.fromEntries(fields);
    }
    if (typeof data !== "string" && typeof data !== "number" && typeof data !== "bigint") return data;
    const safe = this.redact(String(data));
    return safe === String(data) ? data : (safe as T);
  }

  #add(value: string): void {
    const lines = value.split("\n").filter((line) => line.trim().length >= SHORTEST_LINE);
    const credentials = CREDENTIALS.flatMap((pattern) =>
      Array.from(value.matchAll(pattern), ([, ...groups]) => groups.join("")),
    );
    for (const text of new Set([value, ...lines, ...credentials].map((part) => part.trim().toWellFormed()))) {
      if (text.length < SHORTEST_VALUE) continue;
      const escaped = JSON.stringify(text).slice(1, -1);
      // Go, and so the API server, escapes these too.
      const escapedByGo = escaped.replace(/[<>&]/g, (char) => `\\u00${char.charCodeAt(0).toString(16)}`);
      for (const spelling of [text, escaped, escapedByGo, encodeURIComponent(text)]) this.#spellings.add(spelling);
    }
  }
}

/** The values in a Secret or in a patch for one, each as text and as base64. */
function valuesOf(secret: unknown): string[] {
  if (Array.isArray(secret)) return secret.flatMap((step) => valuesOf(asMergePatch(step)));
  const { data, stringData } = isRecord(secret) ? secret : {};
  return [
    ...textsIn(stringData).flatMap((text) => [text, toBase64(encoder.encode(text))]),
    ...textsIn(data).flatMap((text) =>
      z.base64().safeParse(text).success ? [text, decoder.decode(fromBase64(text))] : [text],
    ),
  ];
}

function asMergePatch(step: unknown): unknown {
  const { path, value } = isRecord(step) ? step : {};
  const [, field, key] = String(path).split("/");
  return field === undefined ? value : { [field]: key === undefined ? value : { value } };
}

function textsIn(record: unknown): string[] {
  return Object.values(isRecord(record) ? record : {}).filter((value) => typeof value === "string");
}

/** The start and end of each place where a text holds a value, or the beginning of a long one. */
function placesOf(value: string, text: string): [number, number][] {
  const places: [number, number][] = [];
  const head = value.slice(0, KNOWN_BY);
  for (let start = text.indexOf(head), end = 0; start >= 0; start = text.indexOf(head, end)) {
    end = start + head.length;
    while (end < text.length && text[end] === value[end - start]) end++;
    places.push([start, end]);
  }
  return places;
}
