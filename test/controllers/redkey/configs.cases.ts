import { describe, expect, test } from "vitest";
import { Redkey, RedkeyConfig } from "../../../src/controllers/redkey/index.ts";
import { Deployment, Role, ServiceAccount } from "../../../src/kinds.ts";
import { eventually } from "../../support/eventually.ts";
import {
  ALL_OF_ROBIN,
  created,
  empty,
  env,
  expectZeroStatus,
  GENERATION,
  HEALTHY,
  ROBIN_KINDS,
  ready,
  rise,
  STATUS,
  WITH_STORAGE,
} from "./cluster.ts";

describe("a config", () => {
  const defaults = {
    sequence: 1,
    primaries: 3,
    mode: "cluster",
    replicasPerPrimary: 0,
    skipIfSuperseded: true,
    deletePVC: false,
  };

  test("holds the defaults, and no empty strings", async () => {
    const config = await (await created({ image: "", config: "" })).config(1);
    expect(config.status).toBeUndefined();
    expect(config.spec).toEqual({
      ...defaults,
      ephemeral: true,
      purgeKeysOnRebalance: true,
      auth: {},
      pdb: { pdbSizeAvailable: 0, pdbSizeUnavailable: 0 },
    });
  });

  test("holds all that Robin needs of the spec", async () => {
    const copied = {
      ...WITH_STORAGE,
      storageClassName: "fast",
      image: "redis:8",
      version: "8",
      replicasPerPrimary: 2,
      skipIfSuperseded: false,
      deletePVC: true,
      auth: { secret: "password" },
      resources: { limits: { cpu: "1" } },
      labels: { team: "shop" },
      annotations: { note: "ours", [GENERATION]: "99" },
      override: { service: { metadata: {}, spec: { type: "NodePort" } } },
    };
    const robinConfig = { reconciler: { intervalSeconds: 5 } };
    const pdb = { enabled: true, pdbSizeAvailable: "50%" };
    const c = await created({ ...copied, pdb, config: "maxmemory 1mb", backup: true, robin: { config: robinConfig } });
    const { metadata, spec } = await c.config(1);
    expect(metadata.annotations).toEqual({ note: "ours", [GENERATION]: "1" });
    expect(spec).toEqual({
      ...defaults,
      ...copied,
      pdb: { ...pdb, pdbSizeUnavailable: 0 },
      redisConfig: "maxmemory 1mb",
      robinConfig,
    });
  });

  test("is written as Go would write it, and keeps its spelling when the Redkey is respelled", async () => {
    const c = await created({ resources: { limits: { cpu: "0.5", memory: "1024Mi" } } });
    const { spec } = await c.config(1);
    expect(spec.resources).toEqual({ limits: { cpu: "500m", memory: "1Gi" } });
    await c.edit({ labels: {}, resources: { limits: { cpu: "5e-1", memory: 1073741824 }, requests: {} } });
    expect((await c.config(2)).spec).toEqual({ ...spec, sequence: 2 });
  });

  test("is numbered after the newest by sequence, not by name", async () => {
    const c = await empty();
    for (const sequence of [9, 10]) await c.settled(c.plant(sequence, { generation: "0" }));
    await c.create();
    expect(await c.configs()).toEqual(["cache-10", "cache-11", "cache-9"]);
  });

  test("whose annotation is unreadable is followed only when observedGeneration is behind", async () => {
    const c = await created();
    await c.settled(
      env.client.patch(RedkeyConfig, c.configKey(1), { metadata: { annotations: { [GENERATION]: "0.5" } } }),
    );
    expect(await c.configs()).toEqual(["cache-1"]);
    await c.edit({ primaries: 4 });
    expect(await c.configs()).toEqual(["cache-1", "cache-2"]);
  });

  test("that somebody else has just made for this generation will do", async () => {
    const c = await created();
    const creations = await rise("redkey_config_creations_total");
    c.fault({ kind: RedkeyConfig }, () => c.plant(2, { generation: "2" }));
    await c.edit({ primaries: 4 });
    expect(await c.configs()).toEqual(["cache-1", "cache-2"]);
    expect(c.runs().map(({ outcome }) => outcome)).not.toContain("error");
    expect(await creations()).toBe(0);
  });

  test("that has taken the sequence for an older generation fails the run, and the change is not lost", async () => {
    const c = await created();
    c.fault({ kind: RedkeyConfig }, () => c.plant(2, { generation: "1" }));
    await c.edit({ primaries: 4 });
    const failed = c.runs().find(({ outcome }) => outcome === "error");
    expect(failed).toMatchObject({ error: expect.stringContaining("cache-2 exists"), writes: [{ code: 409 }] });
    await eventually(() => c.config(3)).toMatchObject({ spec: { primaries: 4 } });
  });

  test("is made once although the reply to its create is lost", async () => {
    const c = await created();
    c.fault({ kind: RedkeyConfig }, "lose-reply");
    await c.edit({ primaries: 4 });
    await eventually(c.status).toMatchObject({ observedGeneration: 2 });
    expect(await c.configs()).toEqual(["cache-1", "cache-2"]);
  });

  test("is pruned only behind an applied one, whatever its own phase", async () => {
    const c = await created();
    for (const primaries of [4, 5, 6]) await c.edit({ primaries });
    await c.report(1, "Superseded");
    await c.report(2, "InProgress", "ScalingUp");
    expect(await c.configs()).toHaveLength(4);
    await c.report(3, "Applied");
    expect(await c.configs()).toEqual(["cache-3", "cache-4"]);
    expect(c.writes().filter(({ verb }) => verb === "delete")).toMatchObject([
      { name: "cache-1" },
      { name: "cache-2" },
    ]);
  });

  test("that is already gone when pruned is neither an error nor counted", async () => {
    const c = await ready();
    await c.edit({ primaries: 4 });
    const pruned = await rise("redkey_cleanup_deleted_configs_total");
    c.fault({ kind: RedkeyConfig, verb: "delete" }, () => env.client.delete(RedkeyConfig, c.configKey(1)));
    await c.report(2, "Applied");
    expect(c.runs().map(({ outcome }) => outcome)).not.toContain("error");
    expect(await pruned()).toBe(0);
  });
});

