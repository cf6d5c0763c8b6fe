import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { parseFleet } from "../../src/cli/cluster/fleet-file.ts";
import { readLocatedPlacements } from "../../src/placements/command/read.ts";
import { YAML_CASES } from "./yaml-cases.ts";

const PLACEMENT = `apiVersion: outrigger.dev/v1
kind: Placement
metadata: { name: web }
spec:
  clusters: { matchLabels: { env: prod } }
`;
const map = (name) => `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\ndata: { word: café }\n`;

async function read(files) {
  const directory = await mkdtemp(join(tmpdir(), "outrigger-placement-"));
  onTestFinished(() => rm(directory, { recursive: true }));
  await mkdir(join(directory, "more"));
  for (const [name, content] of Object.entries(files)) await writeFile(join(directory, name), content);
  const paths = new Set(Object.keys(files).map((name) => join(directory, name.split("/")[0])));
  return readLocatedPlacements([...paths]).then(
    (all) => all.map(({ document }) => document),
    (error) => error.message.replaceAll(`${directory}/`, ""),
  );
}

test("objects come from the placement, from documents beside it, and from folders and Lists", async () => {
  const [{ spec }] = await read({
    "web.yaml": `${PLACEMENT}  objects: [{ apiVersion: v1, kind: Secret, metadata: { name: a } }]\n---\n# empty\n---\n${map("b")}`,
    "more/list.json": JSON.stringify({ kind: "ConfigMapList", apiVersion: "v1", items: [{ metadata: { name: "c" } }] }),
  });
  expect(spec.objects.map(({ kind, metadata }) => `${kind} ${metadata.name}`)).toEqual([
    "Secret a",
    "ConfigMap b",
    "ConfigMap c",
  ]);
});

test("a file that PowerShell wrote reads as a clean one does", async () => {
  const text = `${PLACEMENT}---\n${map("a")}`;
  const saved = Buffer.from(`\ufeff${text.replaceAll("\n", "\r\n")}`, "utf16le");
  expect(await read({ "web.yaml": saved })).toEqual(await read({ "web.yaml": text }));
});

test.for([
  [
    { "web.yaml": `${PLACEMENT}  objects: []\n  rollout:\n    soke: 5m\n` },
    "web.yaml:8:5: spec.rollout.soke: there is no such field",
  ],
  [
    { "web.yaml": PLACEMENT, "b.yaml": `${map("a")}---\n${map("12")}` },
    "b.yaml:10:3: metadata.name: every object needs a name, as text",
  ],
  [{ "web.yaml": PLACEMENT, "b.yaml": `${map("a")}---\n${map("a")}` }, "b.yaml:7:1: ConfigMap a is given twice"],
  [{ "web.yaml": PLACEMENT }, "web.yaml:4:1: spec.objects: expected a list of objects"],
  [{ "web.yaml": `${PLACEMENT}  objects: []\n`, "helm.yaml": "" }, "helm.yaml holds no object"],
  ...["", " \n", "# Source: chart\n", "---\n---\n", "[]", "kind: List\nitems: []\n"].map((nothing) => [
    { "more/web.yaml": PLACEMENT, "more/a.yaml": map("a"), "more/helm.yaml": nothing },
    "more/helm.yaml holds no object",
  ]),
  [{ "web.yaml": PLACEMENT, "huge.yaml": Buffer.alloc(33 * 1024 * 1024, " ") }, "huge.yaml is over 32 MiB"],
  [{ "web.yaml": PLACEMENT, "helm.yaml": "Error: chart not found\n" }, "helm.yaml:1:1: apiVersion"],
  [{ "web.yaml": PLACEMENT, "helm.yaml": `${map("a")}---\noops\n` }, "helm.yaml:7:1: expected a Kubernetes object"],
  [{ "web.yaml": PLACEMENT.replace("Placement", "Placment") }, "web.yaml:2:1: kind"],
  [{ "web.yaml": `${PLACEMENT}  objects: [\n` }, "web.yaml: not valid YAML or JSON"],
  [{ "b.yaml": map("a") }, "no document has `apiVersion: outrigger.dev/v1`"],
  [
    { "web.yaml": `${PLACEMENT}  objects: []\n---\n${PLACEMENT}  objects: []\n` },
    "web.yaml:8:1: a Placement named web is given twice",
  ],
  [{ "web.yaml": `${PLACEMENT}---\n${PLACEMENT}`, "b.yaml": map("a") }, "b.yaml:1:1: there are 2 Placements"],
])("a file with a mistake is refused whole, with its place (%#)", async ([files, message]) => {
  expect(await read(files)).toContain(message);
});

