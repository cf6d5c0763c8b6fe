import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { createRegistry } from "../../src/runtime/declare/registry.ts";
import { createApp } from "../../src/worker/app.ts";

const [, prefix] = /^http\.host eq "\S+" and starts_with\(http\.request\.uri\.path, "(\S+)"\)\n```/m.exec(
  readFileSync("docs/installing.md", "utf8"),
);
const routes = createApp(createRegistry([]), new Map()).routes.filter(({ handler }) => handler.rule);
const { skipped, inspected } = Object.groupBy(routes, ({ path }) =>
  path.startsWith(prefix) ? "skipped" : "inspected",
);

test("the documented skip rule leaves the WAF no route that is sent a user's text", () => {
  const takingText = inspected.filter(
    ({ method, path }) => path.includes(":") || ["POST", "PUT", "PATCH"].includes(method),
  );
  // The sign-in holds a token and nothing else.
  expect(takingText.map(({ path }) => path)).toEqual(["/dashboard/session"]);
});

test("it exempts no route that is open to anybody", () => {
  expect(skipped.filter(({ handler }) => handler.rule.who === "anybody")).toEqual([]);
});
