// What a placement, or an apply set, does to the objects of one cluster.
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import {
  ConfigMap,
  CustomResourceDefinition,
  Deployment,
  Namespace,
  NetworkPolicy,
  PersistentVolume,
  PersistentVolumeClaim,
  Pod,
  Secret,
  Service,
  ServiceAccount,
  ValidatingWebhookConfiguration,
} from "../../src/kinds.ts";
import { resource } from "../../src/kube/kind.ts";
import { startFleet } from "../../src/testing/index.ts";
import { eventually } from "../support/eventually.ts";
import { at, PROD, placing, rollOut, WORKER } from "./support.ts";

const fleet = await startFleet({
  worker: WORKER,
  controlPlane: { controllerManager: false },
  clusters: { one: { labels: PROD } },
});
afterAll(fleet.stop);
const { one } = fleet.clusters;
const { client } = one;
const { place, placed, remove } = placing(fleet);

const object = ({ apiVersion, kind }, metadata, rest = {}) => ({ apiVersion, kind, metadata, ...rest });
const map = (name, data = { colour: "blue" }, namespace = "default") =>
  object(ConfigMap, at(name, namespace), { data });
const service = (name, spec) => object(Service, at(name), { spec: { ports: [{ port: 80 }], ...spec } });
const marked = (manifest, annotations) => ({ ...manifest, metadata: { ...manifest.metadata, annotations } });
const KEEP = { "outrigger.dev/prune": "false" };
function deployment(name, container = {}, more = []) {
  const labels = { app: name };
  const containers = [{ name: "main", image: "app:1", ...container }, ...more];
  const template = { metadata: { labels }, spec: { containers } };
  return object(Deployment, at(name), { spec: { selector: { matchLabels: labels }, template } });
}
function custom(kind, version = {}) {
  const [group, plural] = ["objects.example", `${kind.toLowerCase()}s`];
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  const versions = [{ name: "v1", served: true, storage: true, schema, ...version }];
  const spec = { group, scope: "Namespaced", names: { kind, plural }, versions };
  return [
    object(CustomResourceDefinition, { name: `${plural}.${group}` }, { spec }),
    resource(group, "v1", kind, plural, true),
  ];
}

const set = (name, objects, options) => client.applySet(name, objects, { namespace: "default", ...options });
const order = (given) => ({ order: { admit() {}, note: "", undone: [], keep: [], ...given } });
const get = (kind, name) => client.get(kind, at(name));
const uidOf = async (kind, name) => (await get(kind, name))?.metadata.uid;
const isLeaving = async (kind, name) => (await get(kind, name))?.metadata.deletionTimestamp !== undefined;

describe("an order", () => {
  const noteOf = async (name) => (await get(ConfigMap, `applyset.${name}`))?.data.note;

  test("that is not admitted changes nothing, even with an empty list", async () => {
    await set("admitted", [map("admitted")], order({ note: "first" }));
    function admit(note) {
      throw new RangeError(`not after ${note}`);
    }
    for (const objects of [[map("admitted", { colour: "red" })], []]) {
      await expect(set("admitted", objects, order({ note: "second", admit }))).rejects.toEqual(
        new RangeError("not after first"),
      );
    }
    expect([await noteOf("admitted"), (await get(ConfigMap, "admitted")).data.colour]).toEqual(["first", "blue"]);
  });

  test("is admitted for only one of two writers that both found no record", async () => {
    const write = (note) =>
      set("raced", [map("raced", { note })], order({ note, admit: (found) => expect(found ?? note).toBe(note) }));
    const results = await Promise.allSettled(["a", "b"].map(write));
    expect(results.map(({ status }) => status).sort()).toEqual(["fulfilled", "rejected"]);
    expect((await get(ConfigMap, "raced")).data.note).toBe(await noteOf("raced"));
  });

  test("to undo deletes what the revision made, and lets go of what it found", async () => {
    await client.create(Secret, { metadata: at("found"), stringData: { password: "only copy" } });
    const labelled = object(Secret, { ...at("found"), labels: { team: "shop" } });
    await set("undone", [labelled, map("made")], { adopt: true, ...order({ revision: 2 }) });
    await set("undone", [labelled, map("made")], { adopt: true, ...order({ revision: 3 }) });
    await set("undone", [], order({ undone: [2, 3] }));
    expect(await get(ConfigMap, "made")).toBeUndefined();
    expect((await get(Secret, "found")).data).toEqual({ password: btoa("only copy") });
  });

  test("to undo does not wait for a health that the undone revision's policy prevents", async () => {
    const deny = object(NetworkPolicy, at("deny"), { spec: { podSelector: {} } });
    await set("denied", [deployment("denied")], order({ revision: 1 }));
    await set("denied", [deployment("denied"), deny, map("denied")], order({ revision: 2 }));
    await set("denied", [deployment("denied")], order({ revision: 1, undone: [2] }));
    expect([await uidOf(NetworkPolicy, "deny"), await uidOf(ConfigMap, "denied")]).toEqual([
      undefined,
      expect.any(String),
    ]);
  });
});

