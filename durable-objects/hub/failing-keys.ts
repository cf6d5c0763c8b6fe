import { EVIDENCE_LIMITS, FailingKey } from "../../src/protocol/evidence.ts";
import type { Key } from "../../src/protocol/run.ts";
import { STORAGE_FORMAT } from "../storage-format.ts";

const PREFIX = "failing/";

/**
 * A cluster's failing keys, in its hub's storage. A row is written when a key starts to fail or its error changes, and
 * deleted when it recovers. Other runs never reach this.
 */
export class FailingKeys {
  readonly #rows: SyncKvStorage;
  /** Counted when first needed, since most of the hub's wake-ups have nothing to do with failures. */
  #count: number | undefined;

  constructor(rows: SyncKvStorage) {
    this.#rows = rows;
  }

  add(key: Key, whole: string): void {
    const error = whole.slice(0, EVIDENCE_LIMITS.noteLength);
    const before = this.#rows.get<FailingKey>(rowKey(key));
    if (before?.error === error) return;
    if (!before) {
      this.#count ??= this.list().length;
      if (this.#count >= EVIDENCE_LIMITS.failingKeys) return;
      this.#count++;
    }
    this.#rows.put(rowKey(key), { version: STORAGE_FORMAT, ...key, error });
  }

  remove(key: Key): void {
    if (this.#rows.delete(rowKey(key)) && this.#count !== undefined) this.#count--;
  }

  /** Call it when the hub's storage has been erased. */
  reset(): void {
    this.#count = undefined;
  }

  list(): FailingKey[] {
    return [...this.#rows.list({ prefix: PREFIX })].map(([, row]) => FailingKey.parse(row));
  }
}

function rowKey({ controller, namespace = "", name }: Key): string {
  return `${PREFIX}${controller}/${namespace}/${name}`;
}
