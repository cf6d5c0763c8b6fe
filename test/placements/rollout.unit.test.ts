import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { OwnerWakes } from "../../durable-objects/placement/owner-wakes.ts";
import { advance } from "../../src/placements/model/advance.ts";
import { afterCommand } from "../../src/placements/model/changes.ts";
import { hasFailed } from "../../src/placements/model/members.ts";
import { withAdded } from "../../src/placements/model/revisions.ts";
import { deleting, withRevision } from "../../src/placements/model/rollout.ts";
import { Roster } from "../../src/placements/model/roster.ts";
import { Simulation } from "./simulation.ts";

function reopened(rollout) {
  const stored = JSON.parse(JSON.stringify({ ...rollout, members: rollout.members.all() }));
  return { ...stored, members: Roster.of(stored.members) };
}

const MINUTE = 60_000;
const CANARY = { ring: "canary" };
const waves = [{ matchLabels: CANARY }];
const FLEET = { canary: CANARY, a: {}, b: {} };

function command(simulation, action, more) {
  simulation.change((rollout) => {
    const next = afterCommand("web", { rollout }, { action, ...more }, simulation.now);
    if (next.refused) throw new Error(next.refused.message);
    return next.rollout;
  });
}

/** Revision 1 is healthy everywhere, and revision 2 has just been applied. */
function secondRevision(rollout, clusters = FLEET) {
  const simulation = new Simulation(undefined, clusters);
  simulation.healthy(...Object.keys(clusters));
  simulation.configure(rollout);
  simulation.edit();
  return simulation;
}

describe("a rollout", () => {
  test("without settings gives every cluster the revision at once, even after a failure", () => {
    const simulation = new Simulation(undefined, FLEET);
    expect(simulation.revisions).toEqual({ canary: 1, a: 1, b: 1 });
    simulation.report("a", "failed");
    simulation.enrol("c", {});
    expect([simulation.phase, simulation.revisions.c]).toEqual(["halted", 1]);
  });

  test.for([
    [2, 2],
    ["25%", 3],
    ["1%", 1],
  ])("with maxConcurrent %s has %i of 10 clusters underway", ([maxConcurrent, expected]) => {
    const clusters = Object.fromEntries(Array.from({ length: 10 }, (_, i) => [`c${i}`, {}]));
    const simulation = new Simulation({ maxConcurrent }, clusters);
    const given = () => Object.values(simulation.revisions).filter(Boolean).length;
    expect(given()).toBe(expected);
    simulation.healthy("c0");
    expect(given()).toBe(expected + 1);
  });

  test("soaks a wave from the moment that it was last healthy throughout", () => {
    const simulation = secondRevision({ waves, soak: "5m" });
    simulation.healthy("canary");
    simulation.wait(4 * MINUTE);
    simulation.report("canary", "progressing");
    simulation.healthy("canary");
    simulation.wait(5 * MINUTE - 1);
    expect([simulation.phase, simulation.revisions.a]).toEqual(["soaking", 1]);
    simulation.wait(1);
    expect(simulation.revisions).toEqual({ canary: 2, a: 2, b: 2 });
  });

  test("fails a cluster at its deadline, halts, and goes on if that cluster recovers", () => {
    const simulation = secondRevision({ waves, deadline: "2m" });
    simulation.report("canary", "progressing");
    simulation.wait(2 * MINUTE - 1);
    expect(simulation.phase).toBe("progressing");
    simulation.wait(1);
    simulation.report("canary", "progressing");
    expect([simulation.phase, simulation.member("canary").health]).toEqual(["halted", "failed"]);
    simulation.healthy("canary");
    expect(simulation.revisions.a).toBe(2);
  });

  test("halts at one failure more than maxFailures", () => {
    const simulation = new Simulation({ maxFailures: 1, maxConcurrent: 1 }, { a: {}, b: {}, c: {} });
    simulation.report("a", "failed");
    expect([simulation.phase, simulation.revisions]).toEqual(["progressing", { a: 1, b: 1, c: 0 }]);
    simulation.report("b", "refused");
    expect([simulation.phase, simulation.revisions.c]).toEqual(["halted", 0]);
  });

  test("gives failed clusters a new deadline when it is resumed, but not when that only ends a pause", () => {
    const simulation = secondRevision({ waves });
    simulation.report("canary", "failed");
    simulation.change((rollout) => ({ ...rollout, paused: true }));
    command(simulation, "resume");
    expect(simulation.phase).toBe("halted");
    command(simulation, "resume");
    expect([simulation.phase, simulation.member("canary").send]).toEqual(["progressing", "order"]);
  });

  test("waits for a wave's approval anew for each revision", () => {
    const simulation = secondRevision({ waves: [...waves, { approval: true }] });
    simulation.healthy("canary");
    expect([simulation.phase, simulation.standing.awaitedWave, simulation.revisions.a]).toEqual(["approval", 1, 1]);
    simulation.change((rollout) => ({ ...rollout, approved: [1] }));
    simulation.healthy("a", "b");
    expect(simulation.phase).toBe("complete");
    simulation.edit();
    simulation.healthy("canary");
    expect(simulation.phase).toBe("approval");
  });

  test("goes back to the completed revision at once, and troubles only the clusters that had left it", () => {
    const simulation = secondRevision({ waves, soak: "1h" });
    simulation.report("canary", "failed");
    simulation.sent.length = 0;
    simulation.edit(1);
    simulation.healthy("canary");
    expect([simulation.phase, simulation.sent]).toEqual(["complete", ["canary"]]);
  });

  test.for(["halted", "paused"])(
    "leaves an undone revision even while it is %s for newly selected clusters",
    (phase) => {
      const simulation = new Simulation({ waves }, FLEET, { ids: ["canary", "a"] });
      simulation.healthy("canary", "a");
      simulation.edit();
      simulation.configure({ waves });
      simulation.healthy("canary");
      simulation.checkIn("a");
      simulation.change((rollout) => withRevision({ ...rollout, undone: [{ revision: 2 }] }, 1, simulation.now));
      if (phase === "halted") simulation.report("canary", "failed");
      else command(simulation, "pause");
      expect([simulation.phase, simulation.revisions]).toEqual([phase, { canary: 1, a: 1, b: 0 }]);
      expect(advance(simulation.rollout, simulation.now).rollout).toEqual(simulation.rollout);
    },
  );

  test("keeps ten revisions, and those that a cluster or an undo needs", () => {
    const revision = (number) => ({ revision: number, digest: `d${number}`, healthy: number === 2 });
    let revisions = [];
    const rollout = { members: Roster.of([{ revision: 4, taken: 3 }]), undone: [] };
    for (let number = 1; number <= 20; number++) revisions = withAdded(revisions, revision(number), rollout);
    expect(revisions.map((one) => one.revision)).toEqual([2, 3, 4, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20]);
  });
});

