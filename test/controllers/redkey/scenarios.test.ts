// What needs the watches, the cache, the Worker's storage or the garbage collector. The rest is in decisions.test.ts.
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { kinds, Redkey, RedkeyConfig, redkey } from "../../../src/controllers/redkey/index.ts";
import { ownerReference } from "../../../src/index.ts";
import { Deployment } from "../../../src/kinds.ts";
import { eventually } from "../../support/eventually.ts";
import { scenarioEnvironment } from "../../support/scenarios.ts";
import {
  ALL_OF_ROBIN,
  BASE_LABELS,
  byLabel,
  CLUSTER,
  essence,
  expectZeroStatus,
  GENERATION,
  HEALTHY,
  LONG_AGO,
  ROBIN_KINDS,
  redkeyIn,
  redkeysOf,
  STATUS,
  total,
  UNKNOWN_HEALTH,
} from "./redkeys.ts";

const env = await scenarioEnvironment("redkey", { worker: "test/controllers/redkey/worker.ts", kinds });
afterAll(env.stop);

async function samples() {
  const lines = (await env.metrics()).matchAll(/^(redkey_\w+)(?:\{(.*)\})? (\S+)$/gm);
  return [...lines].map(([, name, labels = "", value]) => ({
    name,
    labels: Object.fromEntries([...labels.matchAll(/(\w+)="([^"]*)"/g)].map(([, label, text]) => [label, text])),
    value: Number(value),
  }));
}

/** Gives a function that tells how much a counter has risen since now. */
async function rise(name, labels) {
  const start = total(await samples(), name, labels);
  return async () => total(await samples(), name, labels) - start;
}

function handles(namespace) {
  const c = redkeyIn(env.client, namespace, env.settle);
  const own = ({ labels }) => labels.namespace === namespace;
  return Object.assign(c, {
    reconcile: () => env.reconcile(redkey.name, c.key),
    runs: () => env.runs(c.key),
    writes: () => c.runs().flatMap(({ writes }) => writes),
    gauge: async (name, label) => byLabel((await samples()).filter(own), name, label),
    /** Resolves once the fault has struck the next write of a config. */
    faultConfig: (fault) =>
      env.faults.onWrite(
        (write) => write.namespace === namespace && write.resource.startsWith(RedkeyConfig.plural),
        fault,
      ),
  });
}

const { created, ready } = redkeysOf(env, handles);

test("the sample gets a Robin and a first config, and is Configuring", async () => {
  const c = handles("redkey-demo");
  await c.after(env.apply("samples/redkey.yaml"));
  const owners = [ownerReference(await c.get())];
  for (const kind of ROBIN_KINDS) {
    const { metadata } = await c.robin(kind);
    expect(metadata.labels).toEqual({ ...BASE_LABELS, team: "shop" });
    expect(metadata.ownerReferences).toEqual(owners);
  }
  const { metadata } = await c.config(1);
  expect(metadata.labels).toEqual({ [CLUSTER]: "cache", team: "shop" });
  expect(metadata.annotations).toEqual({ [GENERATION]: "1" });
  expect(metadata.ownerReferences).toEqual(owners);

  const conditions = Object.entries({ Ready: "False", ConfigPending: "True", Error: "False", ...UNKNOWN_HEALTH });
  expect(await c.status()).toEqual({
    phase: "Configuring",
    replicas: 3,
    nodes: {},
    substatus: { status: "", upgradingPartition: 0 },
    observedGeneration: 1,
    lastUpdatedAt: expect.any(String),
    conditions: conditions.map(([type, status]) => ({
      type,
      status,
      reason: status === "Unknown" ? "Reconciling" : "StatusAggregated",
      message: "",
      lastTransitionTime: expect.any(String),
    })),
  });
});

test("settled, it costs no write and no call, however a quantity is spelt", async () => {
  const c = await ready({
    robin: { resources: { limits: { cpu: "0.5", memory: "1024Mi" }, requests: { memory: 1 } } },
  });
  const { conditions } = await c.status();
  const aged = {
    lastUpdatedAt: LONG_AGO,
    conditions: conditions.map((each) => ({ ...each, lastTransitionTime: LONG_AGO })),
  };
  await c.after(env.client.patch(Redkey, c.key, { status: aged }, STATUS));
  expect(await c.reconcile()).toMatchObject({ writes: [], calls: 0, requeueAfterMs: 300_000 });
  expect(await c.status()).toMatchObject(aged);
});

test("scaling through /scale makes a second config, whose progress shows and is counted, and the first goes", async () => {
  const c = await ready();
  await c.after(env.kubectl("scale", "redkey/cache", "--replicas=5", "-n", c.namespace));
  expect((await c.config(2)).spec).toMatchObject({ sequence: 2, primaries: 5 });
  await c.report(2, "InProgress", "ScalingUp", { conditions: [HEALTHY] });
  expect(await c.status()).toMatchObject({ phase: "Configuring", status: "ScalingUp", replicas: 5 });
  expect(await c.conditions()).toMatchObject(UNKNOWN_HEALTH);
  expect(await c.gauge("redkey_operation_in_progress", "operation")).toEqual({ ScalingUp: 1 });

  // The operation's start must outlast the object's memory.
  await env.evict(redkey.name, c.key);
  const successes = await rise("redkey_operation_total", { operation: "ScalingUp", result: "success" });
  const pruned = await rise("redkey_cleanup_deleted_configs_total");
  await c.report(2, "Applied");
  expect(await c.configs()).toEqual(["cache-2"]);
  expect((await c.status()).phase).toBe("Ready");
  expect([await successes(), await pruned()]).toEqual([1, 1]);
  expect(await c.gauge("redkey_operation_in_progress", "operation")).toEqual({});
});

test("scaled to zero, everything goes once Robin has applied that, and it comes back with the primaries", async () => {
  const c = await ready();
  await c.edit({ primaries: 0 });
  await c.report(2, "Applied");
  expect([await c.robinKinds(), await c.configs()]).toEqual([[], []]);
  await expectZeroStatus(c);
  await c.edit({ primaries: 3 });
  expect([await c.robinKinds(), await c.configs()]).toEqual([ALL_OF_ROBIN, ["cache-1"]]);
});

test.each(ROBIN_KINDS)("Robin's $kind is restored when its keys are edited, and when it is deleted", async (kind) => {
  const c = await created({ labels: { team: "shop" }, annotations: { note: "ours" } });
  const before = essence(await c.robin(kind));
  const patches = await rise("redkey_robin_deployment_changes_total", { action: "patch" });
  const keys = { labels: { team: null, [CLUSTER]: "x", foreign: "x" }, annotations: { foreign: "x" } };
  await c.tamper(kind, { metadata: keys });
  expect(essence(await c.robin(kind))).toEqual(before);
  expect(await patches()).toBe(kind === Deployment ? 1 : 0);
  expect(await c.reconcile()).toMatchObject({ outcome: "success", writes: [], calls: 0 });

  await c.after(env.client.delete(kind, c.robinKey));
  expect(essence(await c.robin(kind))).toEqual(before);
});

test("an edit of the spec of Robin's Deployment is undone", async () => {
  const c = await (await created()).tamper(Deployment, { spec: { replicas: 0 } });
  expect((await c.robin(Deployment)).spec.replicas).toBe(1);
});

describe("a config", () => {
  test("that somebody else has just made for this generation will do", async () => {
    const c = await created();
    const creations = await rise("redkey_config_creations_total");
    await Promise.all([c.faultConfig(() => c.plant(2, { generation: "2" })), c.edit({ primaries: 4 })]);
    expect(await c.configs()).toEqual(["cache-1", "cache-2"]);
    expect(c.runs().map(({ outcome }) => outcome)).not.toContain("error");
    expect(await creations()).toBe(0);
  });

  test("is made once although the reply to its create is lost", async () => {
    const c = await created();
    await Promise.all([c.faultConfig("lose-reply"), c.edit({ primaries: 4 })]);
    await c.after(c.reconcile());
    expect(await c.status()).toMatchObject({ observedGeneration: 2 });
    expect(await c.configs()).toEqual(["cache-1", "cache-2"]);
  });
});

test("the time to ready is observed once, although the key is evicted", async () => {
  const observed = await rise("redkey_time_to_ready_seconds_count");
  const c = await ready();
  await env.evict(redkey.name, c.key);
  await c.reconcile();
  expect(await observed()).toBe(1);
});

test.each(["Foreground", "Background"])(
  "deleted in the %s, nothing comes back and its gauges go",
  async (propagationPolicy) => {
    const c = await ready();
    const before = c.writes().length;
    expect(await c.gauge("redkey_phase", "phase")).toMatchObject({ Ready: 1 });
    await env.client.delete(Redkey, c.key, { propagationPolicy });
    await eventually(async () => [await c.get(), await c.robinKinds(), await c.configs()]).toEqual([undefined, [], []]);
    await c.after();
    expect(c.writes()).toHaveLength(before);
    expect(await c.gauge("redkey_phase", "phase")).toEqual({});
    expect(await c.gauge("redkey_config_phase", "config_phase")).toEqual({});
  },
);

test.each(["Foreground", "Background"])(
  "deleted in the %s, nothing comes back though its children are seen to go first",
  async (propagationPolicy) => {
    const c = await ready();
    const before = c.writes().length;
    const release = env.faults.holdWatches(`${Redkey.plural}.${Redkey.group}`);
    onTestFinished(release);
    await env.client.delete(Redkey, c.key, { propagationPolicy });
    await eventually(async () => [await c.robinKinds(), await c.configs()]).toEqual([[], []]);
    await eventually(() => JSON.stringify(c.runs().map(({ causes }) => causes))).toMatch(/delete/i);
    release();
    await c.after();
    expect(c.writes().slice(before)).toEqual([]);
  },
);

test("a restarted relay has the gauges back, with no write and no false time to ready", async () => {
  const c = await ready();
  const before = c.writes().length;
  await env.restartRelay();
  await eventually(() => c.gauge("redkey_phase", "phase")).toMatchObject({ Ready: 1 });
  await env.settle();
  expect(c.writes()).toHaveLength(before);
  expect(await env.metrics()).not.toMatch(/^redkey_time_to_ready_seconds_count\S* [1-9]/m);
});
