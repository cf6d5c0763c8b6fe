// Small sets of values, so that a sequence often repeats one, or swaps it for one that is nearly the same.
import * as fc from "fast-check";
import * as z from "zod";
import { defineKind } from "../../src/index.ts";
import { ConfigMap, Deployment, NetworkPolicy, PodDisruptionBudget, Secret, Service } from "../../src/kinds.ts";

const texts = z.record(z.string(), z.string());
const named = z.object({ name: z.string(), size: z.int().default(1), tags: texts.optional() });

export const Shape = defineKind({
  group: "test.outrigger.dev",
  version: "v1",
  kind: "Shape",
  spec: z.object({
    limits: texts.optional(),
    atomic: texts.meta({ "x-kubernetes-map-type": "atomic" }).optional(),
    list: z.array(z.string()).optional(),
    set: z.array(z.string()).meta({ "x-kubernetes-list-type": "set" }).optional(),
    keyed: z
      .array(named)
      .meta({ "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"] })
      .optional(),
    nullable: z.string().nullable().optional(),
    defaults: z.object({ mode: z.string().default("plain") }).optional(),
    free: z.unknown().optional(),
  }),
  status: z.object({ nodes: texts.optional() }),
});

const some = (...values) => fc.constantFrom(undefined, ...values);
const maps = some({}, { a: "1" }, { a: "2", b: "1" });
const selectors = some({}, { matchLabels: {} }, { matchLabels: { a: "1" } });
const record = (fields) => fc.record(fields, { noNullPrototype: true });
const metadata = record({ labels: maps, annotations: maps, finalizers: some([], ["example.com/a"]) });
const labels = { app: "a" };

/**
 * For each kind: `parts` that are drawn one by one, `draft` to put them together, and merge patches by somebody else.
 */
export const SUBJECTS = [
  {
    kind: ConfigMap,
    parts: {
      metadata,
      data: some({}, { sizeLimit: "1Gi" }, { sizeLimit: "1024Mi" }, { a: "" }),
      immutable: some(false),
    },
    draft: (parts) => parts,
    edits: [{ data: null }, { data: { a: "x" } }, { metadata: { labels: { a: "x", c: "x" }, annotations: null } }],
  },
  {
    kind: Secret,
    parts: { metadata, data: some({}, { a: "YQ==" }, { a: "Yg==", b: "" }) },
    draft: (parts) => parts,
    edits: [{ data: null }, { data: { a: "eA==", c: "eA==" } }],
  },
  {
    kind: PodDisruptionBudget,
    parts: { selector: selectors, minAvailable: some(0, 1, "1%") },
    draft: (spec) => ({ spec }),
    edits: [{ spec: { selector: null } }, { spec: { selector: { matchLabels: { c: "x" } } } }],
  },
  {
    kind: NetworkPolicy,
    parts: {
      podSelector: selectors,
      ingress: some([], [{}], [{ from: [] }], [{ from: [{ podSelector: {} }] }], [{ ports: [{ port: 1 }] }]),
      policyTypes: some([], ["Egress"]),
    },
    draft: (spec) => ({ spec }),
    edits: [{ spec: { ingress: null } }, { spec: { ingress: [{}] } }, { spec: { podSelector: null } }],
  },
  {
    kind: Service,
    parts: {
      selector: maps,
      ports: some([], [{ name: "a", port: 1 }], [{ name: "a", port: 1, protocol: "UDP", targetPort: 2 }]),
      sessionAffinity: some("", "None", "ClientIP"),
    },
    draft: (spec) => ({ spec: { ...spec, clusterIP: "None" } }),
    edits: [{ spec: { selector: { c: "x" } } }, { spec: { ports: null } }],
  },
  {
    kind: Deployment,
    parts: {
      strategy: some({}, { rollingUpdate: {} }, { rollingUpdate: { maxSurge: 2 } }),
      nodeSelector: maps,
      affinity: some({}, { nodeAffinity: {} }, null),
      tolerations: some([], [{ operator: "Exists" }]),
      volumes: some([], [{ name: "v", emptyDir: {} }], [{ name: "v", emptyDir: { sizeLimit: "1024Mi" } }]),
      securityContext: some({}, { capabilities: {} }, { privileged: false }),
      resources: some({}, { limits: {} }, ...["1Gi", "1024Mi", "1073741824"].map((memory) => ({ limits: { memory } }))),
      env: some([], [{ name: "A" }, { name: "B", value: "" }], [{ name: "B" }, { name: "A" }]),
    },
    draft({ strategy, securityContext, resources, env, ...pod }) {
      const containers = [{ name: "c", image: "c:1", securityContext, resources, env }];
      const template = { metadata: { labels }, spec: { ...pod, containers } };
      return { spec: { selector: { matchLabels: labels }, strategy, template } };
    },
    edits: [
      { spec: { template: { spec: { affinity: null, nodeSelector: { c: "x" } } } } },
      { spec: { template: { spec: { tolerations: [{ key: "x", operator: "Exists" }] } } } },
    ],
  },
  {
    kind: Shape,
    parts: {
      limits: some({}, { cpu: "1" }, { cpu: "1000m" }),
      atomic: maps,
      list: some([], ["a"]),
      set: some([], ["a", "b"], ["b", "a"]),
      keyed: some([], [{ name: "a" }], [{ name: "b", size: 2 }, { name: "a" }]),
      nullable: some(null, "", "a"),
      defaults: some({}, { mode: "plain" }),
      free: some({}, [], { a: {} }, ["a"], { a: [] }, 0),
    },
    draft: (spec) => ({ spec }),
    edits: [
      { spec: { limits: null, atomic: null, list: null, set: null, keyed: null, nullable: null, defaults: null } },
      { spec: { limits: { c: "x" }, atomic: { c: "x" }, list: ["x"], set: ["x"], keyed: [{ name: "x" }] } },
    ],
  },
];

/** Steps that each change one part, repeat the last draft, or let somebody else edit. */
export function sequencesOf({ parts, edits }) {
  const change = fc.oneof(...Object.entries(parts).map(([name, values]) => record({ [name]: values })));
  const step = fc.oneof(
    { weight: 6, arbitrary: record({ change }) },
    { weight: 1, arbitrary: fc.constant({ change: {} }) },
    { weight: 2, arbitrary: record({ edit: fc.constantFrom(...edits) }) },
  );
  return fc.tuple(record(parts), fc.array(step, { minLength: 10, maxLength: 10 }));
}
