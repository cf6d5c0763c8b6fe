import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { buildModules } from "../../scripts/build.ts";
import { createProgram } from "../../src/cli/program.ts";
import { createRegistry } from "../../src/runtime/declare/registry.ts";
import { createApp } from "../../src/worker/app.ts";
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

/** Each route, with who may call it. */
function routes() {
  return createApp(createRegistry([]), new Map())
    .routes.flatMap(({ method, path, handler: { rule } }) => {
      if (!rule) return [];
      const terms = [rule.audit && `audited as ${rule.audit}`, rule.filtered && "filtered", rule.only?.name];
      return `${method} ${path}  ${[rule.who, ...terms].filter(Boolean).join(", ")}`;
    })
    .sort();
}

test("the public types, commands and routes are those on record", async () => {
  const parts = [...(await declarations()), "# commands", ...usages(createProgram()), "", "# routes", ...routes(), ""];
  await expect(parts.join("\n")).toMatchFileSnapshot("../golden/surface.txt");
});