describe("what is kept", () => {
  test("`none` holds in the call that drops an object, even if the set is not healthy, and after it", async () => {
    await set("none", [marked(map("none"), { "outrigger.dev/prune": "true" })]);
    await set("none", [deployment("none")], { prune: "none" });
    await set("none", []);
    expect(await get(ConfigMap, "none")).toBeDefined();
  });

  test("a volume stays with its claim, and under `all` the claim goes first", async () => {
    const [accessModes, storage] = [["ReadWriteOnce"], { storage: "1Gi" }];
    const objects = [
      object(
        PersistentVolume,
        { name: "disk" },
        { spec: { accessModes, capacity: storage, hostPath: { path: "/disk" } } },
      ),
      object(PersistentVolumeClaim, at("disk"), { spec: { accessModes, resources: { requests: storage } } }),
    ];
    const leaving = () => Promise.all([PersistentVolume, PersistentVolumeClaim].map((kind) => isLeaving(kind, "disk")));
    await set("disk", objects);
    expect((await set("disk", [])).health).toBe("healthy");
    expect(await leaving()).toEqual([false, false]);
    await set("disk", objects, { prune: "all" });
    await set("disk", [], { prune: "all" });
    expect(await leaving()).toEqual([false, true]);
  });

  const inside = (namespace) => map("inside", {}, namespace);
  const all = { prune: "all" };
  test.for([
    ["kept-now", true, (name, own) => set(name, [own, marked(inside(name), KEEP)], all)],
    ["kept-earlier", true, (name) => set("earlier", [inside(name)]).then(() => set("earlier", [], { prune: "none" }))],
    ["of-another-set", true, (name) => set("another", [inside(name)])],
    ["recorded", true, (name) => set("another", [map("recorded")], { recordNamespace: name })],
    ["dropped-too", false, (name, own) => set(name, [own, inside(name)], all)],
    ["of-nobody", false, (name) => one.apply([inside(name)])],
  ])("a Namespace with an object that is %s is kept: %s", async ([name, kept, fill]) => {
    const own = object(Namespace, { name });
    await set(name, [own], all);
    await fill(name, own);
    await set(name, [], all);
    expect(await isLeaving(Namespace, name)).toBe(!kept);
  });

  test("a CRD is kept for as long as another set has an object of its kind", async () => {
    const [crd, Kite] = custom("Kite");
    await set("kites", [crd], all);
    await eventually(() => set("flyer", [object(Kite, at("red"))]).catch(String)).toMatchObject({ health: "healthy" });
    await set("kites", [], all);
    expect(await get(Kite, "red")).toBeDefined();
    await set("flyer", []);
    await set("kites", [crd], all);
    await set("kites", [], all);
    await eventually(() => get(CustomResourceDefinition, crd.metadata.name)).toBeUndefined();
  });
});

