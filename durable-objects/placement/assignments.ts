import * as z from "zod";
import { chainBetween } from "../../src/placements/model/dependencies.ts";
import { inheriting, Terms } from "../../src/placements/model/terms.ts";
import { Assignment, type AssignmentNews } from "../../src/placements/protocol/assignments.ts";
import { parseAssignmentName } from "../../src/placements/protocol/names.ts";
import { STORAGE_FORMAT } from "../storage-format.ts";

const PREFIX = "placement/";
const DELETE_HOOKS = "delete-hooks/";

/** The terms of a removal stay in the hub. The relay is only told that there is one. */
const Row = Assignment.extend({ terms: Terms.optional() });

const DeleteHooksRow = z.object({ text: z.string() });

/** A removal that was stored with no terms goes by the policy on the objects, and yields to any later order. */
const NO_TERMS: Terms = { orderedAt: 0, keep: [], undone: [] };

export interface HubOrder extends Pick<Assignment, "name" | "revision" | "dependsOn"> {
  /** The placement is being deleted, and may be gone before the cluster can be told. */
  removal?: Terms | undefined;
}

/** What a row of a hub is without its order to remove a placement, if it has one. */
export function withoutRemoval(key: string, row: unknown): Assignment | undefined {
  if (!key.startsWith(PREFIX)) return undefined;
  const { remove, terms, ...rest } = Row.loose().parse(row);
  return remove ? rest : undefined;
}

/** The rows of a hub that say which placements concern its cluster. Each change is announced to its relays. */
export class Assignments {
  readonly #kv: SyncKvStorage;
  readonly #announce: (news: AssignmentNews) => void;

  constructor(kv: SyncKvStorage, announce: (news: AssignmentNews) => void) {
    this.#kv = kv;
    this.#announce = announce;
  }

  list(): Assignment[] {
    return [...this.#kv.list({ prefix: PREFIX })].map(([, row]) => Assignment.parse(row));
  }

  find(name: string): Assignment | undefined {
    return Assignment.optional().parse(this.#kv.get(PREFIX + name));
  }

  /** The placements here that depend on this assignment's. Revisions of different ages can form a cycle, which holds up nothing. */
  dependentsOf(name: string): string[] {
    const { placement } = parseAssignmentName(name);
    const graph = new Map(this.list().map((one) => [parseAssignmentName(one.name).placement, one.dependsOn]));
    const dependents = [...graph].flatMap(([other, dependsOn]) => (dependsOn?.includes(placement) ? other : []));
    return dependents.filter((other) => !chainBetween(placement, other, (one) => graph.get(one)));
  }

  removalOf(name: string): Terms | undefined {
    const row = Row.optional().parse(this.#kv.get(PREFIX + name));
    return row?.remove ? (row.terms ?? NO_TERMS) : undefined;
  }

  /** They are kept here and not in the record, since whoever may write a ConfigMap could then have the relay run anything. */
  keepDeleteHooks(name: string, text: string): void {
    if (this.find(name)) this.#kv.put(DELETE_HOOKS + name, { version: STORAGE_FORMAT, text });
  }

  deleteHooksOf(name: string): string | undefined {
    return DeleteHooksRow.optional().parse(this.#kv.get(DELETE_HOOKS + name))?.text;
  }

  /**
   * Stores an assignment under a stamp that it has never had, which makes its key run. A removal that is pending stays,
   * because a new placement of that name must keep whatever the deleted one said to keep.
   */
  renew({ removal, ...order }: HubOrder): void {
    const pending = this.removalOf(order.name);
    this.#put(order, removal ? inheriting(removal, pending) : pending);
  }

  /** An assignment that has been renewed since `stamp` is left as it is, here and in `delete`. */
  cancelRemoval(name: string, stamp: number): void {
    const found = this.find(name);
    if (found?.stamp === stamp) this.#put(found, undefined);
  }

  delete(name: string, stamp: number): void {
    if (this.find(name)?.stamp !== stamp) return;
    this.#kv.delete(PREFIX + name);
    this.#kv.delete(DELETE_HOOKS + name);
    this.#announce({ set: [], unset: [name] });
  }

  #put({ name, revision, dependsOn }: HubOrder, terms: Terms | undefined): void {
    const stamp = Math.max((this.find(name)?.stamp ?? 0) + 1, Date.now());
    const assignment = { name, revision, dependsOn, remove: terms && true, stamp };
    this.#kv.put(PREFIX + name, { version: STORAGE_FORMAT, ...assignment, terms });
    this.#announce({ set: [assignment] });
  }
}
