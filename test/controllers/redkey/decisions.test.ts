import { describe, expect, test } from "vitest";
import { Redkey, RedkeyConfig } from "../../../src/controllers/redkey/index.ts";
import { Deployment, Role, ServiceAccount } from "../../../src/kinds.ts";
import { serverError } from "../../support/scenarios.ts";
import { client, created, empty, ready } from "./cluster.ts";
import { ALL_OF_ROBIN, expectZeroStatus, GENERATION, ROBIN_KINDS, WITH_STORAGE } from "./redkeys.ts";
// These share the cluster of this file.
import "./configs.cases.ts";
import "./crd.cases.ts";
import "./metrics.cases.ts";
import "./robin.cases.ts";
import "./status.cases.ts";

test.each([
  [{}, 300_000],
  [{ resyncInterval: "0" }, undefined],
])("with the settings %j, a run sets a timer of %s ms", async (settings, ms) => {
  const c = await (await empty()).create({}, { settings });
  expect(c.lastRun().requeueAfterMs).toBe(ms);
  expect((await c.status()).phase).toBe("Configuring");
});

test("a Redkey is left alone unless the `namespaces` setting names its namespace", async () => {
  const c = await (await empty()).create({}, { settings: { namespaces: ["default"] } });
  expect(c.lastRun().writes).toEqual([]);
  await c.run({ settings: { namespaces: [c.namespace] } });
  expect((await c.status()).phase).toBe("Configuring");
});

describe("at zero primaries", () => {
  test("a new Redkey gets nothing but a status", async () => {
    const c = await created({ primaries: 0 });
    await expectZeroStatus(c);
    expect(c.lastRun().writes).toMatchObject([{ name: "cache", subresource: "status" }]);
    await c.expectQuiet();
  });

  test("a Redkey with no spec counts as having none", async () => {
    const c = await empty();
    await c.after(client.create(Redkey, { metadata: c.key }));
    await expectZeroStatus(c);
  });

  test("Robin stays until it has applied that, and then everything goes", async () => {
    const c = await ready();
    const before = await c.status();
    await c.edit({ primaries: 0 });
    expect((await c.config(2)).spec.primaries).toBe(0);
    await c.report(2, "InProgress", "ScalingToZero");
    expect(await c.robinKinds()).toEqual(ALL_OF_ROBIN);
    expect(await c.status()).toMatchObject({ phase: "Configuring", status: "ScalingToZero" });
    expect(c.gauge("redkey_config_phase", "config_phase")).toEqual({});

    await c.report(2, "Applied");
    const deletes = c.lastRun().writes.filter(({ verb }) => verb === "delete");
    expect(deletes.map(({ resource, name }) => `${resource.split(".")[0]}/${name}`)).toEqual([
      ...ROBIN_KINDS.toReversed().map(({ plural }) => `${plural}/cache-robin`),
      "redkeyconfigs/cache-1",
      "redkeyconfigs/cache-2",
    ]);
    expect([await c.robinKinds(), await c.configs()]).toEqual([[], []]);
    await expectZeroStatus(c);
    expect((await c.status()).conditions).toHaveLength(before.conditions.length);
  });

  test("scaling up brings Robin back, and the configs start at 1", async () => {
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

  test("Robin cannot be handed a Redkey without a spec, and the run says so", async () => {
    const c = await ready();
    await c.edit(null, { outcome: "terminal" });
    expect(c.lastRun().error).toContain("primaries: 0");
    expect(await c.robinKinds()).toEqual(ALL_OF_ROBIN);
  });

  test("Robin is not started again after a run that got only part of the way through the configs", async () => {
    const c = await ready();
    await c.edit({ primaries: 0 });
    let deletes = 0;
    const before = ({ method, resource }) =>
      method === "DELETE" && resource.startsWith(RedkeyConfig.plural) && ++deletes === 2 && serverError();
    await c.after(c.mark(2, "Applied"), { before, outcome: "error" });
    expect(await c.configs()).toHaveLength(1);
    expect((await c.run()).writes).toMatchObject([{ verb: "delete" }, { subresource: "status" }]);
    expect(await c.configs()).toEqual([]);
    await expectZeroStatus(c);
  });

  test("a Robin that has no config is swept up, but only what the Redkey owns", async () => {
    const c = await created({ primaries: 0 });
    await client.create(ServiceAccount, { metadata: c.robinKey });
    await c.after(client.create(Role, { metadata: c.robinKey }, { owner: await c.get() }));
    expect(await c.robinKinds()).toEqual(["ServiceAccount"]);
  });

  test("a Robin that is deleted before it has finished is restored", async () => {
    const c = await ready();
    await c.edit({ primaries: 0 });
    await c.after(client.delete(Deployment, c.robinKey));
    expect(await c.robinKinds()).toEqual(ALL_OF_ROBIN);
  });
});
