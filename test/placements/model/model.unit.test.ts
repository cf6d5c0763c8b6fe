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