describe("the status", () => {
  test("is not Ready for a generation that Robin has not begun, and still shows the nodes", async () => {
    const c = await ready();
    const waiting = { phase: "Configuring", replicas: 4, observedGeneration: 2, nodes: (await c.status()).nodes };
    await c.edit({ primaries: 4 });
    expect(await c.status()).toMatchObject(waiting);
    await c.report(2, "Pending", "");
    expect(await c.status()).toMatchObject(waiting);
    expect(await c.conditions()).toMatchObject({ Ready: "False", ConfigPending: "True" });
    await c.report(2, "Applied");
    expect((await c.status()).phase).toBe("Ready");
  });

  test("is not Ready through a config that an earlier Redkey of the name left", async () => {
    const c = await ready();
    await env.client.patch(RedkeyConfig, c.configKey(1), { metadata: { finalizers: ["example.com/hold"] } });
    await c.settled(env.client.delete(Redkey, c.key));
    for (const kind of ROBIN_KINDS) await env.client.delete(kind, c.robinKey);
    await c.create({ primaries: 5 });
    expect([(await c.config(2)).spec.primaries, (await c.status()).phase]).toEqual([5, "Configuring"]);
  });

  test("is Error only once the config is terminal, and Superseded is terminal", async () => {
    const c = await (await created()).report(1, "InProgress", "Error");
    expect(await c.status()).toMatchObject({ phase: "Configuring", status: "Error" });
    await c.report(1, "Superseded", "Error");
    expect((await c.status()).phase).toBe("Error");
  });

  test("drops departed nodes, keeps foreign conditions, and stays Ready when unhealthy", async () => {
    const c = await ready();
    const foreign = { ...HEALTHY, type: "BackedUp" };
    await env.client.patch(Redkey, c.key, [{ op: "add", path: "/status/conditions/0", value: foreign }], STATUS);
    const substatus = { status: "Idle", upgradingPartition: 2 };
    const nodes = { "cache-0": null, "cache-1": { role: "replica" } };
    await c.report(1, "Applied", "Ready", {
      nodes,
      substatus,
      conditions: [{ ...HEALTHY, status: "False", observedGeneration: 1 }],
    });
    const status = await c.status();
    expect(status).toMatchObject({ phase: "Ready", substatus });
    expect(status.nodes).toEqual({ "cache-1": { role: "replica" } });
    expect(status.conditions[0]).toEqual(foreign);
    expect(status.conditions).toContainEqual({ ...HEALTHY, status: "False", lastTransitionTime: expect.any(String) });
  });

  test("after a conflict takes the fresh primaries, but not the generation it has not acted on", async () => {
    const c = await created();
    let retried: unknown;
    c.fault({ kind: Redkey }, async () => {
      await env.client.patch(Redkey, c.key, { spec: { primaries: 7 } });
      c.fault({ kind: RedkeyConfig }, async () => {
        retried = await c.status();
      });
    });
    await c.report(1, "Applied");
    expect(retried).toMatchObject({ phase: "Ready", replicas: 7, observedGeneration: 1 });
    expect(c.runs().map(({ outcome }) => outcome)).not.toContain("error");
  });

  test("omits lastAppliedReplicasPerPrimary once it is 0 again", async () => {
    const c = await ready({ ...WITH_STORAGE, replicasPerPrimary: 1 });
    expect((await c.status()).lastAppliedReplicasPerPrimary).toBe(1);
    await c.edit({ replicasPerPrimary: 0 });
    await c.report(2, "Applied");
    expect(await c.status()).not.toHaveProperty("lastAppliedReplicasPerPrimary");
  });

  test.each([
    ["pruning", 5],
    ["teardown", 0],
  ])("has the last applied shape before %s deletes its config", async (_what, primaries) => {
    const c = await empty();
    await c.plant(1, { primaries: 5 });
    await c.plant(2, { primaries: 0 });
    for (const sequence of [1, 2]) await c.report(sequence, "Applied");
    let atDelete: unknown;
    c.fault({ kind: RedkeyConfig, verb: "delete" }, async () => {
      atDelete = await c.status();
    });
    await c.create({ ...WITH_STORAGE, primaries });
    expect(atDelete).toMatchObject({ lastAppliedPrimaries: 5 });
    expect((await c.status()).lastAppliedPrimaries).toBe(5);
  });
});

