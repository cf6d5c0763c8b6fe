import { Assignment } from "../src/protocol/assignments.ts";
import { PROTOCOL } from "../src/protocol/limits.ts";

const PREFIX = "placement/";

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

  /** Stores an assignment under a stamp that it has never had, which makes its key run. */
  renew(order: Omit<Assignment, "stamp">): Assignment {
    const assignment = { ...order, stamp: Math.max((this.find(order.name)?.stamp ?? 0) + 1, Date.now()) };
    this.#kv.put(PREFIX + order.name, { version: PROTOCOL, ...assignment });
    return assignment;
  }

  /** Gives whether it was deleted. One that has been renewed since `stamp` stays. */
  delete(name: string, stamp: number): boolean {
    return this.find(name)?.stamp === stamp && this.#kv.delete(PREFIX + name);
  }
}
