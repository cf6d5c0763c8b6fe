import { expect, onTestFinished, test } from "vitest";
import { ConfigMap } from "../../src/kinds.ts";
import { ApiError } from "../../src/kube/errors.ts";
import { requirementsOf } from "../../src/kube/selector.ts";
import { APPLIED, WATCHED } from "../../src/protocol/apply-set.ts";
import { createCache } from "../../src/relay/cache/cache.ts";
import { RunWatches } from "../../src/relay/controller/run-watches.ts";
import { DEFAULT_TIMING } from "../../src/relay/options.ts";
import { virtualClock } from "../support/virtual-clock.ts";

const namespaces = (count) => Array.from({ length: count }, (_, i) => `n${i}`);
const queryIn = (namespace) => ({
  resource: ConfigMap,
  namespace,
  labels: [...WATCHED, ...requirementsOf({ set: namespace })],
});

/** An API server with one member of a set in each of 200 namespaces. Each key is named after its namespace. */
function setUp({ scope, spareSize } = {}) {
  const clock = virtualClock();
  const server = { version: 1, forbidsAll: false, lists: 0, watches: new Set() };
  const member = (namespace) => ({
    metadata: {
      namespace,
      name: "m",
      uid: namespace,
      resourceVersion: String(server.version),
      labels: { [APPLIED]: "true", set: namespace },
    },
  });
  const objects = new Map(namespaces(200).map((namespace) => [namespace, member(namespace)]));
  function admit(path) {
    const [, namespace] = /namespaces\/([^/]+)/.exec(path) ?? [];
    if (!namespace && server.forbidsAll) throw new ApiError({ code: 403, reason: "Forbidden", message: "no" });
    return namespace;
  }
  const api = {
    async request({ path, query }) {
      const namespace = admit(path);
      if (path.endsWith("/m")) return { text: JSON.stringify(objects.get(namespace)) };
      server.lists += Number(path.endsWith("configmaps"));
      const items = query?.limit === "1" ? [] : namespace ? [objects.get(namespace)] : [...objects.values()];
      return { text: JSON.stringify({ metadata: { resourceVersion: String(server.version) }, items }) };
    },
    async *watch({ path, signal }) {
      const watch = { namespace: admit(path), next: Promise.withResolvers() };
      signal.addEventListener("abort", () => watch.next.resolve());
      server.watches.add(watch);
      for (let line = await watch.next.promise; line; line = await watch.next.promise) {
        watch.next = Promise.withResolvers();
        yield [line];
      }
      server.watches.delete(watch);
    },
  };
  const basics = { api, clock, log() {}, timing: DEFAULT_TIMING, scope, spareSize };
  const cache = createCache(basics);
  const woken = [];
  const watches = new RunWatches({
    ...basics,
    cache,
    onChanged: (key) => woken.push(key),
    onProgress() {},
    onGap() {},
  });
  onTestFinished(() => watches.releaseKeys(() => true));
  return {
    clock,
    server,
    cache,
    watches,
    woken,
    /** Gives the version of each key's member. */
    async read(keys, labels = WATCHED) {
      const reads = Promise.all(keys.map((key) => watches.read(key, key, queryIn(key), labels)));
      await clock.run(10);
      return (await reads).map(([{ version }]) => version);
    },
    /** Gives the keys that are woken. */
    async change(namespace) {
      woken.length = 0;
      server.version++;
      objects.set(namespace, member(namespace));
      for (const watch of server.watches) {
        const line = JSON.stringify({ type: "MODIFIED", object: member(namespace) });
        if ((watch.namespace ?? namespace) === namespace) watch.next.resolve(line);
      }
      await clock.run();
      return woken;
    },
    async listsIn30s() {
      server.lists = 0;
      await clock.run(30_000);
      return server.lists;
    },
  };
}

test("sets in 200 namespaces share one watch, which wakes only the key that a change concerns", async () => {
  const { read, server, change, listsIn30s, watches, clock } = setUp();
  await read(namespaces(200));
  expect([server.watches.size, await listsIn30s()]).toEqual([1, 2]);
  expect(await change("n7")).toEqual(["n7"]);
  expect(await read(["n7", "n8"])).toEqual(["2", "1"]);
  watches.releaseKeys(() => true);
  await clock.run();
  expect([server.watches.size, await listsIn30s()]).toEqual([0, 0]);
});

test("a few namespaces keep their own watches, and their keys run again on moving to the shared one", async () => {
  const { read, server, woken } = setUp();
  await read(namespaces(3));
  expect([[...server.watches].map(({ namespace }) => namespace), woken]).toEqual([namespaces(3), []]);
  await read(["n3"]);
  expect([server.watches.size, woken]).toEqual([1, namespaces(4)]);
});

test("the shared watch keeps no body of an object that no key has asked for", async () => {
  const { read, cache } = setUp({ spareSize: 0 });
  await read(namespaces(5));
  await read(["n50"]);
  const kept = [...cache.watches()[0].all()].filter(({ text }) => text).map(({ namespace }) => namespace);
  expect(kept.sort()).toEqual([...namespaces(5), "n50"]);
});

test("a selector that other people's objects may match is never watched in every namespace", async () => {
  const { read, server } = setUp();
  await read(namespaces(10), []);
  expect([...server.watches].map(({ namespace }) => namespace)).toEqual(namespaces(10));
});

test.for([
  ["its own settings", { scope: namespaces(200) }, false],
  ["RBAC", {}, true],
])("a relay that is limited by %s watches each namespace, and lists no more often", async ([, options, forbidsAll]) => {
  const { read, server, change, listsIn30s } = setUp(options);
  server.forbidsAll = forbidsAll;
  await read(namespaces(200));
  expect([server.watches.size, await listsIn30s()]).toEqual([200, 2]);
  expect(await change("n7")).toEqual(["n7"]);
});

test("once the shared watch is forbidden, each namespace gets its own again, and each key runs", async () => {
  const { read, server, change, clock, woken } = setUp();
  await read(namespaces(10));
  woken.length = 0;
  server.forbidsAll = true;
  for (const { next } of server.watches) next.resolve();
  await clock.run(1000);
  expect([server.watches.size, woken.toSorted()]).toEqual([10, namespaces(10)]);
  expect(await change("n7")).toEqual(["n7"]);
});

test("marks are kept while runs repeat them, and forgotten when etcd may have given their versions to other changes", async () => {
  const { read, watches, cache, clock, server, change } = setUp();
  const marks = () => [...watches.answers("n0", "n0")].flatMap(([, , marks]) => [...marks]);
  const finish = (...settled) => watches.releaseUnused("n0", [{ ...queryIn("n0"), settled }]);
  await read(["n0"]);
  finish({ mark: "a", version: "1" }, { mark: "b", version: "0" });
  watches.beginRun("n0");
  finish({ mark: "a" }, { mark: "unknown" });
  expect(marks()).toEqual([["1", "a"]]);

  watches.beginRun("n0");
  server.watches.clear();
  await change("n0");
  cache.relist();
  await clock.run();
  finish({ mark: "a", version: "1" });
  expect(marks()).toEqual([]);
});

test("one answer shows each namespace's watch that etcd has been restored", async () => {
  const { read, server, clock, cache } = setUp({ scope: namespaces(3) });
  server.version = 50;
  await read(namespaces(3));
  server.version = 20;
  await clock.run(DEFAULT_TIMING.rewindCheck);
  expect(cache.watches().map(({ version }) => version)).toEqual(["20", "20", "20"]);
});
