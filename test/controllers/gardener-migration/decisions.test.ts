import { afterAll, describe, expect, test } from "vitest";
import { gardenerMigration, kinds, Seed, Shoot } from "../../../src/controllers/gardener-migration/index.ts";
import { firstWrite, scenarioCluster, serverError } from "../../support/scenarios.ts";
import { FIT, healthy, MIGRATING, OLD_VERSION, READY, restingShoot } from "./shoots.ts";

const LONG_AGO = "2020-01-01T00:00:00Z";
const HIBERNATION = { type: "HibernationPossible", status: "True", codes: ["ERR_X"], lastUpdateTime: LONG_AGO };
const NO_TIMER = { outcome: "success", requeueAfterMs: undefined };

const cluster = await scenarioCluster("gardener-migration", { controller: gardenerMigration, kinds });
const { client } = cluster;
afterAll(cluster.stop);

const run = (shoot, options) => cluster.run(shoot.key, options);

/** A Shoot that has been asked to move, and that no run has seen yet. */
async function pending(options) {
  const shoot = await restingShoot(cluster, options);
  await shoot.moveTo(shoot.to);
  return shoot;
}

async function moving(options) {
  const shoot = await pending(options);
  expect(await run(shoot)).toMatchObject({ outcome: "success", writes: [{ subresource: "status" }] });
  return shoot;
}

/** Dates the constraint back, so that a test can tell which of its times move. */
async function age(shoot, fields = {}) {
  const times = { lastTransitionTime: LONG_AGO, lastUpdateTime: LONG_AGO };
  await shoot.setStatus({ constraints: [{ ...(await shoot.constraint()), ...times, ...fields }] });
}

describe("a move", () => {
  test("to a fit Seed is ready, and True is still checked while it is under way", async () => {
    const shoot = await pending({ status: MIGRATING });
    expect(await run(shoot)).toMatchObject({ outcome: "success", requeueAfterMs: 5000 });
    expect(await shoot.constraints()).toEqual([READY]);

    const down = { type: "GardenletReady", status: "False", reason: "Down", message: "no lease" };
    await shoot.setSeed(shoot.to, { conditions: [down, healthy("SeedSystemComponentsHealthy")] });
    await run(shoot);
    expect(await shoot.constraint()).toMatchObject({
      status: "False",
      message: 'condition "GardenletReady" has invalid status False (expected True) due to Down: no lease',
    });
  });

  test("to a Seed that is being deleted is refused, with no requeue", async () => {
    const shoot = await pending();
    await client.delete(Seed, { name: shoot.to });
    expect(await run(shoot)).toMatchObject(NO_TIMER);
    const refusal = { status: "False", reason: "DestinationSeedInDeletion", message: "Seed is being deleted" };
    expect(await shoot.constraint()).toEqual({ ...READY, ...refusal });
  });

  test.each([
    [undefined, 5000],
    ["1m", 60_000],
    ["0", undefined],
  ])("to an unready Seed, with a recheckInterval of %s, has a timer of %s ms", async (recheckInterval, ms) => {
    const shoot = await pending({ destination: OLD_VERSION });
    expect(await run(shoot, { settings: { recheckInterval } })).toMatchObject({
      outcome: "success",
      requeueAfterMs: ms,
    });
  });

  test("to a missing Seed is an error", async () => {
    const shoot = await pending({ destination: null });
    const error = expect.stringContaining(`failed reading destination seed ${shoot.to}: not found`);
    expect(await run(shoot)).toMatchObject({ outcome: "error", error, writes: [] });
  });

  test("from a missing Seed is an error, and leaves the constraint as it was", async () => {
    const shoot = await moving();
    await client.patch(Seed, { name: shoot.from }, { metadata: { finalizers: null } });
    await client.delete(Seed, { name: shoot.from });
    const error = expect.stringContaining(`failed reading source seed ${shoot.from}`);
    expect(await run(shoot)).toMatchObject({ outcome: "error", error, writes: [] });
  });

  test("does not let the verdict on one destination stand for another that is missing", async () => {
    const shoot = await moving({ status: MIGRATING });
    await shoot.moveTo("mistyped");
    await run(shoot);
    expect(await shoot.constraint()).toBeUndefined();
    await shoot.moveTo(shoot.to);
    await run(shoot);
    expect(await shoot.constraint()).toEqual(READY);
  });

  test("leaves other constraints and fields unchanged from start to end", async () => {
    const status = { constraints: [HIBERNATION], conditions: [healthy("APIServerAvailable")], technicalID: "shoot--x" };
    const shoot = await moving({ status });
    expect((await shoot.get()).status).toEqual({ ...status, seedName: shoot.from, constraints: [HIBERNATION, READY] });
    const arrived = { seedName: shoot.to, lastOperation: { type: "Restore", progress: 1 } };
    await shoot.setStatus(arrived);
    await run(shoot);
    expect((await shoot.get()).status).toEqual({ ...status, ...arrived });
    expect((await shoot.get()).spec).toEqual({ seedName: shoot.to, region: "north" });
  });
});

