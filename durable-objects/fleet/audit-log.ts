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
    const id = this.newest().id + 1;
    this.#rows.put(rowKey(id), { version: STORAGE_FORMAT, ...entry, id });
    if (id > MAX_AUDIT_ENTRIES) this.#rows.delete(rowKey(id - MAX_AUDIT_ENTRIES));
    return id;
  }

  finish(id: number, result: AuditResult): void {
    const row = this.#rows.get<object>(rowKey(id));
    if (row) this.#rows.put(rowKey(id), { ...row, ...result });
  }

  newest(): Pick<AuditEntry, "id" | "at"> {
    const { id = 0, at = 0 } = this.list({ limit: 1 })[0] ?? {};
    return { id, at };
  }

  /** Frees the ids up to that of a backup's `last` entry, unless this is the record that was backed up. */
  makeRoomFor(last: Pick<AuditEntry, "id" | "at">): void {
    if (this.#rows.get<AuditEntry>(rowKey(last.id))?.at === last.at) return;
    for (const [key, row] of [...this.#rows.list<AuditEntry>({ prefix: PREFIX, reverse: true })]) {
      this.#rows.delete(key);
      this.#rows.put(rowKey(row.id + last.id), { ...row, id: row.id + last.id });
    }
  }

  /** Gives a function that stores a backup's entry, if there is room for it. */
  restorer(lastId: number): (row: unknown) => void {
    const pushedOut = this.newest().id - MAX_AUDIT_ENTRIES;
    return (row) => {
      const { id } = AuditEntry.parse(row);
      if (id > pushedOut && id <= lastId && !this.#rows.get(rowKey(id))) this.#rows.put(rowKey(id), row);
    };
  }

  /** Newest first. */
  list({ before, since = 0, cluster, token, limit, among }: AuditFilter): AuditEntry[] {
    const found: AuditEntry[] = [];
    for (const entry of among ? this.#renumbered(new Set(among), before) : this.#entries(before)) {
      // A restore puts a backup's entries before the Worker's own, which may be older.
      if (entry.at < since) continue;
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
