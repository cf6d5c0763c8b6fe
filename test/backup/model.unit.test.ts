import * as fc from "fast-check";
import { expect, test } from "vitest";
import { afterCommand, whatDiffers } from "../../src/placements/model/changes.ts";
import { afterRestore } from "../../src/placements/model/restore.ts";
import { checkNote, noteFor, withValues } from "../../src/placements/model/terms.ts";
import { logic } from "../placements/model/logic.ts";
import { copyOf, scenario, World } from "../placements/model/world.ts";

const numRuns = Number(process.env.OUTRIGGER_MODEL_RUNS ?? 150);
const MINUTE = 60_000;
const edit = (objects, bad = false) => ["edit", { objects, kept: [], bad }];
const everywhere = [["runAll"], ["command", "approve"], ["runAll"]];

/** A run that the record turns away has not verified anything. */
const verifying = {
  ...logic,
  report: (state, id, report, now) =>
    logic.report(state, id, { ...report, unverified: report.health === "ahead" || undefined }, now),
};

/** Takes a backup between two lists of steps, and restores it a day later. */
function restored(rollout, before, since) {
  const world = new World(verifying, rollout);
  for (const step of [...before, ["backUp"], ...since]) world.perform(step);
  world.now += 24 * 60 * MINUTE;
  const stored = copyOf(world.backup.stored);
  world.stored = { ...stored, hubs: Object.fromEntries(Object.keys(stored.hubs).map((id) => [id, {}])) };
  if (stored.placement) {
    world.commit(afterRestore(stored.placement, { survey: world.survey, kept: [] }, JSON.parse, world.now));
  }
  return world;
}

/** All that happens with nobody at the keyboard. */
function leaveAlone(world) {
  for (const id of Object.keys(world.clusters)) world.perform(["comeBack", id]);
  for (let round = 0; round < 3; round++) for (const step of [["wait", 4 * MINUTE], ["runAll"]]) world.perform(step);
}

const held = ({ clusters }) =>
  Object.fromEntries(
    Object.entries(clusters).map(([id, { edit, objects }]) => [id, [edit?.number, Object.keys(objects).sort()]]),
  );

test("whatever happens before and after a backup, restoring it changes no cluster that the placement had reached", async () => {
  let overruled = 0;
  const property = fc.property(scenario, scenario, (first, second) => {
    const [before, since] = [first, second].map(({ steps }) =>
      steps.slice(0, 30).filter(([name]) => name !== "backUp" && name !== "restore"),
    );
    const world = restored(first.rollout, before, since);
    const members = world.backup.stored.placement?.rollout.members.all() ?? [];
    const reached = members.filter(({ taken }) => taken !== undefined).map(({ id }) => id);
    const expected = held(world);
    world.seen.clear();
    leaveAlone(world);
    for (const id of reached) expect(held(world)[id], id).toEqual(expected[id]);
    if (world.seen.has("left alone")) overruled++;

    world.recover();
    const selected = Object.values(world.stored.fleet).filter(({ labels }) => labels.env === "prod");
    for (const { id } of selected) expect(world.clusters[id].edit, id).toBe(world.edits.at(-1));
  });
  await fc.assert(property, { seed: 1, numRuns });
  expect(overruled).toBeGreaterThan(numRuns / 10);
});

test("a deadline that has passed in the backup undoes nothing", () => {
  const world = new World(verifying, { maxConcurrent: 5, onFailure: "undo" });
  for (const step of [...everywhere, edit(["y"])]) world.perform(step);
  const saved = logic.replace(world.stored.placement, { ...world.member("a"), taken: 2 });
  const later = world.now + 60 * MINUTE;
  expect(logic.status(logic.settle(saved, later), later)).toMatchObject({ revision: 1 });
  const state = logic.settle(afterRestore(saved, { survey: world.survey, kept: [] }, JSON.parse, later), later);
  expect(logic.status(state, later)).toMatchObject({ revision: 2, phase: "paused", failed: 0 });
});

