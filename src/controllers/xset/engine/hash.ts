import { stringifyJson } from "../../../index.ts";

const utf8 = new TextEncoder();

/**
 * JSON as Go writes a map: compact, keys in byte order, HTML characters escaped. The API server re-encodes a revision
 * in this way when it is patched, and refuses the patch if that changes one byte of `data`.
 */
export function canonicalJson(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map((item) => canonicalJson(item ?? null)).join(",")}]`;
  if (typeof value !== "object" || value === null) {
    const escaped = (char: string) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`;
    return stringifyJson(value).replace(/[<>&\u2028\u2029]/g, escaped);
  }
  const fields = Object.entries(value)
    .filter(([, field]) => field !== undefined)
    .sort(([a], [b]) => compareBytes(utf8.encode(a), utf8.encode(b)));
  return `{${fields.map(([key, field]) => `${canonicalJson(key)}:${canonicalJson(field)}`).join(",")}}`;
}

function compareBytes(a: Uint8Array, b: Uint8Array): number {
  const at = a.findIndex((byte, i) => byte !== b[i]);
  return at < 0 ? a.length - b.length : (a[at] ?? 0) - (b[at] ?? -1);
}

/** 32-bit FNV-1, spelt as Kubernetes spells hashes in names. */
export function hashOf(text: string): string {
  let hash = 0x811c9dc5;
  for (const byte of utf8.encode(text)) hash = Math.imul(hash, 0x01000193) ^ byte;
  return String(hash >>> 0).replace(/\d/g, (digit) => "456789bcdf".charAt(Number(digit)));
}

/** A name that also fits in a label's value. */
export function revisionName(setName: string, hash: string): string {
  return `${setName.slice(0, 62 - hash.length)}-${hash}`
    .toLowerCase()
    .replace(/^[^a-z]+(?=[a-z])/, "")
    .replace(/[^a-z0-9]/g, "-");
}