describe("only an explicit order deletes", () => {
  const PROD = { env: "prod" };
  function everywhere(rollout) {
    const simulation = new Simulation(undefined, { a: PROD, b: PROD, c: PROD }, PROD);
    simulation.healthy("a", "b", "c");
    simulation.configure(rollout, PROD);
    simulation.sent.length = 0;
    return simulation;
  }

  test("a cluster that stops matching is sent nothing until it matches again, or its removal is confirmed", () => {
    const simulation = everywhere();
    simulation.enrol("a", { env: "dev" });
    simulation.enrol("b", {});
    simulation.wait(60 * MINUTE);
    expect(simulation.status).toMatchObject({ phase: "complete", total: 1, deselected: 2 });
    expect([simulation.sent, simulation.standing.wakeAt]).toEqual([[], undefined]);

    expect(() => command(simulation, "approve-removal", { clusters: ["a", "c"] })).toThrow("from c awaits");
    command(simulation, "approve-removal", { clusters: ["a"] });
    expect([simulation.phase, simulation.states.a, simulation.states.b]).toEqual([
      "progressing",
      "removing",
      "deselected",
    ]);
    simulation.enrol("b", PROD);
    simulation.healthy("a", "b");
    expect(simulation.states).toEqual({ b: "healthy", c: "healthy" });
    expect(() => command(simulation, "approve-removal")).toThrow("no removal of web awaits confirmation");
  });

  test("mending a mistyped selector needs no waves", () => {
    const rollout = { waves: [{ ids: ["a"] }, { approval: true }] };
    const simulation = everywhere(rollout);
    simulation.configure(rollout, { env: "prd" });
    simulation.configure(rollout, PROD);
    simulation.healthy("a", "b", "c");
    expect(simulation.status).toMatchObject({ phase: "complete", healthy: 3, deselected: 0 });
  });

  test("automatic removals go through maxConcurrent and pauses, and stop when they are turned off", () => {
    const simulation = everywhere();
    const leaving = () =>
      simulation.rollout.members
        .all()
        .filter((member) => member.leaving)
        .map(({ id }) => id);
    command(simulation, "pause");
    simulation.configure({ maxConcurrent: 1 }, { env: "none" }, "automatic");
    expect(leaving()).toEqual([]);
    command(simulation, "resume");
    expect(leaving()).toEqual(["a"]);
    simulation.healthy("a");
    simulation.configure({ maxConcurrent: 1 }, { env: "none" });
    simulation.healthy("b");
    expect(simulation.states).toEqual({ c: "deselected" });
  });

  test("a removal waits for a cluster that is away, and is called off if that matches again", () => {
    const simulation = everywhere({ maxConcurrent: 1 });
    simulation.away.add("a");
    simulation.configure({ maxConcurrent: 1 }, { ids: ["c"] }, "automatic");
    simulation.healthy("b");
    expect([simulation.phase, simulation.states]).toEqual(["complete", { a: "removing", c: "healthy" }]);
    simulation.configure({ maxConcurrent: 1 }, { ids: ["a", "c"] }, "automatic");
    simulation.away.clear();
    simulation.healthy("a");
    expect(simulation.states).toEqual({ a: "healthy", c: "healthy" });
  });

  test("a removal that does not end fails at the deadline, and can be retried", () => {
    const simulation = everywhere();
    simulation.configure(undefined, { ids: ["a", "b"] }, "automatic");
    simulation.report("c", "progressing");
    simulation.wait(10 * MINUTE);
    expect([simulation.states.c, simulation.status.deselected]).toEqual(["unremoved", 1]);
    command(simulation, "retry");
    simulation.healthy("c");
    expect(simulation.member("c")).toBeUndefined();
  });

  test.for(["confirm", "automatic"])("with removal %s, one that a cluster overrules awaits confirmation", (removal) => {
    const simulation = everywhere();
    simulation.configure(undefined, { ids: ["a", "b"] }, removal);
    if (removal === "confirm") command(simulation, "approve-removal");
    simulation.report("c", "ahead");
    simulation.wait(60 * MINUTE);
    expect([simulation.states.c, simulation.member("c").leaving]).toEqual(["deselected", false]);
    command(simulation, "approve-removal");
    expect(simulation.member("c")).toMatchObject({ leaving: true, removeAt: simulation.now });
  });

  test("a cluster that is removed from the fleet is sent nothing", () => {
    const simulation = new Simulation(undefined, FLEET);
    simulation.healthy("canary", "a", "b");
    simulation.sent.length = 0;
    simulation.enrol("a", undefined);
    simulation.deliver();
    expect([simulation.member("a"), simulation.sent]).toEqual([undefined, []]);
  });
});

