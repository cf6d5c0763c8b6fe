import { expect, test } from "vitest";
import { hookStates } from "../../../src/placements/controller/inspect.ts";

const job = (name, hook, weight = 0) => ({
  apiVersion: "batch/v1",
  kind: "Job",
  metadata: { name, annotations: { "helm.sh/hook": hook, "helm.sh/hook-weight": `${weight}` } },
});
const HOOKS = [
  job("smoke", "test"),
  job("announce", "post-install,post-upgrade"),
  job("migrate", "pre-upgrade", 2),
  job("save", "pre-upgrade", 1),
  job("seed", "pre-install"),
];

function statesAt(progress, tests = true) {
  const whole = { revision: "1", change: "upgrade", run: "a", next: 0, ...progress };
  return hookStates(whole, HOOKS, tests, "shop").map(({ name, state }) => `${name} ${state}`);
}

test.each([
  [{ stage: "pre", next: 1, started: {} }, "save healthy, migrate progressing, announce pending, smoke pending"],
  [{ stage: "pre", passed: 1 }, "save healthy, migrate pending, announce pending, smoke pending"],
  [{ stage: "post", failure: { message: "" } }, "save healthy, migrate healthy, announce failed, smoke pending"],
  [{ stage: "done", change: "install" }, "seed healthy, announce healthy, smoke healthy"],
])("at %j the hooks stand so: %s", (progress, expected) => {
  expect(statesAt(progress).join(", ")).toBe(expected);
});

test("tests are left out where they do not run", () => {
  expect(statesAt({ stage: "done" }, false)).toEqual(["save healthy", "migrate healthy", "announce healthy"]);
});
