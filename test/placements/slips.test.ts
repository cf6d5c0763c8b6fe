// Ordinary slips, made as a person makes them, on real API servers.

import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { ConfigMap, Lease, Secret } from "../../src/kinds.ts";
import { Widget } from "../fixtures/kinds.ts";
import { scrape } from "../fleet/support.ts";
import { commandLine } from "../support/command-line.ts";
import { eventually } from "../support/eventually.ts";
import { applying, applyingText, at, colourIn, map, PROD, placing, startCanaryAndProd } from "./support.ts";

// `canary` holds the owners, and has the garbage collector that orphans them.
const fleet = await startCanaryAndProd({ collectsGarbage: true });
afterAll(fleet.stop);
const { canary, prod } = fleet.clusters;
const { placed, remove } = placing(fleet);
const { admin } = fleet.worker;
const { run, ok, exits } = commandLine(fleet.worker);

const waves = [{ matchLabels: { ring: "canary" } }];
const invalid = { ...map("invalid"), data: { "not a key": "" } };

/** What a command that follows a rollout gives as its reason for giving up. */
async function givesUp(...args) {
  const { code, stdout, stderr } = await run(...args, "--wait");
  expect(code, stdout + stderr).toBe(2);
  return stdout + stderr;
}

async function settledColour(cluster, name) {
  await cluster.settle();
  return colourIn(cluster, name);
}

test("a bad revision halts in the canary with the API server's reason, and is undone", async () => {
  onTestFinished(() => remove("cli"));
  const withData = (data) =>
    applyingText(`apiVersion: outrigger.dev/v1
kind: Placement
metadata: { name: cli }
spec:
  clusters: { matchLabels: { env: prod } }
  rollout: { waves: [{ name: canary, matchLabels: { ring: canary } }] }
  substitute: true
  patches: [{ clusters: { ids: [prod] }, target: { kind: ConfigMap }, patch: { data: { patched: "yes" } } }]
---
{ apiVersion: v1, kind: ConfigMap, metadata: { namespace: default, name: cli }, data: ${data} }
`);
  const good = await withData(`{ colour: "blue in $\{cluster.id}" }`);
  expect(await ok(...good, "--wait")).toContain("cli: revision 1, complete, 2 of 2 healthy");
  expect((await prod.client.get(ConfigMap, at("cli"))).data).toEqual({ colour: "blue in prod", patched: "yes" });

  const bad = await withData('{ colour: red, "not a key": x }');
  expect(await exits(2, ...bad, "--dry-run")).toContain('data.colour: "blue in prod" -> "red"');
  await givesUp(...bad);
  expect(await exits(2, "placement", "status", "cli")).toMatch(
    /canary +canary +2 +failed +ConfigMap default\/cli: .*a valid config key/,
  );
  expect(await scrape(fleet.worker)).toContain('outrigger_placement_halted{placement="cli"} 1');
  expect([await colourIn(canary, "cli"), await colourIn(prod, "cli")]).toEqual(["blue in canary", "blue in prod"]);
  expect(await ok("placement", "undo", "cli", "--wait")).toContain("cli: revision 1, complete");
  expect(await ok("placement", "history", "cli")).toMatch(/^1 .* current, was healthy everywhere\n2 /m);
  expect(await ok("placement", "delete", "cli", "--wait")).toContain("cli is deleted.");
});

test("a typo in the selector empties no cluster until that is confirmed, and says so everywhere", async () => {
  for (const colour of ["red", "blue"]) await placed("typo", { objects: [map("typo", colour)] });
  const apply = await applying("typo", { clusters: { env: "prd" } });
  expect(await ok(...apply, "--dry-run")).toContain("Leaving: canary, prod (they keep their objects");
  expect(await givesUp(...apply)).toContain("still holding its objects: canary, prod");
  expect(await exits(2, "placement", "status", "typo")).toMatch(/prod +1 +2 +deselected +it no longer matches/);
  expect(await scrape(fleet.worker)).toContain('outrigger_placement_clusters{placement="typo",state="deselected"} 2');
  expect(await exits(1, "placement", "undo", "typo")).toContain("only the selector of typo has changed");
  expect((await prod.reconcile("Placement", { name: "typo" })).writeCount).toBe(0);
  expect([await settledColour(canary, "typo"), await settledColour(prod, "typo")]).toEqual(["blue", "blue"]);

  await ok("placement", "approve", "typo", "--removal", "--cluster", "prod");
  await eventually(() => settledColour(prod, "typo")).toBeUndefined();
  expect(await settledColour(canary, "typo")).toBe("blue");
  await ok("placement", "approve", "typo", "--removal", "--wait");
  expect(await settledColour(canary, "typo")).toBeUndefined();
});