describe("a cluster that is away holds up nothing else", () => {
  test("it does not fail with a revision that it had all along, once the next is undone", () => {
    const run = new Simulation({ deadline: "10m" }, { a: {}, b: {} });
    run.healthy("a", "b");
    run.away.add("b");
    run.edit(2);
    run.deliver();
    run.checkIn("a");
    run.edit(1);
    run.healthy("a");
    expect(run.phase).toBe("complete");
    run.wait(3_600_000);
    run.away.clear();
    run.checkIn("b");
    expect(run.states).toEqual({ a: "healthy", b: "progressing" });
  });

  test("it takes no place, does not fail, and gets the newest revision when it returns", () => {
    const simulation = secondRevision({ maxConcurrent: 1 });
    simulation.away.add("canary");
    simulation.healthy("a", "b");
    simulation.edit();
    simulation.healthy("a", "b");
    simulation.wait(60 * MINUTE);
    expect(simulation.status).toMatchObject({ phase: "complete", healthy: 2, away: 1, failed: 0 });
    simulation.away.clear();
    simulation.checkIn("canary");
    expect(simulation.member("canary").taken).toBe(3);
  });

  test("one that goes just after its hub was told is found out within seconds", () => {
    const simulation = secondRevision({ maxConcurrent: 1 });
    simulation.deliver();
    simulation.away.add("canary");
    simulation.wait(10_000);
    expect(simulation.revisions).toEqual({ canary: 1, a: 2, b: 1 });
  });

  test("it does not get a revision that halted while it was away", () => {
    const simulation = secondRevision({ waves }, { ...FLEET, other: CANARY });
    simulation.away.add("other");
    simulation.deliver();
    simulation.report("canary", "failed");
    simulation.away.clear();
    simulation.checkIn("other");
    expect(simulation.member("other").taken).toBe(1);
  });

  test("it never counts as a canary that passed", () => {
    const simulation = secondRevision({ waves });
    simulation.away.add("canary");
    simulation.deliver();
    simulation.wait(60 * MINUTE);
    expect([simulation.phase, simulation.revisions.a]).toEqual(["waiting", 1]);
  });

  test("nor does a canary that goes away during its soak", () => {
    const simulation = secondRevision({ waves, soak: "5m" });
    simulation.healthy("canary");
    simulation.away.add("canary");
    simulation.wait(60 * MINUTE);
    expect([simulation.phase, simulation.revisions.a]).toEqual(["waiting", 1]);
  });

  test("but one that vanishes after fetching the revision fails, since the revision may be the cause", () => {
    const simulation = secondRevision({ maxConcurrent: 1 });
    simulation.deliver();
    simulation.checkIn("canary");
    simulation.away.add("canary");
    simulation.wait(60 * MINUTE);
    expect([simulation.phase, simulation.revisions.a]).toEqual(["halted", 1]);
  });

  test("it blocks a deletion only until its hub has the order, and one that fails only until the deadline", () => {
    const simulation = new Simulation(undefined, FLEET);
    simulation.healthy("canary", "a", "b");
    simulation.away.add("canary");
    simulation.change((rollout) => deleting(rollout, simulation.now));
    expect(simulation.rollout.members.all()).toHaveLength(3);
    simulation.healthy("a");
    simulation.report("b", "failed");
    expect(simulation.revisions).toEqual({ b: 1 });
    simulation.wait(10 * MINUTE);
    expect(simulation.rollout.members.all()).toEqual([]);
  });
});

