import { afterAll, beforeAll, describe, expect, test } from "vitest";
import {
  VirtualMachineStorageMigrationPlan as Child,
  kinds,
  kubevirtMigration,
  MultiNamespaceVirtualMachineStorageMigrationPlan as Parent,
} from "../../../src/controllers/kubevirt-migration/index.ts";
import { Namespace } from "../../../src/kinds.ts";
import type { Environment } from "../../../src/testing/index.ts";
import { eventually } from "../../support/eventually.ts";
import { scenarioEnvironment } from "../../support/scenarios.ts";

const UID = "migration.kubevirt.io/multi-namespace-storage-mig-plan-uid";
const NAME = "migration.kubevirt.io/multi-namespace-storage-mig-plan-name";
const NAMESPACE = "migration.kubevirt.io/multi-namespace-storage-mig-plan-namespace";
const LONG_AGO = "2020-01-01T00:00:00Z";

let env: Environment;
let home: string;
let serial = 0;

beforeAll(async () => {
  env = await scenarioEnvironment("kubevirt-migration", {
    worker: "test/controllers/kubevirt-migration/worker.ts",
    kinds,
  });
  home = await env.namespace();
  for (const name of ["a", "b"]) await createNamespace(name);
});
afterAll(() => env?.stop());

const createNamespace = (name, metadata = {}) => env.client.create(Namespace, { metadata: { name, ...metadata } });
const entry = (name, fields = {}) => ({ name, virtualMachines: [], ...fields });
const machine = (name) => ({ name, targetMigrationPVCs: [{ volumeName: "root", destinationPVC: {} }] });

/** A parent of its own for one test, which `create` brings into being. */
function plan(name = `plan${++serial}`, namespace = home) {
  const key = { namespace, name };
  const childKey = (namespace) => ({ namespace, name: `${name}-${namespace}` });
  const self = {
    key,
    childKey,
    async create(namespaces, spec = {}) {
      const entries = namespaces.map((each) => (typeof each === "string" ? entry(each) : each));
      await env.client.create(Parent, { metadata: key, spec: { namespaces: entries, ...spec } });
      await eventually(() => env.runs(key).length).toBeGreaterThan(0);
      await env.settle({ namespace });
      return self;
    },
    get: () => env.client.get(Parent, key),
    status: async () => (await self.get()).status,
    message: async () => (await self.status())?.conditions?.find(({ type }) => type === "InvalidNamespace")?.message,
    patch: (patch, options) => env.client.patch(Parent, key, patch, options),
    child: (namespace) => env.client.get(Child, childKey(namespace)),
    plant: (namespace, metadata = {}) =>
      env.client.create(Child, { metadata: { ...childKey(namespace), ...metadata }, spec: { virtualMachines: [] } }),
    report: (namespace, status) => env.client.patch(Child, childKey(namespace), { status }, { subresource: "status" }),
    reconcile: () => env.reconcile(kubevirtMigration.name, key),
    writes: () => env.runs(key).flatMap(({ writes }) => writes),
    outcomes: () => new Set(env.runs(key).map(({ outcome }) => outcome)),
  };
  return self;
}

async function terminate(name) {
  await env.client.patch(Namespace, { name }, { metadata: { finalizers: ["example.com/hold"] } });
  await env.client.delete(Namespace, { name });
}