describe("the fitness check", () => {
  const NO_VERSION = "missing Gardener version information on source or destination seed";
  const invalid = (type, status) => `condition "${type}" has invalid status ${status} (expected True) due to : `;

  test.each([
    [
      "an older destination",
      { destination: OLD_VERSION },
      "observing Gardener version not up to date (v1.119.0/v1.120.0)",
    ],
    [
      "a missing second condition",
      { destination: { conditions: [healthy("GardenletReady")] } },
      'condition "SeedSystemComponentsHealthy" is missing',
    ],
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

  test("reports a destination that has not observed its generation", async () => {
    const shoot = await pending();
    await client.patch(Seed, { name: shoot.to }, { spec: { edited: true } });
    await run(shoot);
    expect(await shoot.constraint()).toMatchObject({ status: "False", message: "observed generation outdated (1/2)" });
  });

  test("ignores the source's health and deletion, and the destination's other conditions", async () => {
    const shoot = await pending({
      source: { observedGeneration: 0, conditions: [], gardener: { ...FIT.gardener, id: "other" } },
      destination: { conditions: [...FIT.conditions, { type: "BackupBucketsReady", status: "False" }] },
    });
    await client.delete(Seed, { name: shoot.from });
    await run(shoot);
    expect(await shoot.constraint()).toEqual(READY);
  });
});

describe("the constraint", () => {
  test("moves both its times when its status changes", async () => {
    const shoot = await moving({ destination: OLD_VERSION });
    await age(shoot);
    await shoot.setSeed(shoot.to, FIT);
    await run(shoot);
    const constraint = await shoot.constraint();
    expect(constraint).toEqual(READY);
    expect(Object.values(constraint)).not.toContain(LONG_AGO);
  });

  test("moves only lastUpdateTime when a new cause for False replaces the old one", async () => {
    const shoot = await moving({ destination: OLD_VERSION });
    await age(shoot);
    await client.delete(Seed, { name: shoot.to });
    await run(shoot);
    const constraint = await shoot.constraint();
    expect(constraint).toMatchObject({ reason: "DestinationSeedInDeletion", lastTransitionTime: LONG_AGO });
    expect(constraint.lastUpdateTime).not.toBe(LONG_AGO);
  });

  test("is replaced in place, loses its codes and gains the times it lacks", async () => {
    const constraints = [{ type: READY.type, status: "True", codes: ["ERR_X"] }, HIBERNATION];
    const shoot = await moving({ status: { constraints } });
    expect(await shoot.constraints()).toEqual([READY, HIBERNATION]);
  });

  test("keeps lastUpdateTime when only its status was wrong, unless it had codes", async () => {
    const shoot = await moving();
    await age(shoot, { status: "Unknown" });
    await run(shoot);
    expect(await shoot.constraint()).toEqual({ ...READY, lastUpdateTime: LONG_AGO });
    expect((await shoot.constraint()).lastTransitionTime).not.toBe(LONG_AGO);
    await age(shoot, { status: "Unknown", codes: ["ERR_X"] });
    await run(shoot);
    expect(Object.values(await shoot.constraint())).not.toContain(LONG_AGO);
  });

  test("does not erase one that another writer adds during the run", async () => {
    const shoot = await pending();
    const before = firstWrite(Shoot, () => shoot.setStatus({ constraints: [HIBERNATION] }));
    expect(await run(shoot, { before })).toMatchObject({ outcome: "success", writes: [{ error: "Conflict" }, {}] });
    expect(await shoot.constraints()).toEqual([HIBERNATION, READY]);
  });

  test("is not set if the move is called off during the run", async () => {
    const shoot = await pending();
    const before = firstWrite(Shoot, () => shoot.moveTo(shoot.from));
    expect(await run(shoot, { before })).toMatchObject({ outcome: "success", writes: [{ error: "Conflict" }] });
  });

  test("fails the run if it cannot be written, and the next run writes it", async () => {
    const shoot = await pending();
    const error = expect.stringContaining("failed patching shoot constraints: ");
    expect(await run(shoot, { before: firstWrite(Shoot, serverError) })).toMatchObject({ outcome: "error", error });
    await run(shoot);
    expect(await shoot.constraint()).toEqual(READY);
  });
});
