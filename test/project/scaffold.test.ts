import { mkdir, readdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { build } from "esbuild";
import { afterAll, describe, expect, test } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { originOf } from "../../src/cli/project/origin.ts";
import { commandLine } from "../support/command-line.ts";
import { installedProject, ROOT, run } from "./installed.ts";

const project = await installedProject();
afterAll(project.remove);
const read = (...path) => readFile(join(...path), "utf8");

describe("a new project", () => {
  test("prints its CRD", async () => {
    expect((await project.outrigger("crds", "src/greeting.ts")).output).toContain("name: greetings.example.com");
  });

  test("has the bindings and the date of our own wrangler.toml", async () => {
    const settings = (text) => text.split("\n").filter((line) => !/^(#|name = "(hello|outrigger)")/.test(line));
    const own = await read(project.directory, "wrangler.toml");
    expect(own).toMatch(/^name = "hello"$/m);
    // The package holds the dashboard ready built.
    expect(settings(own)).toEqual(settings((await read(ROOT, "wrangler.toml")).replace(/\[build\]\n.*\n\n/, "")));
  });

  test("bundles only what it imports", async () => {
    const { metafile, outputFiles } = await build({
      bundle: true,
      write: false,
      format: "esm",
      conditions: ["workerd"],
      external: ["cloudflare:*"],
      absWorkingDir: project.directory,
      entryPoints: ["worker.ts"],
      metafile: true,
    });
    const inputs = Object.entries(Object.values(metafile.outputs)[0].inputs);
    const kept = inputs.filter(([, { bytesInOutput }]) => bytesInOutput > 0).map(([path]) => path);
    expect(kept).toContain("node_modules/outrigger/dist/durable-objects/reconciler/reconciler.js");
    const unwanted = /dist\/src\/(controllers|relay|cli|testing|kube\/crd|runtime\/guard)|locales\/(?!en\.)/;
    expect(kept.filter((path) => unwanted.test(path))).toEqual([]);
    expect(outputFiles[0].text).toContain('"configmaps"');
    expect(outputFiles[0].text).not.toContain('"statefulsets"');
  });
});

describe("the package", () => {
  test("exports each controller, and Node can import every entry", async () => {
    // The folder go/ holds what two of them share.
    const folders = (await readdir(join(ROOT, "src/controllers"))).filter((name) => name !== "go");
    const controllers = folders.map((name) => `./controllers/${name}`);
    expect(Object.keys(manifest.exports)).toEqual(expect.arrayContaining(controllers));
    const entries = Object.keys(manifest.exports).filter((path) => path !== "./package.json");
    const script = entries.map((path) => `await import("outrigger${path.slice(1)}");`).join("");
    expect(await run(project.directory, process.execPath, ["--input-type=module", "-e", script])).toEqual({
      code: 0,
      output: "",
    });
  });

  test("leaves internal members out of its types", async () => {
    const types = await read(project.installed, "dist/src/testing/environment.d.ts");
    expect(types).toContain("settle(");
    expect(types).not.toContain("relayOptions");
  });
});

describe("init", () => {
  test("overwrites nothing, and writes nothing if it would have to", async () => {
    const directory = join(project.parent, "used");
    await mkdir(directory);
    await writeFile(join(directory, "worker.ts"), "mine");
    expect(await commandLine().exits(1, "init", directory)).toContain("already has worker.ts");
    expect(await readdir(directory)).toEqual(["worker.ts"]);
  });

  test("from a checkout, depends on that folder, and makes a valid name", async () => {
    const { output } = await run(project.parent, process.execPath, [join(ROOT, "bin/outrigger.js"), "init", "My Op_2"]);
    expect(output).toContain("cd -- 'My Op_2'");
    expect(JSON.parse(await read(project.parent, "My Op_2/package.json"))).toMatchObject({
      name: "my-op-2",
      dependencies: { outrigger: `file:${ROOT}`, zod: manifest.peerDependencies.zod },
    });
    expect(await read(project.parent, "My Op_2/.npmrc")).toContain("install-links=true");
    expect(await read(project.parent, "My Op_2/.gitignore")).toContain(".dev.vars");
  });

  test("depends on what npm installed this copy from", async () => {
    const modules = join(project.parent, "host/node_modules");
    const root = join(modules, "outrigger");
    await mkdir(root, { recursive: true });
    await writeFile(join(project.parent, "o.tgz"), "");
    const from = async (resolved) => {
      const lock = { packages: { "node_modules/outrigger": { resolved } } };
      await writeFile(join(modules, ".package-lock.json"), JSON.stringify(lock));
      return originOf(root);
    };
    const git = "git+ssh://git@example.com/outrigger.git#0123abc";
    expect(await from(git)).toEqual({ spec: git, folder: false });
    expect(await from("file:../o.tgz")).toEqual({ spec: `file:${project.parent}/o.tgz`, folder: false });
    expect(await from("file:../moved.tgz")).toEqual({ spec: `file:${root}`, folder: true });
  });
});
