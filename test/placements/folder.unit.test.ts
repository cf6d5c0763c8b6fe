import { mkdir, mkdtemp, rm, symlink, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { readLocatedPlacements } from "../../src/placements/command/read.ts";
import { readFolder } from "../../src/placements/command/read-folder.ts";

const map = (name) => `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\n`;
const placement = (name) => `apiVersion: outrigger.dev/v1
kind: Placement
metadata: { name: ${name} }
spec:
  clusters:
    ids: [one, two]
  objects: [{ apiVersion: v1, kind: Secret, metadata: { name: own } }]
`;
const WEB = { "web/placement.yaml": placement("web") };

/** Makes a folder. An entry is a file's text, `{ to }` for a link, or `null` for an empty folder. */
async function repository(entries) {
  const root = await mkdtemp(join(tmpdir(), "outrigger-folder-"));
  onTestFinished(() => rm(root, { recursive: true }));
  for (const [name, entry] of Object.entries(entries)) {
    const path = join(root, name);
    await mkdir(entry === null ? path : dirname(path), { recursive: true });
    if (typeof entry === "string") await writeFile(path, entry);
    else if (entry) await symlink(entry.to, path);
  }
  return root;
}

async function mistakesIn(entries, within = "") {
  const root = await repository(entries);
  const said = await readFolder(join(root, within)).then(
    () => "no mistake",
    (error) => error.message,
  );
  return said.replaceAll(`${root}/`, "");
}

test("each subfolder is a placement, and hidden folders and other files are passed over", async () => {
  const root = await repository({
    ...WEB,
    "web/rendered/a.yml": map("a"),
    "web/README.md": "# Web",
    "web/.source/Chart.yaml": "name: web",
    "web/common": { to: "../.common" },
    "web/common-again": { to: "../.common" },
    ".common/b.yaml": map("b"),
    dns: { to: ".elsewhere" },
    ".elsewhere/placement.yaml": placement("core-dns"),
    ".elsewhere/b.yaml": { to: "../.common/b.yaml" },
    ".github/workflows/sync.yaml": "on: push",
    ".git/config": "",
    "README.md": "# Fleet",
  });
  const found = (await readFolder(root)).map(({ folder, document: { metadata, spec } }) => [
    folder,
    metadata.name,
    spec.objects.map((object) => object.metadata.name),
  ]);
  expect(found).toEqual([
    [join(root, "dns"), "core-dns", ["own", "b"]],
    [join(root, "web"), "web", ["own", "b", "a"]],
  ]);
});

test("a path within a document leads to its file, line and column", async () => {
  const root = await repository({ ...WEB, "web/a.yaml": `# Source: a\n${map("a")}` });
  for (const [{ locate }] of [await readFolder(root), await readLocatedPlacements([join(root, "web")])]) {
    expect(locate(["spec", "clusters", "ids", 1])).toBe(join(root, "web/placement.yaml:6:16"));
    expect(locate(["spec", "objects", 0, "kind"])).toBe(join(root, "web/placement.yaml:7:31"));
    expect(locate(["spec", "objects", 1, "metadata", "name"])).toBe(join(root, "web/a.yaml:5:3"));
    expect(locate(["spec", "absent", 0])).toBe(join(root, "web/placement.yaml:4:1"));
  }
});

test.for([
  ["is missing", {}, "fleet: no such folder"],
  ["is empty", { fleet: null }, "fleet holds no placement"],
  ["has only what is passed over", { "fleet/README.md": "", "fleet/.git/a.yaml": "" }, "fleet holds no placement"],
  ["is a file", { fleet: placement("web") }, "fleet is a file"],
])("a folder that %s is never taken for no placements", async ([, entries, message]) => {
  expect(await mistakesIn(entries, "fleet")).toContain(message);
});

test.for([
  [{ "dns/a.yaml": map("a") }, "dns: no document has `apiVersion: outrigger.dev/v1`"],
  [{ "dns/placement.yaml.orig": placement("dns") }, "dns holds no .yaml"],
  [{ dns: null }, "dns is empty"],
  [{ "web/submodule": null }, "web/submodule is empty"],
  [{ "web/second.yaml": placement("dns") }, "web/second.yaml:1:1: web has a Placement already, at web/placement.yaml"],
  [{ "www/a.yaml": placement("web") }, "www/a.yaml:1:1: a Placement named web is given twice, first at web/placement"],
  [{ "dns.yaml": placement("dns") }, "dns.yaml lies in no subfolder"],
  [{ dns: { to: "gone" } }, "dns is a link that leads nowhere"],
  [{ "web/self": { to: "self" } }, "web/self is a link that leads nowhere"],
  [{ "web/up": { to: ".." } }, "web/up is a link to a folder that it lies in"],
  [{ "web/values.yaml": "kind: DaemonSet\nreplicas: 2\n" }, /^web\/values.yaml:1:1: .*Helm's values/],
  [
    { "web/chart/Chart.yaml": "apiVersion: v2", "web/chart/templates/a.yaml": "{{" },
    /^web\/chart\/Chart.yaml: .*helm template.*$/,
  ],
  [{ "web/kustomization.yaml": "resources: [a.yaml]" }, /^web\/kustomization.yaml:1:1: .*kustomize build/],
  [
    { "web/k.yaml": "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\nmetadata: { name: a }" },
    "kustomize build",
  ],
])("what could be misread is refused (%#)", async ([entries, message]) => {
  expect(await mistakesIn({ ...WEB, ...entries })).toMatch(message);
});

test("the mistakes of all subfolders are reported together", async () => {
  const said = await mistakesIn({
    ...WEB,
    "stray.json": "{}",
    "a/one.yaml": "",
    "a/two.yaml": "a: [",
    "b/placement.yaml": `${placement("b")}  soke: 1\n  adopt: maybe\n`,
  });
  expect(said.split("\n").map((line) => line.split(" ")[0])).toEqual([
    "stray.json",
    "a/one.yaml",
    "a/two.yaml:",
    "b/placement.yaml:9:3:",
    "b/placement.yaml:8:3:",
  ]);
});
