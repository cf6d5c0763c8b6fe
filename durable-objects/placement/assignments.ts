import { inheriting, Terms } from "../../src/placements/model/terms.ts";
import { Assignment } from "../../src/placements/protocol/assignments.ts";
import { STORAGE_FORMAT } from "../storage-format.ts";

const PREFIX = "placement/";

/** The terms of a removal stay in the hub. The relay is only told that there is one. */
const Row = Assignment.extend({ terms: Terms.optional() });

/** A removal that was stored with no terms goes by the policy on the objects, and yields to any later order. */
const NO_TERMS: Terms = { orderedAt: 0, keep: [], undone: [] };

export interface HubOrder extends Pick<Assignment, "name" | "revision"> {
  /** The placement is being deleted, and may be gone before the cluster can be told. */
  removal?: Terms | undefined;
}

/** The rows of a hub that say which placements concern its cluster. */
export class Assignments {
  readonly #kv: SyncKvStorage;

  constructor(kv: SyncKvStorage) {
    this.#kv = kv;
  }

  list(): Assignment[] {
    return [...this.#kv.list({ prefix: PREFIX })].map(([, row]) => Assignment.parse(row));
  }

  find(name: string): Assignment | undefined {
    return Assignment.optional().parse(this.#kv.get(PREFIX + name));
  }

  removalOf(name: string): Terms | undefined {
    const row = Row.optional().parse(this.#kv.get(PREFIX + name));
    return row?.remove ? (row.terms ?? NO_TERMS) : undefined;
  }

  /**
   * Stores an assignment under a stamp that it has never had, which makes its key run. A removal that is pending stays,
   * because a new placement of that name must keep whatever the deleted one said to keep.
   */
  renew({ name, revision, removal }: HubOrder): Assignment {
    const pending = this.removalOf(name);
    return this.#put(name, revision, removal ? inheriting(removal, pending) : pending);
  }

  /** Gives the renewed assignment, unless it has changed since `stamp`. */
  cancelRemoval(name: string, stamp: number): Assignment | undefined {
    const found = this.find(name);
    return found?.stamp === stamp ? this.#put(name, found.revision, undefined) : undefined;
  }

  /** Gives whether it was deleted. One that has been renewed since `stamp` stays. */
  delete(name: string, stamp: number): boolean {
    return this.find(name)?.stamp === stamp && this.#kv.delete(PREFIX + name);
  }

  #put(name: string, revision: number | undefined, terms: Terms | undefined): Assignment {
    const stamp = Math.max((this.find(name)?.stamp ?? 0) + 1, Date.now());
    const assignment = { name, revision, remove: terms && true, stamp };
    this.#kv.put(PREFIX + name, { version: STORAGE_FORMAT, ...assignment, terms });
    return assignment;
  }
}
