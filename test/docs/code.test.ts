import { globSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { loadModules } from "../../src/cli/project/load-module.ts";
import { installedProject, ROOT } from "../project/installed.ts";
import { MISTAKES, moduleWith } from "./mistakes.ts";

const read = (path) => readFileSync(join(ROOT, path), "utf8");
const find = (...patterns) => globSync(patterns, { cwd: ROOT }).sort();

/** Without indentation, and without the folders of relative imports, which differ between our tree and a user's. */
const plain = (code) => `\n${code.replace(/^ +/gm, "").replace(/from "\.[^"]*\//g, 'from "')}`;
const sources = find("{examples,templates,src,test}/**/*.ts", "worker.ts").map((path) => plain(read(path)));

const blocks = find("*.md", "docs/**/*.md").flatMap((page) => {
  const text = read(page);
  return [...text.matchAll(/^ *```(?:ts|typescript)\n([\s\S]*?)^ *```/gm)].map(({ 1: code, index }) => {
    const place = `${page}:${text.slice(0, index).split("\n").length}`;
    return { place, code, file: `src/${place.replace(/\W/g, "-")}.ts` };
  });
});
const modules = blocks.filter(({ code }) => !sources.some((source) => source.includes(plain(code))));
const mistakes = Object.entries(MISTAKES).map(([name, [options, message]], i) => ({
  ...{ name, message },
  code: moduleWith(options),
  file: `src/mistake-${i}.ts`,
}));

// One run of the compiler, in a new project on the built package, serves every test here.
const project = await installedProject();
afterAll(project.remove);
for (const { file, code } of [...modules, ...mistakes]) writeFileSync(join(project.directory, file), code);
const errors = (await project.tool("tsc", "--pretty", "false")).output.split(/\n(?! )/).filter(Boolean);
const errorsIn = (file) => errors.filter((error) => error.startsWith(`${file}(`));

test("a new project has no type error of its own", () => {
  const added = new Set([...modules, ...mistakes].flatMap(({ file }) => errorsIn(file)));
  expect(errors.filter((error) => !added.has(error))).toEqual([]);
});

describe("a block of code in the docs that is no excerpt of a tested file", () => {
  test.for(modules.map((block) => [block.place, block]))("compiles and loads: %s", async ([, { file, code }]) => {
    expect(errorsIn(file)).toEqual([]);
    // Loading a test would run it, outside any test runner.
    if (!code.includes('"outrigger/testing"')) await loadModules([join(project.directory, file)]);
  });
});

describe("the compiler gives one short error for", () => {
  test.for(mistakes)("$name", ({ file, message }) => {
    const [error, ...more] = errorsIn(file);
    expect(error).toMatch(message);
    expect(error.length, error).toBeLessThan(600);
    expect(more).toEqual([]);
  });
});
