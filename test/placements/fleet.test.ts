// The rules that placements keep, with two clusters on one Worker.
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { ConfigMap, CustomResourceDefinition, Namespace, Secret } from "../../src/kinds.ts";
import { crds } from "../../src/kube/crd.ts";
import { startRelay } from "../../src/relay/relay.ts";
import { WORKER_NAME } from "../../src/testing/worker.ts";
import { Gadget, Widget } from "../fixtures/kinds.ts";
import { enrol, scrape } from "../fleet/support.ts";
import { eventually } from "../support/eventually.ts";
import { at, colourIn, documentOf, map, PROD, placing, rollOut, startCanaryAndProd } from "./support.ts";

const fleet = await startCanaryAndProd();
afterAll(fleet.stop);
const { canary, prod } = fleet.clusters;
const { place, placed, remove } = placing(fleet);
const { admin } = fleet.worker;

const colours = (name) => Promise.all([canary, prod].map((cluster) => colourIn(cluster, name)));
const steer = (name, action, body) => admin("POST", `/v1/placements/${name}/${action}`, body);
const relabel = (id, labels) => admin("PATCH", `/v1/clusters/${id}`, { labels });
const stateOf = async (name, id) => (await fleet.placement(name)).clusters.find((cluster) => cluster.id === id);
const evict = (className, name) => fleet.worker.miniflare.unsafeEvictDurableObject(WORKER_NAME, className, { name });

/** One more cluster for the length of a test, with a relay of its own on the API server of `prod`. */
async function guest(id, options) {
  const { credential } = await enrol(fleet.worker, id);
  const { workerUrl, kubeconfig, timing } = prod.relayOptions;
  const relay = await startRelay({
    workerUrl,
    kubeconfig,
    timing,
    cluster: id,
    credential: () => credential,
    log() {},
    ...options,
  });
  onTestFinished(relay.stop);
  await eventually(() => relay.isActive()).toBe(true);
  return { ids: [id] };
}

/** Makes or changes a Widget whose controller places this, until the test ends. */
function own(cluster, name, placement) {
  onTestFinished(() => deleteOwner(cluster, name));
  const metadata = { ...at(name), annotations: { place: JSON.stringify({ clusters: {}, ...placement }) } };
  return cluster.client.apply(Widget, { metadata, spec: {} });
}
async function deleteOwner({ client }, name) {
  await client.delete(Widget, at(name));
  await eventually(() => client.get(Widget, at(name))).toBeUndefined();
}
const textOf = async (cluster, name) => (await cluster.client.get(Widget, at(name)))?.status?.text;

describe("the target's owner consents", () => {
  test("a relay accepts nobody by default, and its refusal shows in the status", async () => {
    const { clusters } = await placed("unwanted", { clusters: await guest("closed") }, "halted");
    expect(clusters).toMatchObject([
      { state: "refused", message: expect.stringContaining("--accept-placements-from") },
    ]);
    expect(await colourIn(prod, "unwanted")).toBeUndefined();
  });

  test("a controller in a cluster that nobody accepts reaches no cluster", async () => {
    await own(prod, "stranger", { name: "stranger", objects: [map("stranger")] });
    await eventually(() => fleet.placement("stranger")).toMatchObject({ source: "prod", failed: 2 });
    expect(await colours("stranger")).toEqual([undefined, undefined]);
  });

  test("the relay keeps a placement to the kinds and namespaces that its owner names", async () => {
    const limits = { acceptPlacementsFrom: ["admin"], placementKinds: ["secrets"], namespaces: ["default"] };
    const clusters = await guest("limited", limits);
    const secret = (namespace) => ({ apiVersion: "v1", kind: "Secret", metadata: { namespace, name: "limited" } });
    const messageFor = async (objects) =>
      (await placed("limited", { clusters, objects }, "halted")).clusters[0].message;
    expect(await messageFor([secret("default"), map("limited")])).toContain("placements may write only secrets");
    expect(await messageFor([secret("kube-public")])).toContain("it is limited to default");
    expect(await prod.client.get(Secret, at("limited"))).toBeDefined();
  });
});

