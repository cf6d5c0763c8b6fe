// What wakes the controller, and what a run costs. What a run decides is in decisions.test.ts.
import { afterAll, expect, test } from "vitest";
import { gardenerMigration, kinds, Seed, Shoot } from "../../../src/controllers/gardener-migration/index.ts";
import { eventually } from "../../support/eventually.ts";
import { scenarioEnvironment } from "../../support/scenarios.ts";
import { FIT, MIGRATING, OLD_VERSION, READY, restingShoot, STATUS } from "./shoots.ts";

const env = await scenarioEnvironment("gardener-migration", {
  worker: "test/controllers/gardener-migration/worker.ts",
  kinds,
  // No timer fires by itself, so only a watch can explain a run.
  settings: { [gardenerMigration.name]: { recheckInterval: "1h" } },
});
afterAll(env.stop);

const settle = ({ key }) => env.settle(key);

async function resting(options) {
  const shoot = await restingShoot(env, options);
  await settle(shoot);
  return shoot;
}

async function moving(options) {
  const shoot = await resting(options);
  await shoot.moveTo(shoot.to);
  await settle(shoot);
  return shoot;
}

test("the sample, whose Shoot becomes pending by a status write, is ready", async () => {
  await env.apply("samples/gardener-migration.yaml");
  const sample = () => env.client.get(Shoot, { namespace: "garden-demo", name: "shop" });
  await eventually(async () => (await sample()).status.constraints).toEqual([READY]);
});

test("a Shoot that is not moving is never reconciled", async () => {
  const shoot = await resting();
  const { namespace } = shoot.key;
  const unscheduled = await env.client.create(Shoot, { metadata: { namespace, name: "unscheduled" } });
  await env.client.patch(Shoot, unscheduled, { status: { seedName: shoot.from } }, STATUS);
  const unplaced = await env.client.create(Shoot, {
    metadata: { namespace, name: "unplaced" },
    spec: { seedName: shoot.to },
  });
  for (const each of [await shoot.get(), unscheduled, unplaced]) {
    await env.client.patch(Shoot, each, { metadata: { labels: { touched: "yes" } } });
  }
  await settle(shoot);
  expect(env.runs({ namespace })).toEqual([]);
});

test("a change of its destination wakes a Shoot, even one that is being deleted", async () => {
  const shoot = await moving({ destination: OLD_VERSION });
  await env.client.addFinalizer(await shoot.get(), "example.com/hold");
  await env.client.delete(Shoot, shoot.key);
  await settle(shoot);
  expect(await shoot.constraint()).toMatchObject({ status: "False" });
  await shoot.setSeed(shoot.to, FIT);
  await eventually(shoot.constraint).toEqual(READY);
});

test("a change of its source wakes a Shoot", async () => {
  const shoot = await moving();
  await shoot.setSeed(shoot.from, OLD_VERSION);
  await eventually(shoot.constraint).toMatchObject({ status: "False" });
});

test("a destination that was missing is judged once it exists", async () => {
  const shoot = await moving({ destination: null });
  expect(env.runs(shoot.key)[0].outcome).toBe("error");
  await shoot.createSeed(shoot.to);
  await eventually(shoot.constraint).toEqual(READY);
});

test("another writer's edit of the constraint is put right", async () => {
  const shoot = await moving();
  await shoot.setStatus({ constraints: [{ type: READY.type, status: "Unknown" }] });
  await eventually(shoot.constraints).toEqual([READY]);
});

test("after a conflict, a run reads the Shoot afresh", async () => {
  const shoot = await resting();
  const other = { type: "HibernationPossible", status: "True" };
  env.faults.onWrite(
    ({ namespace }) => namespace === shoot.key.namespace,
    () => shoot.setStatus({ constraints: [other] }),
  );
  await shoot.moveTo(shoot.to);
  await settle(shoot);
  expect(env.runs(shoot.key)[0]).toMatchObject({ outcome: "success", writes: [{ code: 409 }, { code: 200 }] });
  expect(await shoot.constraints()).toEqual([other, READY]);
});

test("while nothing changes, the timer's runs make no write and no call, and set it again", async () => {
  const shoot = await moving({ destination: OLD_VERSION, status: MIGRATING });
  for (let i = 0; i < 3; i++) {
    const run = await env.reconcile(gardenerMigration.name, shoot.key);
    expect(run).toMatchObject({ writes: [], calls: 0, requeueAfterMs: 3_600_000 });
  }
});

test("the constraint and the requeues end with the move", async () => {
  const shoot = await moving({ status: MIGRATING });
  expect(await shoot.constraints()).toEqual([READY]);
  await shoot.setStatus({ seedName: shoot.to, lastOperation: { type: "Restore" } });
  await settle(shoot);
  expect((await shoot.get()).status).not.toHaveProperty("constraints");
  const { outcome, requeueAfterMs } = env.runs(shoot.key).at(-1);
  expect([outcome, requeueAfterMs]).toEqual(["success", undefined]);
});

test("calling the move off removes the constraint, even during a Migrate operation", async () => {
  const shoot = await moving({ destination: OLD_VERSION, status: MIGRATING });
  expect(await shoot.constraint()).toBeDefined();
  await shoot.moveTo(shoot.from);
  await settle(shoot);
  expect(await shoot.constraint()).toBeUndefined();
});

test("the constraint is removed from a Shoot that is not moving, with no Seed to read", async () => {
  const shoot = await resting({ source: null, destination: null, status: { constraints: [{ type: READY.type }] } });
  expect(await shoot.constraints()).toBeUndefined();
});

test("a restarted relay takes up pending Shoots and leaves resting ones alone", async () => {
  const still = await resting();
  const pending = await moving({ status: MIGRATING });
  // With its destination being deleted it has no timer, so only the restart can wake it.
  await env.client.delete(Seed, { name: pending.to });
  await settle(pending);
  const before = env.runs(pending.key).length;
  await env.restartRelay();
  await eventually(() => env.runs(pending.key).length).toBeGreaterThan(before);
  await settle(still);
  expect(env.runs(still.key)).toEqual([]);
});
