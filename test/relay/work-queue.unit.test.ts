import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { createWorkQueue } from "../../src/relay/queue/work-queue.ts";
import { virtualClock } from "../support/virtual-clock.ts";

const change = (name = "x") => ({ cause: { type: "update", kind: "Widget", name }, urgent: true });
const timer = { cause: { type: "timer" }, urgent: false };
const resync = { cause: { type: "resync" }, urgent: false };
const quiet = { written: new Map(), wroteItself: false, selfCaused: false, timed: false, againInMs: undefined };
const finished = (activity = {}, echoMs = 0) => ({ type: "finished", activity: { ...quiet, ...activity }, echoMs });

function setUp(concurrency = 100) {
  const clock = virtualClock();
  const gated = new Map();
  const signals = { ready: 0 };
  const queue = createWorkQueue({
    clock,
    concurrency: () => concurrency,
    gate: (key) => gated.get(key),
    onReady: () => signals.ready++,
    onAdded() {},
  });
  const takeAll = () => {
    const keys = [];
    for (let next = queue.take(); next; next = queue.take()) keys.push(next.key);
    return keys;
  };
  return { clock, queue, gated, signals, takeAll };
}

describe("order", () => {
  test("urgent keys go first, and background keys get one turn in eight", () => {
    const { queue, takeAll } = setUp();
    for (const key of ["b1", "b2"]) queue.add(key, resync);
    for (let i = 1; i <= 9; i++) queue.add(`u${i}`, change());
    expect(takeAll().join(" ")).toBe("u1 u2 u3 u4 u5 u6 u7 b1 u8 u9 b2");
  });

  test("each change that comes alone goes before all timers and resyncs", () => {
    const { queue } = setUp(1000);
    for (let i = 0; i < 100; i++) queue.add(`t${i}`, timer);
    for (let i = 0; i < 100; i++) queue.add(`r${i}`, resync);
    for (let i = 0; i < 50; i++) {
      queue.take();
      queue.add(`c${i}`, change());
      expect(queue.take().key).toBe(`c${i}`);
    }
  });

  test("a flood of changes starves neither timers nor resyncs", () => {
    const { queue, takeAll } = setUp(128);
    for (const [prefix, demand] of Object.entries({ r: resync, t: timer, c: change() })) {
      for (let i = 0; i < 200; i++) queue.add(`${prefix}${i}`, demand);
    }
    const { c, t, r } = Object.groupBy(takeAll(), (key) => key[0]);
    expect([c.length, t.length, r.length]).toEqual([112, 14, 2]);
  });

  test("a change moves a background key ahead, and adds no second run", () => {
    const { queue, takeAll } = setUp();
    for (const key of ["a", "b"]) queue.add(key, resync);
    queue.add("b", change());
    queue.add("b", resync);
    expect(takeAll()).toEqual(["b", "a"]);
  });

  test("a key's work is bounded however many events it has, and still tells of a timer", () => {
    const { queue } = setUp();
    for (let i = 0; i < 5000; i++) queue.add("a", { ...change(`child-${i}`), possibleEcho: `event ${i}` });
    expect(queue.stateOf("a").work.possibleEchoes).toBeUndefined();
    queue.add("a", timer);
    const { causes } = queue.take().work;
    expect([causes.length, causes.at(-1)]).toEqual([11, { type: "timer" }]);
  });

  test("with a backlog it waits 25 ms for a quarter of its places, and a lone key never waits", () => {
    const { clock, queue, signals, takeAll } = setUp(8);
    for (let i = 0; i < 10; i++) queue.add(`k${i}`, change());
    takeAll();
    queue.done("k0", finished());
    expect(queue.isWorthTaking()).toBe(false);
    signals.ready = 0;
    clock.advance(30);
    expect([signals.ready, queue.isWorthTaking(), takeAll()]).toEqual([1, true, ["k8"]]);
    queue.done("k1", finished());
    expect(queue.isWorthTaking()).toBe(true);
  });
});

describe("holds", () => {
  test("a key whose writes may still land frees its place, and does not run again until they cannot", () => {
    const { queue, takeAll } = setUp(1);
    for (const key of ["a", "b"]) queue.add(key, change());
    expect(takeAll()).toEqual(["a"]);
    queue.add("a", change());
    queue.awaitWrites("a");
    queue.release("a", "echo", "backoff", "slowed");
    queue.reconsider();
    expect(takeAll()).toEqual(["b"]);
    queue.done("b", finished());
    expect(takeAll()).toEqual([]);
    queue.done("a", finished());
    expect(takeAll()).toEqual(["a"]);
  });

  test("a lost key keeps its causes, and backs off from 100 ms to 10 s until a run finishes", () => {
    const { clock, queue } = setUp();
    queue.add("a", change());
    const waits = Array.from({ length: 9 }, () => {
      const { work } = queue.take();
      expect(work.causes).toEqual([change().cause]);
      queue.done("a", { type: "lost", work, backOff: true });
      const since = clock.now();
      while (queue.stateOf("a").is === "held") clock.advance(100);
      return clock.now() - since;
    });
    expect(waits).toEqual([100, 200, 400, 800, 1600, 3200, 6400, 10_000, 10_000]);
    queue.done(queue.take().key, finished());
    expect(queue.lossesOf("a")).toBe(0);
  });

  test("a fault of the whole link is no key's loss", () => {
    const { queue } = setUp();
    queue.add("a", change());
    queue.done("a", { type: "lost", work: queue.take().work, backOff: false });
    expect([queue.stateOf("a").is, queue.lossesOf("a")]).toEqual(["queued", 0]);
  });

  test("a key waits for its echo until it is released, or its time is up", () => {
    const { clock, queue, takeAll } = setUp();
    for (const key of ["a", "b"]) queue.add(key, change());
    for (const key of takeAll()) {
      queue.done(key, finished({}, 100));
      queue.add(key, change());
    }
    queue.release("a", "echo");
    clock.advance(99);
    expect(takeAll()).toEqual(["a"]);
    clock.advance(1);
    expect([takeAll(), queue.stateOf("a").is]).toEqual([["b"], "running"]);
  });

  test.for(["paused", "unserved"])("a key that is %s keeps its work, and holds up no other", (reason) => {
    const { queue, gated, takeAll } = setUp();
    gated.set("a", reason);
    for (const key of ["a", "b"]) queue.add(key, change());
    expect([takeAll(), queue.stateOf("a")]).toMatchObject([["b"], { is: "held", reason }]);
    gated.clear();
    queue.reconsider();
    expect(queue.take()).toMatchObject({ key: "a", work: { causes: [change().cause] } });
  });
});

