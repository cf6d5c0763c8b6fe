import { globSync, readFileSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { build } from "esbuild";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { readFiles } from "../../src/cli/import/read-files.ts";
import { loadModules } from "../../src/cli/project/load-module.ts";
import { Namespace } from "../../src/kinds.ts";
import { messageOf } from "../../src/kube/errors.ts";
import { parseJson } from "../../src/kube/json.ts";
import { validate } from "../../src/kube/kind.ts";
import { startControlPlane } from "../../src/testing/control-plane.ts";
import { httpClient } from "../kube/http.ts";
import { run } from "../project/installed.ts";
import { commandLine } from "../support/command-line.ts";
import { FIXTURE, read, useFolder } from "./folder.ts";

/** A folder of other projects' CRDs. Objects of those kinds are taken from `samples` beside it, if that exists. */
const UPSTREAM = process.env.OUTRIGGER_UPSTREAM_CRDS && resolve(process.env.OUTRIGGER_UPSTREAM_CRDS);

const { at, write } = useFolder();
const { ok: outrigger, exits } = commandLine();
let plane: Awaited<ReturnType<typeof startControlPlane>>;
let api: ReturnType<typeof httpClient>;

const typeCheck = (...files) => {
  const compilerOptions = { types: [], noUnusedLocals: true, paths: { outrigger: [resolve("src/index.ts")] } };
  write(
    "tsconfig.json",
    JSON.stringify({
      extends: resolve("tsconfig.base.json"),
      compilerOptions,
      include: [],
      files: [...files, "node_modules/@cloudflare/workers-types/index.d.ts"],
    }),
  );
  return run(at("."), process.execPath, ["node_modules/typescript/bin/tsc", "-p", "."]);
};

beforeAll(async () => {
  symlinkSync(resolve("node_modules"), at("node_modules"));
  write("package.json", '{ "type": "module" }');
  write("tsconfig.json", JSON.stringify({ compilerOptions: { paths: { outrigger: [resolve("src/index.ts")] } } }));
  plane = await startControlPlane({ controllerManager: false });
  api = httpClient(plane);
});
afterAll(async () => {
  await api?.close();
  await plane?.stop();
});

/** A CRD's spec without the differences that change nothing for a valid object. */
function essence({ spec }) {
  const schema = ({ properties, items, additionalProperties, required = [], ...rest }) => ({
    ...(rest.format === "int32" && { minimum: -(2 ** 31), maximum: 2 ** 31 - 1 }),
    ...rest,
    properties: Object.entries(properties ?? {})
      .map(([name, field]) => [name, schema(field)])
      .sort(),
    items: items && schema(items),
    additionalProperties: additionalProperties && schema(additionalProperties),
    required: required.filter((name) => properties?.[name]?.default === undefined).sort(),
  });
  const versions = spec.versions.map(({ schema: { openAPIV3Schema: root }, ...version }) => {
    const { apiVersion, kind, metadata, ...properties } = root.properties ?? {};
    return { ...version, schema: schema({ ...root, properties }), name: [version.name, metadata?.properties] };
  });
  const names = { singular: spec.names.kind.toLowerCase(), listKind: `${spec.names.kind}List`, ...spec.names };
  return { ...spec, names, versions };
}

const EXACT_TYPES = `import type { BricksKiln, PotteryKiln, PotteryKilnV1alpha1 } from "./kinds.ts";
export const right = ({ spec }: PotteryKiln, { bricks }: BricksKiln, old: PotteryKilnV1alpha1):
  ["on" | "off", number, number | bigint, number, string] => [spec.fan, spec.warmUp.rate, spec.serial, bricks, old.metadata.name];
// @ts-expect-error it may be absent or null
export const wrong = ({ spec }: PotteryKiln): string | undefined => spec.owner;`;

describe.each([
  { name: "fixture", source: FIXTURE, samples: [resolve("test/cli/fixtures/objects.yaml")], use: EXACT_TYPES },
  ...(UPSTREAM ? [{ name: "upstream", source: UPSTREAM, samples: globSync(join(UPSTREAM, "../samples/*.yaml")) }] : []),
])("importing the $name CRDs", ({ name, source, samples, use = "" }) => {
  beforeAll(async () => {
    await outrigger("import", source, "-o", at(`${name}/kinds.ts`));
    await outrigger("import", source, "--descriptions", "-o", at(`${name}/described.ts`));
  });

  test("gives modules that type-check, with exact types", async () => {
    const files = [`${name}/kinds.ts`, `${name}/described.ts`, write(`${name}/use.ts`, use)];
    expect(await typeCheck(...files)).toEqual({ code: 0, output: "" });
  });

  test("and generating them again gives the same CRDs, as YAML and as JSON", async () => {
    const { items } = parseJson(await outrigger("crds", "--json", at(`${name}/described.ts`)));
    const again = await read(write(`${name}/again.yaml`, await outrigger("crds", at(`${name}/described.ts`))));
    const byName = (crds, map) => Object.fromEntries(crds.map((crd) => [crd.metadata.name, map(crd)]));
    expect(byName(again, (crd) => crd)).toEqual(byName(items, (crd) => crd));
    // The versions of a CRD come in the order of their exports' names.
    const sorted = (crd) =>
      essence({ spec: { ...crd.spec, versions: crd.spec.versions.toSorted((a, b) => a.name.localeCompare(b.name)) } });
    expect(byName(again, sorted)).toEqual(byName(await read(source), sorted));
  });

  test("the API server takes those CRDs, and both it and the kinds take the samples", async () => {
    const { items } = parseJson(await outrigger("crds", "--json", at(`${name}/kinds.ts`)));
    await Promise.all(items.map(api.install));
    const [exports] = await loadModules([at(`${name}/kinds.ts`)]);
    const kinds = [Namespace, ...Object.values(exports)];
    for (const object of (await readFiles(samples)).flatMap(({ documents }) => documents)) {
      const kind = kinds.find(({ apiVersion, kind }) => apiVersion === object.apiVersion && kind === object.kind);
      const { code, body } = await api.create(kind, object, "?fieldValidation=Strict");
      expect(code, body.message).toBe(201);
      expect(validate(kind, structuredClone(body))).toEqual(body);
      expect(validate(kind, object).spec).toEqual(kind === Namespace ? undefined : body.spec);
    }
  });
});

test("a bundle that uses one imported kind holds nothing of another", async () => {
  await outrigger("import", FIXTURE, "-o", at("shaken/kinds.ts"));
  const groupsAndFields = async (name) => {
    const stdin = { contents: `export { ${name} } from "./kinds.ts";`, resolveDir: at("shaken") };
    const { outputFiles } = await build({ stdin, bundle: true, write: false, external: ["outrigger", "zod"] });
    return ["pottery.example.com", "warmUp", "bricks.k8s.io"].filter((word) => outputFiles[0].text.includes(word));
  };
  expect(await groupsAndFields("PotteryKiln")).toEqual(["pottery.example.com", "warmUp"]);
  expect(await groupsAndFields("BricksKiln")).toEqual(["bricks.k8s.io"]);
});

describe("a cluster's CRDs", () => {
  const text = readFileSync(FIXTURE, "utf8").replaceAll("pottery.", "live.").replaceAll("bricks.", "other.");
  const fromCluster = (...names) => outrigger("import", "--kubeconfig", plane.kubeconfig, ...names);
  const exported = (source) => source.match(/(?<=group: ")[^"]+/g);

  beforeAll(async () => Promise.all((await read(write("live.yaml", text))).map(api.install)));

  test("are chosen by name or by group, or all taken", async () => {
    expect(exported(await fromCluster("kilnen.other.k8s.io"))).toEqual(["other.k8s.io"]);
    expect(exported(await fromCluster("live.example.com"))).toEqual(["live.example.com", "live.example.com"]);
    expect(exported(await fromCluster())).toEqual(expect.arrayContaining(["other.k8s.io", "live.example.com"]));
  });

  test("give the same module as kubectl's output on standard input", async () => {
    const listed = await plane.kubectl("get", "crds", "kilns.live.example.com", "kilnen.other.k8s.io", "-o", "yaml");
    const module = await fromCluster("live.example.com", "other.k8s.io");
    const piped = run(".", process.execPath, ["bin/outrigger.js", "import"]);
    piped.child.stdin.end(listed);
    // kubectl sorts the keys of every object.
    expect((await piped).output.split("\n").sort()).toEqual(module.split("\n").sort());
    expect(module).toContain(".default(9007199254740993n)");
  });

  test("a wrong name or a refusal is explained", async () => {
    const unknown = await exits(1, "import", "--kubeconfig", plane.kubeconfig, "kilns");
    expect(unknown).toMatch(/no CRD or group named kilns.*kilns\.live\.example\.com/);
    const kubeconfig = await plane.kubeconfigFor("not-a-token");
    expect(await exits(1, "import", "--kubeconfig", kubeconfig)).toContain("rejects the credentials");
  });
});

describe("outrigger crds", () => {
  const kind = `import { defineKind } from "outrigger";
    export const Jar = defineKind({ group: "example.com", version: "v1", kind: "Jar" });`;

  test("loads a Worker's modules, and prints a kind once however often it is exported", async () => {
    write("jar.ts", kind);
    write(
      "worker.ts",
      `import { DurableObject, env } from "cloudflare:workers";
       export class Store extends DurableObject { name = env.NAME; }
       export { Pod } from "${resolve("src/kinds.ts")}";
       export * from "./jar.ts";`,
    );
    const documents = parseAllDocuments(await outrigger("crds", at("worker.ts"), at("jar.ts")));
    expect(documents.map((document) => document.toJS().metadata.name)).toEqual(["jars.example.com"]);
  });

  test("says what is wrong with a module", async () => {
    const failure = (path) => loadModules([path]).catch(messageOf);
    expect(await failure("missing.ts")).toContain("missing.ts is not a file");
    expect(await failure(write("syntax.ts", "\nexport const = 1"))).toContain("syntax.ts:2: ");
    expect(await failure(write("throws.ts", kind.replace('"Jar"', '"jar"')))).toContain("must be a CamelCase word");
    expect(await exits(1, "crds", write("empty.ts", "export {}"))).toContain("no kind is exported");
  });
});
