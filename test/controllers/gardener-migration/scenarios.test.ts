import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { gardenerMigration, kinds, Seed, Shoot } from "../../../src/controllers/gardener-migration/index.ts";
import type { Environment } from "../../../src/testing/index.ts";
import { eventually } from "../../support/eventually.ts";
import { scenarioEnvironment } from "../../support/scenarios.ts";

const LONG_AGO = "2020-01-01T00:00:00Z";
const STATUS = { subresource: "status" };
const OLD_VERSION = { gardener: { version: "v1.119.0" } };
const MIGRATING = { lastOperation: { type: "Migrate" } };
const READY = {
  type: "ReadyForMigration",
  status: "True",
  reason: "DestinationSeedReady",
  message: "Destination seed cluster is ready for the shoot migration",
  lastTransitionTime: expect.stringMatching(/^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ$/),
  lastUpdateTime: expect.stringMatching(/^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ$/),
};
const HIBERNATION = { type: "HibernationPossible", status: "True", codes: ["ERR_X"], lastUpdateTime: LONG_AGO };

const healthy = (type) => ({ type, status: "True" });
const FIT = {
  observedGeneration: 1,
  gardener: { version: "v1.120.0" },
  conditions: [healthy("GardenletReady"), healthy("SeedSystemComponentsHealthy")],
};

let env: Environment;
let namespace: string;
let serial = 0;

beforeAll(async () => {
  env = await scenarioEnvironment("gardener-migration", {
    worker: "test/controllers/gardener-migration/worker.ts",
    kinds,
  });
  namespace = await env.namespace();
});
afterAll(() => env?.stop());

const setSeed = (name, status) => env.client.patch(Seed, { name }, { status }, STATUS);
const settle = () => env.settle({ namespace });

async function createSeed(name, status) {
  await env.client.create(Seed, { metadata: { name, finalizers: ["example.com/hold"] }, spec: {} });
  await setSeed(name, { ...FIT, ...status });
}

/** Two Seeds and a Shoot that rests on the first. `destination: null` leaves the second Seed out. */
async function resting({ source = {}, destination = {}, status = {} } = {}) {
  const name = `shoot${++serial}`;
  const key = { namespace, name };
  const [from, to] = [`${name}-old`, `${name}-new`];
  if (source) await createSeed(from, source);
  if (destination) await createSeed(to, destination);
  const shoot = {
    key,
    from,
    to,
    get: () => env.client.get(Shoot, key),
    constraints: async () => (await shoot.get()).status.constraints,
    constraint: async () => (await shoot.constraints())?.find(({ type }) => type === "ReadyForMigration"),
    patch: (patch) => env.client.patch(Shoot, key, patch),
    setStatus: (status) => env.client.patch(Shoot, key, { status }, STATUS),
    reconcile: () => env.reconcile(gardenerMigration.name, key),
    async move() {
      await shoot.patch({ spec: { seedName: to } });
      await eventually(() => env.runs(key).length).toBeGreaterThan(0);
      await settle();
      return shoot;
    },
    /** Dates the constraint back, so that a test can tell which of its times move. */
    async age(fields = {}) {
      const times = { lastTransitionTime: LONG_AGO, lastUpdateTime: LONG_AGO };
      await shoot.setStatus({ constraints: [{ ...(await shoot.constraint()), ...times, ...fields }] });
      await settle();
    },
  };
  await env.client.create(Shoot, { metadata: key, spec: { seedName: from, region: "north" } });
  await shoot.setStatus({ seedName: from, ...status });
  await settle();
  return shoot;
}

const moving = async (options) => (await resting(options)).move();