describe("no cluster gets ahead of its wave", () => {
  test("an edit in mid-rollout starts again at the first wave", () => {
    const simulation = secondRevision({ waves, maxConcurrent: 1 });
    simulation.healthy("canary");
    simulation.checkIn("a");
    simulation.edit();
    expect(simulation.revisions).toEqual({ canary: 3, a: 2, b: 1 });
  });

  test("a newcomer whose wave has not begun gets the last revision that completed", () => {
    const simulation = secondRevision({ waves });
    simulation.enrol("new", {});
    simulation.enrol("new-canary", CANARY);
    expect(simulation.revisions).toMatchObject({ new: 1, "new-canary": 2 });
  });

  test("a revision that no cluster has tried has not completed", () => {
    const simulation = new Simulation({ waves }, {});
    simulation.enrol("canary", CANARY);
    simulation.enrol("a", {});
    expect(simulation.revisions).toEqual({ canary: 1, a: 0 });
  });

  test("health that was reported for one revision says nothing about the next", () => {
    const simulation = secondRevision({ waves });
    const ticket = simulation.checkIn("canary");
    simulation.edit();
    simulation.report("canary", "healthy", ticket);
    expect([simulation.phase, simulation.revisions.a]).toEqual(["progressing", 1]);
  });

  test.for([
    ["relabelled", { ...CANARY, note: "broken" }],
    ["moved to a later wave", { env: "prod" }],
    ["deselected", { off: "yes" }],
    ["removed from the fleet", undefined],
  ])("a halt stands when the failed canary is %s, though another is healthy", ([, labels]) => {
    const simulation = secondRevision({ waves }, { ...FLEET, other: CANARY });
    simulation.configure({ waves }, { matchExpressions: [{ key: "off", operator: "DoesNotExist" }] });
    simulation.healthy("other");
    simulation.report("canary", "failed");
    simulation.enrol("canary", labels);
    expect([simulation.phase, simulation.revisions.a]).toEqual(["halted", 1]);
    simulation.configure({ waves, maxFailures: 1 });
    simulation.healthy("canary");
    expect(simulation.revisions.a).toBe(2);
  });

  test("a wave that has lost its clusters has not passed, for the next revision too, until somebody skips it", () => {
    const simulation = secondRevision({ waves });
    simulation.enrol("canary", undefined);
    expect([simulation.phase, simulation.revisions]).toEqual(["waiting", { a: 1, b: 1 }]);
    simulation.edit();
    expect(simulation.status.waves).toMatchObject([{ lost: true }, { begun: false }]);
    command(simulation, "skip-wave");
    expect(simulation.revisions).toEqual({ a: 3, b: 3 });
  });

  test("a typo in a wave's selector does not skip the wave", () => {
    const simulation = secondRevision({ waves });
    simulation.configure({ waves: [{ matchLabels: { ring: "cannary" } }] });
    expect([simulation.phase, simulation.revisions]).toEqual(["waiting", { canary: 1, a: 1, b: 1 }]);
  });

  test("clusters that were deselected while the canary passed still wait for their approval", () => {
    const rollout = { waves: [...waves, { approval: true }] };
    const simulation = secondRevision(rollout);
    simulation.configure(rollout, CANARY);
    simulation.healthy("canary");
    simulation.configure(rollout);
    expect([simulation.phase, simulation.revisions]).toEqual(["approval", { canary: 2, a: 1, b: 1 }]);
  });

  test.for([
    ["a canary", { ...FLEET, other: CANARY }, "approval"],
    ["the only canary", FLEET, "waiting"],
  ])("%s that is moved into a wave does not open it for a cluster that joins later", ([, clusters, phase]) => {
    const simulation = secondRevision({ waves: [...waves, { approval: true }] }, clusters);
    simulation.healthy("canary", "other");
    simulation.enrol("canary", {});
    simulation.healthy("canary");
    simulation.enrol("a", undefined);
    simulation.enrol("b", undefined);
    simulation.enrol("new", {});
    expect([simulation.phase, simulation.revisions.new]).toEqual([phase, 1]);
  });

  test("an edit that selects more clusters reaches them in waves, and can halt", () => {
    const simulation = new Simulation({ waves }, { ...FLEET, other: CANARY }, { ids: ["canary", "a"] });
    simulation.healthy("canary", "a");
    simulation.configure({ waves });
    expect(simulation.revisions).toEqual({ canary: 1, a: 1, b: 0, other: 1 });
    simulation.report("other", "failed");
    expect([simulation.phase, simulation.revisions.b]).toEqual(["halted", 0]);
    simulation.healthy("other", "b");
    expect(simulation.status).toMatchObject({ phase: "complete", revision: 1, healthy: 4 });
  });

  test("a halt recalls the orders that no cluster has fetched", () => {
    const simulation = secondRevision({ maxConcurrent: 3 });
    simulation.report("canary", "failed");
    expect(simulation.revisions).toEqual({ canary: 2, a: 1, b: 1 });
  });

  const id = fc.constantFrom("a", "b", "c", "d", "e");
  const ring = fc.constantFrom({ ring: "0" }, { ring: "1" }, {});
  const settings = fc.record({
    waves: fc.boolean().map((approval) => [{ matchLabels: { ring: "0" } }, { matchLabels: { ring: "1" }, approval }]),
    maxConcurrent: fc.constantFrom(1, 2, 5),
    soak: fc.constantFrom("0s", "1m"),
    deadline: fc.constant("3m"),
    maxFailures: fc.constantFrom(0, 1),
  });
  const step = fc.oneof(
    { weight: 8, arbitrary: fc.tuple(fc.constant("report"), id, fc.constant("healthy")) },
    { weight: 2, arbitrary: fc.tuple(fc.constant("report"), id, fc.constantFrom("progressing", "failed", "refused")) },
    fc.tuple(fc.constantFrom("checkIn", "leave", "return"), id),
    fc.tuple(fc.constant("enrol"), id, fc.option(ring, { nil: undefined })),
    fc.tuple(fc.constant("wait"), fc.integer({ min: 1, max: 2 * MINUTE })),
    fc.tuple(fc.constantFrom("edit", "deliver", "approve", "pause", "resume", "restart")),
  );

  function perform(simulation, [action, ...args]) {
    const approve = (rollout) => ({ ...rollout, approved: [...rollout.approved, simulation.standing.awaitedWave] });
    if (action === "leave") simulation.away.add(args[0]);
    else if (action === "return") simulation.away.delete(args[0]) && simulation.checkIn(args[0]);
    else if (action === "approve") simulation.phase === "approval" && simulation.change(approve);
    else if (action === "pause") simulation.change((rollout) => ({ ...rollout, paused: true }));
    else if (action === "resume") command(simulation, "resume");
    else if (action === "restart") simulation.change(reopened);
    else if (action === "enrol" || !simulation.away.has(args[0])) simulation[action](...args);
  }

  function checkAdmissions(before, after, now) {
    const { strategy, current } = after;
    const has = (member) => member.selected && member.revision === current;
    const last = new Map(before.members.all().map((member) => [member.id, member]));
    const changed = after.members.all().filter(({ id, revision }) => revision !== last.get(id).revision);
    for (const { revision, taken } of changed) expect([current, after.completed, taken]).toContain(revision);
    const admitted = changed.filter(has);
    if (admitted.length === 0 || after.completed === current) return;

    expect(after.paused).toBe(false);
    expect(after.members.all().filter((one) => has(one) && hasFailed(one)).length).toBeLessThanOrEqual(
      strategy.maxFailures,
    );
    const underway = after.members.all().filter((one) => has(one) && one.health === "progressing" && !one.away);
    expect(underway.length).toBeLessThanOrEqual(strategy.maxConcurrent);
    for (const { wave } of admitted) {
      if (strategy.waves[wave]?.approval) expect(after.approved).toContain(wave);
      const earlier = after.members.all().filter((one) => one.selected && one.wave < wave);
      if (wave < before.begun || earlier.length === 0) continue;
      for (const one of earlier) expect(one.away || (has(one) && one.health !== "progressing")).toBe(true);
      const latest = Math.max(...earlier.map((one) => one.wave));
      const passed = earlier.filter((one) => one.wave === latest && has(one) && one.health === "healthy" && !one.away);
      expect(passed.length).toBeGreaterThan(0);
      for (const { since } of passed) expect(now - since).toBeGreaterThanOrEqual(strategy.soakMs);
    }
  }

  test("through any order of reports, absences, edits, relabellings and restarts, and it always finishes", async () => {
    const property = fc.property(settings, fc.array(step, { maxLength: 80, size: "max" }), (rollout, steps) => {
      const simulation = new Simulation(rollout, { a: { ring: "0" }, b: { ring: "1" }, c: { ring: "1" }, d: {} });
      simulation.onAdvance = (before, after) => {
        checkAdmissions(before, after, simulation.now);
        expect(advance(after, simulation.now).rollout).toEqual(after);
      };
      for (const one of steps) perform(simulation, one);

      simulation.away.clear();
      perform(simulation, ["resume"]);
      simulation.edit();
      for (let round = 0; round < 12; round++) {
        simulation.healthy(...simulation.fleet.map((cluster) => cluster.id));
        simulation.wait(MINUTE);
        perform(simulation, ["approve"]);
        if (simulation.standing.lostWave !== undefined) command(simulation, "skip-wave");
      }
      expect(simulation.status).toMatchObject({ phase: "complete", healthy: simulation.fleet.length });
      expect(simulation.standing.wakeAt).toBeUndefined();
    });
    await fc.assert(property, { seed: 15, numRuns: 500 });
  });
});

