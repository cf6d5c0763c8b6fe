import { expect, test } from "vitest";
import { parseInput } from "../../src/files/manifest-files.ts";
import { checkPlacement } from "../../src/placements/model/check.ts";
import { preview } from "../../src/placements/model/preview.ts";
import { render } from "../../src/placements/model/render.ts";

// Most of these inputs would take gigabytes if they were expanded before they were refused.

const parse = (text) => parseInput("a.yaml", Buffer.from(text)).documents;
const times = (count, make) => Array.from({ length: count }, (_, i) => make(i));

test("aliases and merges are resolved, each to the latest anchor of its name", () => {
  const text = "a: &x { p: 1, m: 1 }\nb: { <<: *x, p: 2 }\nc: &x [&y k]\nd: { *y : *x }\n";
  expect(parse(text)).toEqual([{ a: { p: 1, m: 1 }, b: { p: 2, m: 1 }, c: ["k"], d: { k: ["k"] } }]);
});

test.for([
  [
    "one long text, repeated",
    `a: &a ${"x".repeat(100_000)}\nb: [${times(4000, () => "*a")}]`,
    "8 MiB in all, and pass that at line 2",
  ],
  [
    "aliases of aliases",
    `a0: &a0 []\n${times(40, (i) => `a${i + 1}: &a${i + 1} [*a${i}, *a${i}]\n`).join("")}`,
    "8 MiB",
  ],
  [
    "merges of merges",
    `a0: &a0 {}\n${times(40, (i) => `a${i + 1}: &a${i + 1} { <<: [*a${i}, *a${i}] }\n`).join("")}`,
    "8 MiB",
  ],
  ["many documents", `---\n[&a ${"x".repeat(1000)}, ${times(1000, () => "*a")}]\n`.repeat(10), "8 MiB"],
  ["an alias within its anchor", "a: &a [*a]", "its own anchor at line 1, column 8"],
  ["an alias to another document", "a: &hunter2 1\n---\npassword: *hunter2", /^(?!.*hunter2).*no anchor.*line 3/],
  [
    "depth through aliases",
    `a0: &a0 []\n${times(300, (i) => `a${i + 1}: &a${i + 1} [*a${i}]\n`).join("")}`,
    "deeper than 200",
  ],
  ["deep YAML", `a: ${"[".repeat(50_000)}${"]".repeat(50_000)}`, "deeper than 200"],
  ["deep JSON", `${"[".repeat(50_000)}${"]".repeat(50_000)}`, "deeper than 200"],
])("a file is refused for %s", ([, text, message]) => {
  expect(() => parse(text)).toThrow(message);
});

const map = (name, text = "x".repeat(1000)) => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name },
  data: { text },
});
const patch = (body, clusters = {}) => ({ clusters, target: { kind: "ConfigMap" }, patch: body });
const doubling = (i) => ({ op: "copy", from: "/data", path: `/data/copy${i}` });
const deepening = (i) => ({ op: "copy", from: "/data", path: `/data${"/text".repeat(2 ** i)}` });
const contentOf = (spec) => checkPlacement("web", { clusters: {}, objects: [map("a")], ...spec }).content;

test.for([
  [
    "one patch that keeps doubling",
    { patches: [patch(times(30, doubling))] },
    "patches[0].patch: patches may copy and move 1572864",
  ],
  [
    "patches that each double once",
    { patches: times(30, (i) => patch([doubling(i)])) },
    "spec.patches: patches may copy",
  ],
  [
    "a patch that doubles the depth",
    { objects: [map("a", "")], patches: [patch(times(12, deepening))] },
    "deeper than 200",
  ],
  [
    "a patch that is too large for its object",
    { patches: [patch({ data: { more: "x".repeat(2e6) } })] },
    "that an object may have",
  ],
  [
    "a large patch for many objects",
    { objects: times(500, (i) => map(`m${i}`)), patches: [patch({ data: { more: "x".repeat(1e6) } })] },
    "the 8388608 characters that a placement may have",
  ],
])("a placement is refused for %s", ([, spec, message]) => {
  expect(() => contentOf(spec)).toThrow(message);
});

test("what passes a limit only in some cluster is refused for that cluster", () => {
  const cluster = { id: "c".repeat(63), labels: {} };
  const patches = times(30, (i) => patch([doubling(i)], { ids: [cluster.id, `other-${i}`] }));
  expect(() => render(contentOf({ patches }), cluster)).toThrow("patches may copy and move");
  expect(render(contentOf({ patches }), { id: "other-1", labels: {} })[0].data).toHaveProperty("copy1");
  // biome-ignore lint/suspicious/noTemplateCurlyInString: a placement's variables are spelt like this
  const filled = contentOf({ objects: [map("a", "${cluster.id}".repeat(100_000))], substitute: true });
  expect(() => render(filled, cluster)).toThrow("that an object may have");
});

/** A map that counts how often it is looked into. */
function watched(fields) {
  const looks = { count: 0 };
  const ownKeys = (target) => ++looks.count && Reflect.ownKeys(target);
  return [new Proxy(fields, { ownKeys }), looks];
}

test.for([
  ["all work", [], undefined],
  ["end in a mistake", [patch([{ op: "remove", path: "/data/absent" }])], /^spec.patches\[199\].patch: cannot remove/],
])("patches that build on each other and %s are each tried a few times", ([, more, message]) => {
  const [value, looks] = watched({ a: 1 });
  const building = times(198, () => patch([{ op: "replace", path: "/data/added", value: "x" }]));
  const check = () =>
    contentOf({ patches: [patch([{ op: "add", path: "/data/added", value }]), ...building, ...more] });
  if (message) expect(check).toThrow(message);
  else check();
  expect(looks.count).toBeGreaterThan(0);
  expect(looks.count).toBeLessThan(50);
});

test("a dry run with variables looks into the unchanged parts of an object once, and not for each cluster", () => {
  function looksAmong(clusters) {
    const [data, looks] = watched({ text: "large" });
    const contentWith = (turn) => ({
      ...contentOf({ substitute: true }),
      objects: [{ ...map("a"), metadata: { name: "a", labels: { turn: `${turn}-$\{cluster.id}` } }, data }],
    });
    const members = times(clusters, (i) => ({ id: `c${i}`, labels: {}, selected: true, taken: 1 }));
    const before = contentWith("old");
    const after = { members, removal: "confirm", keeping: { kept: [] } };
    const { groups } = preview(members, after, contentWith("new"), () => before);
    expect(groups).toHaveLength(clusters);
    expect(groups[0].changes[0].fields).toMatchObject([{ before: '"old-c0"', after: '"new-c0"' }]);
    return looks.count;
  }
  expect(looksAmong(40)).toBe(looksAmong(2));
});
