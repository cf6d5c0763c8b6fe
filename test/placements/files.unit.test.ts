import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { readPlacements } from "../../src/placements/command/read.ts";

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
  return readPlacements([...paths]).catch((error) => error.message.replaceAll(`${directory}/`, ""));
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