describe("one writer", () => {
  test("a placement belongs to whoever made it", async () => {
    await placed("mine");
    await own(canary, "rival", { name: "mine", objects: [map("mine", "red")] });
    await eventually(() => canary.runs({ name: "rival" }).at(-1)?.error).toBe(
      "placement mine belongs to an administrator",
    );
    await deleteOwner(canary, "rival");
    expect(await colours("mine")).toEqual(["blue", "blue"]);
  });

  test("of two placements that want one object, the second reports the conflict until the first lets go", async () => {
    await placed("first", { objects: [map("contested")] });
    await placed("second", { objects: [map("contested", "red")], adopt: true }, "halted");
    // The first cluster to fail halts the rollout, and the other reports in its own time.
    const message = "ConfigMap default/contested exists and belongs to the set default/placement.first";
    await eventually(() => fleet.placement("second")).toMatchObject({ clusters: [{ message }, { message }] });
    expect(await colours("contested")).toEqual(["blue", "blue"]);
    await remove("first");
    await eventually(() => colours("contested")).toEqual(["red", "red"]);
  });
});

describe("only an explicit order deletes", () => {
  test("a dropped object is deleted, and a Namespace, a CRD and a copy of a member are kept", async () => {
    const gadget = { apiVersion: Gadget.apiVersion, kind: "Gadget", metadata: { name: "one" }, spec: {} };
    const namespace = { apiVersion: "v1", kind: "Namespace", metadata: { name: "addon" } };
    const [definition] = crds([Gadget]);
    // With a status, the Gadget would be given half a minute for a controller to write it.
    delete definition.spec.versions[0].subresources;
    await placed("addon", { namespace: "addon", objects: [gadget, map("dropped"), definition, namespace] });
    const { metadata } = await prod.client.get(ConfigMap, at("dropped"));
    await prod.client.create(ConfigMap, {
      metadata: { ...at("copy"), labels: metadata.labels, annotations: metadata.annotations },
      data: { colour: "copied" },
    });
    expect(await prod.kubectl("get", "configmap", "applyset.placement.addon", "-o=yaml")).toContain(
      `contains-group-kinds: ConfigMap,CustomResourceDefinition.apiextensions.k8s.io,Gadget.${Gadget.group},Namespace`,
    );

    await placed("addon", { namespace: "addon", objects: [gadget, definition, namespace] });
    expect(await colours("dropped")).toEqual([undefined, undefined]);
    await remove("addon");
    expect(await prod.client.list(Gadget, { namespace: "addon" })).toEqual([]);
    expect((await prod.client.get(Namespace, "addon")).metadata.deletionTimestamp).toBeUndefined();
    expect(await colourIn(prod, "copy")).toBe("copied");
    expect(await prod.client.get(ConfigMap, at("applyset.placement.addon"))).toBeUndefined();

    // It takes back what it kept, and this time says otherwise.
    definition.metadata.annotations = { "outrigger.dev/prune": "true" };
    await placed("addon", { objects: [definition] });
    await remove("addon");
    expect(await prod.client.get(CustomResourceDefinition, definition.metadata.name)).toBeUndefined();
  });

  test.for([
    ["helm.sh/resource-policy", "keep", "blue"],
    ["outrigger.dev/prune", "false", "blue"],
    ["example.com/note", "keep", undefined],
  ])(
    "the annotation %s: %s is judged as it is now, though the cache has yet to show it",
    async ([key, value, left]) => {
      const name = `annotated-${key.split("/")[1]}`;
      await placed(name);
      await prod.settle();
      const release = prod.faults.holdWatches("configmaps");
      onTestFinished(release);
      await prod.client.patch(ConfigMap, at(name), { metadata: { annotations: { [key]: value } } });
      await admin("DELETE", `/v1/placements/${name}`);
      const labels = async () => (await prod.client.get(ConfigMap, at(name)))?.metadata.labels ?? {};
      await eventually(labels).not.toHaveProperty(["applyset.kubernetes.io/part-of"]);
      release();
      await eventually(() => fleet.placement(name)).toBeUndefined();
      expect(await colours(name)).toEqual([undefined, left]);
    },
  );

  test("an object that was there before is left alone unless it is adopted on purpose", async () => {
    await prod.apply([map("theirs", "green")]);
    await placed("theirs", { clusters: { ids: ["prod"] } }, "halted");
    await remove("theirs");
    expect(await colourIn(prod, "theirs")).toBe("green");
    await placed("theirs", { clusters: { ids: ["prod"] }, adopt: true });
    expect(await colourIn(prod, "theirs")).toBe("blue");
  });

  test("with automatic removal a cluster loses the objects when it leaves the selector, and gets them when it enters", async () => {
    onTestFinished(() => relabel("canary", { wanted: null }));
    await relabel("prod", { wanted: "yes" });
    await placed("moving", { clusters: { wanted: "yes" }, removal: "automatic" });
    await relabel("prod", { wanted: null });
    await relabel("canary", { wanted: "yes" });
    await eventually(() => colours("moving")).toEqual(["blue", undefined]);
  });

  test("a Worker that merely does not know a placement causes no pruning", async () => {
    await prod.apply([map("unknown")]);
    const set = await prod.client.applySet("placement.unknown", [map("unknown")], {
      namespace: "default",
      adopt: true,
    });
    expect(set.health).toBe("healthy");
    const hubs = await fleet.worker.miniflare.getDurableObjectNamespace("CLUSTER_HUB", WORKER_NAME);
    const stub = hubs.get(hubs.idFromName("prod/0"));
    await stub.assign({ name: "unknown", revision: 1 }, true);
    // The second run is for the end of the assignment, which the first has had the hub forget.
    const idle = { outcome: "success", writeCount: 0 };
    await eventually(() => prod.runs({ name: "unknown" })).toMatchObject([idle, idle]);
    expect(await colourIn(prod, "unknown")).toBe("blue");
    await stub.assign({ name: "unknown", removal: { orderedAt: Date.now(), keep: [], undone: [] } }, true);
    await eventually(() => colourIn(prod, "unknown")).toBeUndefined();
  });

  test("removing a cluster from the fleet leaves its objects", async () => {
    const { ids } = await guest("leaver", { acceptPlacementsFrom: ["admin"] });
    await placed("left", { clusters: { ids: [...ids, "canary"] } });
    await admin("DELETE", "/v1/clusters/leaver?force=true");
    await eventually(() => fleet.placement("left")).toMatchObject({ total: 1 });
    await remove("left");
    expect(await colours("left")).toEqual([undefined, "blue"]);
  });
});

