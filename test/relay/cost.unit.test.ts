import * as fc from "fast-check";
import { describe, expect, onTestFinished, test } from "vitest";
import { entryOf, matches } from "../../src/apiserver/entry.ts";
import { ConfigMap } from "../../src/kinds.ts";
import { requirementsOf } from "../../src/kube/selector.ts";
import { KeptTexts, REUSED_SIZE } from "../../src/protocol/reused-texts.ts";
import { createCache } from "../../src/relay/cache/cache.ts";
import { ObjectStore } from "../../src/relay/cache/store.ts";
import { TrackedReads } from "../../src/relay/controller/tracked-reads.ts";
import { SentTexts } from "../../src/relay/link/sent-texts.ts";
import { virtualClock } from "../support/virtual-clock.ts";

const object = (name, { namespace = "n", labels, resourceVersion = "1" } = {}) => ({
  metadata: { namespace, name, uid: name, resourceVersion, labels },
  data: { text: `${name} at ${resourceVersion}` },
});
const entry = (...args) => entryOf(object(...args), { resource: ConfigMap, managers: [] });
const listOf = (labels, namespace = "n") => ({ resource: ConfigMap, namespace, labels: requirementsOf(labels) });

describe("the label index", () => {
  test("it finds what looking at everything would, for objects and for their readers", async () => {
    const labels = fc.dictionary(fc.constantFrom("a", "b", "c", "d", "e"), fc.constantFrom("", "1", "2"), {
      maxKeys: 4,
    });
    const namespace = fc.constantFrom("m", "n");
    const query = fc
      .record({ labels, namespace: fc.option(namespace, { nil: undefined }), loose: fc.boolean() })
      .map(({ labels, namespace, loose }) => ({
        ...listOf({
          matchLabels: labels,
          matchExpressions: loose ? [{ key: "a", operator: "In", values: ["1", "2"] }] : [],
        }),
        namespace,
      }));
    const step = fc.record({ name: fc.constantFrom("x", "y", "z"), namespace, labels, query, deletes: fc.boolean() });
    const property = fc.property(fc.array(step, { minLength: 30, maxLength: 60 }), (steps) => {
      const store = new ObjectStore();
      const reads = new TrackedReads();
      reads.setSources([{ role: "reads", resource: ConfigMap }]);
      const queries = new Map();
      for (const [i, { name, query, deletes, ...more }] of steps.entries()) {
        const changed = entry(name, more);
        if (deletes && i % 3 === 0) store.delete(changed.key);
        else store.set(changed);
        queries.set(`key-${i % 25}`, query);
        reads.replace(`key-${i % 25}`, [query]);
        expect(new Set(store.find(query))).toEqual(new Set([...store.all()].filter((one) => matches(one, query))));
        const readers = [...queries].filter(([, one]) => matches(changed, one)).map(([key]) => key);
        expect(reads.readersOf(ConfigMap, [changed])).toEqual(new Set(readers));
      }
    });
    await fc.assert(property, { seed: 5, numRuns: 40 });
  });

  test("a change costs the same among 5,000 keys that list by label as among 500", () => {
    const looksAtLabels = (keys) => {
      const reads = new TrackedReads();
      reads.setSources([{ role: "reads", resource: ConfigMap }]);
      for (let i = 0; i < keys; i++) reads.add(`key-${i}`, [listOf({ app: "shop", instance: `${i}` })]);
      let looks = 0;
      const labels = new Proxy({ app: "shop", instance: "7" }, { get: (target, key) => ++looks && target[key] });
      expect([...reads.readersOf(ConfigMap, [{ ...entry("x"), labels }])]).toEqual(["key-7"]);
      return looks;
    };
    expect(looksAtLabels(5000)).toBe(looksAtLabels(500));
  });
});

