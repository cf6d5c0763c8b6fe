/** A hub's rows in a backup. A restored hub turns relays away until all that their runs may need has been restored too. */
import { Holder } from "../../../durable-objects/hub/election.ts";
import { withoutRemoval } from "../../../durable-objects/placement/assignments.ts";
import { STORAGE_FORMAT } from "../../../durable-objects/storage-format.ts";
import type { Page, Remark } from "../protocol/parts.ts";
import { parseRows, putIfAbsent, readRows } from "./rows.ts";

const CLOSED = "closed";

/** The first two are about the sockets of the Worker that was backed up. A restored key says itself that it is failing. */
const PASSING = /^(away$|turned-away$|closed$|failing\/)/;

export function readHub(kv: SyncKvStorage, after?: string): Page {
  return readRows(kv, after, (key) => PASSING.test(key));
}

export function writeHub(kv: SyncKvStorage, id: string, rows: string): Remark[] {
  const remarks: Remark[] = [];
  putIfAbsent(kv, [CLOSED, { version: STORAGE_FORMAT }]);
  for (const [key, value] of parseRows(rows)) {
    const calledOff = withoutRemoval(key, value);
    if (calledOff) remarks.push({ about: "orphaned", name: `${calledOff.name} in ${id}` });
    // With no holder, the first relay gets a later epoch than that of any restored run, and delivers every key.
    const epoch = key === "holder" ? { version: STORAGE_FORMAT, epoch: Holder.parse(value).epoch } : undefined;
    putIfAbsent(kv, [key, calledOff ?? epoch ?? value]);
  }
  return remarks;
}

export function isClosed(kv: SyncKvStorage): boolean {
  return kv.get(CLOSED) !== undefined;
}

export function openHub(kv: SyncKvStorage): void {
  kv.delete(CLOSED);
}