const beside = (text) => read({ "web.yaml": PLACEMENT, "b.yaml": text });
const objectsOf = async (text) => {
  const result = await beside(text);
  expect(result).toBeInstanceOf(Array);
  return result[0].spec.objects;
};

test.for(YAML_CASES)("it reads $name as kubectl does", async ({ yaml, spec }) => {
  expect((await objectsOf(yaml))[0].spec).toEqual(spec);
});

test("what Helm prints around its objects is left out, also between two charts", async () => {
  const pulled = `Pulled: registry.test/charts/web:1.0.0\nDigest: sha256:${"0".repeat(64)}\n`;
  const chart = (name) => `${pulled}---\n# Source: web/empty.yaml\n---# unused\n--- # Source: web/a.yaml\n${map(name)}`;
  expect(await objectsOf(chart("a") + chart("b"))).toEqual(await objectsOf(`${map("a")}---\n${map("b")}`));
  expect(await beside(chart("12"))).toContain("b.yaml:10:3: metadata.name");
  expect(await beside(pulled)).toContain("b.yaml holds no object");
});

test("a label or an annotation with no value is accepted", async () => {
  const [{ metadata }] = await objectsOf(map("a\n  labels:\n    b:\n  annotations: { c: null, d: e }"));
  expect(metadata).toEqual({ name: "a", labels: { b: null }, annotations: { c: null, d: "e" } });
});

test("Lists may be nested, typed, named and empty", async () => {
  const objects = await objectsOf(`apiVersion: v1
kind: List
metadata: { name: all }
items:
  - { apiVersion: v1, kind: List, items: [] }
  - { apiVersion: rbac.authorization.k8s.io/v1, kind: RoleList, items: [{ metadata: { name: a } }] }
  - { apiVersion: test.example/v1, kind: AccessList, metadata: { name: b }, items: [c] }
`);
  expect(objects).toEqual([
    { apiVersion: "rbac.authorization.k8s.io/v1", kind: "Role", metadata: { name: "a" } },
    { apiVersion: "test.example/v1", kind: "AccessList", metadata: { name: "b" }, items: ["c"] },
  ]);
});

test("an object may repeat keys wherever it stands", async () => {
  const object = "{ apiVersion: v1, kind: Secret, kind: Secret, metadata: { name: x, name: a } }";
  const list = "apiVersion: v1\nkind: SecretList\nitems: [{ metadata: { name: x, name: b } }]\n";
  const [{ spec }] = await read({ "web.yaml": `${PLACEMENT}  objects: [${object}]\n---\n${list}` });
  expect(spec.objects.map(({ metadata }) => metadata.name)).toEqual(["a", "b"]);
});

test.for([
  ["YAML", `${PLACEMENT}  objects: []\n  clusters: {}\n`, "line 7, column 3"],
  [
    "a rule that names a kind",
    `${PLACEMENT}  health:\n  - apiVersion: v1\n    kind: A\n    kind: B\n`,
    "line 9, column 5",
  ],
  [
    "a List",
    "kind: List\nitems:\n- { apiVersion: outrigger.dev/v1, kind: Placement, metadata: {}, a: 1,\n a: 2 }",
    "line 4, column 2",
  ],
  ["JSON", '{"apiVersion":"outrigger.dev/v1","kind":"Placement","spec":{},\n"spec":{}}', "line 2, column 1"],
])("a Placement may not repeat a key of its own in %s", async ([, text, place]) => {
  expect(await read({ "web.yaml": text })).toBe(`web.yaml: keys must be unique, and one is given again at ${place}`);
});

test.for(["clusters: [{ id: a }]\nclusters: []", '{"clusters": [{"id": "a", "id": "b"}]}'])(
  "a fleet file may not repeat a key (%#)",
  (text) => expect(() => parseFleet("fleet.yaml", Buffer.from(text))).toThrow("keys must be unique"),
);

const SECRET = "apiVersion: v1\nkind: Secret\nmetadata: { name: a }\n";
const CIPHER = "ENC[AES256_GCM,data:aGk=,type:str]";
const NESTED =
  "kind: List\nitems:\n- kind: List\n  items: []\n- apiVersion: v1\n  kind: SecretList\n  items:\n  - metadata: { name: a }\n";
