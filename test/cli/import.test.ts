import { execFile } from "node:child_process";
import { globSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { build } from "esbuild";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { parseAllDocuments, stringify } from "yaml";
import { findDefinitions } from "../../src/cli/import/definitions.ts";
import { readFiles } from "../../src/cli/import/read-files.ts";
import { loadModules } from "../../src/cli/load-module.ts";
import { Namespace } from "../../src/kinds.ts";
import { messageOf } from "../../src/kube/errors.ts";
import { parseJson, stringifyJson } from "../../src/kube/json.ts";
import { validate } from "../../src/kube/kind.ts";
import { startControlPlane } from "../../src/testing/control-plane.ts";
import { httpClient } from "../kube/http.ts";

const FIXTURE = resolve("test/cli/fixtures/crds.yaml");
/** A folder of other projects' CRDs. Objects of those kinds are taken from `samples` beside it, if that exists. */
const UPSTREAM = process.env.OUTRIGGER_UPSTREAM_CRDS && resolve(process.env.OUTRIGGER_UPSTREAM_CRDS);

const project = mkdtempSync(join(tmpdir(), "outrigger-import-"));
let plane: Awaited<ReturnType<typeof startControlPlane>>;
let api: ReturnType<typeof httpClient>;

function write(name, content) {
  const path = join(project, name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
  return path;
}

function run(command, args, input = ""): Promise<string> {
  return new Promise((done, fail) => {
    const child = execFile(command, args, { cwd: project, maxBuffer: 2 ** 26 }, (error, stdout, stderr) =>
      error ? fail(new Error(stdout + stderr)) : done(stdout),
    );
    child.stdin.end(input);
  });
}

const outrigger = (args, input?) => run(process.execPath, ["cli.mjs", ...args], input);
const read = async (...paths) => findDefinitions(await readFiles(paths));
const typeCheck = (...files) => {
  const compilerOptions = { types: [], noUnusedLocals: true, paths: { outrigger: [resolve("src/index.ts")] } };
  write(
    "tsconfig.json",
    JSON.stringify({
      extends: resolve("tsconfig.json"),
      compilerOptions,
      include: [],
      files: [...files, "node_modules/@cloudflare/workers-types/index.d.ts"],
    }),
  );
  return run(process.execPath, ["node_modules/typescript/bin/tsc", "-p", "."]);
};

beforeAll(async () => {
  symlinkSync(resolve("node_modules"), join(project, "node_modules"));
  write("package.json", '{ "type": "module" }');
  write("tsconfig.json", JSON.stringify({ compilerOptions: { paths: { outrigger: [resolve("src/index.ts")] } } }));
  write(
    "cli.mjs",
    `import { Command } from "commander";
     import { crdsCommand } from "${resolve("src/cli/crds.ts")}";
     import { importCommand } from "${resolve("src/cli/import.ts")}";
     await new Command().addCommand(crdsCommand()).addCommand(importCommand()).parseAsync();`,
  );
  plane = await startControlPlane({ controllerManager: false });
  api = httpClient(plane);
});
afterAll(async () => {
  await api?.close();
  await plane?.stop();
  rmSync(project, { recursive: true, force: true });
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

describe.each([
  { name: "fixture", source: FIXTURE, samples: [resolve("test/cli/fixtures/objects.yaml")] },
  ...(UPSTREAM ? [{ name: "upstream", source: UPSTREAM, samples: globSync(join(UPSTREAM, "../samples/*.yaml")) }] : []),
])("importing the $name CRDs", ({ name, source, samples }) => {
  beforeAll(async () => {
    await outrigger(["import", source, "-o", `${name}/kinds.ts`]);
    await outrigger(["import", source, "--descriptions", "-o", `${name}/described.ts`]);
  });

  test("gives modules that type-check", async () => {
    expect(await typeCheck(`${name}/kinds.ts`, `${name}/described.ts`)).toBe("");
  });

  test("and generating them again gives the same CRDs, as YAML and as JSON", async () => {
    const { items } = parseJson(await outrigger(["crds", "--json", `${name}/described.ts`]));
    const again = await read(write(`${name}/again.yaml`, await outrigger(["crds", `${name}/described.ts`])));
    const byName = (crds, map) => Object.fromEntries(crds.map((crd) => [crd.metadata.name, map(crd)]));
    expect(byName(again, (crd) => crd)).toEqual(byName(items, (crd) => crd));
    // The versions of a CRD come in the order of their exports' names.
    const sorted = (crd) =>
      essence({ spec: { ...crd.spec, versions: crd.spec.versions.toSorted((a, b) => a.name.localeCompare(b.name)) } });
    expect(byName(again, sorted)).toEqual(byName(await read(source), sorted));
  });

  test("the API server takes those CRDs, and both it and the kinds take the samples", async () => {
    const { items } = parseJson(await outrigger(["crds", "--json", `${name}/kinds.ts`]));
    await Promise.all(items.map(api.install));
    const [exports] = await loadModules([join(project, name, "kinds.ts")]);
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

test("imported kinds have exact types", async () => {
  await outrigger(["import", FIXTURE, "-o", "typed/kinds.ts"]);
  write(
    "typed/use.ts",
    `import type { BricksKiln, PotteryKiln, PotteryKilnV1alpha1 } from "./kinds.ts";
     export const right = ({ spec }: PotteryKiln, { bricks }: BricksKiln, old: PotteryKilnV1alpha1):
       ["on" | "off", number, number | bigint, number, string] => [spec.fan, spec.warmUp.rate, spec.serial, bricks, old.metadata.name];
     // @ts-expect-error it may be absent or null
     export const wrong = ({ spec }: PotteryKiln): string | undefined => spec.owner;`,
  );
  expect(await typeCheck("typed/use.ts")).toBe("");
});

test("a bundle that uses one imported kind holds nothing of another", async () => {
  await outrigger(["import", FIXTURE, "-o", "shaken/kinds.ts"]);
  const groupsAndFields = async (name) => {
    const stdin = { contents: `export { ${name} } from "./kinds.ts";`, resolveDir: join(project, "shaken") };
    const { outputFiles } = await build({ stdin, bundle: true, write: false, external: ["outrigger", "zod"] });
    return ["pottery.example.com", "warmUp", "bricks.k8s.io"].filter((word) => outputFiles[0].text.includes(word));
  };
  expect(await groupsAndFields("PotteryKiln")).toEqual(["pottery.example.com", "warmUp"]);
  expect(await groupsAndFields("BricksKiln")).toEqual(["bricks.k8s.io"]);
});

describe("a cluster's CRDs", () => {
  const text = readFileSync(FIXTURE, "utf8").replaceAll("pottery.", "live.").replaceAll("bricks.", "other.");
  const fromCluster = (...names) => outrigger(["import", "--kubeconfig", plane.kubeconfig, ...names]);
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
    // kubectl sorts the keys of every object.
    expect((await outrigger(["import"], listed)).split("\n").sort()).toEqual(module.split("\n").sort());
    expect(module).toContain(".default(9007199254740993n)");
  });

  test("a wrong name or a refusal is explained", async () => {
    await expect(fromCluster("kilns")).rejects.toThrow(/no CRD or group named kilns.*kilns\.live\.example\.com/);
    const kubeconfig = await plane.kubeconfigFor("not-a-token");
    await expect(outrigger(["import", "--kubeconfig", kubeconfig])).rejects.toThrow("rejects the credentials");
  });
});

describe("files as people save them", () => {
  const yaml = readFileSync(FIXTURE, "utf8");
  const utf16 = (text) => Buffer.from(text, "utf16le");
  const bare = ({ apiVersion, kind, ...rest }) => rest;

  test.each(
    Object.entries({
      "a byte order mark and CRLF": () => `\uFEFF${yaml.replaceAll("\n", "\r\n")}`,
      "UTF-16": () => utf16(`\uFEFF${yaml}`),
      "big-endian UTF-16": () => utf16(`\uFEFF${yaml}`).swap16(),
      "joined files and empty documents": () => `---\n---\n\uFEFF${yaml}\n---\n\uFEFF${yaml}---\n`,
      "YAML 1.1 scalars": () => yaml.replaceAll("served: true", "served: yes").replace("maxItems: 50", "maxItems: 062"),
      "null settings": () => yaml.replace("  scope: Cluster", "  scope: Cluster\n  conversion:"),
      "merge keys": () => yaml.replace("coolDown: *ramp", "coolDown: { <<: *ramp }"),
      "a JSON array": (crds) => stringifyJson(crds),
      "JSON objects one after another": (crds) => crds.map(stringifyJson).join("\n"),
      "a List": (crds) => stringify({ apiVersion: "v1", kind: "List", items: crds }, { version: "1.1" }),
      "the API server's own list": (crds) =>
        stringifyJson({ apiVersion: crds[0].apiVersion, kind: "CustomResourceDefinitionList", items: crds.map(bare) }),
    }),
  )("%s", async (_name, save) => {
    const crds = await read(FIXTURE);
    expect(await read(write("saved.txt", save(crds)))).toEqual(crds);
  });

  test("a folder, without its hidden and other files", async () => {
    for (const name of ["README.md", ".git/x.yaml", "node_modules/x.json"]) write(`folder/${name}`, "{ [");
    write("folder/deep/CRDS.YML", yaml);
    expect(await read(join(project, "folder"))).toEqual(await read(FIXTURE));
  });

  test.each([
    ["found no object of kind CustomResourceDefinition in", ""],
    [/bad\.yaml: not valid YAML or JSON: .* at line 2/, "a:\n\tb: 1"],
    ["helm template", `{{- if .Values.crds }}\n${yaml}{{- end }}`],
    [/bad\.yaml: not valid YAML or JSON: .* at line \d+/, yaml.replaceAll("kind: ", "kind:\u00a0")],
    ["UTF-16 with no byte order mark", utf16("kind: List")],
    ["not valid UTF-8 text; save it as UTF-8", Buffer.from(yaml, "latin1")],
    ["multipleOf: expected a number", yaml.replace("multipleOf: 0.5", "multipleOf: half")],
    ["unpack it if it is an archive", Buffer.from([0x1f, 0x8b, 8, 0, 0, 0])],
    ["circular", "&a [*a]"],
    ["only apiextensions.k8s.io/v1", yaml.replace("k8s.io/v1", "k8s.io/v1beta1")],
    [/kilns\.pottery\.example\.com: .*properties\.fan: the value true .* quote it/, yaml.replace('"on"', "on")],
    ["properties.gas: it has no type", yaml.replace("gas: { type: boolean }", "gas: { $ref: '#/gas' }")],
    ["properties.gas: Invalid input", yaml.replace("gas: { type: boolean }", "gas:")],
    ["exactly one needs storage", yaml.replace("storage: false", "storage: true")],
    ["differs between", `${yaml}---\n${yaml.replace("maxItems: 50", "maxItems: 5")}`],
  ])("bad input is explained: %s", async (message, content) => {
    await expect(read(write("bad.yaml", content))).rejects.toThrow(message);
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
    const documents = parseAllDocuments(await outrigger(["crds", "worker.ts", "jar.ts"]));
    expect(documents.map((document) => document.toJS().metadata.name)).toEqual(["jars.example.com"]);
  });

  test("says what is wrong with a module", async () => {
    const failure = (path) => loadModules([path]).catch(messageOf);
    expect(await failure("missing.ts")).toContain("missing.ts is not a file");
    expect(await failure(write("syntax.ts", "\nexport const = 1"))).toContain("syntax.ts:2: ");
    expect(await failure(write("throws.ts", kind.replace('"Jar"', '"jar"')))).toContain("must be a CamelCase word");
    await expect(outrigger(["crds", write("empty.ts", "export {}")])).rejects.toThrow("no kind is exported");
  });
});