test("a cluster that is away holds up nothing else, and catches up with changes and deletions when it returns", async () => {
  await placed("changed");
  await placed("deleted");
  await fleet.disconnect("prod");
  await place("changed", { objects: [map("changed", "red")] });
  expect(await placed("changed", { objects: [map("changed", "green")] })).toMatchObject({ healthy: 1, away: 1 });
  await remove("deleted");
  expect([await colours("changed"), await colours("deleted")]).toEqual([
    ["green", "blue"],
    [undefined, "blue"],
  ]);
  await prod.restartRelay();
  await eventually(() => Promise.all([colourIn(prod, "changed"), colourIn(prod, "deleted")])).toEqual([
    "green",
    undefined,
  ]);
  await prod.settle();
  expect(
    prod.runs({ name: "changed" }).flatMap(({ writes }) => writes.filter(({ name }) => name === "changed")),
  ).toHaveLength(2);
});

test("no cluster gets ahead of its wave: a workload's health gates it, through an eviction, until approval", async () => {
  const labels = { app: "web" };
  const template = { metadata: { labels }, spec: { containers: [{ name: "web", image: "web:1" }] } };
  const web = {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: at("web"),
    spec: { selector: { matchLabels: labels }, template },
  };
  await place("waves", {
    objects: [web, map("waves")],
    rollout: { waves: [{ matchLabels: { ring: "canary" } }, { approval: true }] },
  });
  await eventually(async () => (await stateOf("waves", "canary")).message).toBe(
    "Deployment default/web: 0 of 1 Pods are created",
  );
  await expect(steer("waves", "approve")).rejects.toThrow("no wave of waves waits for approval");
  await canary.settle();
  await evict("Placement", "waves");

  await rollOut(canary, "web");
  await fleet.reaches("waves", "approval");
  expect(await colours("waves")).toEqual(["blue", undefined]);
  await expect(steer("waves", "approve", { revision: 7 })).rejects.toThrow("is now at revision 1");
  await steer("waves", "approve", { revision: 1, wave: 2 });
  await eventually(() => colours("waves")).toEqual(["blue", "blue"]);
});

