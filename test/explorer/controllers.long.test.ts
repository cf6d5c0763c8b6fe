import { afterAll, beforeAll, describe, expect, test } from "vitest";
import * as gardener from "../../src/controllers/gardener-migration/index.ts";
import * as kubevirt from "../../src/controllers/kubevirt-migration/index.ts";
import * as orc from "../../src/controllers/orc/index.ts";
import * as redkey from "../../src/controllers/redkey/index.ts";
import { findCondition } from "../../src/index.ts";
import { Deployment, Role, Secret } from "../../src/kinds.ts";
import { Stub } from "../controllers/orc/stub.ts";
import { SECRET, startWorld, type World } from "../controllers/orc/world.ts";
import { CLOUD, exploreAndCount, LONG, useExplorer } from "./exploring.ts";

const STATUS = { subresource: "status" };

describe("gardener-migration", () => {
  const explore = useExplorer("gardener-migration", gardener.kinds);
  const { Seed, Shoot } = gardener;
  const conditions = ["GardenletReady", "SeedSystemComponentsHealthy"].map((type) => ({ type, status: "True" }));
  const seed = (name, version) => ({
    ...{ apiVersion: Seed.apiVersion, kind: Seed.kind, metadata: { name }, spec: {} },
    status: { observedGeneration: 1, gardener: { version }, conditions },
  });
  const shoot = (namespace) => ({ namespace, name: "shop" });

  test("a move is refused, allowed and completed", LONG, () =>
    explore({
      steps: [
        async ({ apply, namespace }) => {
          await apply([seed(`${namespace}-old`, "v1.120.0"), seed(`${namespace}-new`, "v1.119.0")]);
          await apply({
            ...{ apiVersion: Shoot.apiVersion, kind: Shoot.kind, metadata: shoot(namespace) },
            spec: { seedName: `${namespace}-new` },
            status: { seedName: `${namespace}-old` },
          });
        },
        ({ apply, namespace }) => apply(seed(`${namespace}-new`, "v1.120.0")),
        ({ client, namespace }) =>
          client.patch(Shoot, shoot(namespace), { status: { lastOperation: { type: "Migrate" } } }, STATUS),
        ({ client, namespace }) => {
          const status = { seedName: `${namespace}-new`, lastOperation: { type: "Restore" } };
          return client.patch(Shoot, shoot(namespace), { status }, STATUS);
        },
      ],
    }),
  );
});

describe("kubevirt-migration", () => {
  const explore = useExplorer("kubevirt-migration", kubevirt.kinds);
  const Parent = kubevirt.MultiNamespaceVirtualMachineStorageMigrationPlan;
  const Child = kubevirt.VirtualMachineStorageMigrationPlan;
  const child = (namespace) => ({ namespace: `${namespace}-a`, name: `plan-${namespace}-a` });

  test("a plan spreads over namespaces, gathers progress and replaces a child", LONG, () =>
    explore({
      steps: [
        async ({ client, namespace, addNamespace }) => {
          const names = [await addNamespace("a"), `${namespace}-b`];
          const spec = { namespaces: names.map((name) => ({ name, virtualMachines: [] })) };
          await client.create(Parent, { metadata: { namespace, name: "plan" }, spec });
        },
        ({ addNamespace }) => addNamespace("b"),
        ({ client, namespace }) => client.patch(Child, child(namespace), { status: { completedOutOf: "1/1" } }, STATUS),
        ({ client, namespace }) => client.delete(Child, child(namespace)),
      ],
    }),
  );
});

describe("redkey", () => {
  const explore = useExplorer("redkey", redkey.kinds);
  const { Redkey, RedkeyConfig } = redkey;
  const cache = (namespace) => ({ namespace, name: "cache" });
  const robin = (namespace) => ({ namespace, name: "cache-robin" });
  const applied =
    (sequence) =>
    ({ client, namespace }) => {
      const status = { configPhase: "Applied", status: "Ready", substatus: { status: "", upgradingPartition: 0 } };
      const config = { namespace, name: `cache-${sequence}` };
      return client.patch(RedkeyConfig, config, { status: { ...status, nodes: {} } }, STATUS);
    };
  const scale =
    (primaries) =>
    ({ client, namespace }) =>
      client.patch(Redkey, cache(namespace), { spec: { primaries } });

  test("a cluster is created, scaled, tampered with, scaled to zero and deleted", LONG, () =>
    explore({
      // Robin, played by `applied`, can only report on a config that the controller has made.
      steps: [
        {
          act: ({ client, namespace }) =>
            client.create(Redkey, {
              metadata: cache(namespace),
              spec: { primaries: 3, robin: { image: "registry.invalid/robin:1" } },
            }),
          mustBeSeen: true,
        },
        applied(1),
        { act: scale(5), mustBeSeen: true },
        applied(2),
        async ({ client, namespace }) => {
          await client.delete(Role, robin(namespace));
          await client.patch(Deployment, robin(namespace), { spec: { replicas: 0 } });
        },
        { act: scale(0), mustBeSeen: true },
        applied(3),
        ({ client, namespace }) => client.delete(Redkey, cache(namespace)),
      ],
    }),
  );
});

