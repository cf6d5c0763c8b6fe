/**
 * A model of one placement's fleet: hubs, clusters, and people who slip. It drives a `logic`, and keeps its own account of
 * what was ordered, against which it judges everything that happens in a cluster.
 */
import * as fc from "fast-check";
import { isTakenBack } from "../../../src/runtime/apply-set/membership.ts";

const IDS = ["a", "b", "c", "d", "e"];
const SELECTORS = { prod: ["prod"], both: ["prod", "dev"], dev: ["dev"], typo: ["prd"] };
const NAMES = ["x", "y", "theirs"];
const MINUTE = 60_000;

const id = fc.constantFrom(...IDS);
const selector = fc.constantFrom("prod", "prod", "prod", "both", "both", "dev", "typo");
const labels = fc.record({ env: fc.constantFrom("prod", "prod", "dev"), ring: fc.constantFrom("canary", "rest") });
const step = (name, ...args) => fc.tuple(fc.constant(name), ...args);
const weighted = (weight, arbitrary) => ({ weight, arbitrary });
const edit = fc.record({
  bad: fc.constantFrom(false, false, true),
  objects: fc.subarray(NAMES),
  kept: fc.subarray(NAMES, { maxLength: 1 }),
  prune: fc.constantFrom(undefined, undefined, undefined, "none"),
  selector: fc.option(selector, { nil: undefined, freq: 2 }),
});

export const scenario = fc.record({
  rollout: fc.record({
    maxConcurrent: fc.constantFrom(1, 2, 5),
    soak: fc.constantFrom("0s", "1m"),
    onFailure: fc.constantFrom("halt", "halt", "undo"),
  }),
  steps: fc.array(
    fc.oneof(
      weighted(10, step("runAll")),
      weighted(4, step("run", id)),
      weighted(5, step("edit", edit)),
      weighted(2, step("applyAgain")),
      weighted(2, step("select", selector)),
      weighted(1, step("removal", fc.constantFrom("confirm", "confirm", "automatic"))),
      weighted(5, step("command", fc.constant("approve"))),
      weighted(
        3,
        step("command", fc.constantFrom("pause", "resume", "resume", "retry", "approve-removal", "skip-wave")),
      ),
      weighted(2, step("undo", fc.option(fc.integer({ min: 1, max: 4 }), { nil: undefined, freq: 2 }))),
      weighted(3, step("enrol", id, labels)),
      weighted(1, step("expel", id)),
      weighted(2, step("leave", id)),
      weighted(2, step("comeBack", id)),
      weighted(3, step("wait", fc.integer({ min: 1, max: 4 * MINUTE }))),
      weighted(2, fc.constantFrom(["restart"], ["backUp"], ["backUp"], ["restore"], ["restore"], ["remove"])),
    ),
    { maxLength: 80, size: "max" },
  ),
});

const matches = (name, { env }) => SELECTORS[name].includes(env);

/** A placement's state is never edited, so it needs no copy. */
export const copyOf = ({ placement, ...rest }) => ({ ...structuredClone(rest), placement });

export class World {
  now = 1_000_000;
  /** What went against a rule, as `kind: detail`. */
  violations = [];
  /** The kinds of event that happened, to show that the checks had something to judge. */
  seen = new Set();
  clusters = Object.fromEntries(
    IDS.map((id) => [
      id,
      { connected: true, objects: { theirs: { foreign: true } }, edit: undefined, note: undefined },
    ]),
  );
  /** Every edit ever made, by its number. */
  edits = [];
  /** The times that a restore has made the Worker forget. */
  gaps = [];
  /** The Worker's storage, and with it the account of what people have ordered. Both go back at a restore. */
  stored = {
    placement: undefined,
    fleet: {},
    hubs: {},
    file: { selector: "prod", removal: "confirm" },
    mayEmpty: new Set(),
    kept: new Set(),
    undone: new Set(),
    /** By edit, when it was last undone. A copy of it that is made later is another revision. */
    undoneAt: {},
    undoneAtOnce: new Set(),
    /** The revisions that have adopted something and that an undo has gone back past, by when they were made. */
    adopters: new Set(),
    /** By edit, the clusters that may not have it before an approval. */
    unapproved: {},
    /** Clusters that an edit of the selector brought in, which may have nothing before an approval. */
    brought: new Set(),
    hadCanary: false,
  };

