// Ordinary slips, made as a person makes them, on real API servers.

import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { ConfigMap, Lease, Secret } from "../../src/kinds.ts";
import { startFleet } from "../../src/testing/index.ts";
import { Widget } from "../fixtures/kinds.ts";
import { scrape } from "../fleet/support.ts";
import { commandLine } from "../support/command-line.ts";
import { eventually } from "../support/eventually.ts";

const PROD = { env: "prod" };
const waves = [{ matchLabels: { ring: "canary" } }];
const relay = { acceptPlacementsFrom: ["admin", "canary"] };
const fleet = await startFleet({
  worker: "test/placements/worker.ts",
  crds: [Widget],
  clusters: {
    // It holds the owners too, and has the garbage collector that orphans them.
    canary: { labels: { ...PROD, ring: "canary" }, relay },
    main: { labels: PROD, relay, controlPlane: { controllerManager: false } },
  },
});
const directory = await mkdtemp(join(tmpdir(), "outrigger-slips-"));
afterAll(() => Promise.all([fleet.stop(), rm(directory, { recursive: true })]));
const { canary, main } = fleet.clusters;
const { run, ok } = commandLine(fleet.worker);
async function exits(expected, ...args) {
  const { code, stdout, stderr } = await run(...args);
  expect(code, stdout + stderr).toBe(expected);
  return stdout + stderr;
}

const at = (name) => ({ namespace: "default", name });
const map = (name, colour = "blue") => ({ apiVersion: "v1", kind: "ConfigMap", metadata: at(name), data: { colour } });
const invalid = { ...map("invalid"), data: { "not a key": "" } };
const admin = (...args) => fleet.worker.admin(...args);
async function colourIn(cluster, name) {
  await cluster.settle();
  return (await cluster.client.get(ConfigMap, at(name)))?.data.colour;
}

async function placed(name, spec, phase = "complete") {
  onTestFinished(() => admin("DELETE", `/v1/placements/${name}`).catch(() => {}));
  await fleet.place(name, { clusters: PROD, objects: [map(name)], ...spec });
  return fleet.reaches(name, phase);
}

/** The arguments of `placement apply` for a file with this spec. */
async function applying(name, spec) {
  const file = join(directory, `${name}.yaml`);
  const whole = { clusters: PROD, objects: [map(name)], ...spec };
  await writeFile(
    file,
    JSON.stringify({ apiVersion: "outrigger.dev/v1", kind: "Placement", metadata: { name }, spec: whole }),
  );
  return ["placement", "apply", "-f", file];
}

test("a typo in the selector empties no cluster until that is confirmed, and says so everywhere", async () => {
  for (const colour of ["red", "blue"]) await placed("typo", { objects: [map("typo", colour)] });
  const apply = await applying("typo", { clusters: { env: "prd" } });
  expect(await ok(...apply, "--dry-run")).toContain("Leaving: canary, main (they keep their objects");
  expect(await exits(2, ...apply, "--wait")).toContain("still holding its objects: canary, main");
  expect(await exits(2, "placement", "status", "typo")).toMatch(/main +1 +2 +deselected +it no longer matches/);
  expect(await scrape(fleet.worker)).toContain('outrigger_placement_clusters{placement="typo",state="deselected"} 2');
  expect(await exits(1, "placement", "undo", "typo")).toContain("only the selector of typo has changed");
  expect((await main.reconcile("Placement", { name: "typo" })).writeCount).toBe(0);
  expect([await colourIn(canary, "typo"), await colourIn(main, "typo")]).toEqual(["blue", "blue"]);

  await ok("placement", "approve", "typo", "--removal", "--cluster", "main");
  await eventually(() => colourIn(main, "typo")).toBeUndefined();
  expect(await colourIn(canary, "typo")).toBe("blue");
  await ok("placement", "approve", "typo", "--removal", "--wait");
  expect(await colourIn(canary, "typo")).toBeUndefined();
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
  expect(await exits(2, ...next, "--wait")).toContain("Wave 1 has lost its clusters");
  expect(await colourIn(main, "drained")).toBe("blue");
  await ok("placement", "approve", "drained", "--skip-wave");
  await eventually(() => colourIn(main, "drained")).toBe("untried");
});