describe("scenarios", () => {
  test("a Shoot that is asked to move to a fit Seed is ready for it", async () => {
    expect(await (await moving()).constraints()).toEqual([READY]);
  });

  test("a Shoot that is not moving is never reconciled", async () => {
    const shoot = await resting();
    const unscheduled = await env.client.create(Shoot, { metadata: { namespace, name: "unscheduled" } });
    await env.client.patch(Shoot, unscheduled, { status: { seedName: shoot.from } }, STATUS);
    const unplaced = await env.client.create(Shoot, {
      metadata: { namespace, name: "unplaced" },
      spec: { seedName: shoot.to },
    });
    for (const each of [await shoot.get(), unscheduled, unplaced]) {
      await env.client.patch(Shoot, each, { metadata: { labels: { touched: "yes" } } });
      await settle();
      expect(env.runs({ namespace, name: each.metadata.name })).toEqual([]);
    }
  });

  test("a destination that is being deleted is refused, with no requeue", async () => {
    const shoot = await resting();
    await env.client.delete(Seed, { name: shoot.to });
    await settle();
    await shoot.move();
    const refusal = { status: "False", reason: "DestinationSeedInDeletion", message: "Seed is being deleted" };
    expect(await shoot.constraint()).toEqual({ ...READY, ...refusal });
    const { outcome, requeueAfterMs } = await shoot.reconcile();
    expect([outcome, requeueAfterMs]).toEqual(["success", undefined]);
  });

  test("a destination on another Gardener version is unready, and is checked again in 5 s", async () => {
    const shoot = await moving({ destination: OLD_VERSION });
    expect(await shoot.constraint()).toMatchObject({
      status: "False",
      reason: "DestinationSeedUnready",
      message: "observing Gardener version not up to date (v1.119.0/v1.120.0)",
    });
    expect(await shoot.reconcile()).toMatchObject({ outcome: "success", requeueAfterMs: 5000 });
  });

  test("correcting the version shows on the Shoot without waiting for the requeue, and moves both times", async () => {
    const shoot = await moving({ destination: OLD_VERSION });
    await shoot.age();
    await setSeed(shoot.to, FIT);
    await settle();
    const constraint = await shoot.constraint();
    expect(constraint).toEqual(READY);
    expect(Object.values(constraint)).not.toContain(LONG_AGO);
  });

  test("a destination that has not observed its generation is unready", async () => {
    const shoot = await resting();
    await env.client.patch(Seed, { name: shoot.to }, { spec: { edited: true } });
    await shoot.move();
    expect(await shoot.constraint()).toMatchObject({ status: "False", message: "observed generation outdated (1/2)" });
  });

  test("a destination that lacks a condition is unready", async () => {
    const shoot = await moving({ destination: { conditions: [healthy("GardenletReady")] } });
    expect((await shoot.constraint()).message).toBe('condition "SeedSystemComponentsHealthy" is missing');
  });

  test("a new cause for False replaces the old one, and moves only lastUpdateTime", async () => {
    const shoot = await moving({ destination: OLD_VERSION });
    await shoot.age();
    await env.client.delete(Seed, { name: shoot.to });
    await eventually(shoot.constraint).toMatchObject({
      reason: "DestinationSeedInDeletion",
      lastTransitionTime: LONG_AGO,
    });
    expect((await shoot.constraint()).lastUpdateTime).not.toBe(LONG_AGO);
  });

  test("True is still checked while the move is under way", async () => {
    const shoot = await moving({ status: MIGRATING });
    expect(env.runs(shoot.key)[0]).toMatchObject({ writes: [{ code: 200 }], requeueAfterMs: 5000 });
    const down = { type: "GardenletReady", status: "False", reason: "Down", message: "no lease" };
    await setSeed(shoot.to, { conditions: [down, healthy("SeedSystemComponentsHealthy")] });
    await eventually(shoot.constraint).toMatchObject({
      status: "False",
      message: 'condition "GardenletReady" has invalid status False (expected True) due to Down: no lease',
    });
  });

  test("the constraint and the requeues end with the move", async () => {
    const shoot = await moving({ status: MIGRATING });
    await shoot.setStatus({ seedName: shoot.to, lastOperation: { type: "Restore" } });
    await settle();
    expect((await shoot.get()).status).not.toHaveProperty("constraints");
    const { outcome, requeueAfterMs } = env.runs(shoot.key).at(-1);
    expect([outcome, requeueAfterMs]).toEqual(["success", undefined]);
  });

  test("calling the move off removes the constraint, even during a Migrate operation", async () => {
    const shoot = await moving({ destination: OLD_VERSION, status: MIGRATING });
    expect(await shoot.constraint()).toBeDefined();
    await shoot.patch({ spec: { seedName: shoot.from } });
    await settle();
    expect(await shoot.constraint()).toBeUndefined();
  });

  test("a missing destination is an error until it exists", async () => {
    const shoot = await moving({ destination: null });
    await eventually(() => env.runs(shoot.key).length).toBeGreaterThan(1);
    const error = expect.stringContaining(`failed reading destination seed ${shoot.to}: not found`);
    for (const run of env.runs(shoot.key)) expect(run).toMatchObject({ outcome: "error", error, writes: [] });
    await createSeed(shoot.to);
    await eventually(shoot.constraint).toEqual(READY);
  });

  test("the verdict on one destination does not stand for another that is missing", async () => {
    const shoot = await moving({ status: MIGRATING });
    expect(await shoot.constraint()).toEqual(READY);
    await shoot.patch({ spec: { seedName: "mistyped" } });
    await eventually(shoot.constraint).toBeUndefined();
    await shoot.patch({ spec: { seedName: shoot.to } });
    await eventually(shoot.constraint).toEqual(READY);
  });

  test("other constraints and fields come through a whole move unchanged", async () => {
    const status = { constraints: [HIBERNATION], conditions: [healthy("APIServerAvailable")], technicalID: "shoot--x" };
    const shoot = await moving({ status });
    expect((await shoot.get()).status).toEqual({ ...status, seedName: shoot.from, constraints: [HIBERNATION, READY] });
    const arrived = { seedName: shoot.to, lastOperation: { type: "Restore", progress: 1 } };
    await shoot.setStatus(arrived);
    await eventually(async () => (await shoot.get()).status).toEqual({ ...status, ...arrived });
    expect((await shoot.get()).spec).toEqual({ seedName: shoot.to, region: "north" });
  });

  test("while nothing changes, runs make no write and no call", async () => {
    const shoot = await moving({ destination: OLD_VERSION });
    const before = await shoot.get();
    for (let i = 0; i < 3; i++) expect(await shoot.reconcile()).toMatchObject({ writes: [], calls: 0 });
    expect(await shoot.get()).toEqual(before);
  });

  test("the sample, whose Shoot becomes pending by a status write, is ready", async () => {
    await env.apply("samples/gardener-migration.yaml");
    const sample = () => env.client.get(Shoot, { namespace: "garden-demo", name: "shop" });
    await eventually(async () => (await sample()).status.constraints).toEqual([READY]);
  });
});

