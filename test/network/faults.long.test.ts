// A real API server and workerd, with a gateway and a poor network between the relay and the Worker.
import { afterAll, afterEach, beforeAll, beforeEach, expect, onTestFinished, test } from "vitest";
import { startLink } from "../../scripts/chaos/link.ts";
import { startWire } from "../../scripts/chaos/wire.ts";
import { ConfigMap } from "../../src/kinds.ts";
import { systemClock } from "../../src/relay/clock.ts";
import { startRelay } from "../../src/relay/relay.ts";
import { startEnvironment } from "../../src/testing/index.ts";
import { Widget } from "../fixtures/kinds.ts";
import { eventually } from "../support/eventually.ts";

let env;
let gateway;
let wire;
let namespace;
let wallOffset = 0;

beforeAll(async () => {
  env = await startEnvironment({
    worker: "test/network/operator.ts",
    crds: [Widget],
    controlPlane: { controllerManager: false },
    relay: { timing: { rewindCheck: 1000 } },
    async beforeRelay({ worker }) {
      gateway = await startLink(worker.url);
      wire = await startWire(gateway.url);
      return { workerUrl: wire.url, clock: { ...systemClock, wall: () => Date.now() + wallOffset } };
    },
  });
});
beforeEach(async () => {
  namespace = await env.namespace();
});
afterEach(async () => {
  for (const condition of Object.keys(wire.conditions)) delete wire.conditions[condition];
  await env.kubectl("delete", "--raw", `/apis/${Widget.apiVersion}/namespaces/${namespace}/widgets`);
  await env.settle();
});
afterAll(async () => {
  await env?.stop();
  wire?.close();
  gateway?.close();
});

const numbered = (count) => Array.from({ length: count }, (_, i) => `w${i}`);
const create = (name, spec) =>
  env.client.create(Widget, { metadata: { namespace, name }, spec: { text: "1", ...spec } });
const edit = (name, spec) => env.client.patch(Widget, { namespace, name }, { spec });
const behind = async () =>
  (await env.client.list(Widget, { namespace }))
    .filter(({ spec, status }) => spec.text !== status?.text)
    .map(({ metadata }) => metadata.name);
const status = async () => (await env.worker.admin("GET", "/v1/clusters/test/status")).status;
const outcomes = () => [...new Set(env.runs({ namespace }).map(({ outcome }) => outcome))];

test("an object that a firewall refuses fails alone, and is named in the status with the firewall's answer", async () => {
  const refusal = gateway.refuse("DROP TABLE");
  onTestFinished(refusal.lift);
  await Promise.all([create("bad", { text: "DROP TABLE" }), ...numbered(10).map((name) => create(name))]);
  await eventually(behind).toEqual(["bad"]);
  await eventually(async () => (await status()).controllers[0].troubled).toMatchObject([
    { name: "bad", runs: [{ error: expect.stringContaining('403: "Blocked"') }] },
  ]);
  for (const name of numbered(10)) await edit(name, { text: "2" });
  await eventually(behind).toEqual(["bad"]);
  refusal.lift();
  await eventually(behind).toEqual([]);
  await eventually(async () => (await status()).controllers[0].failingCount).toBe(0);
});

test("on 2 Mbit/s with two relays, large reads are sent once, and nothing fails over", async () => {
  const standby = await startRelay(env.relayOptions);
  onTestFinished(standby.abandon);
  const size = 900 * 1024;
  for (const name of numbered(8)) {
    await env.client.create(ConfigMap, { metadata: { namespace, name }, data: { text: "x".repeat(size) } });
  }
  const { epoch } = env.relay.lastRun;
  const sentBefore = wire.seen.bytesSent;
  wire.conditions.bitsPerSecond = 2_000_000;
  await Promise.all(numbered(8).map((name) => create(name, { ref: name })));
  await eventually(behind, { timeout: 100_000 }).toEqual([]);
  expect([env.relay.lastRun?.epoch, standby.lastRun]).toEqual([epoch, undefined]);
  expect(wire.seen.bytesSent - sentBefore).toBeLessThan(9 * size);
  expect(outcomes()).not.toContain("error");
});

test("after connections die in silence with every place taken, the runs are given up long before their timeout", async () => {
  await Promise.all(numbered(64).map((name) => create(name, { sleepMs: 600_000 })));
  await eventually(() => env.relay.status().controllers[0].running).toBe(64);
  wire.dropSilently();
  await Promise.all(numbered(64).map((name) => edit(name, { text: "2", sleepMs: 0 })));
  // A relay that waited for the runs' timeout would take 75 s, which is more than this waits.
  await eventually(behind).toEqual([]);
});

test("a handler that takes longer than a proxy's idle timeout runs once", async () => {
  wire.conditions.idleMs = 8000;
  const before = env.relay.lastRun.count;
  await create("slow", { sleepMs: 12_000 });
  await eventually(behind).toEqual([]);
  expect(env.relay.lastRun.count - before).toBe(1);
});

test("a relay whose clock was wrong is back once the clock is set", async () => {
  onTestFinished(() => {
    wallOffset = 0;
  });
  wallOffset = 360_000;
  await create("a");
  await eventually(() => env.relay.status().batchProblem).toContain("check the clock");
  wallOffset = 0;
  await eventually(behind).toEqual([]);
});

test("after etcd is restored from an older copy, edits and new objects are noticed", async () => {
  await create("edited");
  await env.settle();
  await env.controlPlane.backUpEtcd();
  // The relay's place in the watch is now far ahead of where the copy will start.
  for (let i = 0; i < 200; i++)
    await env.client.patch(Widget, { namespace, name: "edited" }, { metadata: { labels: { n: `${i}` } } });
  await create("undone");
  await env.settle();
  await env.controlPlane.restoreEtcd();
  await edit("edited", { text: "2" });
  await create("new");
  await eventually(behind).toEqual([]);
  await eventually(() => env.relay.why({ controller: "widget", namespace, name: "undone" }).exists).toBe(false);
});
