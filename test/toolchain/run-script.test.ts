import { execFile } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, readdirSync, readFileSync, symlinkSync, utimesSync, writeFileSync } from "node:fs";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { eventually } from "../support/eventually.ts";
import { bareMachine } from "./machine.ts";

const PROVIDE_NODE = `ln -s "${process.execPath}" "$prefix/bin/node"`;

/** A checkout on a machine whose Node is too old. */
function setUp() {
  const machine = bareMachine();
  const { at, program, env } = machine;
  cpSync(new URL("../../scripts/run.sh", import.meta.url), at("repo/scripts/run.sh"));
  writeFileSync(at("repo/package-lock.json"), "{}");
  writeFileSync(at("repo/scripts/bundle-dashboard.js"), `require("fs").appendFileSync("${at("bundles")}", "made\\n");`);
  writeFileSync(at("repo/main.ts"), "const args: string[] = process.argv.slice(2); console.log(args.join('|'));");
  program("bin/node", `[ "$1" = --version ] && echo v20.0.0`);
  program(
    "bin/npm",
    `echo "$1" >>"${at("npm-calls")}"; echo noise; mkdir -p node_modules; touch node_modules/.package-lock.json`,
  );
  const run = (...args) => promisify(execFile)("/bin/sh", [at("repo/scripts/run.sh"), ...args], { env });
  const calls = (name) => (existsSync(at(name)) ? readFileSync(at(name), "utf8").trim().split("\n") : []);
  return { ...machine, run, calls };
}

test("concurrent runs fetch Node and dependencies once, and print only the script's output", async () => {
  const { run, conda, calls } = setUp();
  conda("micromamba", PROVIDE_NODE);
  const results = await Promise.all([run("main.ts", "a b", "c"), run("main.ts", "d")]);
  expect(results.map(({ stdout }) => stdout)).toEqual(["a b|c\n", "d\n"]);
  expect(calls("conda-calls")).toHaveLength(1);
  expect(calls("npm-calls")).toEqual(["ci"]);
  expect(calls("bundles")).toEqual(["made", "made"]);
});

test("a newer lockfile installs again", async () => {
  const { run, at, conda, calls } = setUp();
  conda("conda", PROVIDE_NODE);
  await run("main.ts");
  utimesSync(at("repo/node_modules/.package-lock.json"), 1, 1);
  await run("main.ts");
  expect(calls("npm-calls")).toEqual(["ci", "ci"]);
});

test("a linked node_modules is left alone, and its commands replace the shell", async () => {
  const { run, at, conda, calls, program } = setUp();
  conda("mamba", PROVIDE_NODE);
  program("shared/.bin/tool", `echo $$ "$(node --version)" $WRANGLER_SEND_METRICS $CLOUDFLARE_CF_FETCH_ENABLED "$1"`);
  symlinkSync(at("shared"), at("repo/node_modules"));
  const running = run("tool", "x");
  expect((await running).stdout).toBe(`${running.child.pid} ${process.version} false false x\n`);
  expect(calls("npm-calls")).toEqual([]);
  await expect(run("absent")).rejects.toThrow("absent is neither a file");
});

test("with no way to fetch Node, the error says what to install", async () => {
  await expect(setUp().run("main.ts")).rejects.toThrow(/found: v20.0.0.*Install Node 22.19 or later/);
});

test("a signal ends the installer, and its half-made install is not used", async () => {
  const { run, at, conda, calls } = setUp();
  conda("micromamba", `${PROVIDE_NODE}; echo $$ >"${at("installer")}"; exec sleep 600`);
  const running = run("main.ts");
  running.catch(() => {});
  await eventually(() => calls("installer")[0]).toMatch(/^\d+$/);
  running.child.kill("SIGINT");
  await once(running.child, "close");
  expect(() => process.kill(Number(calls("installer")[0]), 0)).toThrow("ESRCH");
  expect(readdirSync(at("cache/outrigger")).filter((name) => name.endsWith(".lock"))).toEqual([]);

  conda("micromamba", PROVIDE_NODE);
  await run("main.ts");
  expect(calls("conda-calls")).toHaveLength(2);
});
