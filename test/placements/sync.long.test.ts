// `placement sync`, and tokens that are limited to some clusters.
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { stringify } from "yaml";
import { ConfigMap } from "../../src/kinds.ts";
import { commandLine } from "../support/command-line.ts";
import { applying, at, colourIn, documentOf, map, PROD, placing, startCanaryAndProd } from "./support.ts";

const fleet = await startCanaryAndProd();
afterAll(fleet.stop);
const { canary, prod } = fleet.clusters;
const { placed } = placing(fleet);
const { ok, exits, json, run } = commandLine(fleet.worker);

/** Gives a function that fills the folder with these placements, and gives the arguments that sync it. */
async function folder() {
  const directory = await mkdtemp(join(tmpdir(), "outrigger-sync-"));
  onTestFinished(() => rm(directory, { recursive: true }));
  return async (specs) => {
    await rm(directory, { recursive: true });
    for (const [name, spec] of Object.entries(specs)) {
      await mkdir(join(directory, name), { recursive: true });
      const document = documentOf(name, { clusters: PROD, objects: [map(name)], ...spec });
      await writeFile(join(directory, name, "placement.yaml"), stringify(document));
    }
    return ["placement", "sync", directory];
  };
}
const red = (name) => ({ objects: [map(name, "red")] });
const revisionOf = async (name) => (await fleet.placement(name))?.revision;

test("nothing changes if any file is wrong, and a second sync changes nothing", async () => {
  const fill = await folder();
  const good = { a: { dependsOn: ["b"] }, b: {} };
  await ok(...(await fill(good)), "--wait");
  const again = await json(...(await fill(good)));
  expect(again.placements.map(({ status, changed }) => [status.name, changed])).toEqual([
    ["b", false],
    ["a", false],
  ]);
  for (const [c, mistake] of [
    [{ dependsOn: ["b", "d"] }, /c\/placement.yaml:\d+:\d+: there is no placement named d/],
    [{ dependsOn: ["c"] }, /c\/placement.yaml:\d+:\d+: .* c -> c/],
    [{ health: [{ apiVersion: "v1", kind: "Pod", current: "status.(" }] }, /c\/placement.yaml:\d+:\d+: .*current/],
  ]) {
    expect(await exits(1, ...(await fill({ ...good, b: red("b"), c })))).toMatch(mistake);
  }
  expect(await exits(1, ...(await fill({ a: good.a })), "--prune")).toContain("--prune would delete it");
  expect([await revisionOf("b"), await revisionOf("c")]).toEqual([1, undefined]);
});

test("only what came from this folder is pruned, and only when asked", async () => {
  const [ours, theirs] = [await folder(), await folder()];
  await placed("by-hand", {});
  await placed("joins", {});
  await ok(...(await theirs({ other: {} })));
  await ok(...(await ours({ stays: {}, joins: {}, low: {}, high: { dependsOn: ["low"] } })), "--wait");
  const sync = await ours({ stays: {} });
  expect(await json(...sync)).toMatchObject({ missing: ["high", "joins", "low"], deleted: [] });
  await exits(2, ...sync, "--wait");
  expect(await ok(...sync, "--prune", "--dry-run")).toMatch(/low is missing from .*, and would be deleted/);
  expect(await colourIn(prod, "low")).toBe("blue");
  await ok(...sync, "--prune", "--wait");
  const colours = ["stays", "by-hand", "other", "joins", "low", "high"].map((name) => colourIn(prod, name));
  expect(await Promise.all(colours)).toEqual(["blue", "blue", "blue", undefined, undefined, undefined]);

  const both = await ours({ stays: red("stays"), other: {} });
  expect(await exits(1, ...both)).toMatch(/other was synced from .*--take-over/);
  expect(await revisionOf("stays")).toBe(1);
  await ok(...both, "--take-over");
  expect(await json(...(await theirs({ another: {} })), "--prune")).toMatchObject({ missing: [] });
});

test("a rename hands the objects over", async () => {
  const fill = await folder();
  await ok(...(await fill({ before: { objects: [map("moved")] } })), "--wait");
  const { uid } = (await prod.client.get(ConfigMap, at("moved"))).metadata;
  await ok(...(await fill({ after: { objects: [map("moved")], adopt: true } })), "--prune", "--wait");
  expect((await prod.client.get(ConfigMap, at("moved"))).metadata.uid).toBe(uid);
});

test("the next commit does not bring back what somebody has undone", async () => {
  const fill = await folder();
  await ok(...(await fill({ risky: {} })), "--wait");
  await ok(...(await fill({ risky: red("risky") })), "--wait");
  await ok("placement", "undo", "risky", "--wait");
  const sync = await fill({ risky: red("risky"), unrelated: {} });
  expect(await exits(2, ...sync, "--wait")).toContain("those of revision 2, which was undone");
  expect([await colourIn(prod, "risky"), await colourIn(prod, "unrelated")]).toEqual(["blue", "blue"]);
  await ok("placement", "undo", "risky", "--to", "2", "--wait");
  expect(await ok(...sync)).toContain("risky: unchanged");
});

test("the wait ends when a dependency halts", async () => {
  const fill = await folder();
  const broken = { objects: [{ ...map("broken"), data: { "not a key": "" } }] };
  const { code, stderr } = await run(...(await fill({ broken, needy: { dependsOn: ["broken"] } })), "--wait");
  expect([code, stderr]).toEqual([2, expect.stringContaining("needy goes on once broken does")]);
});

describe("a token that may place in some clusters", async () => {
  const { token } = await json("token", "add", "team", "--allow", "place", "--clusters", "ring=canary");
  const team = commandLine({ url: fleet.worker.url, adminToken: token });
  const ring = { clusters: { matchLabels: { ring: "canary" } } };

  test("selects no other", async () => {
    await placed("shared", {});
    for (const clusters of [{}, PROD, { ids: ["prod"] }, { ids: ["canary", "unknown"] }]) {
      for (const flags of [[], ["--dry-run"]]) {
        expect(await team.exits(1, ...(await applying("own", { clusters })), ...flags)).toContain(
          "covers only ring=canary",
        );
      }
    }
    await team.ok(...(await applying("own", { ...ring, dependsOn: ["shared"] })), "--wait");
    await team.ok(...(await applying("own", { clusters: { ids: ["canary"] } })), "--wait");
    expect([await colourIn(canary, "own"), await colourIn(prod, "own")]).toEqual(["blue", undefined]);
    await team.ok("placement", "delete", "own", "--wait");

    const fill = await folder();
    expect(await team.exits(1, ...(await fill({ fine: ring, wide: {} })))).toMatch(
      /wide\/placement.yaml:1:1: .*covers only/,
    );
    expect(await revisionOf("fine")).toBeUndefined();
  });

  test("has nothing to do with a placement that concerns others, or did", async () => {
    await placed("fleet-wide", {});
    await placed("narrowed", {});
    await placed("narrowed", { ...ring, ...red("narrowed"), removal: "automatic" });
    await placed("visible", ring);
    for (const name of ["fleet-wide", "narrowed"]) {
      const verbs = ["status", "history", "diff", "pause", "resume", "retry", "approve", "undo", "delete"];
      const apply = await applying(name, ring);
      for (const args of [...verbs.map((verb) => ["placement", verb, name]), apply, [...apply, "--dry-run"]]) {
        expect(await team.exits(1, ...args)).toContain("concerns clusters that this token does not cover");
      }
    }
    expect((await team.json("placement", "list")).placements.map(({ name }) => name)).toEqual(["visible"]);
  });
});
