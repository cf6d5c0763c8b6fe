// Which placements hear of a change to the fleet, and how a command hears of a change to a placement.
import { expect, onTestFinished, test } from "vitest";
import { placementMethods } from "../../src/testing/fleet.ts";
import { WORKER_NAME } from "../../src/testing/worker.ts";
import { commandLine } from "../support/command-line.ts";
import { eventually } from "../support/eventually.ts";
import { workerAlone } from "../support/worker-alone.ts";
import { map, PROD } from "./support.ts";

async function start() {
  const worker = await workerAlone("test/placements/counting-worker.ts");
  onTestFinished(worker.stop);
  await worker.admin("POST", "/v1/clusters", { id: "a", labels: PROD });
  const methods = placementMethods(worker);
  const label = (labels, id = "a") => worker.admin("PATCH", `/v1/clusters/${id}`, { labels });
  const counts = () => worker.admin("GET", "/counts");
  /** The placements that were told of `act`. Placements are told in order, so once the last has been, all have. */
  await methods.place("zz", { clusters: { matchLabels: { turn: "none" } }, objects: [] });
  let turn = 0;
  async function toldOf(act) {
    const before = (await counts()).told.length;
    const since = async () => (await counts()).told.slice(before);
    await act();
    await label({ turn: String(turn++) });
    await eventually(since).toContain("zz");
    return [...new Set(await since())].filter((name) => name !== "zz").sort();
  }
  async function member(name) {
    const namespace = await worker.miniflare.getDurableObjectNamespace("PLACEMENT", WORKER_NAME);
    const { rows } = await namespace.get(namespace.idFromName(name)).backUp();
    return rows;
  }
  return { worker, label, toldOf, member, ...methods };
}

const patch = (labels) => ({ clusters: labels, target: { kind: "ConfigMap" }, patch: { data: { colour: "red" } } });

test("a placement hears of the labels that it goes by and the clusters that it may select, and of nothing else", async () => {
  const { worker, label, toldOf, place } = await start();
  const objects = [map("m", "blue")];
  await place("plain", { clusters: PROD, objects });
  await place("waved", { clusters: PROD, objects, rollout: { waves: [{ matchLabels: { ring: "0" } }] } });
  await place("patched", { clusters: PROD, objects, patches: [patch({ size: "large" })] });
  await place("filled", { clusters: PROD, substitute: true, objects: [map("m", `$\{cluster.labels.region}`)] });
  const all = ["filled", "patched", "plain", "waved"];
  const enrol = (id, labels) => worker.admin("POST", "/v1/clusters", { id, labels });

  expect(await toldOf(() => label({ unused: "x" }))).toEqual([]);
  expect(await toldOf(() => enrol("dev", { env: "dev", ring: "0" }))).toEqual([]);
  expect(await toldOf(() => label({ ring: "0" }))).toEqual(["waved"]);
  expect(await toldOf(() => label({ size: "small" }))).toEqual(["patched"]);
  expect(await toldOf(() => label({ region: "eu" }))).toEqual(["filled"]);
  expect(await toldOf(() => label({ region: null }))).toEqual(["filled"]);
  await worker.deploy();
  expect(await toldOf(() => label({ unused: "y" }))).toEqual([]);
  expect(await toldOf(() => label(PROD, "dev"))).toEqual(all);
  expect(await toldOf(() => enrol("b", PROD))).toEqual(all);
});

test("a revision that begins to go by a label has it as it is now, and hears of it from then on", async () => {
  const { label, toldOf, place, member } = await start();
  await place("web", { clusters: PROD, objects: [map("m", "blue")] });
  expect(await toldOf(() => label({ size: "enormous" }))).toEqual([]);
  expect(await member("web")).not.toContain("enormous");
  await place("web", { clusters: PROD, objects: [map("m", "blue")], patches: [patch({ size: "large" })] });
  expect(await member("web")).toContain("enormous");
  // Clusters may still have that revision, or go back to it.
  await place("web", { clusters: PROD, objects: [map("m", "green")] });
  expect(await toldOf(() => label({ size: "tiny" }))).toEqual(["web"]);
});

test.for(["drops", "is deleted with"])(
  "a placement that %s an object knows the labels by which its heir selects",
  async (how) => {
    const { worker, label, toldOf, place, member } = await start();
    await place("old", { clusters: PROD, objects: [map("m", "blue")] });
    await place("new", { clusters: { team: "payments" }, adopt: true, objects: [map("m", "blue")] });
    expect(await toldOf(() => label({ team: "payments" }))).toEqual(["new"]);
    if (how === "drops") {
      await place("old", { clusters: PROD, objects: [] });
      expect(await member("old")).toMatch(/"team":"payments"/);
      expect(await toldOf(() => label({ team: "search" }))).toEqual(["new", "old"]);
    } else expect(await toldOf(() => worker.admin("DELETE", "/v1/placements/old"))).toEqual(["old"]);
  },
);

test("a request for the next status is held until the phase or the revision changes, or its time is up", async () => {
  const { worker, place, reaches } = await start();
  await place("web", { clusters: PROD, objects: [] });
  await reaches("web", "waiting");
  const next = (revision, phase, waitMs = 30_000) =>
    worker.admin("GET", `/v1/placements/web/next?${new URLSearchParams({ revision, phase, waitMs })}`);
  const startedAt = Date.now();
  expect(await next(1, "progressing")).toMatchObject({ phase: "waiting" });

  /** Each shorter request outlasts the arrival of the longer one, which would have had the old status by then. */
  async function answerAfter(act, revision, phase) {
    const held = next(revision, phase).catch((error) => error);
    expect(await next(revision, phase, 100)).toMatchObject({ revision, phase });
    await act();
    return held;
  }
  const pause = () => worker.admin("POST", "/v1/placements/web/pause", {});
  const edit = () => place("web", { clusters: PROD, objects: [map("m", "blue")] });
  expect(await answerAfter(pause, 1, "waiting")).toMatchObject({ phase: "paused" });
  expect(await answerAfter(edit, 1, "paused")).toMatchObject({ revision: 2 });
  expect(Date.now() - startedAt).toBeLessThan(30_000);
  await expect(next(1, "paused", 30_001)).rejects.toThrow("up to 30000");
});

test("a held request does not show a limited token the revision that goes beyond its clusters", async () => {
  const { worker, place, reaches } = await start();
  await place("web", { clusters: PROD, objects: [] });
  await reaches("web", "waiting");
  const { json } = commandLine(worker);
  const { token } = await json("token", "add", "team", "--allow", "read", "--clusters", "env=prod");
  const next = (waitMs) =>
    fetch(`${worker.url}/v1/placements/web/next?revision=1&phase=waiting&waitMs=${waitMs}`, {
      headers: { authorization: `Bearer ${token}` },
    });
  const held = next(30_000);
  expect((await next(100)).status).toBe(200);
  await place("web", { clusters: {}, objects: [map("m", "blue")] });
  expect((await held).status).toBe(403);
});