describe("when a dropped object goes", () => {
  test("once the others are healthy", async () => {
    await set("late", [map("late-1")]);
    const next = [map("late-2"), deployment("late")];
    expect((await set("late", next)).message).toContain("Deployment default/late");
    expect(await get(ConfigMap, "late-1")).toBeDefined();
    await rollOut(one, "late");
    expect((await set("late", next)).health).toBe("healthy");
    expect(await get(ConfigMap, "late-1")).toBeUndefined();
  });

  test("a webhook goes first", async () => {
    const namespace = await one.namespace();
    const webhook = {
      name: "dead.objects.example",
      admissionReviewVersions: ["v1"],
      sideEffects: "None",
      clientConfig: { service: { namespace, name: "absent" } },
      namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": namespace } },
      rules: [{ apiGroups: [""], apiVersions: ["v1"], operations: ["UPDATE"], resources: ["configmaps"] }],
    };
    const configuration = object(ValidatingWebhookConfiguration, { name: "dead" }, { webhooks: [webhook] });
    await placed("dead", { objects: [map("a", {}, namespace), configuration] });
    const touch = () => client.patch(ConfigMap, at("a", namespace), { data: { touched: "yes" } }).catch(String);
    await eventually(touch).toContain("webhook");
    await placed("dead", { objects: [map("a", { colour: "red" }, namespace)] });
    expect(await get(ValidatingWebhookConfiguration, "dead")).toBeUndefined();
  });

  test("a Service that holds its successor's port goes at once, alone, and nothing fails", async () => {
    const door = (name, nodePort) => service(name, { type: "NodePort", ports: [{ port: 80, nodePort }] });
    await set("door", [door("door-1", 30080), door("other", 30081)]);
    const next = [door("door-2", 30080), deployment("door")];
    await expect(set("door", next)).rejects.toMatchObject({ set: { health: "progressing" } });
    await set("door", next);
    const left = await Promise.all(["door-1", "door-2", "other"].map((name) => uidOf(Service, name)));
    expect(left.map(Boolean)).toEqual([false, true, true]);
  });

  test("a custom resource is awaited before its operator goes", async () => {
    const [crd, Dam] = custom("Dam");
    await set("dams", [
      crd,
      deployment("dams"),
      object(Dam, { ...at("upper"), finalizers: ["objects.example/drain"] }),
    ]);
    expect((await set("dams", [])).message).toContain("Dam default/upper: it is being deleted");
    expect(await get(Deployment, "dams")).toBeDefined();
    await client.patch(Dam, at("upper"), { metadata: { finalizers: null } });
    expect((await set("dams", [])).health).toBe("healthy");
    expect(await get(Deployment, "dams")).toBeUndefined();
  });
});

describe("an object that another placement wants", () => {
  test("is handed over with its uid, although the other was refused and is backing off", async () => {
    await placed("old-name", { objects: [map("renamed")] });
    const uid = await uidOf(ConfigMap, "renamed");
    await placed("new-name", { objects: [map("renamed", { colour: "red" })], adopt: true }, "halted");
    await remove("old-name");
    await fleet.reaches("new-name", "complete");
    expect(await get(ConfigMap, "renamed")).toMatchObject({ metadata: { uid }, data: { colour: "red" } });
    await remove("new-name");
    expect(await get(ConfigMap, "renamed")).toBeUndefined();
  });

  test("is handed over in a cluster that gets both orders at once", async () => {
    await placed("before", { objects: [map("moved")] });
    const uid = await uidOf(ConfigMap, "moved");
    await fleet.disconnect("one");
    // The Namespace puts off the claim, which would otherwise race with the deletion.
    await place("later", {
      objects: [object(Namespace, { name: "later" }), map("moved", { colour: "red" })],
      adopt: true,
    });
    await remove("before");
    await one.restartRelay();
    await eventually(() => get(ConfigMap, "moved")).toMatchObject({ data: { colour: "red" } });
    expect(await uidOf(ConfigMap, "moved")).toBe(uid);
  });

  const wish = (name, options) =>
    expect(set(`${name}-heir`, [map(name)], { adopt: true, ...options })).rejects.toMatchObject({ reason: "NotOwned" });
  test.for([
    ["withdrawn", (heir) => set(heir, [])],
    ["lost", (heir) => client.delete(ConfigMap, at(`applyset.${heir}`))],
  ])("is deleted if the wish was %s", async ([name, end]) => {
    await set(name, [map(name)]);
    await wish(name);
    await end(`${name}-heir`);
    await set(name, []);
    expect(await get(ConfigMap, name)).toBeUndefined();
  });

  test.for([
    ["unwanted", {}, {}, false],
    ["precious", { prune: "none" }, {}, true],
    ["regretted", {}, order({ undone: [4] }), true],
  ])("and that it drops before applying it is judged by both: %s", async ([name, first, second, kept]) => {
    await set(name, [map(name)]);
    await wish(name, order({ revision: 4 }));
    await set(name, [], first);
    expect(await get(ConfigMap, name)).toBeDefined();
    await set(`${name}-heir`, [], second);
    expect((await get(ConfigMap, name)) !== undefined).toBe(kept);
  });
});

