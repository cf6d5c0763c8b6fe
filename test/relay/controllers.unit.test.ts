import { expect, test } from "vitest";
import { entryOf } from "../../src/apiserver/entry.ts";
import { ConfigMap } from "../../src/kinds.ts";
import { Echoes } from "../../src/relay/cache/echoes.ts";
import { VirtualObjects } from "../../src/relay/cache/virtual-objects.ts";
import { Controllers } from "../../src/relay/controller/controllers.ts";
import { noteFinished, takeKey } from "../../src/relay/controller/runs.ts";
import { wake } from "../../src/relay/controller/wakes.ts";
import { virtualClock } from "../support/virtual-clock.ts";

/** An active relay's controllers, with one controller of 200 objects whose first sync is over. */
function setUp(labels = []) {
  const clock = virtualClock();
  const entries = new Map(
    Array.from({ length: 200 }, (_, i) => {
      const metadata = { namespace: "n", name: `o${i}`, uid: `u${i}`, resourceVersion: "1" };
      return [`n/o${i}`, entryOf({ metadata }, { resource: ConfigMap, managers: [] })];
    }),
  );
  const watch = {
    selection: {},
    status: "synced",
    current: true,
    get: (key) => entries.get(key),
    all: () => entries.values(),
  };
  const subscribers = [];
  const cache = { echoes: new Echoes(), acquire: (_, subscriber) => subscribers.push(subscriber) && watch };
  const quiet = () => {};
  const controllers = new Controllers({
    cache,
    clock,
    log: quiet,
    onReady: quiet,
    onAdded: quiet,
    virtualObjects: new VirtualObjects(),
    timing: { stagger: 0 },
  });
  const sources = [{ role: "for", resource: ConfigMap, labels, index: [] }];
  const answerWith = (code) =>
    controllers.adopt({
      code,
      paused: [],
      controllers: [{ name: "c", version: code, sources, concurrency: 1000, finalizers: [], formerManagers: [] }],
    });

  /** Gives the keys that may run now. */
  function takeAll() {
    const controller = controllers.named("c");
    controller.resyncs.runIfDue();
    const taken = [];
    for (let next = takeKey(controller); next; next = takeKey(controller)) taken.push(next);
    const run = { ack: { outcome: "success" }, selected: true, activity: { written: new Map() } };
    for (const one of taken) noteFinished({}, controller, one, run);
    return taken.map(({ key }) => key);
  }
  function show(type, key) {
    const entry = entries.get(key);
    if (type === "delete") entries.delete(key);
    subscribers[0].onChange({ type, entry, old: entry, via: "watch" });
  }

  watch.hasShown = () => true;
  controllers.beginTerm(true);
  answerWith("a");
  expect(takeAll()).toHaveLength(200);
  return { clock, watch, answerWith, takeAll, show, controller: controllers.named("c") };
}

test("a change goes before the timers that were due earlier, and they go before a resync", () => {
  const { controller, answerWith, takeAll, show } = setUp();
  answerWith("b");
  controller.resyncs.runIfDue();
  for (const key of ["n/o50", "n/o51"]) wake(controller, key);
  show("update", "n/o99");
  expect(takeAll().slice(0, 4)).toEqual(["n/o99", "n/o50", "n/o51", "n/o0"]);
});

test("while two versions take turns to answer, edits run and the other objects wait until one is left", () => {
  const { clock, answerWith, takeAll, show } = setUp();
  answerWith("b");
  expect(takeAll()).toHaveLength(200);
  for (let second = 0; second < 40; second++) {
    answerWith(second % 10 === 9 ? "b" : "a");
    show("update", `n/o${second}`);
    clock.advance(1000);
    expect(takeAll()).toEqual([`n/o${second}`]);
  }
  clock.advance(60_000);
  expect(takeAll()).toHaveLength(200);
});

test("a rollback long after a deploy is a deploy like any other", () => {
  const { clock, answerWith, takeAll } = setUp();
  answerWith("b");
  takeAll();
  clock.advance(61_000);
  answerWith("a");
  expect(takeAll()).toHaveLength(200);
});

test.for([
  ["proves it gone", [], ["n/o1"]],
  ["proves nothing under a selector, which the object may only have left", [{ key: "a", operator: "Exists" }], []],
])("while a kind is not served, the deletion event of an object %s", ([, labels, runnable]) => {
  const { watch, takeAll, show } = setUp(labels);
  show("delete", "n/o1");
  show("update", "n/o2");
  watch.status = "interrupted";
  expect(takeAll()).toEqual(runnable);
});
