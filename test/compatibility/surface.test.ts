import { globSync, readFileSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { buildModules } from "../../scripts/build.ts";
import { createProgram } from "../../src/cli/program.ts";
import { describePublicTypes } from "./public-types.ts";

async function declarations() {
  const directory = await mkdtemp(join(tmpdir(), "outrigger-surface-"));
  onTestFinished(() => rm(directory, { recursive: true }));
  await buildModules(join(directory, "dist"));
  const entryPoints = Object.entries(manifest.exports)
    .filter(([, path]) => path.endsWith(".js"))
    .map(([name, path]) => [join(manifest.name, name), path.replace(/\.js$/, ".d.ts")]);
  return describePublicTypes(directory, Object.fromEntries(entryPoints));
}

function usages(command, parent = "") {
  const name = `${parent}${command.name()}`;
  const args = command.registeredArguments.map((one) => (one.required ? ` <${one.name()}>` : ` [${one.name()}]`));
  const flags = command.options.map(({ flags, envVar }) => `  ${flags}${envVar ? ` $${envVar}` : ""}`);
  return [name + args.join(""), ...flags, ...command.commands.flatMap((child) => usages(child, `${name} `))];
}

function routes() {
  const source = globSync("src/{worker,placements/routes}/**/*.ts").map((file) => readFileSync(file, "utf8"));
  const found = source.join("").matchAll(/\.(get|post|put|patch|delete|all)\(\s*["`](\/[^"`]*)["`]/g);
  return [...found].map(([, method, path]) => `${method.toUpperCase()} ${path}`).sort();
}

test("the public types, commands and routes are those on record", async () => {
  const parts = [...(await declarations()), "# commands", ...usages(createProgram()), "", "# routes", ...routes(), ""];
  await expect(parts.join("\n")).toMatchFileSnapshot("../golden/surface.txt");
});