describe("scenarios", () => {
  test("the sample gets a linked child in each namespace", async () => {
    await env.apply("samples/kubevirt-migration.yaml");
    const sample = plan("move-disks", "migrations");
    await eventually(sample.status).toEqual({ namespaces: [{ name: "team-a" }, { name: "team-b" }] });
    const { metadata, spec } = await sample.get();
    for (const [i, retentionPolicy] of ["keepSource", "deleteSource"].entries()) {
      const child = await sample.child(spec.namespaces[i].name);
      expect(child.spec).toEqual({ retentionPolicy, virtualMachines: spec.namespaces[i].virtualMachines });
      expect(child.metadata.labels).toEqual({ [UID]: metadata.uid });
      expect(child.metadata.annotations).toEqual({ [NAME]: "move-disks", [NAMESPACE]: "migrations" });
      expect(child.metadata.ownerReferences).toBeUndefined();
      expect(child.metadata.finalizers).toBeUndefined();
    }
  });

  test("the status lists namespaces by name, whatever the order of the spec", async () => {
    const p = await plan().create(["b", "a"]);
    expect(await p.status()).toEqual({ namespaces: [{ name: "a" }, { name: "b" }] });
  });

  test("a child's status reaches a parent in another namespace", async () => {
    const p = await plan().create(["a", "b"]);
    await p.report("a", { completedOutOf: "1/1" });
    await eventually(p.status).toEqual({ namespaces: [{ name: "a", completedOutOf: "1/1" }, { name: "b" }] });
  });

  test("a field that leaves the child's status leaves the parent's", async () => {
    const p = await plan().create(["a"]);
    await p.report("a", { completedOutOf: "1/1", suffix: "x" });
    await eventually(p.status).toEqual({ namespaces: [{ name: "a", completedOutOf: "1/1", suffix: "x" }] });
    await p.report("a", { completedOutOf: null });
    await eventually(p.status).toEqual({ namespaces: [{ name: "a", suffix: "x" }] });
  });

  test("the parent's deleteSource reaches every child, even one whose entry says keepSource", async () => {
    const entries = ["a", entry("b", { retentionPolicy: "keepSource" })];
    const p = await plan().create(entries, { retentionPolicy: "deleteSource" });
    for (const name of ["a", "b"]) expect((await p.child(name)).spec.retentionPolicy).toBe("deleteSource");
  });

  test("a missing namespace is reported, and the next entry is still handled", async () => {
    const p = await plan().create(["ghost", "a"]);
    expect(await p.status()).toEqual({
      namespaces: [{ name: "a" }],
      conditions: [
        {
          type: "InvalidNamespace",
          status: "True",
          category: "",
          message: "namespace ghost not found",
          lastTransitionTime: expect.any(String),
        },
      ],
    });
    expect(await p.child("a")).toBeDefined();
    expect(p.writes().filter(({ namespace }) => namespace === "ghost")).toEqual([]);
    expect(p.outcomes()).not.toContain("error");
    expect(await p.reconcile()).toMatchObject({ outcome: "success", requeueAfterMs: 10_000 });
  });

  test("a namespace that appears gets its child without waiting for the requeue", async () => {
    const p = await plan().create(["late"]);
    expect(await p.message()).toBe("namespace late not found");
    await createNamespace("late");
    await env.settle({ namespace: home });
    expect(await p.status()).toEqual({ namespaces: [{ name: "late" }] });
    expect(await p.child("late")).toBeDefined();
  });

  test("no create is tried in a terminating namespace", async () => {
    await createNamespace("leaving");
    await terminate("leaving");
    await env.settle({ namespace: home });
    const p = await plan().create(["leaving"]);
    expect(await p.message()).toBe("namespace leaving is being deleted");
    expect(p.writes().filter(({ verb }) => verb === "create")).toEqual([]);
  });

  test("one condition names every invalid entry, and a later run leaves it alone", async () => {
    const p = await plan().create(["y", "x"]);
    const [condition] = (await p.status()).conditions;
    expect(condition.message).toBe("namespace y not found; namespace x not found");
    const old = { ...condition, lastTransitionTime: LONG_AGO };
    await p.patch({ status: { conditions: [old] } }, { subresource: "status" });
    await env.settle({ namespace: home });
    expect((await p.reconcile()).writes).toEqual([]);
    expect(await p.status()).toEqual({ conditions: [old] });
  });

  test("a deleted child is created again", async () => {
    const p = await plan().create(["a"]);
    const first = await p.child("a");
    await env.client.delete(Child, first);
    await eventually(() => p.child("a")).toBeDefined();
    expect((await p.child("a")).metadata.uid).not.toBe(first.metadata.uid);
  });

  test("a removed entry leaves the status, and its child stays", async () => {
    const p = await plan().create(["a", "b"]);
    await p.patch({ spec: { namespaces: [entry("a")] } });
    await eventually(p.status).toEqual({ namespaces: [{ name: "a" }] });
    expect(await p.child("b")).toBeDefined();
  });

  test("editing an entry does not change its child, and says so until the child is made again", async () => {
    const p = await plan().create([entry("a", { virtualMachines: [machine("web")] })]);
    const before = await p.child("a");
    await p.patch({ spec: { namespaces: [entry("a", { virtualMachines: [machine("db")] })] } });
    await env.settle({ namespace: home });
    expect(await p.reconcile()).toMatchObject({ outcome: "success" });
    expect(await p.child("a")).toEqual(before);
    expect((await p.status()).conditions).toMatchObject([{ type: "OutdatedPlan", status: "True" }]);
    await env.client.delete(Child, before);
    await eventually(p.status).toEqual({ namespaces: [{ name: "a" }] });
  });

  test("the children outlive their parent", async () => {
    const p = await plan().create(["a", "b"]);
    await env.client.delete(Parent, p.key);
    await env.settle({ namespace: home });
    expect(p.outcomes()).not.toContain("error");
    for (const name of ["a", "b"]) expect(await p.child(name)).toBeDefined();
  });

  test("a child that names its own namespace as the parent's is corrected", async () => {
    const p = await plan().create([]);
    const labels = { [UID]: (await p.get()).metadata.uid };
    await p.plant("a", { labels, annotations: { [NAME]: p.key.name, [NAMESPACE]: "a", other: "kept" } });
    await p.patch({ spec: { namespaces: [entry("a")] } });
    await eventually(async () => (await p.child("a")).metadata.annotations).toEqual({
      [NAME]: p.key.name,
      [NAMESPACE]: home,
      other: "kept",
    });
    await env.settle({ namespace: home });
    await p.report("a", { suffix: "x" });
    await eventually(p.status).toEqual({ namespaces: [{ name: "a", suffix: "x" }] });
  });

  test("a settled plan costs no write, no call and no requeue", async () => {
    const p = await plan().create(["a", "b"]);
    const run = await p.reconcile();
    expect(run).toMatchObject({ outcome: "success", writes: [], calls: 0 });
    expect(run.requeueAfterMs).toBeUndefined();
  });
});