describe("orc", () => {
  const { Network, Subnet } = orc;
  let world: World;
  beforeAll(async () => {
    const settings = { network: { createGracePeriod: "1s" }, bucket: { enabled: false } };
    world = await startWorld(() => ({ settings, crds: [Stub] }), CLOUD);
  });
  afterAll(() => world?.stop());

  // Neutron's names are shared by all trials, so each object is named after its namespace.
  const key = (namespace) => ({ namespace, name: namespace });
  const both = ({ client, namespace }) =>
    Promise.all([Network, Subnet].map((kind) => client.get(kind, key(namespace))));
  const isDone = (object) => {
    const progressing = findCondition(object.status?.conditions, "Progressing");
    return progressing?.status === "False" && progressing.observedGeneration === object.metadata.generation;
  };
  const done = async (trial) => (await both(trial)).every(isDone);

  const spec = (resource) => ({ cloudCredentialsRef: { secretName: SECRET, cloudName: "openstack" }, resource });

  async function createNetwork({ client, namespace }) {
    const data = { "clouds.yaml": btoa(world.openstack.cloudsYaml) };
    await client.create(Secret, { metadata: { namespace, name: SECRET }, data });
    await client.create(Network, { metadata: key(namespace), spec: spec({ description: "first", tags: ["a"] }) });
  }

  async function create({ client, namespace }) {
    await createNetwork({ client, namespace });
    const subnet = { networkRef: namespace, ipVersion: 4, cidr: "10.0.0.0/24" };
    await client.create(Subnet, { metadata: key(namespace), spec: spec(subnet) });
  }

  test("a network and its subnet are created, edited and deleted, dependencies first", LONG, () =>
    exploreAndCount("orc", world.env, {
      steps: [
        { act: create, until: done },
        {
          act: ({ client, namespace }) =>
            client.patch(Network, key(namespace), { spec: { resource: { description: "second", tags: ["b"] } } }),
          until: done,
        },
        {
          async act({ client, namespace }) {
            await client.delete(Secret, { namespace, name: SECRET });
            for (const kind of [Network, Subnet]) await client.delete(kind, key(namespace));
          },
          until: async (trial) => !(await both(trial)).some(Boolean),
        },
      ],
      async observe({ namespace }) {
        const found = async (plural) =>
          (await world.neutron("GET", `${plural}?name=${namespace}`)).map(({ description, tags, cidr }) => ({
            description,
            tags,
            cidr,
          }));
        return { networks: await found("networks"), subnets: await found("subnets") };
      },
      normalize({ status }) {
        // Neutron counts its own updates, and picks a segment for each network.
        delete status?.resource?.revisionNumber;
        delete status?.resource?.provider;
        // A Network's status is Neutron's answer at its last pass, which may come before or after its subnet is made.
        delete status?.resource?.subnets;
      },
    }),
  );

  test("a network that somebody else made is adopted, and outlives its object unchanged", LONG, () => {
    const network = ({ client, namespace }) => client.get(Network, key(namespace));
    return exploreAndCount("orc adoption", world.env, {
      steps: [
        {
          async act(trial) {
            await world.neutron("POST", "networks", { network: { name: trial.namespace, description: "theirs" } });
            await createNetwork(trial);
          },
          until: async (trial) => isDone(await network(trial)),
          mustBeSeen: true,
        },
        {
          act: ({ client, namespace }) => client.delete(Network, key(namespace)),
          until: async (trial) => !(await network(trial)),
        },
      ],
      async observe({ namespace }) {
        expect(await world.neutron("GET", `networks?name=${namespace}`)).toMatchObject([{ description: "theirs" }]);
      },
      normalize: ({ status }) => void delete status?.resource?.provider,
    });
  });
});
