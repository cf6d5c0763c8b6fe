import { beforeAll, describe, expect, test } from "vitest";
import { Redkey, RedkeyConfig } from "../../../src/controllers/redkey/index.ts";
import { ownerReference } from "../../../src/index.ts";
import { Deployment, Role, RoleBinding } from "../../../src/kinds.ts";
import { eventually } from "../../support/eventually.ts";
import {
  ALL_OF_ROBIN,
  BASE_LABELS,
  CLUSTER,
  type Cluster,
  clusterIn,
  created,
  env,
  expectZeroStatus,
  GENERATION,
  HEALTHY,
  LONG_AGO,
  NODES,
  ROBIN_KINDS,
  ready,
  rise,
  STATUS,
  UNKNOWN_HEALTH,
  WITH_STORAGE,
  withTemplate,
} from "./cluster.ts";
// These share the environment of this file.
import "./configs.cases.ts";
import "./crd.cases.ts";
import "./metrics.cases.ts";
import "./robin.cases.ts";

describe("scenarios", () => {
  test("the sample gets a Robin and a first config, and is Configuring", async () => {
    const c = clusterIn("redkey-demo");
    await c.settled(env.apply("samples/redkey.yaml"));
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

  test("an applied config makes it Ready, with Robin's nodes and health", async () => {
    const c = await ready();
    const status = await c.status();
    expect(status).toMatchObject({ phase: "Ready", status: "Ready", nodes: NODES });
    expect(status.conditions).toContainEqual({ ...HEALTHY, lastTransitionTime: expect.any(String) });
    expect(await c.conditions()).toMatchObject({ Ready: "True", ConfigPending: "False", SlotsCovered: "Unknown" });
    expect(Object.keys(status).filter((field) => field.startsWith("lastApplied"))).toEqual([]);
    expect(await c.gauge("redkey_phase", "phase")).toEqual({ Configuring: 0, Ready: 1, Error: 0 });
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
    await c.settled(env.client.patch(Redkey, c.key, { status: aged }, STATUS));
    expect(await c.reconcile()).toMatchObject({ writes: [], calls: 0, requeueAfterMs: 300_000 });
    expect(await c.status()).toMatchObject(aged);
  });

  test("scaling through /scale makes a second config, whose progress shows", async () => {
    const c = await ready();
    await c.settled(env.kubectl("scale", "redkey/cache", "--replicas=5", "-n", c.namespace));
    expect((await c.config(2)).spec).toMatchObject({ sequence: 2, primaries: 5 });
    await c.report(2, "InProgress", "ScalingUp", { conditions: [HEALTHY] });
    expect(await c.status()).toMatchObject({ phase: "Configuring", status: "ScalingUp", replicas: 5 });
    expect(await c.conditions()).toMatchObject(UNKNOWN_HEALTH);
    expect(await c.gauge("redkey_operation_in_progress", "operation")).toEqual({ ScalingUp: 1 });
  });

  test("once the second config is applied, the first goes and the operation is counted", async () => {
    const c = await ready();
    await c.edit({ primaries: 5 });
    await c.report(2, "InProgress", "ScalingUp");
    const successes = await rise("redkey_operation_total", { operation: "ScalingUp", result: "success" });
    const pruned = await rise("redkey_cleanup_deleted_configs_total");
    await c.report(2, "Applied");
    expect(await c.configs()).toEqual(["cache-2"]);
    expect((await c.status()).phase).toBe("Ready");
    expect([await successes(), await pruned()]).toEqual([1, 1]);
    expect(await c.gauge("redkey_operation_in_progress", "operation")).toEqual({});
  });

  test("a config applied with an error makes the phase Error", async () => {
    const c = await (await created()).report(1, "Applied", "Error", { conditions: [HEALTHY] });
    expect((await c.status()).phase).toBe("Error");
    expect(await c.conditions()).toEqual({ Error: "True", Ready: "False", ConfigPending: "False", ...UNKNOWN_HEALTH });
  });

  describe("Robin is restored after", () => {
    const container = "/spec/template/spec/containers/0";
    const set = (path, value, op = "add") => [{ op, path, value }];
    const essence = ({ metadata: { labels, annotations, ownerReferences }, status: _, ...rest }) => ({
      ...rest,
      metadata: { labels, annotations, ownerReferences },
    });
    let c: Cluster;
    beforeAll(async () => {
      c = await ready({ labels: { team: "shop" }, annotations: { note: "ours" } });
    });

    test.each(ROBIN_KINDS)("its $kind is deleted", async (kind) => {
      const before = await c.robin(kind);
      await c.settled(env.client.delete(kind, before));
      expect(essence(await c.robin(kind))).toEqual(essence(before));
    });

    const keys = { metadata: { labels: { team: null, [CLUSTER]: "x", foreign: "x" }, annotations: { foreign: "x" } } };
    test.each([
      ...ROBIN_KINDS.map((kind) => [`the labels and annotations of its ${kind.kind} are edited`, kind, keys]),
      ["a rule is dropped", Role, [{ op: "remove", path: "/rules/0" }]],
      ["a rule is added", Role, set("/rules/-", { apiGroups: [""], resources: ["events"], verbs: ["get"] })],
      ["a subject is added", RoleBinding, set("/subjects/-", { kind: "ServiceAccount", name: "default" })],
      ["it is scaled", Deployment, { spec: { replicas: 0 } }],
      ["its image is edited", Deployment, set(`${container}/image`, "other")],
      ["its Deployment gains a label", Deployment, { metadata: { labels: { foreign: "x" } } }],
      ["its pod gains an annotation", Deployment, set("/spec/template/metadata/annotations/foreign", "x")],
      ["its container is renamed", Deployment, set(`${container}/name`, "other")],
      ["its port is renumbered", Deployment, set(`${container}/ports/0/containerPort`, 9090)],
      ["a variable is put ahead of its own", Deployment, set(`${container}/env/0`, { name: "X", value: "x" })],
      [
        "a variable is given another source",
        Deployment,
        set(
          `${container}/env/1`,
          { name: "NAMESPACE", valueFrom: { fieldRef: { fieldPath: "metadata.name" } } },
          "replace",
        ),
      ],
      [
        "an edit that also adds to its pod",
        Deployment,
        [...set(`${container}/image`, "other"), ...set("/spec/template/spec/nodeSelector", { disk: "ssd" })],
      ],
    ])("%s", async (_what, kind, patch) => {
      const before = await c.robin(kind);
      const patches = await rise("redkey_robin_deployment_changes_total", { action: "patch" });
      await c.tamper(kind, patch);
      expect(essence(await c.robin(kind))).toEqual(essence(before));
      expect(await patches()).toBe(kind === Deployment ? 1 : 0);
      await c.expectQuiet();
    });
  });

  test("what is removed from the Redkey leaves the Deployment", async () => {
    const tolerations = [
      { key: "a", operator: "Exists" },
      { key: "b", operator: "Exists" },
    ];
    const containers = [{ name: "x", env: [{ name: "A", value: "a" }] }];
    const resources = { limits: { cpu: "1", memory: "1Gi" } };
    const c = await created(
      withTemplate({ spec: { nodeSelector: { disk: "ssd" }, tolerations, containers } }, { resources }),
    );
    expect((await c.pod()).spec).toMatchObject({
      nodeSelector: { disk: "ssd" },
      tolerations,
      containers: [{ resources }],
    });

    await c.edit(withTemplate({ spec: { nodeSelector: null } }));
    expect((await c.pod()).spec.nodeSelector).toBeUndefined();
    await c.edit(
      withTemplate(
        { spec: { tolerations: [tolerations[0]], containers: null } },
        { resources: { limits: { cpu: null } } },
      ),
    );
    const { spec } = await c.pod();
    expect(spec.tolerations).toEqual([tolerations[0]]);
    expect(spec.containers[0].env).toHaveLength(2);
    expect(spec.containers[0].resources).toEqual({ limits: { memory: "1Gi" } });
  });

  test("a new Redkey with no primaries gets nothing but a status", async () => {
    const c = await created({ primaries: 0 });
    await expectZeroStatus(c);
    expect(c.writes()).toMatchObject([{ name: "cache", subresource: "status" }]);
    await c.expectQuiet();
  });

  test("scaled to zero, Robin stays until it has applied that, and then everything goes", async () => {
    const c = await ready();
    const before = await c.status();
    await c.edit({ primaries: 0 });
    expect((await c.config(2)).spec.primaries).toBe(0);
    await c.report(2, "InProgress", "ScalingToZero");
    expect(await c.robinKinds()).toEqual(ALL_OF_ROBIN);
    expect(await c.status()).toMatchObject({ phase: "Configuring", status: "ScalingToZero" });
    expect(await c.gauge("redkey_config_phase", "config_phase")).toEqual({});

    await c.report(2, "Applied");
    const deletes = c.writes().filter(({ verb }) => verb === "delete");
    expect(deletes.map(({ resource, name }) => `${resource.split(".")[0]}/${name}`)).toEqual([
      ...ROBIN_KINDS.toReversed().map(({ plural }) => `${plural}/cache-robin`),
      "redkeyconfigs/cache-1",
      "redkeyconfigs/cache-2",
    ]);
    expect([await c.robinKinds(), await c.configs()]).toEqual([[], []]);
    await expectZeroStatus(c);
    expect((await c.status()).conditions).toHaveLength(before.conditions.length);
  });

  test("scaled up from zero, Robin is back and the configs start at 1", async () => {
    const c = await ready();
    await c.edit({ primaries: 0 });
    await c.report(2, "Applied");
    await c.edit({ primaries: 3 });
    expect([await c.robinKinds(), await c.configs()]).toEqual([ALL_OF_ROBIN, ["cache-1"]]);
    expect((await c.config(1)).metadata.annotations[GENERATION]).toBe("3");
  });

  test("a cluster with storage remembers the last shape applied on its way to zero", async () => {
    const c = await ready(WITH_STORAGE);
    expect((await c.status()).lastAppliedPrimaries).toBe(3);
    await c.edit({ primaries: 5, replicasPerPrimary: 1 });
    await c.report(2, "InProgress", "ScalingUp");
    await c.edit({ primaries: 0 });
    await c.report(2, "Applied");
    expect(await c.configs()).toEqual(["cache-2", "cache-3"]);
    await c.report(3, "Applied");
    await expectZeroStatus(c, { lastAppliedPrimaries: 5, lastAppliedReplicasPerPrimary: 1 });

    await expect(c.edit({ primaries: 3 })).rejects.toMatchObject({ code: 422 });
    await expect(c.edit({ primaries: 5, replicasPerPrimary: 0 })).rejects.toMatchObject({ code: 422 });
    await c.edit({ primaries: 5 });
    expect((await c.status()).lastAppliedPrimaries).toBe(5);
  });

  test("an outdated annotation gets a new config, whatever observedGeneration says", async () => {
    const c = await created();
    await c.edit({ primaries: 4 });
    await c.edit({ primaries: 5 });
    expect((await c.status()).observedGeneration).toBe(3);
    await c.settled(
      env.client.patch(RedkeyConfig, c.configKey(3), { metadata: { annotations: { [GENERATION]: "2" } } }),
    );
    expect((await c.config(4)).metadata.annotations[GENERATION]).toBe("3");
  });

  test.each(["Foreground", "Background"])(
    "deleted in the %s, nothing comes back and its gauges go",
    async (propagationPolicy) => {
      const c = await ready();
      const before = c.writes().length;
      expect(await c.gauge("redkey_phase", "phase")).toMatchObject({ Ready: 1 });
      await env.client.delete(Redkey, c.key, { propagationPolicy });
      await eventually(async () => [await c.get(), await c.robinKinds(), await c.configs()]).toEqual([
        undefined,
        [],
        [],
      ]);
      await c.settled();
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
      await env.client.delete(Redkey, c.key, { propagationPolicy });
      await eventually(async () => [await c.robinKinds(), await c.configs()]).toEqual([[], []]);
      await eventually(() => JSON.stringify(c.runs().map(({ causes }) => causes))).toMatch(/delete/i);
      release();
      await c.settled();
      expect(c.writes().slice(before)).toEqual([]);
    },
  );
});

// Last, as a new relay starts its counters again.
test("a restarted relay has the gauges back, with no write and no false time to ready", async () => {
  const c = await ready();
  const before = c.writes().length;
  await env.restartRelay();
  await eventually(() => c.gauge("redkey_phase", "phase")).toMatchObject({ Ready: 1 });
  expect(c.writes()).toHaveLength(before);
  expect(await env.metrics()).not.toMatch(/^redkey_time_to_ready_seconds_count\S* [1-9]/m);
});