test("a wider selector halts in a new cluster that fails, and `retry` goes on once that is mended", async () => {
  await main.apply([map("wider", "theirs")]);
  await placed("wider", { clusters: { ids: ["canary"] }, rollout: { waves } });
  expect(await exits(2, ...(await applying("wider", { rollout: { waves } })), "--wait")).toContain("halted");
  const tolerant = await applying("wider", { rollout: { waves, maxFailures: 1 } });
  expect(await exits(2, ...tolerant, "--wait")).toContain("A newly selected cluster has failed");
  await main.client.delete(ConfigMap, at("wider"));
  expect(await ok("placement", "retry", "wider", "--wait")).toContain("2 of 2 healthy");
});

test("a cluster that an edit adds gets no earlier revision, not even through undo", async () => {
  const rollout = { waves: [...waves, { approval: true }] };
  await placed("partner", { clusters: { ids: ["canary"] }, rollout, objects: [map("partner", "private")] });
  await placed("partner", { rollout, objects: [map("partner", "shared")] }, "approval");
  expect(await colourIn(main, "partner")).toBeUndefined();
  await ok("placement", "approve", "partner", "--wait");
  expect(await ok("placement", "undo", "partner")).toContain("still holding its objects: main");
  await fleet.reaches("partner", "approval");
  await exits(2, "placement", "approve", "partner", "--wait");
  expect([await colourIn(canary, "partner"), await colourIn(main, "partner")]).toEqual(["private", "shared"]);
});

test("undo says where it goes, and never goes to a revision that was undone unless it is told to", async () => {
  for (const colour of ["good", "bad", "worse"]) await placed("twice", { objects: [map("twice", colour)] });
  const undo = (...flags) => ok("placement", "undo", "twice", "--wait", ...flags);
  expect(await undo()).toContain("twice goes back to revision 2, in waves, as revision 4.");
  expect(await undo()).toContain("goes back to revision 1");
  expect(await colourIn(main, "twice")).toBe("good");
  expect(await exits(1, "placement", "undo", "twice")).toContain("name one with --to");
  expect(await exits(1, "placement", "undo", "twice", "--to", "9")).toContain("has no revision 9");
  await undo("--to", "3");
  expect(await colourIn(main, "twice")).toBe("worse");
});

test("undo deletes what the revision made, and not what it adopted", async () => {
  await main.client.create(Secret, { metadata: at("theirs"), stringData: { word: "only copy" } });
  const spec = { clusters: { ids: ["main"] }, adopt: true };
  await placed("adopter", spec);
  const labelled = { apiVersion: "v1", kind: "Secret", metadata: { ...at("theirs"), labels: { team: "shop" } } };
  await placed("adopter", { ...spec, objects: [map("adopter"), map("made"), labelled, invalid] }, "halted");
  expect(await ok("placement", "undo", "adopter", "--wait")).toContain("revision 1, in every cluster at once");
  expect(await colourIn(main, "made")).toBeUndefined();
  expect((await main.client.get(Secret, at("theirs"))).data).toEqual({ word: btoa("only copy") });
});

test("a rename and a move keep their objects in the clusters that the new placement's waves have yet to reach", async () => {
  const uids = () =>
    Promise.all(["renamed", "moved"].map(async (name) => (await main.client.get(ConfigMap, at(name)))?.metadata.uid));
  await placed("old-name", { objects: [map("renamed"), map("moved"), map("unwanted")] });
  const before = await uids();
  const heir = { adopt: true, rollout: { waves: [...waves, { approval: true }] } };
  await placed("new-name", { ...heir, objects: [map("renamed", "green")] }, "halted");
  await placed("other", { ...heir, objects: [map("moved", "green")] }, "halted");
  await placed("old-name", { objects: [map("renamed"), map("unwanted")] });
  await ok("placement", "delete", "old-name", "--wait");
  expect([await colourIn(main, "renamed"), await colourIn(main, "unwanted")]).toEqual(["blue", undefined]);

  for (const name of ["new-name", "other"]) {
    await fleet.reaches(name, "approval");
    await ok("placement", "approve", name, "--wait");
  }
  expect([await uids(), await colourIn(main, "moved")]).toEqual([before, "green"]);
  await ok("placement", "delete", "other", "--wait");
  expect([await colourIn(canary, "moved"), await colourIn(main, "moved")]).toEqual([undefined, undefined]);
});

