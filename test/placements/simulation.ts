import { advance } from "../../src/placements/model/advance.ts";
import { checkPlacement } from "../../src/placements/model/check.ts";
import { describePlacement } from "../../src/placements/model/describe.ts";
import { afterSending } from "../../src/placements/model/members.ts";
import { newRollout, withMember, withReport, withRevision, withSettings } from "../../src/placements/model/rollout.ts";
import { withClusters } from "../../src/placements/model/selection.ts";

/** A rollout on a virtual clock, with hubs and clusters that do only what the test tells them to. */
export class Simulation {
  now = 1_000_000;
  fleet = [];
  away = new Set();
  /** The hubs that have been sent something, in order. */
  sent = [];
  rollout;
  standing;
  /** Called with the state before and after each `advance`. */
  onAdvance = (_before, _after) => {};

  /** `clusters` maps each id to its labels. */
  constructor(rollout, clusters, selector = {}) {
    const { settings } = checkPlacement("web", { clusters: selector, rollout, objects: [] });
    this.fleet = Object.entries(clusters).map(([id, labels]) => ({ id, labels, enrolledAt: 1 }));
    this.change(() => withClusters(newRollout(settings), this.fleet, this.now));
  }

  change(change) {
    const before = change(this.rollout);
    ({ rollout: this.rollout, standing: this.standing } = advance(before, this.now));
    this.onAdvance(before, this.rollout);
  }

  /** The hubs take what is waiting for them, until nothing is. */
  deliver() {
    while (this.rollout.members.all().some(({ send }) => send)) {
      const answered = (member) => {
        if (!member.send) return member;
        this.sent.push(member.id);
        return afterSending(member, member, { presence: this.away.has(member.id) ? "away" : "connected" }, this.now);
      };
      this.change((rollout) => ({ ...rollout, members: rollout.members.map(answered) }));
    }
  }

  member(id) {
    return this.rollout.members.get(id);
  }

  /** A cluster's run fetches what is due to it. Gives the ticket to report with. */
  checkIn(id) {
    if (!this.member(id)) return undefined;
    this.change((rollout) => withMember(rollout, id, { ...this.member(id), away: false }));
    const member = this.member(id);
    if (member?.selected) this.change((rollout) => withMember(rollout, id, { ...member, taken: member.revision }));
    return this.member(id)?.ticket;
  }

  report(id, health, ticket = this.checkIn(id)) {
    const { leaving, selected, revision } = this.member(id) ?? {};
    if (leaving || (selected && revision))
      this.change((rollout) => withReport(rollout, id, { ticket, health }, this.now));
    this.deliver();
  }

  healthy(...ids) {
    this.deliver();
    for (const id of ids) this.report(id, "healthy");
  }

  /** Lets time pass, stopping only where the rollout asked to be woken. */
  wait(ms) {
    const until = this.now + ms;
    while (this.standing.wakeAt <= until) {
      if (this.standing.wakeAt <= this.now) throw new Error("the rollout asks to be woken in the past");
      this.now = this.standing.wakeAt;
      this.change((rollout) => rollout);
      this.deliver();
    }
    this.now = until;
  }

  edit(revision = this.rollout.current + 1) {
    this.change((rollout) => withRevision(rollout, revision, this.now));
  }

  configure(rollout, selector = {}, removal = undefined) {
    const { settings } = checkPlacement("web", { clusters: selector, rollout, removal, objects: [] });
    this.change((last) => withClusters(withSettings(last, settings), this.fleet, this.now, last));
  }

  /** Enrols or relabels a cluster or, with no labels, removes it from the fleet. */
  enrol(id, labels) {
    const enrolledAt = this.fleet.find((cluster) => cluster.id === id)?.enrolledAt ?? this.now;
    this.fleet = [
      ...this.fleet.filter((cluster) => cluster.id !== id),
      ...(labels ? [{ id, labels, enrolledAt }] : []),
    ];
    this.change((rollout) => withClusters(rollout, this.fleet, this.now));
  }

  get phase() {
    return this.standing.phase;
  }

  /** The revision that is due to each cluster, with 0 for none. */
  get revisions() {
    return Object.fromEntries(this.rollout.members.all().map(({ id, revision = 0 }) => [id, revision]));
  }

  get states() {
    return Object.fromEntries(this.status.clusters.map(({ id, state }) => [id, state]));
  }

  get status() {
    return describePlacement("web", { owner: { by: "person" }, rollout: this.rollout, revisions: [] }, this.now);
  }
}
