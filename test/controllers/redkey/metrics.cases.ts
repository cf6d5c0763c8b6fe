import { describe, expect, test } from "vitest";
import { Redkey, RedkeyConfig, redkey } from "../../../src/controllers/redkey/index.ts";
import { Deployment, Role } from "../../../src/kinds.ts";
import { eventually } from "../../support/eventually.ts";
import { created, empty, env, ready, rise } from "./cluster.ts";

describe("metrics", () => {
  test("count what is created", async () => {
    const counters = await Promise.all([
      rise("redkey_config_creations_total", { reason: "initial" }),
      rise("redkey_config_creations_total", { reason: "generation_change" }),
      rise("redkey_robin_deployment_changes_total", { action: "create" }),
      rise("redkey_robin_deployment_changes_total", { action: "patch" }),
    ]);
    const c = await created();
    await c.edit({ primaries: 4 });
    await c.edit({ robin: { image: "registry.invalid/robin:2" } });
    expect(await Promise.all(counters.map((risen) => risen()))).toEqual([1, 2, 1, 1]);
  });

  test("show the active config's phase, or none before it has one", async () => {
    const c = await created();
    const none = { Pending: 0, InProgress: 0, Superseded: 0, Applied: 0 };
    expect(await c.gauge("redkey_config_phase", "config_phase")).toEqual(none);
    await c.report(1, "InProgress", "Initializing");
    expect(await c.gauge("redkey_config_phase", "config_phase")).toEqual({ ...none, InProgress: 1 });
  });

  test("count an operation as superseded by the next, or as ending in an error", async () => {
    const c = await (await created()).report(1, "InProgress", "Initializing");
    const superseded = await rise("redkey_operation_total", { operation: "Initializing", result: "superseded" });
    const failed = await rise("redkey_operation_total", { operation: "Upgrading", result: "error" });
    const all = await rise("redkey_operation_total");
    await c.report(1, "InProgress", "Upgrading");
    expect(await c.gauge("redkey_operation_in_progress", "operation")).toEqual({ Upgrading: 1 });
    await c.report(1, "InProgress", "Error");
    expect([await superseded(), await failed(), await all()]).toEqual([1, 1, 2]);
  });

  test("time an operation from its start, across an eviction", async () => {
    const c = await (await created()).report(1, "InProgress", "Rebalancing");
    const begun = Date.now();
    const seconds = await rise("redkey_operation_duration_seconds_sum", { operation: "Rebalancing" });
    await env.evict(redkey.name, c.key);
    await c.reconcile();
    const atLeast = (Date.now() - begun) / 1000;
    await c.report(1, "Applied");
    expect(await seconds()).toBeGreaterThanOrEqual(atLeast);
  });

  test("observe the time to ready once, although the key is evicted", async () => {
    const samples = await rise("redkey_time_to_ready_seconds_count");
    const c = await ready();
    await env.evict(redkey.name, c.key);
    await c.reconcile();
    expect(await samples()).toBe(1);
  });

  test("observe no time to ready at zero, and one on the way back", async () => {
    const samples = await rise("redkey_time_to_ready_seconds_count");
    const c = await created({ primaries: 0 });
    expect(await c.gauge("redkey_phase", "phase")).toMatchObject({ Ready: 1 });
    expect(await samples()).toBe(0);
    await c.edit({ primaries: 3 });
    await c.report(1, "Applied");
    expect(await samples()).toBe(1);
  });

  test.each([
    ["ensure_rbac", Role, 3],
    ["ensure_robin_deployment", Deployment, 3],
    ["create_new_config", RedkeyConfig, 3],
    ["aggregate_status", Redkey, 3],
    ["scale_to_zero", Redkey, 0],
  ])("count a failure under %s, and the retry succeeds", async (stage, kind, primaries) => {
    const c = await empty();
    const errors = await rise("redkey_reconcile_stage_errors_total", { stage });
    c.fault({ kind }, { status: 500 });
    await c.create({ primaries });
    await eventually(c.status).toMatchObject({ observedGeneration: 1 });
    expect(await errors()).toBe(1);
  });

  test("count a failed prune under cleanup_superseded_configs", async () => {
    const c = await ready();
    await c.edit({ primaries: 4 });
    const errors = await rise("redkey_reconcile_stage_errors_total", { stage: "cleanup_superseded_configs" });
    c.fault({ kind: RedkeyConfig }, { status: 500 });
    await c.report(2, "Applied");
    await eventually(c.configs).toEqual(["cache-2"]);
    expect(await errors()).toBe(1);
  });
});
