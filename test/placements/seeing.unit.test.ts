import { execFileSync } from "node:child_process";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { diffLines } from "../../src/placements/command/changes.ts";
import { commitNote } from "../../src/placements/command/git.ts";
import { validate } from "../../src/placements/controller/validate.ts";
import { checkPlacement } from "../../src/placements/model/check.ts";
import { diffRevisions } from "../../src/placements/model/diff.ts";

const object = (kind, name, fields = {}, annotations = undefined) => ({
  apiVersion: "v1",
  kind,
  metadata: { name, annotations },
  ...fields,
});
const map = (data, annotations = undefined) => object("ConfigMap", "a", { data }, annotations);

function diffOf(...specs) {
  const revisions = specs.map((spec, index) => ({
    revision: index + 1,
    digest: checkPlacement("web", { clusters: {}, ...spec }).content,
  }));
  return diffRevisions("web", { revisions, rollout: { current: 2 } }, {}, (content) => content);
}
const linesOf = (...specs) =>
  diffLines("web", diffOf(...specs))
    .slice(1)
    .map((line) => line.trim());
const fieldsOf = (before, after) => diffOf({ objects: [before] }, { objects: [after] }).objects[0].fields;

describe("a diff", () => {
  test.for([
    ["its annotations", (word) => ({ objects: [object("Secret", "a", {}, { note: word })] })],
    [
      "a sealed one",
      (word) => ({ objects: [object("SealedSecret", "a", { spec: { template: { data: { word } } } })] }),
    ],
    [
      "a last-applied copy",
      (word) => ({ objects: [map({}, { "kubectl.kubernetes.io/last-applied-configuration": word })] }),
    ],
    [
      "one inside another object",
      (word) => ({ objects: [object("Work", "a", { items: [object("Secret", word, { data: { word } })] })] }),
    ],
    ["a manifest in a text", (word) => ({ objects: [map({ text: `kind: Secret\nstringData:\n  word: ${word}` })] })],
    [
      "a copy of its value",
      (word) => ({ objects: [object("Secret", "a", { stringData: { word } }), map({ url: `x?${word}` })] }),
    ],
    ...[
      ["a merge patch", (word) => ({ metadata: { annotations: { word } } })],
      ["a JSON patch", (word) => [{ op: "add", path: "/type", value: word }]],
    ].map(([what, patch]) => [
      what,
      (word) => ({
        objects: [object("Secret", "a")],
        patches: [{ clusters: {}, target: { kind: "Secret" }, patch: patch(word) }],
      }),
    ]),
  ])("shows that a Secret has changed, and no value: %s", ([, version]) => {
    const { objects } = version("hush-new");
    const bare = { objects: objects.map(({ kind }) => object(kind, "a")) };
    for (const pair of [
      [version("hush-old"), version("hush-new")],
      [bare, version("hush-new")],
      [version("hush-old"), bare],
    ]) {
      expect(linesOf(...pair).join()).toMatch(/withheld|redacted|- patch/);
      expect(JSON.stringify(diffOf(...pair))).not.toContain("hush");
    }
  });

  test("shows where long values, texts and lists differ", () => {
    const [long] = fieldsOf(
      ...["old", "new"].map((word) => map({ a: `${"x".repeat(5000)}${word}${"y".repeat(5000)}` })),
    );
    expect([long.before, long.after]).toEqual([/^…x+oldy+…$/, /^…x+newy+…$/].map((one) => expect.stringMatching(one)));
    const lines = Array.from({ length: 1000 }, (_, n) => `line ${n + 1}`);
    const edited = lines.with(899, "changed").toSpliced(500, 1).toSpliced(9, 0, "added");
    expect(fieldsOf(...[lines, edited].map((some) => map({ a: some.join("\n") })))).toEqual([
      { path: "data.a, line 10", after: '"added"' },
      { path: "data.a, line 502", before: '"line 501"' },
      { path: "data.a, line 900", before: '"line 900"', after: '"changed"' },
    ]);
    const lists = [lines, lines.toSpliced(3, 0, "added")].map((args) => object("Pod", "a", { args }));
    expect(fieldsOf(...lists)).toEqual([{ path: "args[3]", after: '"added"' }]);
  });

  test("tells a deletion from a keep and from a hook", () => {
    const objects = [
      object("ConfigMap", "plain"),
      object("ConfigMap", "helm", {}, { "helm.sh/resource-policy": "keep" }),
      object("Namespace", "precious"),
      object("Job", "hook", {}, { "helm.sh/hook": "pre-install" }),
    ];
    expect(linesOf({ objects }, { objects: [] })).toEqual([
      "- ConfigMap plain (deleted)",
      "= ConfigMap helm (dropped, and kept in the cluster)",
      "= Namespace precious (dropped, and kept in the cluster)",
      "- Job hook (hook, no longer run)",
    ]);
    const hooked = [object("ConfigMap", "plain", {}, { "helm.sh/hook": "pre-install" })];
    expect(diffOf({ objects: [objects[0]] }, { objects: hooked }).objects).toMatchObject([
      { change: "keep" },
      { change: "add", hook: true },
    ]);
    const changes = (before, after) =>
      diffOf({ objects, prune: before }, { objects: [], prune: after }).objects.map(({ change }) => change);
    expect(changes("all", "all")).toEqual(["remove", "keep", "remove", "remove"]);
    expect(changes(undefined, "all")).toEqual(["remove", "keep", "keep", "remove"]);
    expect(changes("all", "none")).toEqual(["keep", "keep", "keep", "remove"]);
  });

  test("shows patches, their order, and the rest of the spec", () => {
    const patch = (name, a) => ({ clusters: {}, target: { kind: "ConfigMap", name }, patch: { data: { a } } });
    const objects = [map({})];
    expect(
      linesOf(
        { objects, patches: [patch("a", "1"), patch(undefined, "2")] },
        { objects, adopt: true, patches: [patch(undefined, "2"), patch("a", "3")] },
      ),
    ).toEqual([
      "~ patch 2, for ConfigMap a",
      'patch.data.a: "1" -> "3"',
      "number: 1 -> 2",
      "~ patch 1, for ConfigMap *",
      "number: 2 -> 1",
      "~ spec",
      "adopt: false -> true",
    ]);
  });

  test("is bounded, and counts what it leaves out", () => {
    const version = (letter) => {
      const data = Object.fromEntries(Array.from({ length: 40 }, (_, n) => [`key${n}`, letter.repeat(300)]));
      return { objects: Array.from({ length: 500 }, (_, n) => object("ConfigMap", `map-${n}`, { data })) };
    };
    const diff = diffOf(version("a"), version("b"));
    expect(JSON.stringify(diff).length).toBeLessThan(600_000);
    expect(diff.objects.map(({ fields, moreFields }) => fields.length + moreFields)).toEqual(Array(500).fill(40));
  });
});

test("a dry run gives up on a cluster that does not answer", async () => {
  const trial = { order: { cluster: { id: "mute" } }, send: () => new Promise(() => {}) };
  expect(await validate(trial, 10)).toEqual({
    cluster: "mute",
    error: "it did not finish within 0.01 s",
    findings: [],
  });
});

test("the default note is the commit of the input's folder, and says if that is dirty", async () => {
  const folder = await mkdtemp(join(tmpdir(), "outrigger-note-"));
  onTestFinished(() => rm(folder, { recursive: true }));
  const file = join(folder, "web.yaml");
  const git = (...args) =>
    execFileSync("git", ["-c", "user.name=a", "-c", "user.email=a@example.com", ...args], { cwd: folder });
  await writeFile(file, "one");
  expect(await commitNote([file])).toBeUndefined();
  for (const args of [
    ["init", "-q"],
    ["add", "."],
    ["commit", "-qm", "Add web\n\nAnd why."],
  ])
    git(...args);
  expect(await commitNote(["-", file])).toMatch(/^[0-9a-f]{7,} Add web$/);
  await writeFile(file, "two");
  expect(await commitNote([folder])).toMatch(/ Add web \(dirty/);
});