test("taking the failed canary away, or applying a new revision without it, gets nothing past its wave", async () => {
  const relabel = (labels) => admin("PATCH", "/v1/clusters/canary", { labels });
  onTestFinished(() => relabel(PROD));
  const rollout = { waves };
  await placed("drained", { rollout });
  await placed("drained", { rollout, objects: [map("drained", "bad"), invalid] }, "halted");
  await relabel({ env: "broken" });
  await eventually(() => fleet.placement("drained")).toMatchObject({ deselected: 1 });
  expect(await exits(2, "placement", "status", "drained")).toContain("canary failed before being relabelled");
  const next = await applying("drained", { rollout, objects: [map("drained", "untried")] });
  expect(await givesUp(...next)).toContain("Wave 1 has lost its clusters");
  expect(await settledColour(prod, "drained")).toBe("blue");
  await ok("placement", "approve", "drained", "--skip-wave");
  await eventually(() => settledColour(prod, "drained")).toBe("untried");
});

test("a wider selector halts in a new cluster that fails, and `retry` goes on once that is mended", async () => {
  await prod.apply([map("wider", "theirs")]);
  await placed("wider", { clusters: { ids: ["canary"] }, rollout: { waves } });
  expect(await givesUp(...(await applying("wider", { rollout: { waves } })))).toContain("halted");
  const tolerant = await applying("wider", { rollout: { waves, maxFailures: 1 } });
  expect(await givesUp(...tolerant)).toContain("A newly selected cluster has failed");
  await prod.client.delete(ConfigMap, at("wider"));
  expect(await ok("placement", "retry", "wider", "--wait")).toContain("2 of 2 healthy");
});

test("a cluster that an edit adds gets no earlier revision, not even through undo", async () => {
  const rollout = { waves: [...waves, { approval: true }] };
  await placed("partner", { clusters: { ids: ["canary"] }, rollout, objects: [map("partner", "private")] });
  await placed("partner", { rollout, objects: [map("partner", "shared")] }, "approval");
  expect(await settledColour(prod, "partner")).toBeUndefined();
  await ok("placement", "approve", "partner", "--wait");
  expect(await ok("placement", "undo", "partner")).toContain("still holding its objects: prod");
  await fleet.reaches("partner", "approval");
  await givesUp("placement", "approve", "partner");
  expect([await settledColour(canary, "partner"), await settledColour(prod, "partner")]).toEqual(["private", "shared"]);
});

test("undo says where it goes, and never goes to a revision that was undone unless it is told to", async () => {
  for (const colour of ["good", "bad", "worse"]) await placed("twice", { objects: [map("twice", colour)] });
  const undo = (...flags) => ok("placement", "undo", "twice", "--wait", ...flags);
  expect(await undo()).toContain("twice goes back to revision 2, in waves, as revision 4.");
  expect(await undo()).toContain("goes back to revision 1");
  expect(await settledColour(prod, "twice")).toBe("good");
  expect(await exits(1, "placement", "undo", "twice")).toContain("name one with --to");
  expect(await exits(1, "placement", "undo", "twice", "--to", "9")).toContain("has no revision 9");
  await undo("--to", "3");
  expect(await settledColour(prod, "twice")).toBe("worse");
});

test("undo deletes what the revision made, and not what it adopted", async () => {
  await prod.client.create(Secret, { metadata: at("theirs"), stringData: { word: "only copy" } });
  const spec = { clusters: { ids: ["prod"] }, adopt: true };
  await placed("adopter", spec);
  const labelled = { apiVersion: "v1", kind: "Secret", metadata: { ...at("theirs"), labels: { team: "shop" } } };
  await placed("adopter", { ...spec, objects: [map("adopter"), map("made"), labelled, invalid] }, "halted");
  expect(await ok("placement", "undo", "adopter", "--wait")).toContain("revision 1, in every cluster at once");
  expect(await settledColour(prod, "made")).toBeUndefined();
  expect((await prod.client.get(Secret, at("theirs"))).data).toEqual({ word: btoa("only copy") });
});

test("a rename and a move keep their objects in the clusters that the new placement's waves have yet to reach", async () => {
  const uids = () =>
    Promise.all(["renamed", "moved"].map(async (name) => (await prod.client.get(ConfigMap, at(name)))?.metadata.uid));
  await placed("old-name", { objects: [map("renamed"), map("moved"), map("unwanted")] });
  const before = await uids();
  const heir = { adopt: true, rollout: { waves: [...waves, { approval: true }] } };
  await placed("new-name", { ...heir, objects: [map("renamed", "green")] }, "halted");
  await placed("other", { ...heir, objects: [map("moved", "green")] }, "halted");
  await placed("old-name", { objects: [map("renamed"), map("unwanted")] });
  await ok("placement", "delete", "old-name", "--wait");
  expect([await settledColour(prod, "renamed"), await settledColour(prod, "unwanted")]).toEqual(["blue", undefined]);

  for (const name of ["new-name", "other"]) {
    await fleet.reaches(name, "approval");
    await ok("placement", "approve", name, "--wait");
  }
  expect([await uids(), await settledColour(prod, "moved")]).toEqual([before, "green"]);
  await ok("placement", "delete", "other", "--wait");
  expect([await settledColour(canary, "moved"), await settledColour(prod, "moved")]).toEqual([undefined, undefined]);
});

