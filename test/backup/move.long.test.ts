import { readFileSync, statSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { ConfigMap, Secret } from "../../src/kinds.ts";
import { placementMethods } from "../../src/testing/fleet.ts";
import { startFleet } from "../../src/testing/index.ts";
import { Widget } from "../fixtures/kinds.ts";
import { at, colourIn, map, PROD } from "../placements/support.ts";
import { eventually } from "../support/eventually.ts";
import { commandsFor, emptyWorker, scratchFile, vars, WORKER } from "./support.ts";

async function twoClusters() {
  const fleet = await startFleet({
    worker: WORKER,
    vars,
    crds: [Widget],
    controlPlane: { controllerManager: false },
    relay: { acceptPlacementsFrom: ["admin", "canary"] },
    clusters: { canary: { labels: { ...PROD, ring: "canary" } }, prod: { labels: PROD } },
  });
  onTestFinished(fleet.stop);
  async function placed(name, spec = {}, phase = "complete") {
    await fleet.place(name, { clusters: PROD, objects: [map(name)], ...spec });
    await fleet.reaches(name, phase);
  }
  return { fleet, placed, all: Object.values(fleet.clusters), old: commandsFor(fleet.worker) };
}

/** The resourceVersion of every object that anything here could write, the placements' records among them. */
async function versions(clusters) {
  for (const cluster of clusters) await cluster.settle();
  const lists = await Promise.all(
    clusters.flatMap(({ client }) => [ConfigMap, Secret, Widget].map((kind) => client.list(kind))),
  );
  return lists.map((list) => list.map(({ metadata: { name, resourceVersion } }) => `${name} ${resourceVersion}`));
}

async function move(clusters, { url }) {
  for (const cluster of clusters) await cluster.restartRelay({ workerUrl: url });
}

const widget = (name, role, annotations = {}) => ({
  apiVersion: `${Widget.group}/${Widget.version}`,
  kind: "Widget",
  metadata: { ...at(name), labels: { role }, annotations },
  spec: {},
});
const hook = (name, event) => ({ ...map(name), metadata: { ...at(name), annotations: { "helm.sh/hook": event } } });
const textOf = async ({ client }, name) => (await client.get(Widget, at(name))).status?.text;

test("a fleet moves to an empty Worker, and no object in any cluster changes", async () => {
  const { fleet, placed, all, old } = await twoClusters();
  const { canary, prod } = fleet.clusters;
  const secret = { apiVersion: "v1", kind: "Secret", metadata: at("web"), stringData: { password: "correct-horse" } };
  await placed("web", { objects: [map("web", "red"), secret] });
  await placed("web", { objects: [map("web", "green"), secret] });
  await placed("chart", { objects: [map("chart"), hook("installed", "pre-install"), hook("farewell", "post-delete")] });
  for (const id of ["canary", "prod"]) await old.ok("cluster", "set", id, "--value", `colour="${id}"`);
  // biome-ignore lint/suspicious/noTemplateCurlyInString: a placement's variable
  await placed("valued", { substitute: true, objects: [map("valued", "${cluster.values.colour}")] });
  const place = JSON.stringify({ name: "owned", clusters: PROD, objects: [map("owned")] });
  await canary.apply([widget("owner", "placer", { place }), widget("timed", "lottery")]);
  await prod.apply([widget("plain", "lottery"), widget("resting", "lottery")]);
  await eventually(() => textOf(canary, "owner")).toBe("complete 2/2");
  const drawn = await eventually(() => textOf(prod, "resting")).toBeDefined();
  const { token } = await fleet.worker.admin("POST", "/v1/tokens", { name: "ci", actions: ["place"] });
  const resting = { controller: "lottery", ...at("resting") };
  await fleet.worker.admin("POST", "/v1/clusters/prod/pause", resting);
  // This relay has never run the paused key, so it cannot know that it stores something.
  await prod.restartRelay();
  await fleet.worker.admin("POST", "/v1/clusters/prod/rotate", { overlap: "1h" });
  const before = await versions(all);

  const file = scratchFile();
  expect(await old.json("backup", "--to", file)).toMatchObject({ clusters: 2, placements: 4, keys: 4, gaps: [] });
  const worker = await emptyWorker();
  const fresh = commandsFor(worker);
  expect((await fresh.json("restore", "--from", file)).remarks).toEqual({ token: ["ci"] });
  const timed = "canary/lottery/default/timed";
  expect(JSON.parse(await worker.inspect(timed))).toEqual(JSON.parse(await fleet.worker.inspect(timed)));
  const history = await old.json("placement", "history", "web");
  const runs = all.map((cluster) => cluster.runs().length);
  await move(all, worker);

  expect(await versions(all)).toEqual(before);
  const since = all.flatMap((cluster, i) => cluster.runs().slice(runs[i]));
  expect(new Set(since.map(({ name }) => name))).toEqual(
    new Set(["web", "chart", "valued", "owned@canary", "owner", "timed", "plain"]),
  );
  expect(since.filter(({ outcome }) => outcome === "error" || outcome === "terminal")).toEqual([]);

  const moved = placementMethods(worker);
  expect(await fresh.json("placement", "history", "web")).toEqual(history);
  await commandsFor(worker, { OUTRIGGER_ADMIN_TOKEN: token }).ok("placement", "undo", "web");
  await eventually(() => Promise.all(all.map((cluster) => colourIn(cluster, "web")))).toEqual(["red", "red"]);
  await fresh.ok("cluster", "set", "prod", "--value", 'colour="mauve"');
  await eventually(() => colourIn(prod, "valued")).toBe("mauve");
  await worker.admin("DELETE", "/v1/placements/chart");
  await eventually(() => moved.placement("chart")).toBeUndefined();
  expect([await colourIn(prod, "chart"), await colourIn(prod, "farewell")]).toEqual([undefined, "blue"]);
  await prod.client.patch(Widget, at("resting"), { status: { text: "lost" } }, { subresource: "status" });
  await worker.admin("POST", "/v1/clusters/prod/resume", resting);
  await eventually(() => textOf(prod, "resting")).toBe(drawn);
  const { entries } = await fresh.json("audit");
  expect(entries.map(({ action }) => action).reverse()).toEqual(
    expect.arrayContaining(["token add", "pause", "backup", "restore"]),
  );
});

test("a backup that is out of date changes nothing in any cluster either", async () => {
  const { fleet, placed, all, old } = await twoClusters();
  const { canary, prod } = fleet.clusters;
  const admin = (method, path, body) => fleet.worker.admin(method, `/v1/placements/${path}`, body);
  const coloured = (name, colour) => ({ objects: [map(name, colour)] });
  const filled = (name, variable) => ({ substitute: true, ...coloured(name, `\${cluster.${variable}}`) });
  const gone = (name) => eventually(() => fleet.placement(name)).toBeUndefined();
  const hold = (name, finalizers) => canary.client.patch(ConfigMap, at(name), { metadata: { finalizers } });
  const set = (...args) => old.ok("cluster", "set", "canary", ...args);
  const onlyCanary = { clusters: { ring: "canary" } };

  await set("--value", 'colour="old"', "--label", "colour=old", "--label", "wanted=yes");
  for (const name of ["revised", "deleted", "remade", "undone", "halfway"]) await placed(name);
  await placed("undone", coloured("undone", "bad"));
  await placed("valued", { ...onlyCanary, ...filled("valued", "values.colour") });
  await placed("labelled", { ...onlyCanary, ...filled("labelled", "labels.colour") });
  const rollout = { waves: [{ matchLabels: { ring: "canary" } }, { approval: true }] };
  await placed("halfway", { rollout, ...coloured("halfway", "bad") }, "approval");
  await placed("emptied", { clusters: { wanted: "yes" }, removal: "automatic" });
  await admin("POST", "emptied/pause", {});
  await set("--label", "wanted=no");
  await eventually(async () => (await fleet.placement("emptied")).clusters[0].state).toBe("removing");
  await placed("deleting", onlyCanary);
  await hold("deleting", ["example.com/slow"]);
  await admin("DELETE", "deleting");
  await eventually(
    async () => (await canary.client.get(ConfigMap, at("deleting"))).metadata.deletionTimestamp,
  ).toBeDefined();
  await placed("abandoned");
  await prod.apply([widget("failing", "lottery")]);
  await eventually(() => prod.runs({ name: "failing" }).length).toBeGreaterThan(0);
  await fleet.disconnect("prod");
  await admin("DELETE", "abandoned");
  await gone("abandoned");

  const file = scratchFile();
  const said = await old.exits(2, "backup", "--to", file);
  expect(said).toContain("cluster prod: no relay is connected");
  expect(said).not.toContain("cluster canary");

  await hold("deleting", []);
  await gone("deleting");
  await placed("deleting", onlyCanary);
  await placed("abandoned");
  await prod.restartRelay();
  await placed("revised", coloured("revised", "new"));
  for (const name of ["deleted", "remade"]) await admin("DELETE", name).then(() => gone(name));
  await placed("remade", coloured("remade", "new"));
  for (const name of ["undone", "halfway"])
    await admin("POST", `${name}/undo`, {}).then(() => fleet.reaches(name, "complete"));
  await set("--value", 'colour="new"', "--label", "colour=new", "--label", "wanted=yes");
  for (const name of ["valued", "labelled"]) await eventually(() => colourIn(canary, name)).toBe("new");
  await eventually(async () => (await fleet.placement("emptied")).clusters[0].state).toBe("healthy");
  const before = await versions(all);

  const worker = await emptyWorker();
  const fresh = commandsFor(worker);
  expect(JSON.parse(await fresh.exits(2, "restore", "--from", file, "--json"))).toMatchObject({
    gaps: [{ name: "cluster prod" }],
    remarks: {
      paused: ["emptied", "halfway"],
      removal: ["emptied"],
      deletion: ["deleting"],
      orphaned: ["abandoned in prod", "deleting in canary"],
    },
  });
  await move(all, worker);
  const moved = placementMethods(worker);
  const stateOf = async (name) => (await moved.placement(name)).clusters.find(({ id }) => id === "canary").state;
  for (const name of ["revised", "deleted", "remade", "undone", "halfway", "valued", "labelled"]) {
    await eventually(() => stateOf(name), { message: name }).toBe("ahead");
  }
  for (const name of ["halfway", "emptied"]) await fresh.run("placement", "resume", name);
  expect([await stateOf("emptied"), await stateOf("deleting")]).toEqual(["deselected", "deselected"]);
  expect(await versions(all)).toEqual(before);

  await fresh.ok("cluster", "set", "canary", "--value", 'colour="new"');
  await eventually(() => stateOf("valued")).toBe("healthy");
  await moved.place("revised", { clusters: PROD, ...coloured("revised", "newest") });
  await eventually(() => colourIn(prod, "revised")).toBe("newest");
  await worker.admin("DELETE", "/v1/placements/deleting");
  await eventually(() => colourIn(canary, "deleting")).toBeUndefined();
}, 240_000);

test("relays return by themselves to a Worker that is restored at the old address", async () => {
  const { fleet, placed, all, old } = await twoClusters();
  await placed("web");
  const before = await versions(all);
  const file = scratchFile();
  await old.ok("backup", "--to", file);
  await fleet.worker.stop();
  const worker = await emptyWorker({ port: Number(new URL(fleet.worker.url).port), timing: { clusterCache: 100 } });
  await eventually(() => all.map(({ logs }) => JSON.stringify(logs).includes("is not enrolled"))).toEqual([true, true]);
  const runs = all.map((cluster) => cluster.runs().length);
  await commandsFor(worker).ok("restore", "--from", file);
  for (const [i, cluster] of all.entries()) {
    await eventually(() => cluster.runs().slice(runs[i]), { timeout: 90_000 }).toMatchObject([{ outcome: "success" }]);
  }
  expect(await versions(all)).toEqual(before);
}, 180_000);

test("a controller whose objects the relay cannot list is a gap, and one whose CRD is missing is none", async () => {
  const fleet = await startFleet({
    worker: WORKER,
    controlPlane: { controllerManager: false },
    clusters: { bare: {} },
  });
  onTestFinished(fleet.stop);
  const { bare } = fleet.clusters;
  const commands = commandsFor(fleet.worker);
  const file = scratchFile();
  await commands.ok("backup", "--to", file);
  await fleet.worker.deploy({ vars: { OUTRIGGER_SETTINGS: { lottery: { odds: "long" } } } });
  await bare.restartRelay();
  const complete = readFileSync(file);
  for (const _ of ["replaces a complete backup", "replaces an incomplete one"]) {
    expect(await commands.exits(2, "backup", "--to", file)).toContain("cluster bare: lottery's objects are unknown");
    expect(readFileSync(`${file}.earlier`)).toEqual(complete);
  }
  expect(statSync(`${file}.earlier`).mode & 0o777).toBe(0o600);
});