  constructor(logic, rollout) {
    this.logic = logic;
    const waves = [{ matchLabels: { ring: "canary" } }, { approval: true }];
    this.rollout = { ...rollout, waves, deadline: "3m" };
    for (const [id, env, ring] of [
      ["a", "prod", "canary"],
      ["b", "prod", "rest"],
      ["c", "prod", "rest"],
      ["d", "dev", "rest"],
    ]) {
      this.enrol(id, { env, ring });
    }
    this.perform(["edit", { objects: ["x"], kept: [] }]);
  }

  perform([name, ...args]) {
    this.now += 50;
    this[name](...args);
    const { fleet, file, placement } = this.stored;
    for (const { id, labels } of placement && !placement.rollout.deleting ? Object.values(fleet) : []) {
      if (matches(file.selector, labels) && this.stateOf(id) !== "deselected" && this.stateOf(id) !== undefined) {
        this.stored.hadCanary ||= labels.ring === "canary" && !placement.rollout.scope;
      }
    }
  }

  get status() {
    return this.stored.placement && this.logic.status(this.stored.placement, this.now);
  }

  get survey() {
    return { version: 1, clusters: Object.values(this.stored.fleet).sort((a, b) => (a.id < b.id ? -1 : 1)) };
  }

  get isOpen() {
    return this.stored.placement !== undefined && !this.stored.placement.rollout.deleting;
  }

  stateOf(id) {
    return this.status?.clusters.find((cluster) => cluster.id === id)?.state;
  }

  member(id) {
    return [...(this.stored.placement?.rollout.members ?? [])].find((member) => member.id === id);
  }

  editOf(revision) {
    const { digest } = this.stored.placement.revisions.find((one) => one.revision === revision);
    return this.edits[JSON.parse(digest).objects[0].data.edit];
  }

  /** Stores a change, and lets the hubs take what is then waiting for them. Gives `false` if it was refused. */
  commit(next) {
    if (next.refused) return false;
    const { stored, logic, now } = this;
    stored.placement = logic.settle(next, now);
    if (stored.placement.rollout.current !== next.rollout.current) this.judgeAutomaticUndo(next);
    for (const { id, labels } of Object.values(stored.fleet)) {
      if (stored.file.removal === "automatic" && !matches(stored.file.selector, labels)) stored.mayEmpty.add(id);
    }
    const member = [...stored.placement.rollout.members].find(({ send }) => send);
    if (member) {
      const hub = stored.hubs[member.id];
      stored.hubs[member.id] = { ...hub, removal: logic.removalFor(stored.placement, member, hub?.removal) };
      if (stored.placement.rollout.deleting) stored.hubs[member.id].kept = new Set(stored.kept);
      const presence = this.clusters[member.id].connected ? "connected" : "away";
      return this.commit(logic.sent(stored.placement, member, presence, now));
    }
    if (stored.placement.rollout.deleting && [...stored.placement.rollout.members].length === 0)
      stored.placement = undefined;
    return true;
  }

  // What people do.

  edit({ selector, ...content }) {
    if (this.stored.placement?.rollout.deleting) return;
    const edit = { ...content, number: this.edits.length, selectors: new Set() };
    this.edits.push(edit);
    if (!this.stored.placement) {
      Object.assign(this.stored, { hadCanary: false, kept: new Set(), undone: new Set(), adopters: new Set() });
    }
    this.heed(edit);
    edit.hasCanary = this.stored.hadCanary;
    const file = { ...this.stored.file, edit: edit.number, selector: selector ?? this.stored.file.selector };
    this.awaitApproval(edit, file.selector);
    this.submit(file);
  }

  select(selector) {
    if (this.isOpen) this.submit({ ...this.stored.file, selector });
  }

  removal(removal) {
    if (this.isOpen) this.submit({ ...this.stored.file, removal });
  }

  /** As CI does on every commit. */
  applyAgain() {
    const { stored } = this;
    if (!this.isOpen || !this.status.setback) return;
    // What failed may be a copy that `undo --to` made, and not the file.
    if (this.editOf(this.status.setback.revision).number !== Number(stored.spec.objects[0].data.edit)) return;
    const next = this.logic.submit(stored.placement, stored.spec, this.survey, this.now);
    this.seen.add("held back");
    if (next !== stored.placement) this.violate("loop", "what has just been undone was taken again");
  }

