// The options with which an apply set obeys an order, in a cluster's run and in a dry run alike.
import { groupKindOf } from "../../runtime/apply-set/manifest.ts";
import type { ApplySetOptions } from "../../runtime/apply-set/types.ts";
import { judgeBy } from "../health/rules.ts";
import type { AssignmentHost, Order } from "../model/host.ts";
import { type Content, variableNames } from "../model/render.ts";
import { checkNote, noteFor, type RevisionMark, rollsBack, type Terms } from "../model/terms.ts";
import type { RecordPlace } from "../protocol/assignments.ts";
import { crashedIn } from "./verdict.ts";

export interface Circumstances {
  place: RecordPlace;
  /** Identifies this Worker. */
  worker: string;
  rehearsal: boolean;
  /** Keeps the delete hooks. Without it, no hook runs. */
  hookStore?: Pick<AssignmentHost, "keepDeleteHooks" | "deleteHooks"> | undefined;
}

export function optionsToApply(
  order: Order & { to: "apply" },
  content: Content,
  where: Circumstances,
): ApplySetOptions {
  const { revision, restores, tests } = order;
  const { namespace, adopt, ignore } = content;
  const terms = { ...order.terms, keep: [...order.terms.keep, ...variableNames(content)] };
  const store = content.hooks ? where.hookStore : undefined;
  const hooks = store && {
    ...keptIn(store),
    tests,
    rollsBack: (note: string | undefined) => rollsBack(note, terms, revision, restores),
  };
  return {
    ...where.place,
    namespace,
    adopt,
    ignore,
    settling: where.rehearsal
      ? undefined
      : { judgedBy: content.health, needsLive: (ref) => content.statusKinds.includes(groupKindOf(ref)) },
    // This may be an older revision than the newest. The newest `none` applies to it, but the newest `all` does not.
    prune: terms.prune === "none" ? "none" : content.prune,
    health: judgeBy(content.health),
    order: { ...fencing(terms, where, revision), attempt: terms.orderedAt, hooks, hasCrashed: crashedIn(order.known) },
  };
}

/** A removal that a deleted placement left with the hub has only terms, and no `ticket`. */
export function optionsToRemove(terms: Terms, ticket: number | undefined, where: Circumstances): ApplySetOptions {
  const store = where.rehearsal || terms.skipsHooks ? undefined : where.hookStore;
  const hooks = store && { ...keptIn(store), tests: false, rollsBack: () => false };
  const order = { ...fencing(terms, where), attempt: ticket ?? terms.orderedAt, hooks };
  return { ...where.place, prune: terms.prune, order };
}

function fencing(terms: Terms, { worker, rehearsal }: Circumstances, revision?: RevisionMark) {
  return {
    admit: (note: string | undefined) => checkNote(note, terms, worker, revision),
    note: noteFor(terms, worker, revision),
    revision: revision?.createdAt,
    undone: terms.undone,
    undoneSpans: terms.undoneSpans,
    keep: terms.keep,
    rehearsal,
  };
}

function keptIn(store: NonNullable<Circumstances["hookStore"]>) {
  return { keep: store.keepDeleteHooks, kept: store.deleteHooks };
}
