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

export interface KeyStorage {
  readonly record: KeyRecord | undefined;
  /** Billed writes since this instance started. */
  readonly rowsWritten: number;
  /** Writes what differs, and frees the storage if nothing is left to keep. */
  write(next: Omit<KeyRecord, "version">): Promise<void>;
  /** Sets the alarm if none is set, after one has fired. */
  rearm(afterMs?: number): Promise<void>;
  clear(): Promise<void>;
}

export function openKeyStorage(storage: DurableObjectStorage): KeyStorage {
  const self = {
    record: KeyRecord.optional().parse(storage.kv.get("key")),
    rowsWritten: 0,

    async write(next: Omit<KeyRecord, "version">): Promise<void> {
      const before = self.record;
      if (!next.timer && !next.failure && deepEqual(next.kept, {})) return before && self.clear();
      if (before && deepEqual({ ...before, ...next, run: before.run }, before)) return;
      self.record = { version: STORAGE_FORMAT, ...next };
      // With no await between them, the row and its alarm are committed together.
      storage.kv.put("key", self.record);
      self.rowsWritten++;
      if (!before || before.timer?.due !== next.timer?.due) await arm(next.timer?.due ?? Date.now() + DAILY);
    },

    async rearm(afterMs = DAILY): Promise<void> {
      if (self.record && (await storage.getAlarm()) === null) await arm(Date.now() + afterMs);
    },

    async clear(): Promise<void> {
      self.record = undefined;
      self.rowsWritten++;
      await storage.deleteAll();
    },
  };

  function arm(time: number): Promise<void> {
    self.rowsWritten++;
    return storage.setAlarm(time);
  }

  return self;
}