  submit(file) {
    const { stored } = this;
    const edit = this.edits[file.edit];
    edit.selectors.add(file.selector);
    for (const { id, labels } of Object.values(stored.fleet)) {
      if (!matches(file.selector, labels)) continue;
      if (this.isOpen) stored.mayEmpty.delete(id);
      if (this.isOpen && !matches(stored.file.selector, labels) && !this.member(id) && labels.ring === "rest") {
        stored.brought.add(id);
      }
    }
    // To apply a file that the Worker says is behind is an order to go back to it.
    if (IDS.some((id) => this.stateOf(id) === "ahead")) stored.wentBackAt = this.edits.length;
    stored.file = file;
    const object = (name) => ({
      apiVersion: "v1",
      kind: "ConfigMap",
      metadata: { name, annotations: edit.kept.includes(name) ? { "outrigger.dev/prune": "false" } : {} },
      data: { edit: String(edit.number) },
    });
    const spec = {
      clusters: { matchExpressions: [{ key: "env", operator: "In", values: SELECTORS[file.selector] }] },
      rollout: this.rollout,
      removal: file.removal,
      adopt: true,
      prune: edit.prune,
      objects: ["main", ...edit.objects].map(object),
    };
    stored.spec = spec;
    this.commit(this.logic.submit(stored.placement, spec, this.survey, this.now));
  }

  /** Notes what an edit that is now in force says to keep. */
  heed(edit) {
    const { stored } = this;
    const replaced = this.isOpen ? this.edits[stored.file.edit] : undefined;
    for (const name of ["main", ...edit.objects]) stored.kept.delete(name);
    const names = edit.prune === "none" ? ["main", ...edit.objects, ...(replaced?.objects ?? [])] : edit.kept;
    for (const name of names) if (edit.prune === "none" || edit.objects.includes(name)) stored.kept.add(name);
  }

  awaitApproval(edit, selector) {
    const waiting = Object.values(this.stored.fleet).filter(
      ({ labels }) => labels.ring === "rest" && matches(selector, labels),
    );
    this.stored.unapproved[edit.number] = new Set(waiting.map(({ id }) => id));
  }

  command(action) {
    if (!this.isOpen) return;
    const { stored } = this;
    const again = action === "retry" && this.logic.resubmit(stored.placement, this.survey, this.now);
    if (again) return this.tryAgain(again);
    const deselected = IDS.filter((id) => this.stateOf(id) === "deselected");
    const next = this.logic.command(stored.placement, action, this.now);
    if (next.refused) return;
    this.seen.add(action);
    if (action === "approve") {
      delete stored.unapproved[stored.file.edit];
      for (const id of IDS) if (this.member(id)) stored.brought.delete(id);
    }
    if (action === "approve-removal") for (const id of deselected) stored.mayEmpty.add(id);
    if (action === "skip-wave") stored.skipped = true;
    this.commit(next);
  }

  tryAgain(next) {
    const { stored } = this;
    const edit = this.editOf(this.status.setback.revision);
    this.seen.add("tried again");
    this.heed(edit);
    stored.undone.delete(edit.number);
    stored.undoneAtOnce.delete(edit.number);
    stored.file = { ...stored.file, edit: edit.number };
    this.awaitApproval(edit, stored.file.selector);
    this.commit(next);
  }

  undo(to) {
    if (!this.isOpen) return;
    const { stored } = this;
    const before = stored.placement;
    const next = this.logic.undo(before, to, this.survey, this.now);
    if (next.refused) return;
    stored.placement = next;
    this.noteUndo(before, to);
    this.commit(next);
  }

  /** Brings the account in line with a placement that has just gone back. */
  noteUndo(before, to) {
    const { stored } = this;
    const { current, completed } = stored.placement.rollout;
    const left = this.edits[stored.file.edit];
    const target = this.editOf(current);
    const atOnce = current === before.rollout.completed;
    this.seen.add(atOnce ? "undo at once" : "undo in waves");
    if (to === undefined && stored.undone.has(target.number)) this.violate("undone revision", "undo went back to it");
    this.heed(target);
    // A copy is a new revision: it needs an approval of its own, for the clusters that are in the wave as it is made.
    if (!atOnce && (!completed || this.editOf(completed) !== target)) {
      const waiting = IDS.filter((id) => this.member(id)?.selected && stored.fleet[id].labels.ring === "rest");
      stored.unapproved[target.number] = new Set(waiting);
    }
    if (left.number > target.number) stored.undone.add(left.number);
    stored.undoneAt[left.number] = this.now;
    if (left !== target && atOnce && !left.completed) stored.undoneAtOnce.add(left.number);
    stored.undone.delete(target.number);
    stored.undoneAtOnce.delete(target.number);
    // This goes by the clusters, since the Worker may have forgotten the revision that adopted an object.
    const restored = atOnce ? current : stored.placement.revisions.at(-1).restores;
    const { createdAt } = before.revisions.find(({ revision }) => revision === restored);
    for (const { joined } of IDS.flatMap((id) => Object.values(this.clusters[id].objects))) {
      if (joined?.at > createdAt) stored.adopters.add(joined.at);
    }
    if (atOnce) stored.adopters.delete(createdAt);
    stored.wentBackAt = this.edits.length;
    stored.file = { ...stored.file, edit: target.number };
  }

