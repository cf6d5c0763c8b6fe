import { AuditEntry } from "../../src/protocol/access.ts";
import { STORAGE_FORMAT } from "../storage-format.ts";

/** Each new entry past this many pushes out the oldest. */
export const MAX_AUDIT_ENTRIES = 20_000;
const PREFIX = "audit/";

export interface AuditFilter {
  /** Only entries with a lower id. */
  before?: number | undefined;
  since?: number | undefined;
  cluster?: string | undefined;
  token?: string | undefined;
  limit: number;
  /** Only the entries of these clusters. They are numbered afresh, since gaps in the ids would count the others. */
  among?: readonly string[] | undefined;
}

export type AuditResult = Pick<AuditEntry, "cluster" | "detail" | "reason" | "status">;

/** The record of admin actions, in Fleet's storage. An entry is begun before its action, so none goes unrecorded. */
export class AuditLog {
  readonly #rows: SyncKvStorage;

  constructor(rows: SyncKvStorage) {
    this.#rows = rows;
  }

  /** Gives the entry's id. */
  begin(entry: Omit<AuditEntry, "id">): number {
    const id = (this.list({ limit: 1 })[0]?.id ?? 0) + 1;
    this.#rows.put(rowKey(id), { version: STORAGE_FORMAT, ...entry, id });
    if (id > MAX_AUDIT_ENTRIES) this.#rows.delete(rowKey(id - MAX_AUDIT_ENTRIES));
    return id;
  }

  finish(id: number, result: AuditResult): void {
    const row = this.#rows.get<object>(rowKey(id));
    if (row) this.#rows.put(rowKey(id), { ...row, ...result });
  }

  /** Newest first. */
  list({ before, since = 0, cluster, token, limit, among }: AuditFilter): AuditEntry[] {
    const found: AuditEntry[] = [];
    for (const entry of among ? this.#renumbered(new Set(among), before) : this.#entries(before)) {
      if (entry.at < since) break;
      if ((!cluster || entry.cluster === cluster) && (!token || entry.token === token)) found.push(entry);
      if (found.length >= limit) break;
    }
    return found;
  }

  *#entries(before?: number): Generator<AuditEntry> {
    const end = before === undefined ? undefined : rowKey(before);
    for (const [, row] of this.#rows.list({ prefix: PREFIX, end, reverse: true })) yield AuditEntry.parse(row);
  }

  #renumbered(clusters: ReadonlySet<string>, before = Number.POSITIVE_INFINITY): AuditEntry[] {
    const entries = [...this.#entries()].filter(({ cluster = "" }) => clusters.has(cluster));
    return entries.map((entry, i) => ({ ...entry, id: entries.length - i })).filter(({ id }) => id < before);
  }
}

/** Padded, so that the order of keys is the order of ids. */
function rowKey(id: number): string {
  return PREFIX + String(id).padStart(16, "0");
}
