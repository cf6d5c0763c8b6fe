// What is sent for the fields of an object, given what is stored and who owns it.
import { describe, expect, test } from "vitest";
import { Deployment, Job } from "../../src/kinds.ts";
import { scales } from "../../src/runtime/apply-set/fields/autoscalers.ts";
import { IgnoreRules, ignoredPaths, ignoreMistakes } from "../../src/runtime/apply-set/fields/ignore.ts";
import { leaveAlone } from "../../src/runtime/apply-set/fields/leave.ts";
import { withoutIdleNulls } from "../../src/runtime/apply-set/fields/nulls.ts";
import { withoutRepeats } from "../../src/runtime/apply-set/fields/repeats.ts";
import { rootOf } from "../../src/runtime/apply-set/fields/spots.ts";
import { selectorsOnAks } from "../../src/runtime/apply-set/fields/webhooks.ts";

const WEB = { apiVersion: "apps/v1", kind: "Deployment", namespace: "shop", name: "web" };

describe("an ignore rule", () => {
  const rule = (path, target = {}) => ({ target: { kind: "Deployment", ...target }, paths: [path] });
  const mistakeIn = (rules) => IgnoreRules.safeParse(rules).error?.issues[0].message;

  test.for([
    ["spec.replicas", "JSON pointer"],
    ["", "JSON pointer"],
    ["/spec/", "JSON pointer"],
    ["/data/a~b", "JSON pointer"],
    ["/kind", "identifies"],
    ["/*/name", "identifies"],
    ["/metadata/name", "one label or annotation"],
    ["/metadata/labels", "one label or annotation"],
    ["/metadata/labels/*", "one label or annotation"],
    ["/metadata/labels/applyset.kubernetes.io~1part-of", "cannot be ignored"],
    ["/metadata/annotations/outrigger.dev~1prune", "cannot be ignored"],
    ["/metadata/annotations/helm.sh~1resource-policy", "cannot be ignored"],
  ])("cannot name %j, in a placement or in a controller's set", ([path, why]) => {
    expect(mistakeIn([rule(path)])).toContain(why);
    expect(() => ignoredPaths([rule(path)], WEB)).toThrow(why);
  });

  test("has limits, and no variables", () => {
    expect(mistakeIn(Array(101).fill(rule("/spec")))).toContain("100 rules");
    expect(mistakeIn([{ ...rule("/spec"), paths: Array(51).fill("/spec") }])).toContain("50 paths");
    expect(mistakeIn([rule("/a".repeat(251))])).toContain("500 characters");
    expect(mistakeIn([rule("/spec", { name: `web-\${cluster.id}` })])).toContain("without variables");
  });

  test("reaches only its target", () => {
    const rules = [rule("/a~1b/~01"), rule("/c", { name: "api" }), rule("/d", { namespace: "shop", name: "web" })];
    expect(ignoredPaths(rules, WEB)).toEqual([["a/b", "~1"], ["d"]]);
    const objects = [{ ...WEB, metadata: { name: "web" } }];
    expect(ignoreMistakes({ ignore: rules, objects, namespace: "shop" })).toEqual([
      { path: ["spec", "ignore", 1, "target"], message: "it matches no object" },
    ]);
  });
});