const json = (name) => JSON.stringify({ apiVersion: "v1", kind: "Secret", metadata: { name } });

test.for([
  ["two objects with no ---", map("a") + map("b"), /two objects run together; put ---.* line 6, column 1/],
  ["two of one name with no ---", map("a") + SECRET, /run together.* line 6, column 1/],
  ["a Placement and an object with no ---", PLACEMENT + map("a"), /run together.* line 6, column 1/],
  ["two Lists with no ---", NESTED + NESTED, /run together.* line 9, column 1/],
  ["two items with no dash", `${NESTED}    metadata: { name: b }\n`, /run together.* line 9, column 5/],
  ["an item of a nested List", `${NESTED}  - metadata: { name: 12 }\n`, "b.yaml:9:17: metadata.name"],
  ["text in a nested List", `${NESTED}  - oops\n`, "b.yaml:9:5: expected a Kubernetes object"],
  ["the value of a repeated key", map("a\n  name: 12"), "b.yaml:5:3: metadata.name"],
  ["a merged value", map("a\n  <<: { name: 12 }"), "b.yaml:5:9: metadata.name"],
  ["JSON objects one after another", `${json("a")}\n\n${json(12)}\n`, "b.yaml:3:48: metadata.name"],
  ["a generated name", SECRET.replace("name", "generateName"), /b.yaml:3:1: .*generateName/],
  ["a hook's weight as a number", map("a\n  annotations: { helm.sh/hook-weight: -5 }"), /b.yaml:5:18: .*quotes/],
  ["text after ---", `${map("a")}--- oops\n`, "b.yaml:6:5: expected a Kubernetes object"],
  ["a quote that never ends", map('"a'), /Missing closing "quote at line/],
  ["a no-break space", SECRET.replace("kind: ", "kind:\u00a0"), /no-break space .* line 2/],
  ["a merge of nothing", `${SECRET}data:\n  <<:\n`, /<< needs a map.* line 5, column 3/],
  ["a template", map("{{ .Release.Name }}"), /line 4, column 10; render Helm templates/],
  [
    "a Git LFS pointer",
    "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n",
    "b.yaml: it is a Git LFS",
  ],
  [
    "a merge conflict",
    `${SECRET}<<<<<<< HEAD\ntype: a\n=======\ntype: b\n>>>>>>> main\n`,
    "line 4 marks a merge conflict",
  ],
  ["a SOPS file", `${map("a")}sops: { mac: x }\n`, "b.yaml:1:1: this is encrypted with SOPS"],
  ["a value from SOPS", `${SECRET}stringData: { a: "${CIPHER}" }\n`, "encrypted with SOPS"],
  ["a value from SOPS in base64", `${SECRET}data: { a: ${btoa(CIPHER)} }\n`, "encrypted with SOPS"],
])("it refuses %s, and says where", async ([, text, message]) => {
  expect(await beside(text)).toMatch(message);
});

test("what only resembles a refused file is placed", async () => {
  const objects = await objectsOf(`${SECRET}stringData:
  a: |
    <<<<<<< HEAD
    Pulled: a
    Digest: b
---
{ apiVersion: isindir.github.com/v1alpha3, kind: SopsSecret, metadata: { name: a }, sops: { mac: x } }
---
{ apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: { name: a } }
`);
  expect(objects.map(({ kind }) => kind)).toEqual(["Secret", "SopsSecret", "Kustomization"]);
  expect(objects[0].stringData.a).toBe("<<<<<<< HEAD\nPulled: a\nDigest: b\n");
});

test("ten mistakes are located behind a map of 50,000 keys, in seconds", async () => {
  const keys = Array.from({ length: 50_000 }, (_, i) => `  k${i}: v\n`).join("");
  const before = process.cpuUsage();
  const said = await beside(`${SECRET}stringData:\n${keys}${`---\n${map("12")}`.repeat(10)}`);
  // It takes about one. Comparing every key with every other takes over ten for each parse.
  expect(process.cpuUsage(before).user / 1e6).toBeLessThan(8);
  expect(said.split("\n").map((line) => line.split(": ")[0])).toEqual(
    Array.from({ length: 10 }, (_, i) => `b.yaml:${50_009 + 6 * i}:3`),
  );
});
