import { globSync, readFileSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { buildModules } from "../../scripts/build.ts";
import { createProgram } from "../../src/cli/program.ts";

/** Kubernetes' and upstream's own types, and the protocol, which has a record of its own. */
const RECORDED_ELSEWHERE = /api-types|controllers\/.*\/kinds?\.d|protocol\//;

async function declarations() {
  const directory = await mkdtemp(join(tmpdir(), "outrigger-surface-"));
  onTestFinished(() => rm(directory, { recursive: true }));
  await buildModules(join(directory, "dist"));
  const entries = Object.values(manifest.exports).filter((path) => path.endsWith(".js"));
  const files = new Set(entries.map((path) => join(path.replace(/\.js$/, ".d.ts"))));
  const texts = [];
  for (const file of files) {
    if (RECORDED_ELSEWHERE.test(file)) continue;
    const text = readFileSync(join(directory, file), "utf8").replace(/^ *\/\*\*[\s\S]*?\*\/\n/gm, "");
    for (const [, path] of text.matchAll(/"(\.[^"]+)\.[jt]s"/g)) files.add(join(dirname(file), `${path}.d.ts`));
    texts.push(`# ${file}\n${text.replace(/^(import .*|export \{\};)\n/gm, "")}`);
  }
  return texts.sort();
}

function usages(command, parent = "") {
  const name = `${parent}${command.name()}`;
  const args = command.registeredArguments.map((one) => (one.required ? ` <${one.name()}>` : ` [${one.name()}]`));
  const flags = command.options.map(({ flags, envVar }) => `  ${flags}${envVar ? ` $${envVar}` : ""}`);
  return [name + args.join(""), ...flags, ...command.commands.flatMap((child) => usages(child, `${name} `))];
}

function routes() {
  const source = globSync("src/worker/**/*.ts").map((file) => readFileSync(file, "utf8"));
  const found = source.join("").matchAll(/\.(get|post|put|patch|delete|all)\(\s*["`](\/[^"`]*)["`]/g);
  return [...found].map(([, method, path]) => `${method.toUpperCase()} ${path}`).sort();
}

test("the public types, commands and routes are those on record", async () => {
  const parts = [...(await declarations()), "# commands", ...usages(createProgram()), "", "# routes", ...routes(), ""];
  await expect(parts.join("\n")).toMatchFileSnapshot("../golden/surface.txt");
});