test("the entries of a wide plan share their calls to the cluster", async () => {
  const names = Array.from({ length: 40 }, (_, i) => `wide-${i + 10}`);
  await Promise.all(names.map((name) => createNamespace(name)));
  await env.settle();
  const p = await plan().create(names);
  expect(await p.status()).toEqual({ namespaces: names.map((name) => ({ name })) });
  expect(env.runs(p.key)[0].calls).toBeLessThan(names.length / 2);
});

test("a child's progress costs one run, and the parent's new status none", async () => {
  const p = await plan().create(["a"]);
  await env.settle();
  const before = env.runs(p.key).length;
  await p.report("a", { completedOutOf: "1/1" });
  await eventually(p.status).toEqual({ namespaces: [{ name: "a", completedOutOf: "1/1" }] });
  await env.settle();
  expect(env.runs(p.key).slice(before)).toMatchObject([{ writes: [{ subresource: "status" }] }]);
});

test("a recheckInterval of 0 sets no timer", async () => {
  const parent = await (await plan().create(["ghost"])).get();
  const run = (recheckInterval) =>
    kubevirtMigration.options.reconcile(parent, { client: env.client, settings: { recheckInterval } });
  expect(await run("0")).toBeUndefined();
  expect(await run("1m")).toMatchObject({ ms: 60_000 });
});

describe("the status", () => {
  test("is the only part of the parent that is ever written", async () => {
    const p = await plan().create(["a", "ghost"]);
    const writes = p.writes().filter(({ resource }) => resource.startsWith(Parent.plural));
    expect(new Set(writes.map(({ subresource }) => subresource))).toEqual(new Set(["status"]));
  });

  test("carries every field of a child's, without the empty lists", async () => {
    const p = await plan().create(["a"]);
    const migrations = (name) => [{ name, sourcePVCs: [], targetMigrationPVCs: [] }];
    const progress = {
      completedOutOf: "1/4",
      suffix: "abcd",
      conditions: [{ type: "Ready", status: "True", category: "Required", lastTransitionTime: LONG_AGO }],
      readyMigrations: migrations("ready"),
      invalidMigrations: migrations("invalid"),
      inProgressMigrations: migrations("moving"),
      completedMigrations: migrations("done"),
    };
    await p.report("a", { ...progress, failedMigrations: [] });
    await eventually(p.status).toEqual({ namespaces: [{ name: "a", ...progress }] });
  });

  test("is not written for a parent with no spec, or over empty lists", async () => {
    const p = plan();
    await env.client.create(Parent, { metadata: p.key });
    await env.settle({ namespace: home });
    await p.patch({ status: { namespaces: [], conditions: [] } }, { subresource: "status" });
    await env.settle({ namespace: home });
    expect(await p.reconcile()).toMatchObject({ outcome: "success" });
    expect(p.writes()).toEqual([]);
  });

  test("keeps other conditions, and dates its own anew when the message changes", async () => {
    const p = await plan().create(["x"]);
    const other = { type: "Other", status: "False", category: "Warn", lastTransitionTime: LONG_AGO };
    const ours = { ...(await p.status()).conditions[0], lastTransitionTime: LONG_AGO };
    await p.patch({ status: { conditions: [ours, other] } }, { subresource: "status" });
    await p.patch({ spec: { namespaces: [entry("y")] } });
    await eventually(p.message).toBe("namespace y not found");
    const { conditions } = await p.status();
    expect(conditions).toEqual([expect.objectContaining({ type: "InvalidNamespace" }), other]);
    expect(conditions[0].lastTransitionTime).not.toBe(LONG_AGO);

    await p.patch({ spec: { namespaces: [] } });
    await eventually(p.status).toEqual({ conditions: [other] });
  });

  test("still reports the child in a terminating namespace", async () => {
    await createNamespace("closing");
    const p = await plan().create(["closing"]);
    await env.client.addFinalizer(await p.child("closing"), "example.com/hold");
    await terminate("closing");
    await eventually(p.message).toBe("namespace closing is being deleted");
    expect((await p.status()).namespaces).toEqual([{ name: "closing" }]);
  });

  test("calls a name that no namespace can have not found", async () => {
    const p = await plan().create(["", "A/b", "..", "a"]);
    expect(await p.message()).toBe("namespace  not found; namespace A/b not found; namespace .. not found");
    expect((await p.status()).namespaces).toEqual([{ name: "a" }]);
    expect(p.outcomes()).not.toContain("error");
  });
});

