import { afterAll, beforeAll, describe, expect, test } from "vitest";
import * as gardener from "../../src/controllers/gardener-migration/index.ts";
import * as kubevirt from "../../src/controllers/kubevirt-migration/index.ts";
import * as orc from "../../src/controllers/orc/index.ts";
import * as redkey from "../../src/controllers/redkey/index.ts";
import * as xset from "../../src/controllers/xset/index.ts";
import { findCondition } from "../../src/index.ts";
import { Deployment, Pod, Role, Secret } from "../../src/kinds.ts";
import { type Environment, exploreFaults, waitFor } from "../../src/testing/index.ts";
import { startKubelet } from "../../src/testing/kubelet.ts";
import { Stub } from "../controllers/orc/stub.ts";
import { SECRET, startWorld, type World } from "../controllers/orc/world.ts";
import { scenarioEnvironment } from "../support/scenarios.ts";

const STATUS = { subresource: "status" };
const LONG = { timeout: 1_800_000 };

async function exploreAndCount(name, env, scenario) {
  const { writes, passed, missed } = await exploreFaults(env, { concurrency: 8, ...scenario });
  console.log(`${name}: ${writes} writes, ${passed.length} faults passed, ${missed.length} missed`);
  if (!process.env.OUTRIGGER_REPLAY) expect(passed.length).toBeGreaterThan(3 * Math.max(writes, missed.length));
}

/** Starts an environment for the enclosing suite, and gives a function that explores a scenario in it. */
function useExplorer(name, kinds) {
  let env: Environment;
  beforeAll(async () => {
    env = await scenarioEnvironment(name, { worker: `test/controllers/${name}/worker.ts`, kinds });
  });
  afterAll(() => env?.stop());
  return (scenario) => exploreAndCount(name, env, scenario);
}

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
    world = await startWorld(() => ({ settings, crds: [Stub] }));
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

  async function create({ client, namespace }) {
    const spec = (resource) => ({ cloudCredentialsRef: { secretName: SECRET, cloudName: "openstack" }, resource });
    const data = { "clouds.yaml": btoa(world.openstack.cloudsYaml) };
    await client.create(Secret, { metadata: { namespace, name: SECRET }, data });
    await client.create(Network, { metadata: key(namespace), spec: spec({ description: "first", tags: ["a"] }) });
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
});

describe("xset", () => {
  const explore = useExplorer("xset", xset.kinds);
  const { CollaSet } = xset;
  const web = (namespace) => ({ namespace, name: "web" });
  const labels = { app: "web" };
  const template = (tag) => ({
    metadata: { labels },
    spec: { containers: [{ name: "main", image: `registry.k8s.io/pause:${tag}` }] },
  });

  const isUpToDate = ({ metadata, spec, status }) =>
    metadata.deletionTimestamp || status.containerStatuses?.[0].image === spec.containers[0].image;

  /** The kubelet runs only while a step waits for it, so finished trials cost nothing. */
  async function serving({ client, namespace }) {
    const kubelet = startKubelet(client, { namespace, intervalMs: 50 });
    const settled = async () => (await client.list(Pod, { namespace })).every(isUpToDate);
    await waitFor("the kubelet to report", settled).finally(kubelet.stop);
    const { metadata, spec, status } = await client.get(CollaSet, web(namespace));
    return (
      status?.observedGeneration === metadata.generation &&
      [status.replicas, status.updatedAvailableReplicas].every((count) => count === spec.replicas) &&
      status.operatingReplicas === 0
    );
  }
  const create = (spec) => ({
    act: ({ client, namespace }) =>
      client.create(CollaSet, {
        metadata: web(namespace),
        spec: { selector: { matchLabels: labels }, template: template("3.9"), ...spec },
      }),
    until: serving,
    // Each template that is seen leaves a ControllerRevision.
    mustBeSeen: true,
  });
  const change = (spec) => ({
    act: ({ client, namespace }) => client.patch(CollaSet, web(namespace), { spec }),
    until: serving,
  });
  const remove = ({ client, namespace }) => client.delete(CollaSet, web(namespace));

  /** The values of lifecycle labels are times in nanoseconds. */
  function normalize({ metadata: { labels = {} } }) {
    for (const name of Object.keys(labels)) labels[name] = labels[name].replace(/^\d{19}$/, "<time>");
  }

  test("a set is created, updated in place, scaled in and deleted", LONG, () =>
    explore({
      steps: [
        create({ replicas: 2, updateStrategy: { podUpgradePolicy: "InPlaceIfPossible" } }),
        change({ template: template("3.10") }),
        change({ replicas: 0 }),
        remove,
      ],
      normalize,
    }),
  );

  test("a Pod is recreated for an update", LONG, () =>
    explore({
      steps: [
        create({ replicas: 1, updateStrategy: { podUpgradePolicy: "Recreate" } }),
        change({ template: template("3.10") }),
      ],
      faults: ["cut-off"],
      normalize,
    }),
  );

  test("a Pod with a claim is replaced, and then lost", LONG, () => {
    const claim = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
    const volumeClaimTemplates = [{ metadata: { name: "data" }, spec: claim }];
    return explore({
      steps: [
        create({ replicas: 1, volumeClaimTemplates, updateStrategy: { podUpgradePolicy: "Replace" } }),
        { ...change({ template: template("3.10") }), mustBeSeen: true },
        {
          act: async ({ client, namespace }) => client.delete(Pod, (await client.list(Pod, { namespace }))[0]),
          until: serving,
        },
      ],
      normalize,
    });
  });
});