test.for([
  ["had not fetched its order", [edit([])], "a"],
  ["had missed a complete revision", [["leave", "b"], edit([]), ...everywhere], "b"],
])("a cluster that %s drops nothing until the placement is resumed", ([, steps, id]) => {
  const world = restored({ maxConcurrent: 5 }, [...everywhere, ...steps], []);
  leaveAlone(world);
  expect([world.status.phase, held(world)[id][1]]).toEqual(["paused", ["main", "theirs", "x"]]);
  for (const step of [["command", "resume"], ...everywhere]) world.perform(step);
  expect([world.status.phase, held(world)[id][1]]).toEqual(["complete", ["main", "theirs"]]);
});

test("a placement that is merged back does not reach a cluster that has been enrolled since", () => {
  const world = new World(verifying, { maxConcurrent: 5 });
  for (const step of everywhere) world.perform(step);
  world.stored.fleet.e = { id: "e", labels: { env: "prod", ring: "rest" }, enrolledAt: world.now };
  const restoring = { survey: world.survey, kept: ["a", "b", "c"] };
  world.commit(afterRestore(world.stored.placement, restoring, JSON.parse, world.now));
  leaveAlone(world);
  expect([world.status.phase, held(world).e[1]]).toEqual(["paused", ["theirs"]]);
});

test("a rollout that was under way goes on once it is resumed", () => {
  const world = restored({ maxConcurrent: 5 }, [...everywhere, edit(["y"]), ["runAll"]], []);
  leaveAlone(world);
  expect(world.status.phase).toBe("paused");
  for (const step of [["command", "resume"], ...everywhere]) world.perform(step);
  expect(world.status).toMatchObject({ phase: "complete", healthy: 3 });
});

test("labels that are older than the placement's empty no cluster, even with removal: automatic", () => {
  const world = new World(verifying, { maxConcurrent: 5 });
  for (const step of [...everywhere, ["removal", "automatic"]]) world.perform(step);
  world.stored.fleet.b.labels = { env: "dev", ring: "rest" };
  world.commit(afterRestore(world.stored.placement, { survey: world.survey, kept: [] }, JSON.parse, world.now));
  leaveAlone(world);
  expect([world.stateOf("b"), held(world).b[1]]).toEqual(["deselected", ["main", "theirs", "x"]]);
  for (const step of [["command", "approve-removal"], ["runAll"]]) world.perform(step);
  expect(held(world).b[1]).toEqual(["theirs"]);
});

test("a controller that places the same again overrules a cluster that is ahead only after a retry", () => {
  const world = restored({ maxConcurrent: 5 }, everywhere, [edit(["y"]), ...everywhere]);
  leaveAlone(world);
  const state = { ...world.stored.placement, owner: { by: "handler" } };
  const submission = { digest: state.revisions[0].digest };
  expect(whatDiffers(state, submission).content).toBe(false);
  world.stored.placement = afterCommand("web", state, { action: "retry" }, world.now);
  world.perform(["runAll"]);
  expect(whatDiffers(world.stored.placement, submission).content).toBe(true);
});

test("other values than a cluster has had are refused only while the order rests on a backup", async () => {
  const revision = { number: 1, createdAt: 5 };
  const termsWith = async (size, more) =>
    (await withValues({ digest: "d", terms: { orderedAt: 9, keep: [], undone: [], ...more } }, { size })).terms;
  const note = noteFor(await termsWith("large"), "w", revision);
  const backedUp = { restored: { ticket: 9, hadRecord: true } };
  const check = (terms) => () => checkNote(note, terms, "w", revision);
  expect(check(await termsWith("small", backedUp))).toThrow("other values");
  expect(check(await termsWith("large", backedUp))).not.toThrow();
  expect(check(await termsWith("small"))).not.toThrow();
});