describe("a child's name", () => {
  test("is plain up to 253 characters", async () => {
    const p = await plan("q".repeat(251)).create(["a"]);
    expect((await p.child("a")).metadata.annotations[NAME]).toBe(p.key.name);
  });

  test("is cut and hashed beyond that, as KubeVirt does it", async () => {
    await createNamespace("long");
    await plan("p".repeat(250)).create(["long"]);
    const children = await env.client.list(Child, { namespace: "long" });
    expect(children.map(({ metadata }) => metadata.name)).toEqual([`${"p".repeat(239)}-f633392d-long`]);
  });

  test("is refused by the API server when the cut falls after a dot", async () => {
    const p = await plan(`${"r".repeat(241)}.${"r".repeat(11)}`).create(["a"]);
    expect(await p.reconcile()).toMatchObject({ outcome: "error", writes: [{ verb: "create", code: 422 }] });
    await env.client.delete(Parent, p.key);
  });
});

describe("an existing child", () => {
  test("with only the labels of an older release gains the three keys and nothing else", async () => {
    const p = plan();
    const labels = { [NAME]: p.key.name, [NAMESPACE]: "a" };
    const planted = await p.plant("a", { labels });
    await p.create([entry("a", { virtualMachines: [machine("web")] })]);
    const { metadata, spec } = await p.child("a");
    expect(metadata.labels).toEqual({ ...labels, [UID]: (await p.get()).metadata.uid });
    expect(metadata.annotations).toEqual({ [NAME]: p.key.name, [NAMESPACE]: home });
    expect(spec).toEqual(planted.spec);
  });

  test("of another parent is never modified, lends no progress, and wakes the parent in its labels", async () => {
    const p = plan();
    const labels = { [UID]: "another", [NAME]: p.key.name, [NAMESPACE]: home };
    const planted = await p.plant("a", { labels, annotations: { [NAME]: "elsewhere", [NAMESPACE]: "b" } });
    await p.create(["a"]);
    expect(await p.child("a")).toEqual(planted);
    await p.report("a", { completedOutOf: "1/1" });
    await env.settle();
    expect([(await p.status()).namespaces, await p.message()]).toEqual([
      undefined,
      expect.stringContaining("not made for this one"),
    ]);

    await env.client.delete(Child, planted);
    await env.settle();
    expect(await p.status()).toEqual({ namespaces: [{ name: "a" }] });
  });

  test("that somebody made by hand for other machines is not taken over", async () => {
    const p = plan();
    const planted = await p.plant("a");
    await p.create([entry("a", { virtualMachines: [machine("web")] })]);
    expect([await p.child("a"), (await p.status()).namespaces]).toEqual([planted, undefined]);
    await env.client.delete(Parent, p.key);
  });

  test("that loses its annotations still wakes its parent, which puts them back", async () => {
    const p = await plan().create(["a"]);
    await env.client.patch(Child, p.childKey("a"), { metadata: { annotations: null } });
    await eventually(async () => (await p.child("a")).metadata.annotations).toEqual({
      [NAME]: p.key.name,
      [NAMESPACE]: home,
    });
  });

  test("with half a link wakes nobody", async () => {
    const p = plan();
    await p.plant("a", { annotations: { [NAME]: p.key.name, [NAMESPACE]: "" }, labels: { [NAMESPACE]: home } });
    await env.settle();
    expect(env.runs({ name: p.key.name })).toEqual([]);
  });

  test("that another parent claims during the repair is left to it", async () => {
    const p = plan();
    await p.plant("a");
    env.faults.onWrite(
      ({ name }) => name === p.childKey("a").name,
      () => env.client.patch(Child, p.childKey("a"), { metadata: { labels: { [UID]: "rival" } } }),
    );
    await p.create(["a"]);
    await eventually(p.outcomes).toContain("success");
    expect((await p.child("a")).metadata.labels).toEqual({ [UID]: "rival" });
    await env.client.delete(Parent, p.key);
  });

  test("that appears just before the create counts as created", async () => {
    const p = plan();
    env.faults.onWrite(
      ({ verb, namespace }) => verb === "create" && namespace === "a",
      () => p.plant("a"),
    );
    await p.create(["a"]);
    expect(p.writes()).toContainEqual(expect.objectContaining({ verb: "create", code: 409 }));
    expect(p.outcomes()).not.toContain("error");
    expect((await p.child("a")).metadata.annotations[NAMESPACE]).toBe(home);
  });
});

