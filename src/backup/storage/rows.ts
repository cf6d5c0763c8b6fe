/**
 * Rows go into a backup as they are stored, with their own format versions, so a new kind of row needs no code here.
 * They are JSON, in which a string that begins with `~` stands for a value that JSON has no way to write.
 */
import { fromBase64, toBase64 } from "../../protocol/signing.ts";
import { BACKUP_LIMITS, type Page } from "../protocol/parts.ts";

export type Row = [key: string, value: unknown];

/** A page of the rows that come `after` one, leaving out those that `skips` accepts. */
export function readRows(
  kv: { list(options: { startAfter: string | undefined }): Iterable<Row> },
  after?: string,
  skips: (key: string) => boolean = () => false,
): Pick<Page, "rows" | "next"> {
  const texts: string[] = [];
  let size = 0;
  let last: string | undefined;
  for (const row of kv.list({ startAfter: after })) {
    if (skips(row[0])) continue;
    if (size >= BACKUP_LIMITS.pageSize) return { rows: `[${texts}]`, next: last };
    const text = JSON.stringify(row, encode);
    texts.push(text);
    size += text.length;
    last = row[0];
  }
  return { rows: `[${texts}]` };
}

export function parseRows(text: string): Row[] {
  return JSON.parse(text, decode);
}

/** Whatever is there already was written later than the backup, or by an earlier try of this restore. */
export function putIfAbsent(kv: SyncKvStorage, [key, value]: Row): void {
  if (kv.get(key) === undefined) kv.put(key, value);
}

function encode(this: Record<string, unknown>, key: string): unknown {
  // The second argument would have been through `toJSON`.
  const value = this[key];
  if (typeof value === "string") return value.startsWith("~") ? `~~${value}` : value;
  if (typeof value === "bigint") return `~i${value}`;
  if (typeof value === "number" && !Number.isFinite(value)) return `~n${value}`;
  if (value instanceof Uint8Array) return `~b${toBase64(value)}`;
  if (value === undefined && Array.isArray(this)) return "~u";
  const isData = Array.isArray(value) || [Object.prototype, null].includes(Object.getPrototypeOf(value ?? {}));
  if (typeof value === "object" && !isData) throw new TypeError(`a backup cannot hold the stored field ${key}`);
  return value;
}

function decode(_: string, value: unknown): unknown {
  if (typeof value !== "string" || !value.startsWith("~")) return value;
  const text = value.slice(2);
  if (value[1] === "i") return BigInt(text);
  if (value[1] === "n") return Number(text);
  if (value[1] === "b") return fromBase64(text);
  return value[1] === "u" ? undefined : text;
}