test("drift is repaired by watches that select by label, and a settled placement runs nothing", async () => {
  await placed("drifting");
  await prod.client.patch(ConfigMap, at("drifting"), { data: { colour: "red" } });
  await canary.client.delete(ConfigMap, at("drifting"));
  await eventually(() => colours("drifting")).toEqual(["blue", "blue"]);
  await prod.client.patch(ConfigMap, at("drifting"), {
    metadata: { labels: null, annotations: { mine: "kept" } },
    data: { colour: "red" },
  });
  await eventually(() => colourIn(prod, "drifting")).toBe("blue");

  await prod.settle();
  const runs = prod.runs({ name: "drifting" }).length;
  await prod.apply([map("bystander")]);
  await prod.settle();
  expect(prod.runs({ name: "drifting" }).length).toBe(runs);
  const cached = prod.relay
    .watches()
    .flatMap((watch) => (watch.selection.resource.plural === "configmaps" ? [...watch.all()] : []));
  expect(cached.map(({ name }) => name)).toContain("drifting");
  expect(cached.map(({ name }) => name)).not.toContain("bystander");
  expect(await prod.storage("Placement", { name: "drifting" })).toBeUndefined();
  expect((await prod.reconcile("Placement", { name: "drifting" })).writeCount).toBe(0);
});

describe("it scales by cluster", () => {
  /** The runs that a change of the placement causes in one cluster. */
  async function runsOfChange(name, objects) {
    await prod.settle();
    const before = prod.runs({ name }).length;
    await placed(name, { objects });
    await prod.settle();
    return prod.runs({ name }).slice(before);
  }

  test("a change costs a cluster one run, whose only calls are its write and its record's, and drift is still repaired", async () => {
    await placed("cheap");
    for (const colour of ["green", "yellow"]) {
      expect(await runsOfChange("cheap", [map("cheap", colour)])).toMatchObject([{ calls: 2, writeCount: 2 }]);
    }
    await prod.client.patch(ConfigMap, at("cheap"), { data: { colour: "red" } });
    await eventually(() => colourIn(prod, "cheap")).toBe("yellow");
  });

  test("a list that is too large for a delivery is read through the tunnel", async () => {
    const ballast = map("ballast", "x".repeat(40_000));
    await placed("heavy", { objects: [map("heavy"), ballast] });
    expect(await runsOfChange("heavy", [map("heavy", "green"), ballast])).toMatchObject([{ calls: 3, writeCount: 2 }]);
  });
});

test("a Secret's data goes one way", async () => {
  const WORD = "correct-horse";
  const secret = (data) => ({ apiVersion: "v1", kind: "Secret", metadata: at("password"), ...data });
  await placed("password", { objects: [secret({ stringData: { word: WORD } })] });
  expect(atob((await prod.client.get(Secret, at("password"))).data.word)).toBe(WORD);
  const spec = { clusters: PROD, objects: [secret({ stringData: { word: `${WORD}-2` } })] };
  const said = [await admin("PUT", "/v1/placements/password?dryRun=true", documentOf("password", spec))];
  expect(said[0].preview.groups[0].changes[0].fields).toEqual([
    { path: "stringData.word", before: "(withheld)", after: "(withheld)" },
  ]);
  said.push(await placed("password", { objects: [secret({ data: { word: WORD } })] }, "halted"));
  for (const path of [
    "placements",
    "placements/password/history",
    "clusters/prod/why?kind=placement&name=password",
    "audit",
  ]) {
    said.push(await admin("GET", `/v1/${path}`));
  }
  const text = JSON.stringify([said, prod.logs, await scrape(fleet.worker)]);
  for (const form of [WORD, btoa(WORD).slice(0, 12)]) expect(text).not.toContain(form);
});