describe("loops", () => {
  /** Runs a key 40 times, each as soon as it may, and gives the time by which it was slowed after each. */
  function delaysOf(activityOf, { clock, queue } = setUp()) {
    return Array.from({ length: 40 }, (_, i) => {
      clock.advance(queue.slowedBy("a"));
      queue.add("a", change());
      queue.done(queue.take().key, finished(activityOf(i)));
      return queue.slowedBy("a");
    });
  }
  const wrote = (object, digest) => ({ written: new Map([[object, digest]]) });

  test.for([
    ["a controller that wakes itself", (i) => ({ ...wrote("map", `${i}`), selfCaused: true }), 30_000],
    ["a fight over one object's content", () => wrote("map", "same"), 30_000],
    ["a tiny RequeueAfter", () => ({ timed: true, againInMs: 10 }), 1000],
  ])("%s is slowed after 20 repeats", ([, activityOf, longest]) => {
    const delays = delaysOf(activityOf);
    expect([Math.max(...delays.slice(0, 20)), delays[22] > 0, delays.at(-1)]).toEqual([0, true, longest]);
  });

  test.for([
    ["a burst of real changes", (i) => wrote("map", `${i}`)],
    [
      "a controller that works through many objects",
      (i) => ({ ...wrote(`pod-${i}`, "same"), timed: true, againInMs: 0 }),
    ],
    ["a timer that writes the same content", () => ({ ...wrote("map", "same"), timed: true, againInMs: 5000 })],
  ])("%s is never slowed", ([, activityOf]) => {
    expect(Math.max(...delaysOf(activityOf))).toBe(0);
  });

  test.for([
    [false, "queued"],
    [true, "held"],
  ])("a new spec ends a slowdown, unless the loop rewrites that spec (%s)", ([wroteItself, is]) => {
    const parts = setUp();
    delaysOf(() => ({ ...wrote("map", "same"), wroteItself }), parts);
    parts.queue.add("a", change());
    parts.queue.noteNewSpec("a");
    expect(parts.queue.stateOf("a").is).toBe(is);
  });
});

test("under any operations no key runs twice at once, no limit is passed, and no work is lost or left unannounced", async () => {
  const operation = fc.record({
    do: fc.constantFrom("add", "add", "take", "take", "writes", "finish", "lose", "release", "pause", "drop", "wait"),
    key: fc.constantFrom("a", "b", "c", "d"),
    flag: fc.boolean(),
  });
  const property = fc.property(fc.array(operation, { minLength: 20, maxLength: 120 }), (operations) => {
    const { clock, queue, gated, signals } = setUp(2);
    const owed = new Set();
    const taken = new Map();
    const end = (key, ending) => {
      if (ending.type === "lost") owed.add(key);
      taken.delete(key);
      queue.done(key, ending);
    };
    const take = () => {
      const next = queue.take();
      if (!next) return false;
      expect([taken.has(next.key), owed.delete(next.key), gated.has(next.key)]).toEqual([false, true, false]);
      taken.set(next.key, next.work);
      expect(queue.running).toBeLessThanOrEqual(2);
      return true;
    };
    /** Takes keys as the dispatcher does: only after the queue has said that there may be some. */
    const takeIfTold = () => {
      if (signals.ready === 0) return;
      while (take());
      signals.ready = 0;
    };

    for (const { do: what, key, flag } of operations) {
      if (what === "add") queue.add(key, flag ? change() : resync);
      if (what === "add") owed.add(key);
      if (what === "take") takeIfTold();
      if (what === "writes" && taken.has(key)) queue.awaitWrites(key);
      if (what === "finish" && taken.has(key)) end(key, finished({}, flag ? 100 : 0));
      if (what === "lose" && taken.has(key)) end(key, { type: "lost", work: taken.get(key), backOff: flag });
      if (what === "release") queue.release(key, "echo", "backoff");
      if (what === "pause") flag ? gated.set(key, "paused") : gated.delete(key);
      if (what === "pause") queue.reconsider();
      if (what === "drop") queue.drop(key);
      if (what === "drop") owed.delete(key);
      if (what === "wait") clock.advance(150);
    }

    if (gated.size > 0) queue.reconsider(gated.clear());
    for (let round = 0; round < 6; round++) {
      for (const key of [...taken.keys()]) end(key, finished());
      clock.advance(10_000);
      takeIfTold();
    }
    expect([[...owed], [...queue.states()], queue.running]).toEqual([[], [], 0]);
  });
  await fc.assert(property, { seed: 1, numRuns: 400 });
});