describe("adoption", () => {
  const secret = (name, stringData) => object(Secret, { ...at(name), labels: { team: "shop" } }, { stringData });
  const BOTH = { user: "shop", password: "only copy" };
  test.for([
    ["helm", (made) => client.create(Secret, made, { fieldManager: "helm" })],
    ["kubectl", (made) => client.create(Secret, made, { fieldManager: "kubectl-client-side-apply" })],
    ["helm-4", (made) => client.apply(Secret, made, { fieldManager: "helm" })],
    ["a-set", (made) => set("maker", [made], { prune: "none" }).then(() => set("maker", []))],
  ])("from %s takes the fields that the manifest names, and no others", async ([name, make]) => {
    await make(secret(name, BOTH));
    const keys = async () => Object.keys((await get(Secret, name)).data);
    await set(name, [secret(name, { user: "shop" })], { adopt: true });
    expect(await keys()).toEqual(["password", "user"]);
    await set(name, [secret(name)]);
    expect(await keys()).toEqual(["password"]);
    await set(name, []);
    expect(await get(Secret, name)).toBeUndefined();
  });

  test("lets a later manifest drop a probe and a container, with their defaults", async () => {
    const chart = deployment("chart", { readinessProbe: { httpGet: { port: 80 } } }, [
      { name: "side", image: "side:1" },
    ]);
    await client.create(Deployment, chart, { fieldManager: "helm" });
    const containers = async () => (await get(Deployment, "chart")).spec.template.spec.containers;
    const before = await containers();
    await set("chart", [chart], { adopt: true });
    expect(await containers()).toEqual(before);
    await set("chart", [deployment("chart")]);
    expect(await containers()).toEqual([{ ...before[0], readinessProbe: undefined }]);
  });
});

test("an owner that this cluster lacks is left out, and one that it has is not", async () => {
  const { uid } = (await client.create(ConfigMap, map("parent"))).metadata;
  const here = { apiVersion: "v1", kind: "ConfigMap", name: "parent", uid };
  const ownerReferences = [here, { ...here, uid: "of-a-namesake" }, { ...here, kind: "Unknown", uid: "other" }];
  const { objects } = await set("copied", [object(ConfigMap, { ...at("copied"), ownerReferences })], order());
  expect(objects[0].live.metadata.ownerReferences).toEqual([here]);
});

