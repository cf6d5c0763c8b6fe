import { describe, expect, test } from "vitest";
import { healthOf } from "../../src/kube/health.ts";
import { stringifyJson } from "../../src/kube/json.ts";
import { canonicalJson, checkDocument, checkPlacement } from "../../src/placements/model/check.ts";
import { diffFor } from "../../src/placements/model/diff.ts";
import { render } from "../../src/placements/model/render.ts";
import { PLACEMENT_LIMITS } from "../../src/placements/protocol/names.ts";

const map = (name, data = {}) => ({ apiVersion: "v1", kind: "ConfigMap", metadata: { namespace: "shop", name }, data });
const contentOf = (spec) => checkPlacement("web", { clusters: {}, ...spec }).content;
const eu = { id: "eu-1", labels: { region: "eu", "example.com/tier": "gold" } };
const us = { id: "us-1", labels: { region: "us" } };
// biome-ignore-start lint/suspicious/noTemplateCurlyInString: a placement's variables are spelt like this

describe("a placement with a mistake is refused, and the message says where", () => {
  const patch = (body, target = { kind: "ConfigMap" }) => ({ patches: [{ clusters: {}, target, patch: body }] });
  test.for([
    [{ clusters: undefined }, "spec.clusters: say which clusters"],
    [{ clusters: { matchLabel: { env: "prod" } } }, "spec.clusters.matchLabel: there is no such field"],
    [{ clusters: { matchLabels: null } }, "spec.clusters.matchLabels"],
    [{ clusters: { matchLabels: { canary: true } } }, "spec.clusters.matchLabels.canary: expected text"],
    [{ clusters: { matchExpressions: [{ key: "a", operator: "Has" }] } }, 'unknown operator "Has"'],
    [{ clusters: { ids: ["Prod"] } }, "spec.clusters.ids[0]: a cluster id is"],
    [{ rollout: { soak: 300 } }, "spec.rollout.soak: expected a duration with its unit"],
    [{ rollout: { soak: "5 minutes" } }, "spec.rollout.soak: invalid duration"],
    [{ rollout: { deadline: "0s" } }, "spec.rollout.deadline: expected a duration from 1s"],
    [{ rollout: { maxConcurrent: 0 } }, "spec.rollout.maxConcurrent: expected a number of clusters from 1"],
    [{ rollout: { maxConcurrent: "120%" } }, "spec.rollout.maxConcurrent: expected a number of clusters from 1"],
    [{ rollout: { waves: [{ ring: "canary" }] } }, "spec.rollout.waves[0].ring: there is no such field"],
    [{ objects: [map("a"), { ...map("b"), metadata: {} }] }, "spec.objects[1].metadata.name: every object needs"],
    [{ objects: [map("a"), map("a")] }, "spec.objects[1]: ConfigMap shop/a is given twice"],
    [{ objects: [map("a", { x: "x".repeat(PLACEMENT_LIMITS.objectSize) })] }, "spec.objects[0]: it has"],
    [{ objects: Array.from({ length: 501 }, (_, i) => map(`m${i}`)) }, "spec.objects: a placement may hold 500"],
    [{ objects: Array.from({ length: 9 }, (_, i) => map(`m${i}`, { x: "x".repeat(1e6) })) }, "a placement may have"],
    [{ objects: [map("a", { x: "${cluster.name}" })], substitute: true }, "spec.objects[0]: ConfigMap shop/a uses"],
    [patch({}, { kind: "Secret" }), "spec.patches[0].target: it matches no object"],
    [patch([{ op: "replace", path: "/spec/x", value: 1 }]), "spec.patches[0].patch: cannot replace /spec/x"],
    [patch({ kind: "Secret" }), "spec.patches[0].patch: a patch may not change the kind"],
  ])("mistake %#", ([spec, message]) => {
    const document = { apiVersion: "outrigger.dev/v1", kind: "Placement", metadata: { name: "web" } };
    expect(() => checkDocument({ ...document, spec: { clusters: {}, objects: [map("a")], ...spec } })).toThrow(message);
  });
});

describe("what a cluster gets", () => {
  test("has the patches that select it, in order", () => {
    const content = contentOf({
      objects: [map("a", { colour: "blue", size: "1" }), map("b")],
      patches: [
        {
          clusters: { region: "eu" },
          target: { kind: "ConfigMap", name: "a" },
          patch: { data: { size: null, x: "1" } },
        },
        {
          clusters: { ids: ["eu-1"] },
          target: { kind: "ConfigMap", name: "a" },
          patch: [{ op: "move", from: "/data/x", path: "/data/y" }],
        },
      ],
    });
    expect(render(content, eu).map(({ data }) => data)).toEqual([{ colour: "blue", y: "1" }, {}]);
    expect(render(content, us).map(({ data }) => data)).toEqual([{ colour: "blue", size: "1" }, {}]);
  });

  test("has its id and labels in string values, but only on request", () => {
    const data = { text: "${cluster.id} ${cluster.labels.example.com/tier} $${cluster.id} ${HOME} $$" };
    const content = contentOf({ objects: [map("a", data)], substitute: true });
    expect(render(content, eu)[0].data.text).toBe("eu-1 gold ${cluster.id} ${HOME} $$");
    expect(() => render(content, us)).toThrow("needs the label example.com/tier, which us-1 lacks");
    expect(render(contentOf({ objects: [map("a", data)] }), eu)[0].data).toEqual(data);
  });

  test("keeps large integers through a patch, and drops what the API server wrote", () => {
    const object = { ...map("a"), metadata: { name: "a", uid: "1", resourceVersion: "2" }, big: 2n ** 62n, status: {} };
    const patches = [
      { clusters: {}, target: { kind: "ConfigMap" }, patch: [{ op: "add", path: "/more", value: 2n ** 61n }] },
    ];
    expect(stringifyJson(render(contentOf({ objects: [object], patches }), eu)[0])).toBe(
      '{"apiVersion":"v1","kind":"ConfigMap","data":{},"big":4611686018427387904,"metadata":{"name":"a"},"more":2305843009213693952}',
    );
  });

  test("is the same revision whatever the order of keys", () => {
    const texts = [
      { a: "1", b: "2" },
      { b: "2", a: "1" },
    ].map((data) => canonicalJson(contentOf({ objects: [map("a", data)] })));
    expect(texts[0]).toBe(texts[1]);
  });
});