test("a cluster that was away keeps what the revisions that it skipped said to keep", async () => {
  const kept = { ...map("marked"), metadata: { ...at("marked"), annotations: { "outrigger.dev/prune": "false" } } };
  await placed("skipped", { objects: [map("marked"), map("unmarked")] });
  for (const name of ["spared", "again"]) await placed(name);
  await fleet.disconnect("prod");
  await placed("skipped", { objects: [kept, map("unmarked")] });
  await placed("skipped", { objects: [] });
  for (const name of ["spared", "again"]) {
    await placed(name, { prune: "none" });
    await ok("placement", "delete", name, "--wait");
  }
  await placed("again", { objects: [map("successor")] });

  await prod.restartRelay();
  await eventually(() => settledColour(prod, "unmarked")).toBeUndefined();
  await eventually(() => settledColour(prod, "successor")).toBe("blue");
  await eventually(() => prod.client.get(ConfigMap, at("applyset.placement.spared"))).toBeUndefined();
  for (const name of ["marked", "spared", "again"]) expect(await settledColour(prod, name), name).toBe("blue");
});

describe("a controller's placement", () => {
  async function own(name, objects = [map(name)], placement = name) {
    const annotations = { place: JSON.stringify({ name: placement, clusters: {}, objects }) };
    await canary.client.apply(Widget, { metadata: { ...at(name), annotations }, spec: {} });
    return eventually(() => canary.client.get(Widget, at(name))).toMatchObject({ status: { text: "complete 2/2" } });
  }
  async function expectOwnerless(name) {
    await eventually(() => fleet.placement(name)).toMatchObject({ ownerless: true, phase: "complete" });
    expect(await settledColour(prod, name)).toBe("blue");
  }
  async function fireDailyAlarm(name) {
    const keys = await fleet.worker.miniflare.getDurableObjectNamespace("RECONCILER");
    await keys.get(keys.idFromName(`canary/placer/default/${name}`)).probeAlarm(60_000);
  }
  const finalizersOf = async (name) => (await canary.client.get(Widget, at(name)))?.metadata.finalizers;

  test.for([
    ["orphan", "blue"],
    ["background", undefined],
    ["foreground", undefined],
  ])(
    "follows a deletion with --cascade=%s that the collector finished while the relay was away",
    async ([cascade, left]) => {
      const { metadata } = await own(cascade);
      const tether = () => canary.client.get(Lease, at(`outrigger.placer.${metadata.uid}`));
      expect(await tether()).toBeDefined();
      await fleet.disconnect("canary");
      await canary.kubectl("delete", "widget", cascade, "-n", "default", `--cascade=${cascade}`, "--wait=false");
      await eventually(() => finalizersOf(cascade)).toEqual(["placer.outrigger.dev/placements"]);
      await canary.restartRelay();
      await eventually(() => finalizersOf(cascade)).toBeUndefined();
      expect(await settledColour(prod, cascade)).toBe(left);
      await eventually(tether).toBeUndefined();
      if (!left) return;

      expect(await exits(2, "placement", "status", cascade)).toContain(
        "It is ownerless: placer default/orphan in canary",
      );
      expect(await givesUp("placement", "status", cascade)).toContain("It is ownerless");
      expect(await scrape(fleet.worker)).toContain('outrigger_placement_ownerless{placement="orphan"} 1');
      await ok("placement", "delete", cascade, "--wait");
      expect(await settledColour(prod, cascade)).toBeUndefined();
    },
  );

  test("stays while its owner is outside the controller's selector, and is taken up again", async () => {
    await own("strayed");
    await canary.client.patch(Widget, at("strayed"), { metadata: { labels: { ignored: "yes" } } });
    await expectOwnerless("strayed");
    await canary.client.patch(Widget, at("strayed"), { metadata: { labels: null } });
    await eventually(() => fleet.placement("strayed")).toMatchObject({ ownerless: false, revision: 1 });
  });

  test("is reported as ownerless while its controller does not run in the owner's cluster", async () => {
    await own("disabled");
    const { revision } = await admin("PATCH", "/v1/clusters/canary", { settings: { placer: { enabled: false } } });
    await eventually(() => canary.relay.manifest.revision).toBe(revision);
    await fireDailyAlarm("disabled");
    await expectOwnerless("disabled");
    await admin("PATCH", "/v1/clusters/canary", { settings: { placer: null } });
    await eventually(() => fleet.placement("disabled")).toMatchObject({ ownerless: false });
  });

  test("stays if its owner is merely absent, or another object has its name, as in a rebuilt cluster", async () => {
    for (const name of ["absent", "replaced"]) await own(name);
    await fleet.disconnect("canary");
    for (const name of ["absent", "replaced"]) {
      await canary.client.patch(Widget, at(name), { metadata: { finalizers: null } });
      await canary.client.delete(Widget, at(name));
    }
    await Promise.all([own("replaced", [], "another"), canary.restartRelay()]);
    await expectOwnerless("replaced");
    await fireDailyAlarm("absent");
    await expectOwnerless("absent");
  });
});
