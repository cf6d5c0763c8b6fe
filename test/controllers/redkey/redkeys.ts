import { expect } from "vitest";
import { Redkey, RedkeyConfig } from "../../../src/controllers/redkey/index.ts";
import { Deployment, Role, RoleBinding, ServiceAccount } from "../../../src/kinds.ts";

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

/** What the controller keeps up of one of Robin's objects. */
export const essence = ({ metadata: { labels, annotations, ownerReferences }, status: _, ...rest }) => ({
  ...rest,
  metadata: { labels, annotations, ownerReferences },
});

/** Ways to get a Redkey in a namespace of its own. `handles` gives what `redkeyIn` does, for a namespace. */
export function redkeysOf({ namespace }, handles) {
  const empty = async () => handles(await namespace());
  const created = async (spec) => (await empty()).create(spec);
  const ready = async (spec) =>
    (await created(spec)).report(1, "Applied", "Ready", { nodes: NODES, conditions: [HEALTHY] });
  return { empty, created, ready };
}

/**
 * Handles on the Redkey `cache` of one namespace. `react` lets the controller act on a change, and is given the last
 * argument of the handle that made it. `report` plays Robin.
 */
export function redkeyIn(client, namespace, react) {
  const key = { namespace, name: "cache" };
  const robinKey = { namespace, name: "cache-robin" };
  const configKey = (sequence) => ({ namespace, name: `cache-${sequence}` });
  const self = {
    namespace,
    key,
    robinKey,
    configKey,
    async after(change, options) {
      await change;
      await react(key, options);
      return self;
    },
    /** Unlike `create`, does not let the controller act. */
    submit: ({ robin, ...spec } = {}) =>
      client.create(Redkey, { metadata: key, spec: { primaries: 3, robin: { image: IMAGE, ...robin }, ...spec } }),
    create: (spec, options) => self.after(self.submit(spec), options),
    edit: (spec, options) => self.after(client.patch(Redkey, key, { spec }), options),
    get: () => client.get(Redkey, key),
    status: async () => (await self.get()).status,
    /** The status of each condition, by type. */
    conditions: async () => Object.fromEntries((await self.status()).conditions.map((c) => [c.type, c.status])),

    config: (sequence) => client.get(RedkeyConfig, configKey(sequence)),
    configs: async () => (await client.list(RedkeyConfig, { namespace })).map(({ metadata }) => metadata.name),
    /** Creates a config that no Redkey owns, so that neither it nor its status wakes one. */
    plant(sequence, { primaries = 3, generation = "1" } = {}) {
      const metadata = {
        ...configKey(sequence),
        labels: { [CLUSTER]: "cache" },
        annotations: { [GENERATION]: generation },
      };
      return client.create(RedkeyConfig, { metadata, spec: { sequence, primaries } });
    },
    /** Unlike `report`, does not let the controller act. */
    mark(sequence, configPhase, status = "Ready", rest = {}) {
      const reported = { configPhase, status, substatus: { status: "", upgradingPartition: 0 }, nodes: {}, ...rest };
      return client.patch(RedkeyConfig, configKey(sequence), { status: reported }, STATUS);
    },
    report: (...progress) => self.after(self.mark(...progress)),

    robin: (kind) => client.get(kind, robinKey),
    /** The kinds of those of Robin's objects that exist. */
    robinKinds: async () => (await Promise.all(ROBIN_KINDS.map(self.robin))).flatMap((object) => object?.kind ?? []),
    pod: async () => (await self.robin(Deployment)).spec.template,
    tamper: (kind, patch) => self.after(client.patch(kind, robinKey, patch)),
  };
  return self;
}

/** The sum of the samples of a metric that have these labels. */
export const total = (samples, name, wanted = {}) =>
  samples
    .filter((sample) => sample.name === name && Object.entries(wanted).every(([k, text]) => sample.labels[k] === text))
    .reduce((sum, { value }) => sum + value, 0);

/** The samples of a gauge, by the value of `label`. */
export const byLabel = (samples, name, label) =>
  Object.fromEntries(
    samples.filter((sample) => sample.name === name).map(({ labels, value }) => [labels[label], value]),
  );