describe("a field that is left alone", () => {
  const sent = (wanted, live, owned, path, claims = false) =>
    leaveAlone(rootOf({ spec: wanted }, { spec: live }, { "f:spec": owned }), [["spec", ...path]], claims);
  const ownsA = { "f:a": {} };

  test("is omitted if it is another's, and repeated if it is the set's or is being adopted", () => {
    const [wanted, live] = [1, 2].map((n) => ({ a: n, b: n }));
    const repeated = { body: { spec: { a: 1, b: 2 } }, repeatsStored: true };
    expect(sent(wanted, live, ownsA, ["b"])).toEqual({ body: { spec: { a: 1 } }, repeatsStored: false });
    expect(sent(wanted, live, { ...ownsA, "f:b": {} }, ["b"])).toEqual(repeated);
    expect(sent(wanted, live, ownsA, ["b"], true)).toEqual(repeated);
  });

  test("is repeated only as far as the set owns it", () => {
    const { body } = sent({ m: { a: 1, b: 1 } }, { m: { a: 2, b: 2 } }, { "f:m": ownsA }, ["m"]);
    expect(body.spec).toEqual({ m: { a: 2 } });
  });

  test("goes with a struct that the manifest drops", () => {
    expect(sent({ a: 1 }, { a: 1, probe: { a: 2 } }, { ...ownsA, "f:probe": ownsA }, ["probe", "a"]).body.spec).toEqual(
      { a: 1 },
    );
  });

  test("is found by its item's key, and is sent with a new item", () => {
    const mount = (mountPath, readOnly) => ({ name: "same", mountPath, readOnly });
    const item = { "f:name": {}, "f:mountPath": {}, "f:readOnly": {} };
    const owned = { "f:l": { 'k:{"mountPath":"/a"}': item, 'k:{"mountPath":"/b"}': item } };
    const wanted = [mount("/a", 0), mount("/b", 0), mount("/c", 0)];
    const { body } = sent({ l: wanted }, { l: [mount("/b", 2), mount("/a", 1)] }, owned, ["l", "*", "readOnly"]);
    expect(body.spec.l).toEqual([mount("/a", 1), mount("/b", 2), mount("/c", 0)]);
  });
});

test.for([
  [{ apiVersion: "apps/v1", kind: "Deployment", name: "web" }, true],
  [{ name: "web" }, true],
  [{ name: "api" }, false],
  [{ kind: "StatefulSet", name: "web" }, false],
  [{ apiVersion: "other.example/v1", kind: "Deployment", name: "web" }, false],
])("an autoscaler of %j governs the Deployment web: %s", ([scaleTargetRef, expected]) => {
  expect(scales({ kind: "ScaledObject", spec: { scaleTargetRef } }, WEB, 0)).toBe(expected);
});

test("a chart's own term about control-plane is not taken for one of AKS", () => {
  const configuration = (matchExpressions) => ({
    apiVersion: "admissionregistration.k8s.io/v1",
    kind: "MutatingWebhookConfiguration",
    webhooks: [{ name: "a", namespaceSelector: { matchExpressions } }],
  });
  const live = configuration([{ key: "control-plane", operator: "DoesNotExist" }]);
  const found = (fields) =>
    selectorsOnAks(rootOf(configuration([]), live, { "f:webhooks": { 'k:{"name":"a"}': fields } }));
  expect(found({ "f:namespaceSelector": {} })).toEqual([]);
  expect(found({ "f:name": {} })).toMatchObject([{ isStored: true }]);
});

test("a null is dropped from a built-in kind, unless Helm makes it a value", () => {
  const resources = { limits: { cpu: null, memory: null }, requests: { cpu: "1" } };
  const spec = { containers: [{ resources, env: null }], imagePullSecrets: [null] };
  const metadata = { labels: { a: null }, annotations: null };
  expect(withoutIdleNulls({ apiVersion: "v1", kind: "Pod", metadata, spec })).toEqual({
    apiVersion: "v1",
    kind: "Pod",
    metadata: { labels: { a: "" } },
    spec: { containers: [{ resources: { ...resources, limits: { memory: "0" } } }], imagePullSecrets: [{}] },
  });
});

describe("repeats", () => {
  const itemsOf = (kind, spec) =>
    withoutRepeats(kind, rootOf({ spec: { template: { spec } } }, undefined, {}))[0].items;
  const envOf = (...env) => itemsOf(Job, { containers: [{ name: "main", env }] });

  test("of a variable give the container the same values", () => {
    const [a, b] = ["A", "B"].map((name) => (value) => ({ name, value }));
    expect(envOf(a("x"), a("$(A):y"), b("$(A) $$(A) $(C)"), a("z"))).toEqual([b("x:y $$(A) $(C)"), a("z")]);
  });

  test("of a variable stay if a value that only the Pod knows would be lost", () => {
    const env = [
      { name: "A", valueFrom: { secretKeyRef: {} } },
      { name: "A", value: "$(A):y" },
    ];
    expect(envOf(...env)).toEqual(env);
  });

  test("of a host's address keep all its names", () => {
    const hostAliases = ["a", "b"].map((name) => ({ ip: "192.0.2.1", hostnames: [name] }));
    expect(itemsOf(Deployment, { hostAliases })).toEqual([{ ip: "192.0.2.1", hostnames: ["a", "b"] }]);
  });
});