  remove() {
    if (!this.isOpen) return;
    this.stored.brought.clear();
    this.commit(this.logic.remove(this.stored.placement, this.now));
  }

  /** Enrols or relabels a cluster. */
  enrol(id, labels) {
    const { fleet, brought, unapproved } = this.stored;
    fleet[id] = { id, labels, enrolledAt: fleet[id]?.enrolledAt ?? this.now };
    brought.delete(id);
    if (labels.ring === "canary") for (const waiting of Object.values(unapproved)) waiting.delete(id);
    if (this.isOpen && matches(this.stored.file.selector, labels) && !this.stored.placement.rollout.scope) {
      this.stored.mayEmpty.delete(id);
    }
    this.tellOfFleet();
  }

  expel(id) {
    delete this.stored.fleet[id];
    delete this.stored.hubs[id];
    this.tellOfFleet();
  }

  tellOfFleet() {
    if (this.stored.placement) this.commit(this.logic.survey(this.stored.placement, this.survey, this.now));
  }

  // What happens by itself.

  leave(id) {
    this.clusters[id].connected = false;
  }

  comeBack(id) {
    this.clusters[id].connected = true;
    this.run(id);
  }

  wait(ms) {
    this.now += ms;
    if (this.stored.placement) this.commit(this.stored.placement);
  }

  restart() {
    this.stored.placement &&= this.logic.reopen(this.stored.placement);
  }

  backUp() {
    // Storage that has been restored goes on believing that a cluster has what it had, until that cluster runs.
    const held = Object.fromEntries(IDS.map((id) => [id, this.clusters[id].edit?.number ?? this.stored.held?.[id]]));
    this.backup = { stored: copyOf(this.stored), held, at: this.now };
  }

  restore() {
    if (!this.backup) return;
    this.gaps.push([this.backup.at, this.now]);
    this.stored = { ...copyOf(this.backup.stored), held: { ...this.backup.held } };
    this.wait(0);
  }

  runAll() {
    for (const id of IDS) this.run(id);
  }

  /** One run of the built-in controller in a cluster. */
  run(id) {
    const { stored, logic } = this;
    const cluster = this.clusters[id];
    if (!cluster.connected || !stored.hubs[id]) return;
    this.now += 5;
    if (this.member(id)?.away) this.commit(logic.replace(stored.placement, { ...this.member(id), away: false }));
    const member = this.member(id);
    const order = logic.order(stored.placement, member, stored.hubs[id].removal);
    if (order.to !== "apply" && order.to !== "remove") return;
    if (order.to === "apply") stored.placement = logic.replace(stored.placement, { ...member, taken: member.revision });
    const report = (health) =>
      member &&
      this.commit(
        logic.report(stored.placement, id, { ticket: order.ticket ?? order.known?.ticket, health }, this.now),
      );
    let note;
    try {
      note = logic.admit(cluster.note, order);
    } catch {
      this.seen.add("left alone");
      if (!member) delete stored.hubs[id];
      return report("ahead");
    }
    if (order.to === "remove") {
      this.prune(id, [], order, undefined);
      Object.assign(cluster, { edit: undefined, note: undefined });
      delete stored.held?.[id];
      delete stored.hubs[id];
      return report("healthy");
    }
    const edit = this.editOf(member.revision);
    cluster.note = note;
    this.apply(id, edit, order);
    if (!edit.bad) {
      this.prune(id, ["main", ...edit.objects], order, edit);
      stored.hubs[id] = {};
    }
    report(edit.bad ? "failed" : "healthy");
    if (this.status?.completedRevision) this.editOf(this.status.completedRevision).completed = true;
  }

  apply(id, edit, { terms, revision }) {
    const cluster = this.clusters[id];
    this.judgeArrival(id, edit);
    cluster.edit = edit;
    for (const name of ["main", ...edit.objects]) {
      const live = cluster.objects[name];
      const joined = live?.foreign ? { by: edit.number, at: revision?.createdAt } : live?.joined;
      const keep = edit.kept.includes(name) || edit.prune === "none" || terms?.prune === "none";
      cluster.objects[name] = { keep, joined, appliedAt: this.now };
      this.stored.hubs[id].kept?.delete(name);
    }
  }