describe("scaling to zero", () => {
  test("is what a Redkey with no spec asks for", async () => {
    const c = await empty();
    await c.settled(env.client.create(Redkey, { metadata: c.key }));
    await expectZeroStatus(c);
  });

  test("cannot be handed to Robin without a spec, and says so", async () => {
    const c = await ready();
    await c.edit(null);
    expect(c.runs().at(-1)).toMatchObject({ outcome: "terminal", error: expect.stringContaining("primaries: 0") });
    expect(await c.robinKinds()).toEqual(ALL_OF_ROBIN);
  });

  test("does not start Robin again when it is cut off among the configs", async () => {
    const c = await ready();
    await c.edit({ primaries: 0 });
    const before = c.writes().length;
    c.fault({ kind: RedkeyConfig, verb: "delete" }, "cut-off");
    await c.report(2, "Applied");
    await eventually(c.configs).toEqual([]);
    await c.settled();
    expect(
      c
        .writes()
        .slice(before)
        .filter(({ verb, subresource }) => verb !== "delete" && !subresource),
    ).toEqual([]);
    await expectZeroStatus(c);
  });

  test("sweeps up a Robin that has no config, but only what the Redkey owns", async () => {
    const c = await created({ primaries: 0 });
    await env.client.create(ServiceAccount, { metadata: c.robinKey });
    await c.settled(env.client.create(Role, { metadata: c.robinKey }, { owner: await c.get() }));
    expect(await c.robinKinds()).toEqual(["ServiceAccount"]);
  });

  test("restores a Robin that is deleted before it has finished", async () => {
    const c = await ready();
    await c.edit({ primaries: 0 });
    await c.settled(env.client.delete(Deployment, c.robinKey));
    expect(await c.robinKinds()).toEqual(ALL_OF_ROBIN);
  });
});