describe("a controller's placement", () => {
  test("wakes its owner with each cluster's state, stays within `places`, and is deleted before its owner", async () => {
    await own(canary, "owner", { name: "owned", objects: [map("owned")] });
    await eventually(() => textOf(canary, "owner")).toBe("complete 2/2");
    const causes = () => canary.runs({ name: "owner" }).flatMap((run) => run.causes.map(({ type }) => type));
    await eventually(causes).toContain("placement");
    await expect(fleet.place("owned", { clusters: {}, objects: [] })).rejects.toThrow(
      "belongs to placer default/owner in canary",
    );
    await expect(admin("DELETE", "/v1/placements/owned")).rejects.toThrow("409");
    await canary.reconcile("placer", at("owner"));
    expect((await admin("GET", "/v1/placements/owned/history")).revisions).toHaveLength(1);

    await own(canary, "owner", { name: "owned", objects: [{ ...map("owned"), kind: "Secret" }] });
    expect(await canary.reconcile("placer", at("owner"))).toMatchObject({
      outcome: "terminal",
      error: expect.stringContaining("`places`"),
    });

    await admin("POST", "/v1/clusters/prod/pause", { controller: "placement", name: "owned@canary" });
    await eventually(() => prod.relay.manifest.paused).toHaveLength(1);
    await canary.client.delete(Widget, at("owner"));
    await eventually(() => colours("owned")).toEqual([undefined, "blue"]);
    expect((await canary.client.get(Widget, at("owner"))).metadata.finalizers).toEqual([
      "placer.outrigger.dev/placements",
    ]);
    await admin("POST", "/v1/clusters/prod/resume", { all: true });
    await eventually(() => canary.client.get(Widget, at("owner"))).toBeUndefined();
    expect([await fleet.placement("owned"), await colourIn(prod, "owned")]).toEqual([undefined, undefined]);
  });

  test("is only rehearsed in a dry run", async () => {
    const setDryRun = async (dryRun) => {
      const { revision } = await admin("PATCH", "/v1/clusters/canary", { settings: { placer: { dryRun } } });
      await eventually(() => canary.relay.manifest.revision).toBe(revision);
    };
    await setDryRun(true);
    onTestFinished(() => setDryRun(null));
    await own(canary, "rehearsal", { name: "rehearsed", objects: [map("rehearsed")] });
    const { outcome, writes } = await canary.reconcile("placer", at("rehearsal"));
    expect([outcome, JSON.stringify(writes.at(-1).fields)]).toEqual([
      "success",
      expect.stringContaining("progressing 0/2"),
    ]);
    expect(await fleet.placement("rehearsed")).toBeUndefined();
  });
});

describe("with no object", () => {
  const post = (path, body) => fetch(`${fleet.worker.url}/own/${path}`, { method: "POST", body: JSON.stringify(body) });

  test("a controller has one key in each cluster, keeps its state, and applies a set that it then watches", async () => {
    const watched = () => canary.relay.watches().map(({ selection }) => selection.resource.plural);
    await admin("PATCH", "/v1/clusters/canary", { settings: { keeper: { objects: [map("kept")] } } });
    await eventually(() => colourIn(canary, "kept")).toBe("blue");
    await canary.client.delete(ConfigMap, at("kept"));
    await eventually(() => colourIn(canary, "kept")).toBe("blue");
    await canary.settle();
    const count = async () => Number(JSON.parse(await canary.storage("keeper", { name: "cluster" })).key.kept.state);
    const before = await count();
    expect((await post("enqueue/canary")).status).toBe(200);
    await eventually(count).toBe(before + 1);

    expect(watched()).toContain("configmaps");
    await admin("PATCH", "/v1/clusters/canary", { settings: { keeper: null } });
    await eventually(watched).not.toContain("configmaps");
  });

  test("the Worker's own route places and removes without a token", async () => {
    expect(
      await (await post("place", { name: "handled", clusters: PROD, objects: [map("handled")] })).json(),
    ).toMatchObject({ source: "admin", total: 2 });
    await eventually(() => colours("handled")).toEqual(["blue", "blue"]);
    await eventually(async () => (await post("remove/handled")).json()).toBe(true);
    expect(await colours("handled")).toEqual([undefined, undefined]);
  });
});
