/** Fleet remembers each name that has been taken out of use, so that no older backup can bring its credential back. */
import { STORAGE_FORMAT } from "../storage-format.ts";

type Holder = "cluster" | "token";

export function noteRevoked(rows: SyncKvStorage, holder: Holder, name: string): void {
  rows.put(rowKey(holder, name), { version: STORAGE_FORMAT });
}

export function noteInUse(rows: SyncKvStorage, holder: Holder, name: string): void {
  rows.delete(rowKey(holder, name));
}

export function wasRevoked(rows: SyncKvStorage, holder: Holder, name: string): boolean {
  return rows.get(rowKey(holder, name)) !== undefined;
}

function rowKey(holder: Holder, name: string): string {
  return `revoked/${holder}/${name}`;
}
