import { describe, expect, test } from "vitest";
import { RedkeyConfig } from "../../../src/controllers/redkey/index.ts";
import { firstWrite } from "../../support/scenarios.ts";
import { client, created, empty, ready } from "./cluster.ts";
import { GENERATION, WITH_STORAGE } from "./redkeys.ts";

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
    await c.submit();
    for (const sequence of [9, 10]) await c.plant(sequence, { generation: "0" });
    await c.run();
    expect(await c.configs()).toEqual(["cache-10", "cache-11", "cache-9"]);
  });

  test("whose annotation is unreadable is followed only when observedGeneration is behind", async () => {
    const c = await created();
    await c.after(client.patch(RedkeyConfig, c.configKey(1), { metadata: { annotations: { [GENERATION]: "0.5" } } }));
    expect(await c.configs()).toEqual(["cache-1"]);
    await c.edit({ primaries: 4 });
    expect(await c.configs()).toEqual(["cache-1", "cache-2"]);
  });

  test("whose annotation is outdated is followed, whatever observedGeneration says", async () => {
    const c = await created();
    await c.edit({ primaries: 4 });
    await c.edit({ primaries: 5 });
    expect((await c.status()).observedGeneration).toBe(3);
    await c.after(client.patch(RedkeyConfig, c.configKey(3), { metadata: { annotations: { [GENERATION]: "2" } } }));
    expect((await c.config(4)).metadata.annotations[GENERATION]).toBe("3");
  });

  test("that has taken the sequence for an older generation fails the run, and the change is not lost", async () => {
    const c = await created();
    const before = firstWrite(RedkeyConfig, () => c.plant(2, { generation: "1" }));
    await c.edit({ primaries: 4 }, { before, outcome: "error" });
    const error = expect.stringContaining("cache-2 exists");
    expect(c.lastRun()).toMatchObject({ error, writes: [{ error: "AlreadyExists" }] });
    await c.run();
    expect(await c.config(3)).toMatchObject({ spec: { primaries: 4 } });
  });

  test("is pruned only behind an applied one, whatever its own phase", async () => {
    const c = await created();
    for (const primaries of [4, 5, 6]) await c.edit({ primaries });
    await c.report(1, "Superseded");
    await c.report(2, "InProgress", "ScalingUp");
    expect(await c.configs()).toHaveLength(4);
    await c.report(3, "Applied");
    expect(await c.configs()).toEqual(["cache-3", "cache-4"]);
    expect(c.lastRun().writes.filter(({ verb }) => verb === "delete")).toMatchObject([
      { name: "cache-1" },
      { name: "cache-2" },
    ]);
  });

  test("that is already gone when pruned is neither an error nor counted", async () => {
    const c = await ready();
    await c.edit({ primaries: 4 });
    const before = firstWrite(RedkeyConfig, () => client.delete(RedkeyConfig, c.configKey(1)));
    await c.after(c.mark(2, "Applied"), { before });
    expect(c.lastRun().writes[0]).toMatchObject({ verb: "delete", error: "NotFound" });
    expect(c.counted("redkey_cleanup_deleted_configs_total")).toBe(0);
  });
});
