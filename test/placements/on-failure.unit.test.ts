import { expect, test } from "vitest";
import { logic } from "./model/logic.ts";
import { World } from "./model/world.ts";

const GOOD = { objects: ["y"], kept: [] };
const BAD = { ...GOOD, bad: true };
const ROLL_OUT = [["runAll"], ["command", "approve"], ["runAll"]];

/** The model's fleet after these steps. `a` is its canary, and its first revision has yet to reach anybody. */
function after(...steps) {
  const world = new World(logic, { onFailure: "undo" });
  for (const step of steps) world.perform(step);
  return world;
}

function report(world, id, health) {
  const { ticket } = world.member(id);
  world.commit(logic.report(world.stored.placement, id, { ticket, health, message: "it broke" }, world.now));
}

test("a revision that would halt is undone, and the status names the cluster and its message", () => {
  const world = after(...ROLL_OUT, ["edit", GOOD]);
  report(world, "a", "failed");
  expect(world.status).toMatchObject({ revision: 1, setback: { revision: 2, reason: "a failed: it broke" } });
  expect(world.status.message).toContain("Revision 2 was undone, because a failed: it broke");
});

test("with nothing to go back to, it halts", () => {
  expect(after(["edit", BAD], ["runAll"]).status).toMatchObject({ revision: 2, phase: "halted", setback: undefined });
});

test("a failure of the restored revision changes no revision, and `retry` is then about that one", () => {
  const world = after(...ROLL_OUT, ["edit", BAD], ["run", "a"]);
  report(world, "a", "failed");
  world.perform(["command", "retry"]);
  expect(world.status).toMatchObject({ revision: 1, failed: 0, setback: { revision: 2 } });
});

test("a revision that `undo` rolls out in waves halts, and does not bring back the one that was undone", () => {
  const world = after(...ROLL_OUT, ["edit", GOOD], ...ROLL_OUT, ["undo"]);
  report(world, "a", "failed");
  expect(world.status).toMatchObject({ revision: 3, phase: "halted" });
});

test.for([
  ["a cluster that is ahead", [["edit", GOOD]], "a", "ahead", "halted"],
  [
    "a failure after only the selector has changed",
    [
      ["select", "both"],
      ["command", "approve"],
    ],
    "d",
    "failed",
    "halted",
  ],
  ["a failure after completion", [["edit", GOOD], ...ROLL_OUT], "a", "failed", "complete"],
  [
    "a failure during a pause",
    [
      ["edit", GOOD],
      ["run", "a"],
      ["command", "pause"],
    ],
    "a",
    "failed",
    "paused",
  ],
])("%s undoes nothing", ([, steps, id, health, phase]) => {
  const world = after(...ROLL_OUT, ...steps);
  const { revision } = world.status;
  report(world, id, health);
  expect(world.status).toMatchObject({ revision, phase, setback: undefined });
});

test("the same placement is not rolled out again, even after a restart and with a wider selector, until `retry`", () => {
  const world = after(
    ...ROLL_OUT,
    ["edit", { ...BAD, selector: "both" }],
    ["runAll"],
    ["runAll"],
    ["restart"],
    ["applyAgain"],
  );
  expect(world.status).toMatchObject({ revision: 1, total: 3, phase: "complete", setback: { revision: 2 } });
  world.perform(["command", "retry"]);
  expect(world.status).toMatchObject({ revision: 3, total: 4, setback: undefined });
  world.perform(["runAll"]);
  expect(world.status).toMatchObject({ revision: 1, setback: { revision: 3 } });
  expect(world.violations).toEqual([]);
});

test("applying the restored content ends the setback, and makes no revision", () => {
  const world = after(...ROLL_OUT, ["edit", BAD], ["runAll"], ["runAll"], ["select", "prod"]);
  expect(world.status).toMatchObject({ revision: 1, phase: "complete", setback: undefined });
});