  prune(id, wanted, { terms }, edit) {
    const { objects } = this.clusters[id];
    for (const [name, live] of Object.entries(objects)) {
      if (live.foreign || wanted.includes(name)) continue;
      const spared = terms?.prune === "none" || terms?.keep.includes(`ConfigMap ${name}`);
      if (live.keep || spared || (terms && live.joined && isTakenBack(terms, live.joined.at))) {
        this.seen.add(live.keep ? "kept by its annotation" : "kept by the order");
        objects[name] = { foreign: true };
      } else {
        this.judgeDeletion(id, name, live, edit);
        delete objects[name];
      }
    }
  }

  // The rules.

  violate(kind, detail) {
    this.violations.push(`${kind}: ${detail}`);
  }

  judgeAutomaticUndo(before) {
    const { current, completed, paused } = before.rollout;
    this.seen.add("undone by itself");
    const mayUndo = this.rollout.onFailure === "undo" && !paused && current !== completed;
    if (!mayUndo || this.status.revision !== completed) this.violate("undo without an order", `of ${current}`);
    if (this.status.setback?.revision !== current) this.violate("silent undo", `of ${current}`);
    this.noteUndo(before);
  }

  judgeDeletion(id, name, live, edit) {
    const { mayEmpty, hubs, undone, adopters } = this.stored;
    // A deleted placement's policy holds for the order that it left in the hub, and until a successor applies the object.
    const kept = new Set([...(hubs[id].kept ?? []), ...(edit || !hubs[id].kept ? this.stored.kept : [])]);
    this.seen.add(edit ? "dropped" : "emptied");
    if (!edit && !mayEmpty.has(id) && !hubs[id].kept) this.violate("deletion without an order", `${name} in ${id}`);
    // An object that was applied between a backup and its restore has a later policy than this account knows of.
    const isLater = this.gaps.some(([from, to]) => live.appliedAt > from && live.appliedAt < to);
    if (kept.has(name) && !isLater) this.violate("kept object lost", `${name} in ${id}`);
    const isCopy = live.joined?.at > this.stored.undoneAt[live.joined?.by];
    if ((undone.has(live.joined?.by) && !isCopy) || adopters.has(live.joined?.at))
      this.violate("undo deleted what was there before", `${name} in ${id}`);
  }

  judgeArrival(id, edit) {
    const { fleet, file, unapproved, brought, skipped, wentBackAt = -1, undoneAtOnce } = this.stored;
    const { labels } = fleet[id];
    const held = this.clusters[id].edit;
    const arrival = `${id} got edit ${edit.number}`;
    const isAlwaysMeant = this.edits.every(({ selectors }) => [...selectors].every((one) => matches(one, labels)));
    // If the last complete revision is undone too, whatever else it could get is undone or ahead of its wave.
    const { completed, undone = [] } = this.stored.placement.rollout;
    const hasWayBack = !undone.some(({ revision }) => revision === completed);
    if (undoneAtOnce.has(edit.number) && isAlwaysMeant && hasWayBack)
      this.violate("undone revision", `${id} stays on ${edit.number}`);
    // An emptied cluster has no record with which to resist older storage, so it gets back what it had then.
    if (held === edit || (!held && this.stored.held?.[id] === edit.number)) return;
    this.seen.add(`arrived in ${labels.ring}`);
    const isMeant = matches(file.selector, labels) && [...edit.selectors].some((one) => matches(one, labels));
    if (!isMeant) this.violate("revision not meant for it", arrival);
    if (unapproved[edit.number]?.has(id) || brought.has(id)) this.violate("ahead of its wave", `${arrival} unapproved`);
    if (edit.bad && labels.ring === "rest" && edit.hasCanary && !skipped)
      this.violate("ahead of its wave", `${arrival}, which is bad`);
    if (held?.number > edit.number && wentBackAt <= held.number)
      this.violate("rolled back", `${arrival} after ${held.number}`);
  }

  /** Whatever went before, a good edit reaches every cluster once people do what the status asks for. */
  recover() {
    for (const id of IDS) this.perform(["comeBack", id]);
    this.perform(["wait", 5 * MINUTE]);
    this.perform(["enrol", "a", { env: "prod", ring: "canary" }]);
    this.perform(["edit", { objects: [], kept: [], selector: "prod" }]);
    if (this.status.phase === "paused") this.perform(["command", "resume"]);
    for (let round = 0; round < 10; round++) {
      for (const one of [["runAll"], ["wait", MINUTE], ["command", "approve"], ["command", "approve-removal"]]) {
        this.perform(one);
      }
    }
  }
}
