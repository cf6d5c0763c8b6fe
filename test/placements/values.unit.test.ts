// biome-ignore-all lint/suspicious/noTemplateCurlyInString: a placement's variables are spelt like this
import { Command } from "commander";
import { describe, expect, test } from "vitest";
import { withChanges } from "../../src/cli/arguments.ts";
import { parseFleet, patchFor } from "../../src/cli/cluster/fleet-file.ts";
import { checkPlacement } from "../../src/placements/model/check.ts";
import { relabelTest, valueKeysFor } from "../../src/placements/model/inputs.ts";
import { afterReport, newMember } from "../../src/placements/model/members.ts";
import { render } from "../../src/placements/model/render.ts";
import { withClusters } from "../../src/placements/model/selection.ts";
import { Simulation } from "./simulation.ts";

const values = { n: 3, on: true, list: ["a", 1], map: { a: 1 }, empty: "", path: "a/b", again: "${cluster.id}" };
const eu = { id: "eu-1", labels: { region: "eu" }, values };
const v = (key) => `\${cluster.values.${key}}`;
const widget = (fields) => ({ apiVersion: "example.com/v1", kind: "Widget", metadata: { name: "w" }, ...fields });
const map = (data) => widget({ apiVersion: "v1", kind: "ConfigMap", data });
const patch = (body, clusters = {}) => ({ clusters, target: { kind: "Widget" }, patch: body });
const contentOf = (objects, patches = []) =>
  checkPlacement("web", { clusters: {}, substitute: true, objects, patches }).content;
const rendered = (object, patches = [], cluster = eu) => render(contentOf([object], patches), cluster)[0];

describe("a variable", () => {
  test("takes its value's type if it is the whole string, and is text inside a longer one", () => {
    const spec = [v("n"), v("on"), v("list"), v("map"), `${v("n")}${v("on")}`, v("again"), `$${v("n")}`];
    expect(rendered(widget({ spec })).spec).toEqual([3, true, ["a", 1], { a: 1 }, "3true", "${cluster.id}", v("n")]);
  });

  test("is text where Kubernetes takes nothing else", () => {
    const pod = (n, labels) => ({
      metadata: { labels, annotations: { "a.b/c": n } },
      spec: { nodeSelector: { n }, containers: [{ args: [n], env: [{ name: "N", value: n }] }] },
    });
    expect(rendered(widget({ template: pod(v("n"), v("map")) })).template).toEqual(pod("3", { a: "1" }));
    expect(rendered(map({ on: v("on") })).data).toEqual({ on: "true" });
    expect(rendered(widget({ data: { on: v("on") } })).data).toEqual({ on: true });
  });

  test("works in both kinds of patch", () => {
    const patches = [patch({ spec: { a: v("n") } }), patch([{ op: "add", path: "/spec/b", value: v("list") }])];
    expect(rendered(widget({ spec: {} }), patches).spec).toEqual({ a: 3, b: ["a", 1] });
    expect(() => contentOf([widget({})], [patch({ a: "${cluster.value.n}" })])).toThrow("patches[0].patch: it uses");
  });

  const nested = (depth, inner) => (depth === 0 ? inner : [nested(depth - 1, inner)]);
  test.for([
    [widget({ spec: v("constructor") }), "Widget w needs the value constructor, which eu-1 lacks"],
    [widget({ spec: [`x${v("list")}`] }), "needs text at spec[0], and the value list of eu-1 has a list"],
    [map({ a: v("map") }), "needs text at data.a, and the value map of eu-1 has a map"],
    [map(v("n")), "needs a map at data"],
    [widget({ metadata: { name: v("path") } }), "no valid name"],
    [widget({ metadata: { name: "w", namespace: v("empty") } }), "no valid namespace"],
    [widget({ spec: v("large").repeat(50_000) }), "that an object may have"],
    [widget({ spec: nested(190, v("deep")) }), "deeper than 200"],
  ])("fails its cluster, and says why: case %#", ([object, message]) => {
    const cluster = { ...eu, values: { ...values, large: "x".repeat(30_000), deep: nested(20, 1) } };
    expect(() => rendered(object, [], cluster)).toThrow(message);
  });

  test("cannot change an object's API version", () => {
    const patches = [patch({ apiVersion: `example.com/${v("path")}` })];
    expect(() => rendered(widget({}), patches)).toThrow("may not have a variable in apiVersion");
  });
});

test("rendering shares what it does not change, and edits nothing", () => {
  const operations = [
    { op: "move", from: "/spec/list/0", path: "/spec/list/1/moved" },
    { op: "copy", from: "/spec/list", path: "/spec/copy" },
    { op: "replace", path: "/spec/copy/0/b", value: v("n") },
  ];
  const content = contentOf([widget({ same: {}, spec: { list: [{ a: 1 }, { b: 1 }] } }), map({})], [patch(operations)]);
  const before = structuredClone(content);
  const [patched, other] = render(content, eu);
  expect(patched.spec).toEqual({ list: [{ b: 1, moved: { a: 1 } }], copy: [{ b: 3, moved: { a: 1 } }] });
  expect(patched.same).toBe(content.objects[0].same);
  expect(other).toBe(content.objects[1]);
  expect(content).toEqual(before);
});

