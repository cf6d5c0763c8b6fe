import { expect } from "vitest";
import { Seed, Shoot } from "../../../src/controllers/gardener-migration/index.ts";

export const STATUS = { subresource: "status" };
export const OLD_VERSION = { gardener: { version: "v1.119.0" } };
export const MIGRATING = { lastOperation: { type: "Migrate" } };
export const READY = {
  type: "ReadyForMigration",
  status: "True",
  reason: "DestinationSeedReady",
  message: "Destination seed cluster is ready for the shoot migration",
  lastTransitionTime: expect.stringMatching(/^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ$/),
  lastUpdateTime: expect.stringMatching(/^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ$/),
};

export const healthy = (type) => ({ type, status: "True" });
export const FIT = {
  observedGeneration: 1,
  gardener: { version: "v1.120.0" },
  conditions: [healthy("GardenletReady"), healthy("SeedSystemComponentsHealthy")],
};

/** Two Seeds and a Shoot that rests on the first, in a namespace of its own. A Seed that is `null` is left out. */
export async function restingShoot(cluster, { source = {}, destination = {}, status = {} } = {}) {
  const { client } = cluster;
  const namespace = await cluster.namespace();
  const key = { namespace, name: "shop" };
  const shoot = {
    key,
    from: `${namespace}-old`,
    to: `${namespace}-new`,
    get: () => client.get(Shoot, key),
    constraints: async () => (await shoot.get()).status.constraints,
    constraint: async () => (await shoot.constraints())?.find(({ type }) => type === READY.type),
    moveTo: (seedName) => client.patch(Shoot, key, { spec: { seedName } }),
    setStatus: (status) => client.patch(Shoot, key, { status }, STATUS),
    setSeed: (name, status) => client.patch(Seed, { name }, { status }, STATUS),
    async createSeed(name, status) {
      await client.create(Seed, { metadata: { name, finalizers: ["example.com/hold"] }, spec: {} });
      await shoot.setSeed(name, { ...FIT, ...status });
    },
  };
  if (source) await shoot.createSeed(shoot.from, source);
  if (destination) await shoot.createSeed(shoot.to, destination);
  await client.create(Shoot, { metadata: key, spec: { seedName: shoot.from, region: "north" } });
  await shoot.setStatus({ seedName: shoot.from, ...status });
  return shoot;
}
