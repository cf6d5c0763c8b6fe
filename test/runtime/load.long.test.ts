import { afterAll, expect, test, vi } from "vitest";
import { ConfigMap } from "../../src/kinds.ts";
import { startEnvironment } from "../../src/testing/index.ts";
import { Gadget, Widget } from "../fixtures/kinds.ts";
import { eventually } from "../support/eventually.ts";

// With this, workerd dies if an isolate's heap outgrows what the platform allows.
vi.stubEnv("MINIFLARE_WORKERD_V8_FLAGS", "--max-old-space-size=128");
const env = await startEnvironment({ worker: "test/runtime/load-worker.ts", crds: [Widget, Gadget] });
afterAll(env.stop);

test.for([
  ["Orphan", 60],
  ["Foreground", 0],
])("in a race with the garbage collector, twenty %s deletions leave %i children", async ([propagationPolicy, left]) => {
  const namespace = await env.namespace();
  const children = () => env.client.list(ConfigMap, { namespace, labels: { child: "yes" } });
  const owners = await Promise.all(
    Array.from({ length: 20 }, (_, i) => env.client.create(Gadget, { metadata: { namespace, name: `g${i}` } })),
  );
  await eventually(children).toHaveLength(60);
  // The collector orphans or awaits only the children that it has seen. It has seen them all once it takes a later one.
  const ownerReferences = [{ apiVersion: "v1", kind: "ConfigMap", name: "none", uid: "none" }];
  const marker = await env.client.create(ConfigMap, { metadata: { namespace, name: "marker", ownerReferences } });
  await eventually(() => env.client.get(ConfigMap, marker)).toBeUndefined();
  for (const owner of owners) await env.client.delete(Gadget, owner, { propagationPolicy });
  await eventually(() => env.client.list(Gadget, { namespace })).toEqual([]);
  await env.settle({ namespace });
  expect((await children()).map(({ metadata }) => metadata.ownerReferences)).toEqual(Array(left).fill(undefined));
  const writes = env.runs({ namespace }).flatMap(({ writes }) => writes);
  expect(writes.filter(({ code }) => code < 300)).toHaveLength(60);
});

test("64 keys that each list 20 MiB, and one that lists 31, all finish by taking turns", {
  timeout: 600_000,
}, async () => {
  const MAP_SIZE = 256 * 1024;
  const namespace = await env.namespace();
  const data = Object.fromEntries(Array.from({ length: 64 }, (_, i) => [`k${i}`, "x".repeat(MAP_SIZE / 64)]));
  const maps = { common: 80, largest: 124 };
  for (const [set, count] of Object.entries(maps)) {
    for (let i = 0; i < count; i++) {
      await env.client.create(ConfigMap, { metadata: { namespace, name: `${set}-${i}`, labels: { set } }, data });
    }
  }
  await env.settle();

  const sets = [...Array(64).fill("common"), "largest"];
  await Promise.all(
    sets.map((ref, i) => env.client.create(Widget, { metadata: { namespace, name: `w${100 + i}` }, spec: { ref } })),
  );
  const results = async () => (await env.client.list(Widget, { namespace })).map(({ status }) => Number(status?.text));
  // A crash of workerd, or a timeout, shows as an error of another kind.
  const failures = () =>
    env.runs({ namespace }).filter(({ error }) => error && !error.startsWith("other runs hold the Worker's memory"));
  const isOver = async () => failures().length > 0 || (await results()).every(Boolean);
  await eventually(isOver, { timeout: 500_000 }).toBeTruthy();
  expect(failures()).toEqual([]);
  expect(await results()).toEqual(sets.map((set) => maps[set] * MAP_SIZE));
});
