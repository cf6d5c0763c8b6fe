import { spawnSync } from "node:child_process";
import { globSync } from "node:fs";
import { expect, test } from "vitest";
import { SUITES } from "../../scripts/test-full/suites.ts";

const testFull = (args, variables = {}) =>
  spawnSync(process.execPath, ["scripts/test-full.ts", ...args], {
    env: { ...process.env, ...variables },
    encoding: "utf8",
  });
const listed = (...patterns) => testFull(["--list", ...patterns]).stdout.match(/(?<=^ +)\S+/gm);

test("every test file is in a suite, except the one that the package check runs", () => {
  const covered = SUITES.flatMap(({ files = [] }) => files);
  const all = globSync("{test,examples}/**/*.test.ts");
  expect(all.filter((file) => !covered.includes(file))).toEqual(["test/install/package.long.test.ts"]);
  expect(covered.filter((file) => !all.includes(file))).toEqual([]);
});

test("a name picks its suite alone, a part of a path picks files in every suite, and a slip is refused", () => {
  expect(listed("chaos")).toEqual(["chaos"]);
  const file = "test/rules/trust.test.ts";
  expect(listed("rules/trust")).toEqual(["quick", file, "oldest-kubernetes", file]);
  expect(testFull(["chaos", "choas"])).toMatchObject({ status: 1, stderr: expect.stringContaining('"choas" is no') });
});

test("the summary gives each suite's time and result, and a failure does not stop the next suite", () => {
  const { status, stdout } = testFull(["call-graph", "upstream-cases", "--no-such-option"], {
    OUTRIGGER_UPSTREAM: "absent",
  });
  expect(stdout).toMatch(/^quick +\d+ +FAILED\nupstream-cases +0 +skipped: .*absent.* does not exist/m);
  expect(status).toBe(1);
});
