import { afterAll, beforeAll, expect, test } from "vitest";
import { Network, Port, Router, RouterInterface, SecurityGroup, Subnet } from "../../src/controllers/orc/index.ts";
import { findCondition } from "../../src/index.ts";
import { Secret } from "../../src/kinds.ts";
import { SECRET, startWorld, type World } from "../controllers/orc/world.ts";
import { CLOUD, exploreAndCount, LONG } from "./exploring.ts";

// The kinds of which one object means several calls.
let world: World;
beforeAll(async () => {
  const options = {
    worker: "test/explorer/orc-worker.ts",
    crds: [Router, RouterInterface, Port, SecurityGroup],
    settings: { orc: { createGracePeriod: "1s" } },
  };
  world = await startWorld(() => options, CLOUD);
});
afterAll(() => world?.stop());

// The faults that end a run between two of its calls. The others meet only code that Network and Subnet share.
const FAULTS = ["refused", "stopped", "cut-off", "lost-reply", "lost-outside-reply"];

// Neutron's names are shared by all trials, so each object is named after its namespace.
const key = (namespace) => ({ namespace, name: namespace });
const specOf = (resource) => ({ cloudCredentialsRef: { secretName: SECRET, cloudName: "openstack" }, resource });
const named = (plural, namespace) => world.neutron("GET", `${plural}?name=${namespace}`);

/** No controller runs for the Network and the Subnet, so that the faults are spent on the kinds under test. */
async function prepare({ client, apply, namespace }) {
  const data = { "clouds.yaml": btoa(world.openstack.cloudsYaml) };
  await client.create(Secret, { metadata: { namespace, name: SECRET }, data });
  const network = await world.neutron("POST", "networks", { network: {} });
  const subnet = await world.neutron("POST", "subnets", {
    subnet: { network_id: network.id, ip_version: 4, cidr: "10.0.0.0/24" },
  });
  const conditions = [
    { type: "Available", status: "True", reason: "Success", message: "", lastTransitionTime: "2026-01-01T00:00:00Z" },
  ];
  const available = ({ apiVersion, kind }, resource, { id }) => ({
    apiVersion,
    kind,
    metadata: key(namespace),
    spec: specOf(resource),
    status: { id, conditions },
  });
  await apply([
    available(Network, {}, network),
    available(Subnet, { networkRef: namespace, ipVersion: 4, cidr: subnet.cidr }, subnet),
  ]);
}

function isDone(object) {
  const progressing = findCondition(object?.status?.conditions, "Progressing");
  return progressing?.reason === "Success" && progressing.observedGeneration === object.metadata.generation;
}

/** Creates the objects, edits the first, and deletes them all at once. */
function explore(name, { objects, edit, observe }) {
  const kinds = objects("").map(([kind]) => kind);
  const all = ({ client, namespace }) => Promise.all(kinds.map((kind) => client.get(kind, key(namespace))));
  const done = async (trial) => (await all(trial)).every(isDone);
  return exploreAndCount(name, world.env, {
    concurrency: 12,
    faults: FAULTS,
    steps: [
      {
        async act(trial) {
          await prepare(trial);
          for (const [kind, spec] of objects(trial.namespace))
            await trial.client.create(kind, { metadata: key(trial.namespace), spec });
        },
        until: done,
      },
      {
        act: ({ client, namespace }) => client.patch(kinds[0], key(namespace), { spec: { resource: edit } }),
        until: done,
      },
      {
        act: ({ client, namespace }) => Promise.all(kinds.map((kind) => client.delete(kind, key(namespace)))),
        until: async (trial) => !(await all(trial)).some(Boolean),
      },
    ],
    observe: ({ namespace }) => observe(namespace),
    normalize({ status }) {
      // Neutron counts its own updates, picks each address, and keeps rules in no order.
      for (const field of ["revisionNumber", "macAddress", "allowedAddressPairs"]) delete status?.resource?.[field];
      status?.resource?.rules?.sort((a, b) => (a.portRange?.min ?? 0) - (b.portRange?.min ?? 0));
    },
  });
}

test("a router and its interface are created, edited and deleted", LONG, () =>
  explore("orc router", {
    objects: (namespace) => [
      [Router, specOf({ tags: ["a"] })],
      [RouterInterface, { type: "Subnet", routerRef: namespace, subnetRef: namespace }],
    ],
    edit: { description: "second", tags: ["b"] },
    observe: async (namespace) =>
      Promise.all(
        (await named("routers", namespace)).map(async ({ id, description, tags }) => {
          const ports = await world.neutron("GET", `ports?device_id=${id}`);
          return { description, tags, ports: ports.map(({ fixed_ips }) => fixed_ips[0].ip_address) };
        }),
      ),
  }),
);

test("an interface that somebody else added outlives the object that adopts it", LONG, () => {
  const routers = new Map();
  const link = ({ client, namespace }) => client.get(RouterInterface, key(namespace));
  return exploreAndCount("orc interface adoption", world.env, {
    faults: FAULTS,
    steps: [
      {
        async act(trial) {
          const { client, namespace } = trial;
          await prepare(trial);
          const { id } = await world.neutron("POST", "routers", { router: {} });
          const { status } = await client.get(Subnet, key(namespace));
          await world.neutron("PUT", `routers/${id}/add_router_interface`, { subnet_id: status.id });
          routers.set(namespace, id);
          const imported = { ...specOf(undefined), managementPolicy: "unmanaged", import: { id } };
          await client.create(Router, { metadata: key(namespace), spec: imported });
          const spec = { type: "Subnet", routerRef: namespace, subnetRef: namespace };
          await client.create(RouterInterface, { metadata: key(namespace), spec });
        },
        until: async (trial) => isDone(await link(trial)),
      },
      {
        act: ({ client, namespace }) => client.delete(RouterInterface, key(namespace)),
        until: async (trial) => !(await link(trial)),
      },
    ],
    async observe({ namespace }) {
      expect(await world.neutron("GET", `ports?device_id=${routers.get(namespace)}`)).toHaveLength(1);
    },
  });
});

const tcp = (port) => ({
  direction: "ingress",
  ethertype: "IPv4",
  protocol: "tcp",
  portRange: { min: port, max: port },
});

test("a security group's rules are replaced", LONG, () =>
  explore("orc security group", {
    objects: () => [[SecurityGroup, specOf({ rules: [tcp(22), tcp(80)], tags: ["a"] })]],
    edit: { rules: [{ ...tcp(22), description: "ssh" }, tcp(443)] },
    observe: async (namespace) =>
      (await named("security-groups", namespace)).map(({ tags, security_group_rules: rules }) => ({
        tags,
        rules: rules
          .map(({ direction, port_range_min, description }) => `${direction} ${port_range_min} ${description}`)
          .sort(),
      })),
  }),
);

test("a port is created, edited and deleted", LONG, () =>
  explore("orc port", {
    objects: (namespace) => [
      [Port, specOf({ networkRef: namespace, addresses: [{ subnetRef: namespace, ip: "10.0.0.9" }], tags: ["a"] })],
    ],
    edit: { allowedAddressPairs: [{ ip: "10.0.0.99" }], tags: ["b"] },
    observe: async (namespace) =>
      (await named("ports", namespace)).map(({ tags, fixed_ips, allowed_address_pairs: pairs = [] }) => ({
        tags,
        addresses: [...fixed_ips, ...pairs].map(({ ip_address }) => ip_address),
      })),
  }),
);
