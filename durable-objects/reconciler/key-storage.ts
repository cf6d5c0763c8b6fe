import * as z from "zod";
import { deepEqual } from "../../src/kube/object.ts";
import { Owned } from "../../src/placements/client/run-fleet.ts";
import { Evidence } from "../../src/protocol/evidence.ts";
import { RunId } from "../../src/protocol/run.ts";
import { Kept } from "../../src/runtime/run/store.ts";
import { STORAGE_FORMAT } from "../storage-format.ts";

/** The one row of a key that has something to remember. */
export const KeyRecord = z.object({
  version: z.int(),
  /** The run that wrote it. Older runs are refused. */
  run: RunId,
  /** The object that it belongs to. */
  uid: z.string().optional(),
  timer: z.object({ due: z.number(), failures: z.int() }).optional(),
  kept: Kept.extend(Owned.shape),
  failure: Evidence.optional(),
});
export type KeyRecord = z.infer<typeof KeyRecord>;

/** Durable Objects cannot be listed, so one with storage must wake now and then to see if it is still wanted. */
const DAILY = 24 * 60 * 60 * 1000;

export class KeyStorage {
  record: KeyRecord | undefined;
  /** Billed writes since this instance started. */
  rowsWritten = 0;
  readonly #storage: DurableObjectStorage;

  constructor(storage: DurableObjectStorage) {
    this.#storage = storage;
    this.record = KeyRecord.optional().parse(storage.kv.get("key"));
  }

  /** Writes what differs, and frees the storage if nothing is left to keep. */
  async write(next: Omit<KeyRecord, "version">): Promise<void> {
    const before = this.record;
    if (!next.timer && !next.failure && deepEqual(next.kept, {})) return before && this.clear();
    if (before && deepEqual({ ...before, ...next, run: before.run }, before)) return;
    this.record = { version: STORAGE_FORMAT, ...next };
    // With no await between them, the row and its alarm are committed together.
    this.#storage.kv.put("key", this.record);
    this.rowsWritten++;
    if (!before || before.timer?.due !== next.timer?.due) await this.#arm(next.timer?.due ?? Date.now() + DAILY);
  }

  /** Takes in a row that a restore has put there. */
  async reopen(): Promise<void> {
    this.record = KeyRecord.optional().parse(this.#storage.kv.get("key"));
    await this.#arm(this.record?.timer?.due ?? Date.now() + DAILY);
  }

  /** Sets the alarm if none is set, after one has fired. */
  async rearm(afterMs = DAILY): Promise<void> {
    if (this.record && (await this.#storage.getAlarm()) === null) await this.#arm(Date.now() + afterMs);
  }

  async clear(): Promise<void> {
    this.record = undefined;
    this.rowsWritten++;
    await this.#storage.deleteAll();
  }

  #arm(time: number): Promise<void> {
    this.rowsWritten++;
    return this.#storage.setAlarm(time);
  }
}
