import { afterAll, afterEach, beforeAll, expect } from "vitest";
import { kinds, Redkey, RedkeyConfig, redkey } from "../../../src/controllers/redkey/index.ts";
import { Deployment, Role, RoleBinding, ServiceAccount } from "../../../src/kinds.ts";
import type { Environment } from "../../../src/testing/index.ts";
import { scenarioEnvironment } from "../../support/scenarios.ts";

export const CLUSTER = "redkey.inditex.dev/cluster";
export const GENERATION = "redkey.inditex.dev/cluster-generation";
export const BASE_LABELS = { [CLUSTER]: "cache", "redkey.inditex.dev/component": "robin" };
export const ROBIN_KINDS = [ServiceAccount, Role, RoleBinding, Deployment];
export const IMAGE = "registry.invalid/robin:1";
export const WITH_STORAGE = { ephemeral: false, storage: "1Gi", purgeKeysOnRebalance: false };
export const LONG_AGO = "2020-01-01T00:00:00Z";
export const STATUS = { subresource: "status" };
export const REVISION = "deployment.kubernetes.io/revision";
export const ALL_OF_ROBIN = ROBIN_KINDS.map(({ kind }) => kind);
export const NODES = { "cache-0": { ip: "10.0.0.1", role: "primary" } };
export const HEALTHY = {
  type: "Healthy",
  status: "True",
  reason: "Checked",
  message: "fine",
  lastTransitionTime: LONG_AGO,
};
export const UNKNOWN_HEALTH = {
  Healthy: "Unknown",
  MembershipHealthy: "Unknown",
  SlotsCovered: "Unknown",
  SlotsBalanced: "Unknown",
  ReplicasBalanced: "Unknown",
  ClusterCheckPassing: "Unknown",
};

export let env: Environment;

beforeAll(async () => {
  env = await scenarioEnvironment("redkey", { worker: "test/controllers/redkey/worker.ts", kinds });
});
afterAll(() => env?.stop());

/** A fault that never strikes would leave its test proving nothing. */
const staged = new Set();
afterEach(() => {
  const unstruck = [...staged];
  staged.clear();
  env.faults.clear();
  expect(unstruck).toEqual([]);
});

export const empty = async () => clusterIn(await env.namespace());
export const created = async (spec) => (await empty()).create(spec);
export const ready = async (spec) =>
  (await created(spec)).report(1, "Applied", "Ready", { nodes: NODES, conditions: [HEALTHY] });
export const withTemplate = (template, rest = {}) => ({ robin: { template, ...rest } });

export async function expectZeroStatus(c, rest = {}) {
  const { metadata, status } = await c.get();
  const condition = (type, status) => expect.objectContaining({ type, status, reason: "ScaledToZero", message: "" });
  expect({ ...status, conditions: status.conditions.slice(0, 3) }).toEqual({
    phase: "Ready",
    substatus: { status: "", upgradingPartition: 0 },
    nodes: {},
    observedGeneration: metadata.generation,
    lastUpdatedAt: expect.any(String),
    conditions: [condition("Ready", "True"), condition("ConfigPending", "False"), condition("Error", "False")],
    ...rest,
  });
}

export type Cluster = ReturnType<typeof clusterIn>;

/** Handles on the Redkey `cache` of one namespace. `report` plays Robin. */
export function clusterIn(namespace) {
  const key = { namespace, name: "cache" };
  const robinKey = { namespace, name: "cache-robin" };
  const configKey = (sequence) => ({ namespace, name: `cache-${sequence}` });
  const settled = async (change) => {
    await change;
    await env.settle({ namespace });
    return self;
  };
  const self = {
    namespace,
    key,
    robinKey,
    configKey,
    settled,
    create: ({ robin, ...spec } = {}) =>
      settled(
        env.client.create(Redkey, {
          metadata: key,
          spec: { primaries: 3, robin: { image: IMAGE, ...robin }, ...spec },
        }),
      ),
    edit: (spec) => settled(env.client.patch(Redkey, key, { spec })),
    get: () => env.client.get(Redkey, key),
    status: async () => (await self.get()).status,
    /** The status of each condition, by type. */
    conditions: async () => Object.fromEntries((await self.status()).conditions.map((c) => [c.type, c.status])),

    config: (sequence) => env.client.get(RedkeyConfig, configKey(sequence)),
    configs: async () => (await env.client.list(RedkeyConfig, { namespace })).map(({ metadata }) => metadata.name),
    /** Creates a config that no Redkey owns, so that neither it nor its status wakes one. */
    async plant(sequence, { primaries = 3, generation = "1" } = {}) {
      const metadata = {
        ...configKey(sequence),
        labels: { [CLUSTER]: "cache" },
        annotations: { [GENERATION]: generation },
      };
      await env.client.create(RedkeyConfig, { metadata, spec: { sequence, primaries } });
    },
    report(sequence, configPhase, status = "Ready", rest = {}) {
      const reported = { configPhase, status, substatus: { status: "", upgradingPartition: 0 }, nodes: {}, ...rest };
      return settled(
        env.client.patch(RedkeyConfig, configKey(sequence), { status: reported }, { subresource: "status" }),
      );
    },

    robin: (kind) => env.client.get(kind, robinKey),
    /** The kinds of those of Robin's objects that exist. */
    robinKinds: async () => (await Promise.all(ROBIN_KINDS.map(self.robin))).flatMap((object) => object?.kind ?? []),
    pod: async () => (await self.robin(Deployment)).spec.template,
    tamper: (kind, patch) => settled(env.client.patch(kind, robinKey, patch)),

    reconcile: () => env.reconcile(redkey.name, key),
    runs: () => env.runs(key),
    writes: () => env.runs(key).flatMap(({ writes }) => writes),
    /** Stages a fault for the next write of a kind in this namespace. */
    async fault({ kind, verb }, fault) {
      const what = `${verb ?? "write"} of a ${kind.kind}`;
      staged.add(what);
      const matches = (write) =>
        write.namespace === namespace &&
        write.resource.split(".")[0] === kind.plural &&
        (verb ?? write.verb) === write.verb;
      await env.faults.onWrite(matches, fault);
      staged.delete(what);
    },
    expectQuiet: async () => expect(await self.reconcile()).toMatchObject({ outcome: "success", writes: [], calls: 0 }),
    /** The series of a gauge, by the value of `label`. */
    gauge: async (name, label) =>
      Object.fromEntries((await series(name, { namespace })).map(({ labels, value }) => [labels[label], value])),
  };
  return self;
}

async function series(name, wanted) {
  const lines = (await env.metrics()).matchAll(new RegExp(`^${name}(?:\\{(.*)\\})? (\\S+)$`, "gm"));
  return [...lines]
    .map(([, labels = "", value]) => ({
      labels: Object.fromEntries([...labels.matchAll(/(\w+)="([^"]*)"/g)].map(([, label, text]) => [label, text])),
      value: Number(value),
    }))
    .filter(({ labels }) => Object.entries(wanted).every(([label, text]) => labels[label] === text));
}

/** Gives a function that tells how much a counter has risen since now. */
export async function rise(name, labels = {}) {
  const total = async () => (await series(name, labels)).reduce((sum, { value }) => sum + value, 0);
  const start = await total();
  return async () => (await total()) - start;
}