test("of two people who apply on top of one revision, the second is refused", async () => {
  onTestFinished(() => admin("DELETE", "/v1/placements/raced"));
  await ok(...(await applying("raced")), "--revision", "0");
  await ok(...(await applying("raced", { objects: [map("raced", "first")] })), "--revision", "1", "--wait");
  const second = await applying("raced", { objects: [map("raced", "second")] });
  expect(await exits(1, ...second, "--revision", "1")).toContain("raced is now at revision 2, not 1");
  expect(await exits(1, "placement", "delete", "raced", "--revision", "1")).toContain("now at revision 2");
  expect(await colourIn(main, "raced")).toBe("first");
});

test("a cluster that was away keeps what the revisions that it skipped said to keep", async () => {
  const kept = { ...map("marked"), metadata: { ...at("marked"), annotations: { "outrigger.dev/prune": "false" } } };
  await placed("skipped", { objects: [map("marked"), map("unmarked")] });
  for (const name of ["spared", "again"]) await placed(name);
  await fleet.disconnect("main");
  await placed("skipped", { objects: [kept, map("unmarked")] });
  await placed("skipped", { objects: [] });
  for (const name of ["spared", "again"]) {
    await placed(name, { prune: "none" });
    await ok("placement", "delete", name, "--wait");
  }
  await placed("again", { objects: [map("successor")] });

  await main.restartRelay();
  await eventually(() => colourIn(main, "unmarked")).toBeUndefined();
  await eventually(() => colourIn(main, "successor")).toBe("blue");
  await eventually(() => main.client.get(ConfigMap, at("applyset.placement.spared"))).toBeUndefined();
  for (const name of ["marked", "spared", "again"]) expect(await colourIn(main, name), name).toBe("blue");
});

describe("a controller's placement", () => {
  async function own(name, objects = [map(name)], placement = name) {
    const annotations = { place: JSON.stringify({ name: placement, clusters: {}, objects }) };
    await canary.client.create(Widget, { metadata: { ...at(name), annotations }, spec: {} });
    await eventually(() => canary.client.get(Widget, at(name))).toMatchObject({ status: { text: "complete 2/2" } });
  }
  async function expectOwnerless(name) {
    await eventually(() => fleet.placement(name)).toMatchObject({ ownerless: true, phase: "complete" });
    expect(await colourIn(main, name)).toBe("blue");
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
      await own(cascade);
      await fleet.disconnect("canary");
      await canary.kubectl("delete", "widget", cascade, "-n", "default", `--cascade=${cascade}`, "--wait=false");
      await eventually(() => finalizersOf(cascade)).toEqual(["placer.outrigger.dev/placements"]);
      await canary.restartRelay();
      await eventually(() => finalizersOf(cascade)).toBeUndefined();
      expect(await colourIn(main, cascade)).toBe(left);
      await eventually(() => canary.client.list(Lease, { namespace: "default" })).toEqual([]);
      if (!left) return;

      expect(await exits(2, "placement", "status", cascade)).toContain(
        "It is ownerless: placer default/orphan in canary",
      );
      expect(await exits(2, "placement", "status", cascade, "--wait")).toContain("It is ownerless");
      expect(await scrape(fleet.worker)).toContain('outrigger_placement_ownerless{placement="orphan"} 1');
      await ok("placement", "delete", cascade, "--wait");
      expect(await colourIn(main, cascade)).toBeUndefined();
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
