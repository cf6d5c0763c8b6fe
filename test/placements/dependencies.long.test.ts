import { afterAll, expect, onTestFinished, test } from "vitest";
import { ConfigMap } from "../../src/kinds.ts";
import { commandLine } from "../support/command-line.ts";
import { eventually } from "../support/eventually.ts";
import { applying, at, colourIn, map, PROD, startCanaryAndProd } from "./support.ts";

const fleet = await startCanaryAndProd();
afterAll(fleet.stop);
const { canary, prod } = fleet.clusters;
const { ok, exits } = commandLine(fleet.worker);

const place = (name, spec) => fleet.place(name, { clusters: PROD, objects: [map(name)], ...spec });
const placed = (name, spec, phase = "complete") => place(name, spec).then(() => fleet.reaches(name, phase));
const messageIn = async (name, id) => (await fleet.placement(name)).clusters.find((one) => one.id === id).message;
const gated = { waves: [{ matchLabels: { ring: "canary" } }, { approval: true }] };

test("each cluster waits for the dependency's revision, with no deadline, and an undo waits for nothing", async () => {
  const app = (colour) => ({ dependsOn: ["base"], objects: [map("app", colour)], rollout: { deadline: "3s" } });
  await placed("base", {});
  await placed("app", app("blue"));
  await placed("base", { objects: [map("base", "red")], rollout: gated }, "approval");
  await place("app", app("red"));
  const deadline = Date.now() + 3000;
  await eventually(() => colourIn(canary, "app")).toBe("red");
  await eventually(Date.now).toBeGreaterThan(deadline + 500);
  expect(await messageIn("app", "prod")).toBe("it depends on base, which has yet to bring revision 2 here");
  expect([(await fleet.placement("app")).phase, await colourIn(prod, "app")]).toEqual(["progressing", "blue"]);
  await ok("placement", "approve", "base");
  await fleet.reaches("app", "complete");
  expect(await colourIn(prod, "app")).toBe("red");

  await placed("base", { objects: [{ ...map("base"), data: { "not a key": "" } }] }, "halted");
  await ok("placement", "undo", "app", "--wait");
  expect(await colourIn(prod, "app")).toBe("blue");
});

test("a cluster that the dependency does not select is named, and gets nothing", async () => {
  await placed("narrow", { clusters: { ids: ["canary"] } });
  await placed("wide", { dependsOn: ["narrow"], rollout: { deadline: "2s" } }, "halted");
  expect(await messageIn("wide", "prod")).toContain("it depends on narrow, which does not select prod");
  expect([await colourIn(canary, "wide"), await colourIn(prod, "wide")]).toEqual(["blue", undefined]);
  await placed("narrow", {});
  await fleet.reaches("wide", "complete");
});

test("a cycle, an unknown name and the deletion of a dependency are refused", async () => {
  await placed("first", {});
  await placed("second", { dependsOn: ["first"] });
  const cycle = "first -> second -> first";
  expect(await exits(1, ...(await applying("first", { dependsOn: ["second"] })))).toMatch(
    new RegExp(`placement.yaml:1:\\d+: .*${cycle}`),
  );
  const directly = (name, dependsOn) => fleet.place(name, { clusters: {}, objects: [], dependsOn });
  await expect(directly("first", ["second"])).rejects.toThrow(cycle);
  await expect(directly("third", ["frist"])).rejects.toThrow("no placement named frist");
  expect(await exits(1, "placement", "delete", "first")).toContain("second depends on first");
  expect([(await fleet.placement("first")).revision, await fleet.placement("third")]).toEqual([1, undefined]);
  await placed("second", {});
  await ok("placement", "delete", "first", "--wait");
});

test("a dependency is removed last, also by a cluster that returns after both have gone", async () => {
  const finalizer = (finalizers) => prod.client.patch(ConfigMap, at("user"), { metadata: { finalizers } });
  await placed("operator", {});
  await placed("user", { dependsOn: ["operator"] });
  await finalizer(["example.com/clean-up"]);
  await fleet.disconnect("prod");
  onTestFinished(() => prod.restartRelay());
  for (const name of ["user", "operator"]) await ok("placement", "delete", name, "--wait");
  await prod.restartRelay();
  await eventually(async () => (await prod.client.get(ConfigMap, at("user"))).metadata.deletionTimestamp).toBeDefined();
  await prod.reconcile("Placement", { name: "operator" });
  expect(await colourIn(prod, "operator")).toBe("blue");
  await finalizer([]);
  await eventually(() => colourIn(prod, "operator")).toBeUndefined();
});
