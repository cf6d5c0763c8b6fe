import * as fc from "fast-check";
import { expect, test } from "vitest";
import { Barriers } from "../../src/relay/cache/barriers.ts";

function setUp() {
  const cache = { version: "10", uids: new Map([["n/a", "uid-a"]]) };
  const barriers = new Barriers({ version: () => cache.version, uidOf: (key) => cache.uids.get(key) });
  const show = (version) => {
    cache.version = version;
    barriers.dropPassed();
  };
  return { cache, barriers, show };
}

test("a writer is blocked until the watch reaches its newest write, and nobody else is", () => {
  const { barriers, show } = setUp();
  for (const version of ["100", "99"]) barriers.raise("w", { version });
  show("99");
  expect([barriers.blocks("w"), barriers.blocks("other")]).toEqual([true, false]);
  show("100");
  expect(barriers.blocks("w")).toBe(false);
});

test("a write that the watch has shown already raises nothing", () => {
  const { barriers } = setUp();
  barriers.raise("w", { version: "9" });
  expect(barriers.blocks("w")).toBe(false);
});

test("a deletion blocks until that object has left, though its reply bore an old version", () => {
  const { cache, barriers, show } = setUp();
  barriers.raise("w", { version: "3", gone: { key: "n/a", uid: "uid-a" } });
  show("11");
  expect(barriers.blocks("w")).toBe(true);
  cache.uids.set("n/a", "namesake");
  show("13");
  expect(barriers.blocks("w")).toBe(false);
});

test("a deletion that the watch shows before its reply raises nothing, unlike that of an object it has yet to show", () => {
  const { barriers } = setUp();
  barriers.noteDeleted("uid-b");
  barriers.raise("w", { gone: { key: "n/b", uid: "uid-b" } });
  barriers.raise("other", { gone: { key: "n/c", uid: "uid-c" } });
  expect([barriers.blocks("w"), barriers.blocksUntilLookup("other")]).toEqual([false, true]);
});

test("a write with no version blocks until one is looked up, and a lookup from before a later write is ignored", () => {
  const { barriers, show } = setUp();
  barriers.raise("w", {});
  const early = barriers.beginLookup("w");
  barriers.raise("w", {});
  early("11");
  show("50");
  expect(barriers.blocks("w")).toBe(true);
  barriers.beginLookup("w")("60");
  expect(barriers.blocks("w")).toBe(true);
  show("60");
  expect(barriers.blocks("w")).toBe(false);
});

test("a list drops the barriers from before it began, even if versions have gone backwards", () => {
  const { barriers, show } = setUp();
  barriers.raise("before", { version: "500" });
  const endList = barriers.beginList();
  barriers.raise("during", {});
  endList();
  show("7");
  expect([barriers.blocks("before"), barriers.blocks("during")]).toEqual([false, true]);
});

test("a writer that is not blocked has had all its writes shown, and none is blocked once the watch has caught up", async () => {
  const operation = fc.record({
    do: fc.constantFrom("write", "lose-reply", "delete", "show", "show", "ask", "answer", "begin-list", "end-list"),
    writer: fc.constantFrom("v", "w"),
    key: fc.constantFrom("a", "b"),
  });
  const property = fc.property(fc.array(operation, { minLength: 20, maxLength: 80 }), (operations) => {
    // The server's objects after each change. A change's version is its place in this list.
    const history = [new Map()];
    const latestWrite = new Map();
    let shown = 0;
    let list;
    const lookups = [];
    const barriers = new Barriers({ version: () => String(shown), uidOf: (key) => history[shown].get(key) });
    const latest = () => history.length - 1;
    const ask = (writer) => lookups.push([barriers.beginLookup(writer), String(latest())]);
    const answer = ([supply, version] = []) => supply?.(version);

    for (const { do: what, writer, key } of operations) {
      const objects = new Map(history.at(-1));
      const uid = objects.get(key);
      if (what === "write" || what === "lose-reply" || (what === "delete" && uid)) {
        if (what === "delete") objects.delete(key);
        else objects.set(key, uid ?? `uid-${history.length}`);
        latestWrite.set(writer, history.push(objects) - 1);
        const effects = { write: { version: String(latest()) }, delete: { gone: { key, uid } }, "lose-reply": {} };
        barriers.raise(writer, effects[what]);
      }
      if (what === "show" && !list && shown < latest()) {
        for (const [name, old] of history[shown++]) if (!history[shown].has(name)) barriers.noteDeleted(old);
      }
      if (what === "ask") ask(writer);
      if (what === "answer") answer(lookups.shift());
      if (what === "begin-list") list = { end: barriers.beginList(), version: latest() };
      if (what === "end-list" && list) {
        shown = list.version;
        list = list.end();
      }
      barriers.dropPassed();
      for (const [one, version] of latestWrite)
        if (!barriers.blocks(one)) expect(shown).toBeGreaterThanOrEqual(version);
    }

    for (const writer of latestWrite.keys()) ask(writer);
    lookups.forEach(answer);
    shown = latest();
    barriers.dropPassed();
    expect([...latestWrite.keys()].filter((writer) => barriers.blocks(writer))).toEqual([]);
  });
  await fc.assert(property, { seed: 2, numRuns: 500 });
});

test("a barrier spares the objects that were not written, unless a write had no name", () => {
  const barriers = new Barriers({ version: () => "1", uidOf() {} });
  barriers.raise("w", { version: "5" }, "n/a");
  expect([undefined, "n/a", "n/b"].map((key) => barriers.blocks("w", key))).toEqual([true, true, false]);
  barriers.raise("w", {});
  expect(barriers.blocks("w", "n/b")).toBe(true);
});