describe("what a revision uses", () => {
  const content = contentOf(
    [widget({ spec: ["${cluster.labels.region}", v("n"), `$${v("escaped")}`] })],
    [patch({ big: v("on") }, { size: "large" })],
  );

  test("includes the values of only those patches that select the cluster", () => {
    expect(valueKeysFor(content, eu)).toEqual(["n"]);
    expect(valueKeysFor(content, { ...eu, labels: { size: "large" } })).toEqual(["n", "on"]);
    expect(valueKeysFor({ ...content, substitute: false }, eu)).toEqual([]);
  });

  test.for([
    [{ region: "eu", unused: "x" }, false],
    [{ region: "eu", size: "small" }, false],
    [{ region: "eu", size: "large" }, true],
    [{ region: "us" }, true],
    [{}, true],
  ])(
    "decides whether the labels %j order a cluster again, though a newer revision waits: %s",
    ([labels, isOrdered]) => {
      const simulation = new Simulation({ waves: [{ approval: true }] }, { a: { region: "eu" } });
      simulation.change((rollout) => ({ ...rollout, approved: [0] }));
      simulation.healthy("a");
      simulation.edit();
      const contents = { first: content, second: contentOf([widget({ spec: "${cluster.labels.unused}" })]) };
      const revisions = Object.keys(contents).map((digest, i) => ({ revision: i + 1, digest }));
      const { rollout, now } = simulation;
      const matters = relabelTest(revisions, (digest) => contents[digest]);
      const [member] = withClusters(rollout, [{ id: "a", labels, enrolledAt: 1 }], now, rollout, matters).members;
      expect(member).toMatchObject({ labels, revision: 1, send: isOrdered ? "order" : undefined });
    },
  );
});

test("a failure stands after its value has changed, but stops naming the old cause", () => {
  const report = (member, health, message, valuesAt) => afterReport(member, { health, message, valuesAt }, 1);
  const failed = report(newMember({ ...eu, enrolledAt: 1 }, 0, 1), "failed", "lacks n", 1);
  expect(report(failed, "progressing", "starting", 1)).toMatchObject({ health: "failed", message: "lacks n" });
  expect(report(failed, "progressing", "starting", 2)).toMatchObject({ health: "failed", message: "starting" });
});

describe("--value", () => {
  const read = (text) => withChanges(new Command()).parse(["--value", text], { from: "user" }).opts().value;
  test.for([
    ["3", 3],
    ["false", false],
    ['{"a":[null,"1.10"]}', { a: [null, "1.10"] }],
    ["012345678901", "012345678901"],
    ['"123"', "123"],
    ["a=b", "a=b"],
    ["1.2.3", "1.2.3"],
  ])("reads %s", ([text, value]) => expect(read(`k=${text}`)).toEqual({ k: value }));

  test.for([
    ["k=1.10", "would be read as the number 1.1"],
    ["k=[12345678901234567890]", "put it in quotes"],
    ["k=12e3456", "put it in quotes"],
    ["k=[a,b]", "begins like JSON"],
    ["k=null", "--unvalue"],
    ["k=", "it is empty"],
    ["a}=1", "not a valid key"],
    [`k=${"[".repeat(21)}${"]".repeat(21)}`, "20 levels"],
  ])("refuses %s", ([text, message]) => expect(() => read(text)).toThrow(message));
});

describe("a fleet file", () => {
  const parse = (fields) => parseFleet("fleet.yaml", Buffer.from(`clusters:\n  - id: a\n    ${fields}\n`))[0];

  test.for([
    ["values: { account: 012345670123 }", "values.account: 012345670123 would be read as the number"],
    ["values: { account: 012345678901 }", "values.account: 012345678901 would be read as the number"],
    ["values: { app: { versions: [1.10] } }", "values.app.versions: 1.10"],
    ["values: { id: 12345678901234567890 }", "would lose digits"],
    ["values: { forgotten: }", "values.forgotten: expected a value"],
    ["values: { a b: 1 }", "not a valid key"],
  ])("is refused for %s", ([fields, message]) => expect(() => parse(fields)).toThrow(message));

  test("removes values only if it has the field", () => {
    const current = { labels: {}, values: { a: 1, b: [1] }, settings: {} };
    const changes = (fields) => patchFor(current, parse(fields))?.values;
    expect(["", "values:", "values: { a: 1, b: [1] }"].map(changes)).toEqual([undefined, undefined, undefined]);
    expect(changes("values: { a: '1' }")).toEqual({ a: "1", b: null });
  });
});
