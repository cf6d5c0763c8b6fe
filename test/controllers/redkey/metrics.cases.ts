import { describe, expect, test } from "vitest";
import { Redkey, RedkeyConfig } from "../../../src/controllers/redkey/index.ts";
import { Deployment, Role } from "../../../src/kinds.ts";
import { firstWrite, serverError } from "../../support/scenarios.ts";
import { created, empty, ready } from "./cluster.ts";

const failing = (kind) => ({ before: firstWrite(kind, serverError), outcome: "error" });

describe("metrics", () => {
  test("count what is created", async () => {
    const c = await created();
    await c.edit({ primaries: 4 });
    await c.edit({ robin: { image: "registry.invalid/robin:2" } });
    expect([
      c.counted("redkey_config_creations_total", { reason: "initial" }),
      c.counted("redkey_config_creations_total", { reason: "generation_change" }),
      c.counted("redkey_robin_deployment_changes_total", { action: "create" }),
      c.counted("redkey_robin_deployment_changes_total", { action: "patch" }),
    ]).toEqual([1, 2, 1, 1]);
  });

  test("show the active config's phase, or none before it has one", async () => {
    const c = await created();
    const none = { Pending: 0, InProgress: 0, Superseded: 0, Applied: 0 };
    expect(c.gauge("redkey_config_phase", "config_phase")).toEqual(none);
    await c.report(1, "InProgress", "Initializing");
    expect(c.gauge("redkey_config_phase", "config_phase")).toEqual({ ...none, InProgress: 1 });
  });

  test("count an operation as superseded by the next, or as ending in an error", async () => {
    const c = await (await created()).report(1, "InProgress", "Initializing");
    await c.report(1, "InProgress", "Upgrading");
    expect(c.gauge("redkey_operation_in_progress", "operation")).toEqual({ Upgrading: 1 });
    await c.report(1, "InProgress", "Error");
    expect(c.samples("redkey_operation_total")).toMatchObject([
      { labels: { operation: "Initializing", result: "superseded" }, value: 1 },
      { labels: { operation: "Upgrading", result: "error" }, value: 1 },
    ]);
  });

  test("time an operation from its start, however many runs see it", async () => {
    const c = await created();
    const state = { operation: { name: "Rebalancing", startedAt: Date.now() - 3_600_000 } };
    await c.after(c.mark(1, "InProgress", "Rebalancing"), { state });
    await c.report(1, "Applied");
    const seconds = c.counted("redkey_operation_duration_seconds", { operation: "Rebalancing" });
    expect(Math.floor(seconds / 3600)).toBe(1);
  });

  test("observe no time to ready at zero, and one on the way back", async () => {
    const c = await created({ primaries: 0 });
    expect(c.gauge("redkey_phase", "phase")).toMatchObject({ Ready: 1 });
    expect(c.samples("redkey_time_to_ready_seconds")).toEqual([]);
    await c.edit({ primaries: 3 });
    await c.report(1, "Applied");
    await c.run();
    expect(c.samples("redkey_time_to_ready_seconds")).toHaveLength(1);
  });

  test.each([
    ["ensure_rbac", Role, 3],
    ["ensure_robin_deployment", Deployment, 3],
    ["create_new_config", RedkeyConfig, 3],
    ["aggregate_status", Redkey, 3],
    ["scale_to_zero", Redkey, 0],
  ])("count a failure under %s, and the retry succeeds", async (stage, kind, primaries) => {
    const c = await (await empty()).create({ primaries }, failing(kind));
    await c.run();
    expect(await c.status()).toMatchObject({ observedGeneration: 1 });
    expect(c.samples("redkey_reconcile_stage_errors_total")).toMatchObject([{ labels: { stage }, value: 1 }]);
  });

  test("count a failed prune under cleanup_superseded_configs", async () => {
    const c = await ready();
    await c.edit({ primaries: 4 });
    await c.after(c.mark(2, "Applied"), failing(RedkeyConfig));
    await c.run();
    expect(await c.configs()).toEqual(["cache-2"]);
    expect(c.counted("redkey_reconcile_stage_errors_total", { stage: "cleanup_superseded_configs" })).toBe(1);
  });
});
