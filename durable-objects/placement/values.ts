/**
 * A cluster's values stay in its hub. A run reads those that it needs from there, and reading one is what makes the run
 * happen again when it changes. So a change of values costs Fleet, the placements and the other clusters nothing.
 */
import * as z from "zod";
import { deepEqual, own } from "../../src/kube/object.ts";
import type { Assignment } from "../../src/placements/protocol/assignments.ts";
import type { ClusterValues } from "../../src/protocol/cluster-values.ts";
import { STORAGE_FORMAT } from "../storage-format.ts";

const PREFIX = "values-read/";

/** The keys that the runs of an assignment have read while it had this stamp. */
const Row = z.object({ stamp: z.number(), keys: z.array(z.string()) });

interface Renewable {
  find(name: string): Assignment | undefined;
  renew(assignment: Assignment): void;
}

/** The rows of a hub that say which assignments use which of its cluster's values. */
export class ValueReaders {
  readonly #kv: SyncKvStorage;
  readonly #assignments: Renewable;

  constructor(kv: SyncKvStorage, assignments: Renewable) {
    this.#kv = kv;
    this.#assignments = assignments;
  }

  /** Gives the values of these keys. One that is missing is noted too, since setting it mends a failure. */
  read(all: ClusterValues | undefined, { name, stamp }: Pick<Assignment, "name" | "stamp">, keys: string[]) {
    // A run with an older stamp is about to be followed by another.
    if (this.#assignments.find(name)?.stamp === stamp) {
      const known = Row.optional().parse(this.#kv.get(PREFIX + name));
      const row = { stamp, keys: [...new Set([...(known?.stamp === stamp ? known.keys : []), ...keys])] };
      if (!deepEqual(row, known)) this.#kv.put(PREFIX + name, { version: STORAGE_FORMAT, ...row });
    }
    return pickValues(all, keys);
  }

  /** Has each assignment run again that has read a value which differs. */
  changed(before: ClusterValues | undefined, after: ClusterValues | undefined): void {
    if (deepEqual(before, after)) return;
    for (const [key, row] of [...this.#kv.list({ prefix: PREFIX })]) {
      const { stamp, keys } = Row.parse(row);
      const assignment = this.#assignments.find(key.slice(PREFIX.length));
      // Under its new stamp it uses no value, or has yet to read them.
      if (assignment?.stamp !== stamp) this.#kv.delete(key);
      else if (keys.some((one) => !deepEqual(own(before, one), own(after, one)))) this.#assignments.renew(assignment);
    }
  }

  /** Call this once an assignment may have been deleted. */
  tidy(name: string): void {
    if (!this.#assignments.find(name)) this.#kv.delete(PREFIX + name);
  }
}

export function pickValues(all: ClusterValues | undefined, keys: readonly string[]): ClusterValues {
  const wanted = new Set(keys);
  return Object.fromEntries(Object.entries(all ?? {}).filter(([key]) => wanted.has(key)));
}