describe("health", () => {
  test("a new custom resource is waited for only if its CRD has a status", async () => {
    const [[plain, Monitor], [watched, Queue]] = [custom("Monitor"), custom("Queue", { subresources: { status: {} } })];
    const wanted = [plain, watched, object(Monitor, at("new")), object(Queue, at("new"))];
    const { objects, recheckAfterMs } = await set("new", wanted);
    expect(objects.slice(2).map(({ health }) => health)).toEqual(["healthy", "progressing"]);
    expect(recheckAfterMs).toBeLessThanOrEqual(30_000);
  });

  test("a workload's message follows its Pods, whose watch ends once it is healthy", async () => {
    const web = deployment("web");
    await place("web", { objects: [web] });
    const message = async () => (await fleet.placement("web")).clusters[0].message;
    await eventually(message).toContain("0 of 1 Pods");
    await client.apply(ServiceAccount, { metadata: at("default") });
    await client.create(Pod, { ...web.spec.template, metadata: { ...at("web-1"), labels: { app: "web" } } });
    const state = { waiting: { reason: "ImagePullBackOff", message: "no such image" } };
    const containerStatuses = [{ name: "main", image: "app:1", imageID: "", ready: false, restartCount: 0, state }];
    await client.patch(Pod, at("web-1"), { status: { containerStatuses } }, { subresource: "status" });
    await eventually(message).toContain(
      "Pod web-1: its container main cannot pull the image app:1 (ErrImagePull): no such image",
    );
    const watched = () => one.relay.watches().map(({ selection }) => selection.resource.plural);
    expect(watched()).toContain("pods");
    await rollOut(one, "web");
    await fleet.reaches("web", "complete");
    await eventually(watched).not.toContain("pods");
  });

  test("a relay that may not read Pods still judges a workload", async () => {
    await one.kubectl("create", "serviceaccount", "limited");
    const resources = "--resource=configmaps,deployments.apps,namespaces";
    await one.kubectl("create", "clusterrole", "limited", "--verb=get,list,watch,create,patch,delete", resources);
    await one.kubectl(
      "create",
      "clusterrolebinding",
      "limited",
      "--clusterrole=limited",
      "--serviceaccount=default:limited",
    );
    const token = (await one.kubectl("create", "token", "limited")).trim();
    onTestFinished(() => one.restartRelay({ kubeconfig: one.controlPlane.kubeconfig }));
    await one.restartRelay({ kubeconfig: await one.controlPlane.kubeconfigFor(token) });
    await place("blind", { objects: [deployment("blind")] });
    await eventually(() => fleet.placement("blind")).toMatchObject({
      phase: "progressing",
      clusters: [{ message: expect.stringContaining("Deployment default/blind: 0 of 1 Pods are created") }],
    });
    await rollOut(one, "blind");
    await fleet.reaches("blind", "complete");
  });

  test("a Namespace that is still being deleted is waited for", async () => {
    const namespace = await one.namespace();
    await client.delete(Namespace, namespace);
    const outcome = (name) => set(name, [map(name, {}, namespace)]).catch((error) => error.set);
    let tries = 0;
    await eventually(() => outcome(`terminating-${tries++}`)).toMatchObject({
      health: "progressing",
      message: expect.stringContaining("being terminated"),
    });
  });
});

describe("a record", () => {
  test("is found after the relay is given another first namespace", async () => {
    const [shop, billing] = [await one.namespace(), await one.namespace()];
    onTestFinished(() => one.restartRelay({ namespaces: undefined, placementKinds: undefined }));
    await one.restartRelay({ namespaces: [shop], placementKinds: ["secrets"] });
    const scoped = (name) => object(Secret, at(name, shop));
    await placed("scoped", { objects: [scoped("first")] });
    await one.restartRelay({ namespaces: [billing, shop], placementKinds: ["secrets"] });
    await placed("scoped", { objects: [scoped("second")] });
    await remove("scoped");
    expect([await client.list(Secret, { namespace: shop }), await client.list(ConfigMap, { namespace: shop })]).toEqual(
      [[], []],
    );
  });

  test("anywhere else in the cluster counts only if its note is admitted", async () => {
    const recordNamespace = await one.namespace();
    await set("far", [map("far")], { recordNamespace, ...order({ note: "ours" }) });
    const removeAs = (note) =>
      set("far", [], {
        recordSearch: { trusted: false },
        ...order({ note, admit: (found) => expect(found ?? note).toBe(note) }),
      });
    await removeAs("theirs");
    expect(await get(ConfigMap, "far")).toBeDefined();
    await removeAs("ours");
    expect(await get(ConfigMap, "far")).toBeUndefined();
  });
});
