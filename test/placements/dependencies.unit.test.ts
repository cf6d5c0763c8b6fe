import { describe, expect, test } from "vitest";
import { inDependencyOrder } from "../../src/placements/command/dependencies.ts";
import { repositoryAt } from "../../src/placements/command/git.ts";
import { unmetAmong, verdictWhile, verdictWhileNeeded } from "../../src/placements/controller/waiting.ts";
import { awaitedBy, dependencyMistake, holdIn, unmetIn } from "../../src/placements/model/dependencies.ts";
import { withReport } from "../../src/placements/model/rollout.ts";
import { Roster } from "../../src/placements/model/roster.ts";
import { Simulation } from "./simulation.ts";

const MINUTE = 60_000;
const revisions = [1, 2, 3].map((revision) => ({ revision, createdAt: revision * 10, dependsOn: { base: 1 } }));

test.for([
  [{ revision: 3, health: "healthy" }, 30, undefined],
  [{ revision: 2, health: "healthy" }, 20, undefined],
  [{ revision: 1, health: "healthy" }, 20, "coming"],
  [{ revision: undefined, health: "progressing" }, 10, "coming"],
  [{ revision: 3, health: "progressing" }, 30, "coming"],
  [{ revision: 3, health: "failed" }, 30, "failed"],
  [{ revision: 3, health: "healthy", selected: false }, 30, "absent"],
])("a dependency with %j, for a revision that needs that of %d: %s", ([member, since, as]) => {
  const state = {
    revisions,
    rollout: { current: 3, undone: [], members: Roster.of([{ id: "a", selected: true, ...member }]) },
  };
  expect(unmetIn({ name: "base", state }, "a", { since })?.as).toBe(as);
});

test("the undone revision of a dependency holds back only a revision that has not completed, until another follows", () => {
  function after(undone, current, proven, restores) {
    const members = Roster.of([{ id: "a", selected: true, revision: current, health: "healthy" }]);
    const rollout = { current, members, undone: [{ revision: undone, createdAt: undone * 10 }] };
    const state = { revisions: revisions.map((one) => ({ ...one, restores })), rollout };
    return unmetIn({ name: "base", state }, "a", { since: undone * 10, proven })?.as;
  }
  expect([after(2, 1, false), after(2, 3, false, 1)]).toEqual(["absent", "absent"]);
  expect([after(2, 1, true), after(2, 3, false)]).toEqual([undefined, undefined]);
});

test.for([
  [{ removeAt: 1 }, {}, "progressing"],
  [{ removeAt: 1, health: "failed" }, {}, "failed"],
  [{}, {}, "failed"],
  [{ selected: true }, { current: 3 }, "failed"],
  [{ selected: true }, {}, "progressing"],
  [{ selected: true }, { halted: true }, "failed"],
])("a removal that waits for a dependent with %j and %j is %s", ([member, { current = 4, halted }, health]) => {
  const state = { revisions, rollout: { current, members: Roster.of([{ id: "a", ...member }]) } };
  const holds = [holdIn({ name: "app", state, halted }, "a", "base")];
  expect(verdictWhileNeeded(holds, 1000)).toMatchObject({ health: "progressing", held: true });
  expect(verdictWhileNeeded(holds, MINUTE)).toMatchObject({ health, held: true });
});

test("a cycle that an undo has brought back is named in the cluster that meets it", async () => {
  const graph = { b: ["d", "c"], c: ["b", "a"], d: [] };
  const host = { unmet: async ({ name }) => ({ as: "coming", needs: graph[name].map((name) => ({ name })) }) };
  expect(await unmetAmong(host, "a", [{ name: "b" }], MINUTE)).toEqual([
    { as: "absent", message: "these wait for each other: a -> b -> c -> a" },
  ]);
  graph.c = ["b"];
  expect(await unmetAmong(host, "a", [{ name: "b" }], MINUTE)).toMatchObject([{ as: "coming" }]);
});

test("only a step forward waits", () => {
  const copy = { ...revisions[0], revision: 4, createdAt: 40, restores: 1 };
  const waits = (taken, revision) => awaitedBy({ revisions: [...revisions, copy] }, { taken, revision }) !== undefined;
  expect([waits(undefined, 1), waits(1, 2), waits(undefined, 4)]).toEqual([true, true, true]);
  expect([waits(2, 2), waits(3, 1), waits(3, 4)]).toEqual([false, false, false]);
});

test("a cluster that a dependency does not select fails, once that has had time to hear of it", () => {
  const unmet = [{ as: "coming" }, { as: "absent", message: "why" }];
  expect(verdictWhile(unmet, 1000)).toEqual({ health: "progressing", message: "why" });
  expect(verdictWhile(unmet, MINUTE)).toEqual({ health: "failed", message: "why" });
});

describe("a cluster that is held", () => {
  function held() {
    const run = new Simulation({ deadline: "10m" }, { a: {}, b: {} });
    run.healthy("b");
    const report = (more) =>
      run.change((rollout) =>
        withReport(rollout, "a", { ticket: run.member("a").ticket, health: "progressing", ...more }, run.now),
      );
    report({ held: true });
    return { run, report };
  }

  test("has no deadline until the wait is over, and is seldom asked after", () => {
    const { run, report } = held();
    run.sent = [];
    run.wait(60 * MINUTE);
    expect([run.states.a, run.sent.length]).toEqual(["progressing", 6]);
    report({});
    run.wait(9 * MINUTE);
    expect(run.states.a).toBe("progressing");
    run.wait(MINUTE);
    expect(run.states.a).toBe("failed");
  });

  test("holds up nothing once it has gone away", () => {
    const { run } = held();
    run.away.add("a");
    run.wait(10 * MINUTE);
    expect(run.phase).toBe("complete");
  });
});

test("a cycle is named, and so is what is unknown", () => {
  const graph = { a: ["b"], b: ["d", "c"], c: ["web"], d: [] };
  const mistake = (dependency) => dependencyMistake("web", dependency, (name) => graph[name]);
  expect(["a", "web", "e", "d"].map(mistake)).toEqual([
    "these would wait for each other: web -> a -> b -> c -> web",
    "these would wait for each other: web -> web",
    "there is no placement named e; apply that first",
    undefined,
  ]);
});

test("dependencies come first, and the rest keep their order", () => {
  const graph = { a: ["c", "elsewhere"], b: [], c: ["d"], d: [] };
  expect(inDependencyOrder(Object.keys(graph), (name) => [name, graph[name]])).toEqual(["d", "c", "a", "b"]);
});

test.for([
  "git@example.com:Acme/platform.git",
  "ssh://git@example.com:2222/acme/platform.git",
  "https://ci-token:hunter2@example.com/acme/platform.git",
  "https://example.com/acme/platform/",
])("a clone from %s is known as the same repository", (address) => {
  expect(repositoryAt(address)).toBe("example.com/acme/platform");
});