describe("the fitness check", () => {
  const NO_VERSION = "missing Gardener version information on source or destination seed";
  const invalid = (type, status) => `condition "${type}" has invalid status ${status} (expected True) due to : `;

  test.each([
    ["a source with no Gardener", { source: { gardener: null } }, NO_VERSION],
    ["a destination with no Gardener", { destination: { gardener: null, observedGeneration: 0 } }, NO_VERSION],
    [
      "a newer destination, before its generation",
      { destination: { gardener: { version: "v1.121.0" }, observedGeneration: 0 } },
      "observing Gardener version not up to date (v1.121.0/v1.120.0)",
    ],
    ["an absent version", { destination: { gardener: {} } }, "observing Gardener version not up to date (/v1.120.0)"],
    [
      "an absent observedGeneration, before the conditions",
      { destination: { observedGeneration: null, conditions: null } },
      "observed generation outdated (0/1)",
    ],
    ["no conditions", { destination: { conditions: null } }, 'condition "GardenletReady" is missing'],
    [
      "a bare GardenletReady, before a missing second condition",
      { destination: { conditions: [{}, { type: "GardenletReady" }] } },
      invalid("GardenletReady", ""),
    ],
    [
      "system components that are still progressing",
      {
        destination: {
          conditions: [healthy("GardenletReady"), { type: "SeedSystemComponentsHealthy", status: "Progressing" }],
        },
      },
      invalid("SeedSystemComponentsHealthy", "Progressing"),
    ],
  ])("reports %s", async (_what, seeds, message) => {
    const shoot = await moving(seeds);
    expect(await shoot.constraint()).toMatchObject({ status: "False", reason: "DestinationSeedUnready", message });
  });

  test("ignores the source's health and deletion, and the destination's other conditions", async () => {
    const shoot = await resting({
      source: { observedGeneration: 0, conditions: [], gardener: { ...FIT.gardener, id: "other" } },
      destination: { conditions: [...FIT.conditions, { type: "BackupBucketsReady", status: "False" }] },
    });
    await env.client.delete(Seed, { name: shoot.from });
    await shoot.move();
    expect(await shoot.constraint()).toEqual(READY);
  });

  test("fails on a missing source, and leaves the constraint as it was", async () => {
    const shoot = await moving();
    const before = await shoot.get();
    await env.client.patch(Seed, { name: shoot.from }, { metadata: { finalizers: null } });
    await env.client.delete(Seed, { name: shoot.from });
    await eventually(() => env.runs(shoot.key).at(-1).error).toContain(`failed reading source seed ${shoot.from}`);
    expect(await shoot.get()).toEqual(before);
    await env.client.delete(Shoot, shoot.key);
  });
});