describe("bodies", () => {
  /** A cache of 40 objects that keeps no body to spare. The server's `objects` can move ahead of the watch. */
  async function setUp() {
    const clock = virtualClock();
    const objects = Array.from({ length: 40 }, (_, i) => object(`o${i}`, { labels: { half: `${i % 2}` } }));
    const requests = [];
    let nextEvent = Promise.withResolvers();
    const api = {
      async request({ path, query }) {
        const name = path.split("configmaps/")[1];
        requests.push(name ?? `list ${query.labelSelector ?? ""}`.trim());
        const body = name
          ? objects.find(({ metadata }) => metadata.name === name)
          : { metadata: { resourceVersion: "1" }, items: objects };
        return { text: JSON.stringify(body) };
      },
      async *watch({ signal }) {
        signal.addEventListener("abort", () => nextEvent.reject(signal.reason));
        for (;;) yield [await nextEvent.promise];
      },
    };
    const cache = createCache({ api, clock, log() {}, spareSize: 0, timing: { rewindCheck: 60_000, listEcho: 1000 } });
    const selection = { resource: ConfigMap, managers: [] };
    const changes = [];
    const subscriber = { onChange: (change) => changes.push(change), onProgress() {} };
    const watch = cache.acquire(selection, { ...subscriber, needsBody: ({ name }) => name === "o0" });
    onTestFinished(watch.release);
    await clock.run();
    requests.length = changes.length = 0;
    async function modify(changed) {
      const { resolve } = nextEvent;
      nextEvent = Promise.withResolvers();
      resolve(JSON.stringify({ type: "MODIFIED", object: changed }));
      await clock.run();
    }
    const withBodies = () => [...watch.all()].filter(({ text }) => text).map(({ name }) => name);
    const acquireAgain = () => onTestFinished(cache.acquire(selection, subscriber).release);
    return { clock, objects, requests, changes, watch, modify, withBodies, acquireAgain };
  }
  const get = (name) => ({ resource: ConfigMap, namespace: "n", name });

  test("an object that nobody needs has none, is never answered without one, and keeps it once it has been read", async () => {
    const { requests, watch, modify, withBodies } = await setUp();
    expect([withBodies(), watch.read("w", get("o1"))]).toEqual([["o0"], undefined]);
    await Promise.all(["v", "w"].map((writer) => watch.prepare(writer, get("o1"), true)));
    await modify(object("o1", { resourceVersion: "2" }));
    await modify(object("o2", { resourceVersion: "3" }));
    expect([requests, withBodies()]).toEqual([["o1"], ["o0", "o1"]]);
    expect(watch.read("w", get("o1"))[0].text).toContain("o1 at 2");
  });

  test("a list fetches many with one request", async () => {
    const { requests, watch } = await setUp();
    await watch.prepare("w", listOf({ half: "1" }), true);
    expect([requests, watch.read("w", listOf({ half: "1" })).length]).toEqual([["list half=1"], 20]);
  });

  test("a body that is newer than the watch stays out of the cache", async () => {
    const { objects, watch } = await setUp();
    objects[1] = object("o1", { resourceVersion: "9" });
    await watch.prepare("w", get("o1"), true);
    expect(watch.read("w", get("o1"))).toBeUndefined();
  });

  test("a subscriber that needs them all gets a new list, which is no change to anybody", async () => {
    const { clock, changes, watch, withBodies, acquireAgain } = await setUp();
    acquireAgain();
    expect(watch.status).toBe("syncing");
    await clock.run();
    expect([watch.status, withBodies().length, changes]).toEqual(["synced", 40, []]);
  });
});

describe("texts that the hub keeps", () => {
  const text = (id, size) => JSON.stringify({ id, data: "=+~".repeat(size / 3) });
  const reply = (texts) => `{}\t${texts.join("\t")}\n`;

  test("every reply arrives whole, and the hub never keeps more than its limit", async () => {
    const texts = fc.array(fc.tuple(fc.nat(8), fc.constantFrom(10, 3000, 400_000, 900_000)), { maxLength: 6 });
    const step = fc.record({ texts, upset: fc.constantFrom("none", "none", "none", "hub", "relay") });
    const property = fc.property(fc.array(step, { minLength: 5, maxLength: 12 }), (steps) => {
      let [sent, kept] = [new SentTexts(), new KeptTexts()];
      for (const { texts, upset } of steps) {
        if (upset === "hub") kept = new KeptTexts();
        if (upset === "relay") sent = new SentTexts();
        sent.noteHubTexts(kept.id);
        const whole = reply(texts.map(([id, size]) => text(id, size)));
        expect(kept.expand(sent.shorten(whole)) === whole).toBe(true);
        expect(kept.size).toBeLessThanOrEqual(REUSED_SIZE);
      }
    });
    await fc.assert(property, { seed: 6, numRuns: 6 });
  });

  test("a hub that has missed a text gives no reply rather than a wrong one, and both sides start afresh", () => {
    const [sent, kept] = [new SentTexts(), new KeptTexts()];
    const whole = reply([text(1, 3000)]);
    sent.noteHubTexts(kept.id);
    sent.shorten(whole);
    expect(kept.expand(sent.shorten(whole))).toBeUndefined();
    sent.noteHubTexts(kept.id);
    expect(kept.expand(sent.shorten(whole))).toBe(whole);
  });

  test("a short reply cannot expand past the size of a message", () => {
    expect(new KeptTexts().expand(`~s 1\n+1=${"x".repeat(1_000_000)}${"\t=1".repeat(40)}\n`)).toBeUndefined();
  });
});