describe("a failure", () => {
  test("in one entry holds up neither the others nor the status, and is retried", async () => {
    const p = plan();
    env.faults.onWrite(({ verb, namespace }) => verb === "create" && namespace === "a", { status: 500 });
    await p.create(["a", "b"]);
    const [first] = env.runs(p.key);
    expect(first.outcome).toBe("error");
    expect(first.writes).toContainEqual(expect.objectContaining({ namespace: "b", code: 201 }));
    expect(first.writes).toContainEqual(expect.objectContaining({ subresource: "status", code: 200 }));
    await eventually(p.status).toEqual({ namespaces: [{ name: "a" }, { name: "b" }] });
  });

  /** Reconciles here, with a client whose reads of one kind fail: a synced cache cannot be made to. */
  async function reconcileWithout(p, unreadable) {
    const get = (kind, ...rest) =>
      kind.kind === unreadable.kind ? Promise.reject(new Error("unreadable")) : env.client.get(kind, ...rest);
    const parent = await p.get();
    const written = [];
    const client = { get, updateStatus: async (_parent, status) => written.push(status) };
    const run = kubevirtMigration.options.reconcile(parent, { client, settings: { recheckInterval: "10s" } });
    await expect(run).rejects.toThrow("unreadable");
    return written;
  }

  test.each([Namespace, Child])("to read a $kind leaves the item and the condition as they were", async (kind) => {
    const p = await plan().create(["a", "ghost"]);
    await p.report("a", { suffix: "x" });
    await eventually(p.status).toMatchObject({ namespaces: [{ suffix: "x" }], conditions: [{}] });
    expect(await reconcileWithout(p, kind)).toEqual([]);
  });
});

describe("the CRD", () => {
  test("forbids changing a retention policy", async () => {
    const p = await plan().create(["a"]);
    const retentionPolicy = "deleteSource";
    for (const spec of [{ retentionPolicy }, { namespaces: [entry("a", { retentionPolicy })] }]) {
      await expect(p.patch({ spec })).rejects.toMatchObject({ code: 422 });
    }
    const change = env.client.patch(Child, p.childKey("a"), { spec: { retentionPolicy } });
    await expect(change).rejects.toMatchObject({ code: 422 });
  });

  test("refuses a repeated entry, an entry with no machines, and a condition with no category", async () => {
    await expect(plan().create(["a", "a"])).rejects.toMatchObject({ code: 422 });
    await expect(plan().create([{ name: "a" }])).rejects.toMatchObject({ code: 422 });
    const p = await plan().create([]);
    const conditions = [{ type: "Ready", status: "True", lastTransitionTime: LONG_AGO }];
    await expect(p.patch({ status: { conditions } }, { subresource: "status" })).rejects.toMatchObject({ code: 422 });
  });

  // Last, as it changes the CRD.
  test("may let in an entry with no plan, which is then reported", async () => {
    const path = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/namespaces/items";
    const relax = [
      { op: "add", path: `${path}/required`, value: ["name"] },
      { op: "add", path: `${path}/x-kubernetes-validations`, value: [] },
    ];
    await env.kubectl("patch", "crd", `${Parent.plural}.${Parent.group}`, "--type=json", "-p", JSON.stringify(relax));
    const p = plan();
    const spec = { namespaces: [{ name: "a" }, entry("b")] };
    await eventually(() => env.client.create(Parent, { metadata: p.key, spec })).toBeDefined();
    await eventually(p.message).toBe("namespace a has no plan");
    expect((await p.status()).namespaces).toEqual([{ name: "b" }]);
  });
});
