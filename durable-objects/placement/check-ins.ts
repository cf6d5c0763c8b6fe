// What a cluster's run asks of a placement and tells it. None of this may cost more in a larger fleet.
import { awaitedBy } from "../../src/placements/model/dependencies.ts";
import type { Order } from "../../src/placements/model/host.ts";
import type { Member, MemberReport } from "../../src/placements/model/members.ts";
import { orderFor } from "../../src/placements/model/orders.ts";
import { sourceOf } from "../../src/placements/model/owner.ts";
import { digestOf, findRevision } from "../../src/placements/model/revisions.ts";
import { withMember, withReport } from "../../src/placements/model/rollout.ts";
import type { Driver } from "./driver.ts";

/** Content up to this size comes with an order, which saves the run a request. */
const INLINE_SIZE = 64 * 1024;

export class CheckIns {
  readonly #driver: Driver;

  constructor(driver: Driver) {
    this.#driver = driver;
  }

  /** `writer` identifies the Worker. */
  checkIn(source: string, cluster: string, refuses: boolean, writer: string, clearedTicket?: number): Order {
    const driver = this.#driver;
    const known = this.#memberOf(source, cluster);
    if (known?.away) driver.change((rollout) => withMember(rollout, cluster, { ...known, away: false }));
    driver.sender.noteCheckIn(cluster);
    const [state, member] = [driver.state, this.#memberOf(source, cluster)];
    if (!state || !member) return { to: "forget" };
    if (state.writer === undefined) driver.storage.write({ ...state, writer });
    const order = orderFor(state, member);
    if (order.to !== "apply" || refuses) return order;

    const needs = awaitedBy(state, member);
    if (needs && clearedTicket !== member.ticket)
      return { to: "await", needs, since: member.since, known: order.known };
    const fetched = { ...member, taken: member.revision };
    // Its deadline begins once the wait is over. No other fetch can advance the rollout or need an earlier alarm.
    if (needs)
      driver.change((rollout) => withMember(rollout, cluster, { ...fetched, held: undefined, since: Date.now() }));
    else if (member.taken !== member.revision) driver.storage.writeMember(fetched);
    const isSmall = (findRevision(state.revisions, member.revision)?.size ?? 0) <= INLINE_SIZE;
    return isSmall ? { ...order, content: driver.storage.content(order.digest) } : order;
  }

  /** A revision's content, for the selected cluster that has taken it and for no other. */
  content(source: string, cluster: string, revision: number): string | undefined {
    const { state, storage } = this.#driver;
    const member = this.#memberOf(source, cluster);
    const mayHave = state && member?.selected && member.taken === revision;
    return mayHave ? storage.content(digestOf(state.revisions, revision)) : undefined;
  }

  report(source: string, cluster: string, report: MemberReport): void {
    if (this.#memberOf(source, cluster)?.ticket !== report.ticket) return;
    this.#driver.change((rollout) => withReport(rollout, cluster, report, Date.now()));
  }

  /** An assignment from another source is left over from an earlier placement of this name, and is none of our business. */
  #memberOf(source: string, cluster: string): Member | undefined {
    const { state } = this.#driver;
    return state && sourceOf(state.owner) === source ? state.rollout.members.get(cluster) : undefined;
  }
}