describe("it scales by cluster", () => {
  test.for([10, 1000])("a change to %i clusters sends each hub one message", (count) => {
    const ids = Array.from({ length: count }, (_, i) => `c${i}`);
    const simulation = new Simulation({ maxConcurrent: "10%" }, Object.fromEntries(ids.map((id) => [id, {}])));
    simulation.healthy(...ids);
    expect([simulation.phase, simulation.sent]).toEqual(["complete", ids]);
  });

  test("clusters that wait their turn while others finish are not asked after, until half their deadline has passed", () => {
    const ids = Array.from({ length: 100 }, (_, i) => `c${i}`);
    const simulation = new Simulation(undefined, Object.fromEntries(ids.map((id) => [id, {}])));
    const finish = (id) => {
      simulation.healthy(id);
      simulation.wait(5000);
    };
    ids.slice(0, 59).forEach(finish);
    expect(simulation.sent).toEqual(ids);
    finish("c59");
    expect(simulation.sent.slice(100)).toEqual(ids.slice(60));
  });

  test("a thousand reports in ten seconds wake the owner a few times", () => {
    const wakes = new OwnerWakes();
    let count = 0;
    for (let now = 1_000_000; now < 1_010_000; now += 10) {
      if (now < wakes.nextAt) continue;
      wakes.woke(now);
      count++;
    }
    expect(count).toBe(7);
  });
});