test("a Secret's data goes one way: a diff names its keys, and shows no value", () => {
  const version = (word) =>
    contentOf({
      objects: [map("a", { word }), { ...map("a"), kind: "Secret", stringData: { word: `secret-${word}` } }, map(word)],
    });
  const changes = diffFor(eu, version("old"), version("new"));
  expect(changes.map(({ change, kind, name, fields }) => [change, kind, name, fields])).toEqual([
    ["change", "ConfigMap", "a", [{ path: "data.word", before: '"old"', after: '"new"' }]],
    ["change", "Secret", "a", [{ path: "stringData.word", before: "(withheld)", after: "(withheld)" }]],
    ["remove", "ConfigMap", "old", []],
    ["add", "ConfigMap", "new", []],
  ]);
});
// biome-ignore-end lint/suspicious/noTemplateCurlyInString: see above

describe("health follows kstatus", () => {
  const is = (type, status, reason) => ({ type, status, reason });
  const ready = { observedGeneration: 2, replicas: 2, updatedReplicas: 2, readyReplicas: 2, availableReplicas: 2 };
  const rolledOut = {
    ...ready,
    conditions: [is("Progressing", "True", "NewReplicaSetAvailable"), is("Available", "True")],
  };
  const scheduled = {
    desiredNumberScheduled: 1,
    currentNumberScheduled: 1,
    updatedNumberScheduled: 1,
    numberAvailable: 1,
  };
  const crashing = [{ name: "web", state: { waiting: { reason: "CrashLoopBackOff" } } }];
  const definition = "apiextensions.k8s.io/v1 CustomResourceDefinition";
  test.for([
    ["v1 ConfigMap", undefined, "healthy"],
    ["apps/v1 Deployment", {}, "progressing"],
    ["apps/v1 Deployment", rolledOut, "healthy"],
    ["apps/v1 Deployment", { ...rolledOut, observedGeneration: 1 }, "progressing"],
    ["apps/v1 Deployment", { ...rolledOut, replicas: 3 }, "progressing"],
    ["apps/v1 Deployment", { ...rolledOut, availableReplicas: 1 }, "progressing"],
    [
      "apps/v1 Deployment",
      { ...ready, conditions: [is("Progressing", "False", "ProgressDeadlineExceeded")] },
      "failed",
    ],
    ["apps/v1 StatefulSet", { ...ready, currentReplicas: 2, currentRevision: "a", updateRevision: "a" }, "healthy"],
    ["apps/v1 StatefulSet", { ...ready, currentReplicas: 2, currentRevision: "a", updateRevision: "b" }, "progressing"],
    ["apps/v1 DaemonSet", { desiredNumberScheduled: 0 }, "progressing"],
    ["apps/v1 DaemonSet", { observedGeneration: 2, ...scheduled }, "progressing"],
    ["apps/v1 DaemonSet", { observedGeneration: 2, ...scheduled, numberReady: 1 }, "healthy"],
    ["apps/v1 ReplicaSet", { ...ready, fullyLabeledReplicas: 2 }, "healthy"],
    ["batch/v1 Job", {}, "progressing"],
    ["batch/v1 Job", { startTime: "2026-01-01T00:00:00Z" }, "progressing"],
    ["batch/v1 Job", { conditions: [is("Failed", "True")] }, "failed"],
    ["v1 Pod", { phase: "Running", conditions: [is("Ready", "True")] }, "healthy"],
    ["v1 Pod", { phase: "Running", containerStatuses: crashing }, "failed"],
    ["v1 PersistentVolumeClaim", { phase: "Pending" }, "progressing"],
    [definition, { conditions: null }, "progressing"],
    [definition, { conditions: [is("Established", "True")] }, "healthy"],
    [definition, { conditions: [is("NamesAccepted", "False")] }, "failed"],
    ["example.com/v1 Deployment", {}, "healthy"],
    ["example.com/v1 Widget", { conditions: "fine" }, "healthy"],
    ["example.com/v1 Widget", { conditions: [is("Ready", "False")] }, "progressing"],
    ["example.com/v1 Widget", { conditions: [is("Ready", "True"), is("Reconciling", "True")] }, "progressing"],
    ["example.com/v1 Widget", { conditions: [is("Stalled", "True")] }, "failed"],
    ["example.com/v1 Widget", { observedGeneration: 1, conditions: [is("Stalled", "True")] }, "progressing"],
  ])("%s with status %j is %s", ([type, status, expected]) => {
    const [apiVersion, kind] = type.split(" ");
    expect(healthOf({ apiVersion, kind, metadata: { generation: 2 }, spec: { replicas: 2 }, status }).health).toBe(
      expected,
    );
  });
});