describe("the constraint", () => {
  test("is replaced in place, loses its codes and gains the times it lacks", async () => {
    const shoot = await moving();
    await shoot.setStatus({ constraints: [{ type: READY.type, status: "True", codes: ["ERR_X"] }, HIBERNATION] });
    await eventually(shoot.constraints).toEqual([READY, HIBERNATION]);
  });

  test("keeps lastUpdateTime when only its status was wrong, unless it had codes", async () => {
    const shoot = await moving();
    await shoot.age({ status: "Unknown" });
    expect(await shoot.constraint()).toEqual({ ...READY, lastUpdateTime: LONG_AGO });
    expect((await shoot.constraint()).lastTransitionTime).not.toBe(LONG_AGO);
    await shoot.age({ status: "Unknown", codes: ["ERR_X"] });
    expect(Object.values(await shoot.constraint())).not.toContain(LONG_AGO);
  });

  test("does not erase one that another writer adds during the run", async () => {
    const shoot = await resting();
    env.faults.onWrite(
      ({ name }) => name === shoot.key.name,
      () => shoot.setStatus({ constraints: [HIBERNATION] }),
    );
    await shoot.move();
    expect(env.runs(shoot.key)[0]).toMatchObject({ outcome: "success", writes: [{ code: 409 }, { code: 200 }] });
    expect(await shoot.constraints()).toEqual([HIBERNATION, READY]);
  });

  test("is not set if the move is called off during the run", async () => {
    const shoot = await resting();
    env.faults.onWrite(
      ({ name }) => name === shoot.key.name,
      () => shoot.patch({ spec: { seedName: shoot.from } }),
    );
    await shoot.move();
    expect(env.runs(shoot.key).flatMap(({ writes }) => writes)).toMatchObject([{ code: 409 }]);
  });

  test("is written again after a failed write", async () => {
    const shoot = await resting();
    env.faults.onWrite(({ name }) => name === shoot.key.name, { status: 500 });
    await shoot.move();
    expect(env.runs(shoot.key)[0].error).toContain("failed patching shoot constraints: ");
    await eventually(shoot.constraint).toEqual(READY);
  });

  test("is removed from a Shoot that is not moving, with no Seed to read", async () => {
    const shoot = await resting({ source: null, destination: null, status: { constraints: [{ type: READY.type }] } });
    expect(await shoot.constraints()).toBeUndefined();
  });

  test("is kept up on a Shoot that is being deleted", async () => {
    const shoot = await moving({ destination: OLD_VERSION });
    await env.client.addFinalizer(await shoot.get(), "example.com/hold");
    await env.client.delete(Shoot, shoot.key);
    await settle();
    await setSeed(shoot.to, FIT);
    await eventually(shoot.constraint).toEqual(READY);
  });
});

describe("waking", () => {
  test("a Shoot is checked again by its timer alone", async () => {
    const shoot = await moving({ status: MIGRATING });
    const before = env.runs(shoot.key).length;
    await eventually(() => env.runs(shoot.key).length).toBeGreaterThan(before);
  });

  test("a recheckInterval of 0 sets no timer", async () => {
    const shoot = await moving();
    const run = async (recheckInterval) =>
      gardenerMigration.options.reconcile(await shoot.get(), {
        client: env.client,
        key: shoot.key,
        settings: { recheckInterval },
      });
    expect(await run("0")).toBeUndefined();
    expect(await run("1m")).toMatchObject({ ms: 60_000 });
  });

  test("a restarted relay takes up pending Shoots and leaves resting ones alone", async () => {
    const still = await resting();
    // With its destination being deleted it has no timer, so only the restart can wake it.
    const pending = await resting({ status: MIGRATING });
    await env.client.delete(Seed, { name: pending.to });
    await settle();
    await pending.move();
    const before = env.runs(pending.key).length;
    await env.restartRelay();
    await eventually(() => env.runs(pending.key).length).toBeGreaterThan(before);
    await settle();
    expect(env.runs(still.key)).toEqual([]);
  });
});
