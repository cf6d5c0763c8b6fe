import * as fc from "fast-check";
import { expect, test } from "vitest";
import { logic } from "./logic.ts";
import { scenario, World } from "./world.ts";

const numRuns = Number(process.env.OUTRIGGER_MODEL_RUNS ?? 400);

test("no sequence of slips deletes without an order, loses what is kept, or gets a cluster ahead of its wave", async () => {
  const seen = new Set();
  const property = fc.property(scenario, ({ rollout, steps }) => {
    const world = new World(logic, rollout);
    for (const step of steps) {
      world.perform(step);
      if (world.violations.length > 0) expect(world.violations).toEqual([]);
    }
    world.recover();
    expect(world.violations).toEqual([]);
    const selected = Object.values(world.stored.fleet).filter(({ labels }) => labels.env === "prod");
    expect(world.status).toMatchObject({ phase: "complete", healthy: selected.length, deselected: 0 });
    for (const { id } of selected) expect(world.clusters[id].edit).toBe(world.edits.at(-1));
    for (const event of world.seen) seen.add(event);
  });
  await fc.assert(property, { seed: 1, numRuns });
  expect([...seen]).toEqual(
    expect.arrayContaining([
      "arrived in canary",
      "arrived in rest",
      "dropped",
      "emptied",
      "kept by the order",
      "left alone",
      "undo at once",
      "undo in waves",
      "undone by itself",
      "held back",
      "approve-removal",
      "skip-wave",
    ]),
  );
});

const edit = (...objects) => ["edit", { objects, kept: [] }];
const everywhere = [["runAll"], ["command", "approve"], ["runAll"]];

function after(steps) {
  const world = new World(logic, { maxConcurrent: 5 });
  for (const step of [...everywhere, ...steps]) world.perform(step);
  expect(world.violations).toEqual([]);
  return world.clusters.a.objects;
}

test.for([
  [
    "a restore has made the Worker forget",
    [edit(), ...everywhere, ["backUp"], edit("theirs", "y"), ["runAll"], ["restore"]],
  ],
  [
    "is a copy that a restore has made the Worker forget",
    [edit(), ...everywhere, edit("theirs", "y"), ["backUp"], edit(), ["undo", 3], ["runAll"], ["restore"]],
  ],
  ["has left the history", Array.from({ length: 12 }, () => [edit("theirs", "y"), ["runAll"]]).flat()],
])("undo lets go of what was adopted by a revision that %s", ([, steps]) => {
  const { theirs, y } = after([...steps, ["undo", 1], ["runAll"]]);
  expect([theirs, y]).toEqual([{ foreign: true }, undefined]);
});

test("older storage does not take a cluster from one undone revision back to another", () => {
  const lost = [edit(), ...everywhere, edit("y"), ["backUp"], ["runAll"], ["restore"]];
  const moved = ["enrol", "a", { env: "prod", ring: "rest" }];
  expect(after([...lost, moved, ["undo", 1], ["select", "dev"], ["select", "prod"], ["runAll"]]).y).toBeDefined();
});

test("nor to one that is not meant for it", () => {
  const lost = [edit("y"), ["backUp"], ["runAll"], ["restore"], ["enrol", "a", { env: "dev", ring: "rest" }]];
  expect(after([...lost, ["undo"], ["edit", { objects: [], kept: [], selector: "dev" }], ["runAll"]]).y).toBeDefined();
});

test.for([
  ["before the revision that an undo went back to", [edit("theirs"), ...everywhere, edit("theirs"), ["undo"]]],
  ["after an undo", [edit(), ["undo"], edit("theirs"), ...everywhere]],
  ["by a revision that was undone and put back", [edit("theirs"), ...everywhere, ["undo"], ["undo", 2]]],
])("a revision deletes what it drops, if that was adopted %s", ([, steps]) => {
  expect(after([...steps, edit(), ["runAll"]]).theirs).toBeUndefined();
});
