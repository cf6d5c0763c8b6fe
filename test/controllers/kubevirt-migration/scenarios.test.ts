// What wakes the controller, and what a run costs. What a run decides is in decisions.test.ts.
import { afterAll, describe, expect, test } from "vitest";
import { kinds, kubevirtMigration } from "../../../src/controllers/kubevirt-migration/index.ts";
import { Namespace } from "../../../src/kinds.ts";
import { eventually } from "../../support/eventually.ts";
import { scenarioEnvironment } from "../../support/scenarios.ts";
import { Child, HOME, NAME, NAMESPACE, Parent, plansIn, UID } from "./plans.ts";

const env = await scenarioEnvironment("kubevirt-migration", {
  worker: "test/controllers/kubevirt-migration/worker.ts",
  kinds,
  // No timer fires by itself, so only a watch can explain a run.
  settings: { [kubevirtMigration.name]: { recheckInterval: "1h" } },
});
afterAll(env.stop);
const { plan, createNamespace } = await plansIn(env);

/** Settles first as well, so that the cache holds all that the test has set up. */
async function settled(namespaces, p = plan()) {
  await env.settle();
  await p.create(namespaces);
  await env.settle();
  return p;
}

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

test("the children outlive their parent", async () => {
  const p = await settled(["a", "b"]);
  await env.client.delete(Parent, p.key);
  await env.settle();
  expect(env.runs(p.key).map(({ outcome }) => outcome)).not.toContain("error");
  for (const name of ["a", "b"]) expect(await p.child(name)).toBeDefined();
});

describe("a parent is woken by", () => {
  test("an edit of its spec", async () => {
    const p = await settled(["a"]);
    await p.patch({ spec: { namespaces: [] } });
    await eventually(p.status).toEqual({});
  });

  test("a namespace that appears, and that is then being deleted", async () => {
    const p = await settled(["late"]);
    expect(await p.message()).toBe("namespace late not found");
    await createNamespace("late");
    await eventually(p.status).toEqual({ namespaces: [{ name: "late" }] });
    expect(await p.child("late")).toBeDefined();

    await env.client.patch(Namespace, { name: "late" }, { metadata: { finalizers: ["example.com/hold"] } });
    await env.client.delete(Namespace, { name: "late" });
    await eventually(p.message).toBe("namespace late is being deleted");
  });

  test("the deletion of a child, which is created again", async () => {
    const p = await settled(["a"]);
    const first = await p.child("a");
    await env.client.delete(Child, first);
    await eventually(() => p.child("a")).toBeDefined();
    expect((await p.child("a")).metadata.uid).not.toBe(first.metadata.uid);
  });

  test("a child that loses its annotations, which are put back", async () => {
    const p = await settled(["a"]);
    await env.client.patch(Child, p.childKey("a"), { metadata: { annotations: null } });
    await eventually(async () => (await p.child("a")).metadata.annotations).toEqual({
      [NAME]: p.key.name,
      [NAMESPACE]: HOME,
    });
  });

  test("another parent's child that names it in its labels", async () => {
    const p = plan();
    const labels = { [UID]: "another", [NAME]: p.key.name, [NAMESPACE]: HOME };
    const planted = await p.plant("a", { labels, annotations: { [NAME]: "elsewhere", [NAMESPACE]: "b" } });
    await settled(["a"], p);
    expect(await p.message()).toContain("not made for this one");
    await env.client.delete(Child, planted);
    await eventually(p.status).toEqual({ namespaces: [{ name: "a" }] });
  });

  test("no child with half a link", async () => {
    const p = await settled([]);
    const before = env.runs({ name: p.key.name });
    await p.plant("a", { annotations: { [NAME]: p.key.name, [NAMESPACE]: "" }, labels: { [NAMESPACE]: HOME } });
    await env.settle();
    expect(env.runs({ name: p.key.name })).toEqual(before);
  });
});

test("a child that appears just before the create, and is not yet in the cache, counts as created", async () => {
  const p = plan();
  env.faults.onWrite(
    ({ verb, key }) => verb === "create" && key.name === p.key.name,
    () => p.plant("a"),
  );
  await settled(["a"], p);
  expect(env.runs(p.key)[0]).toMatchObject({
    outcome: "success",
    writes: [{ verb: "create", code: 409 }, { verb: "patch", code: 200 }, { subresource: "status" }],
  });
  expect((await p.child("a")).metadata.annotations[NAMESPACE]).toBe(HOME);
});

describe("the cost", () => {
  test("of a settled plan is no write, no call and no requeue", async () => {
    const p = await settled(["a", "b"]);
    const run = await env.reconcile(kubevirtMigration.name, p.key);
    expect(run).toMatchObject({ outcome: "success", writes: [], calls: 0 });
    expect(run.requeueAfterMs).toBeUndefined();
  });

  test("of a wide plan is shared among its entries", async () => {
    const names = Array.from({ length: 40 }, (_, i) => `wide-${i + 10}`);
    await Promise.all(names.map(createNamespace));
    const p = await settled(names);
    expect(await p.status()).toEqual({ namespaces: names.map((name) => ({ name })) });
    expect(env.runs(p.key)[0].calls).toBeLessThan(names.length / 2);
  });

  test("of a child's progress in another namespace is one run, and of the parent's new status none", async () => {
    const p = await settled(["a", "b"]);
    const before = env.runs(p.key).length;
    await p.report("a", { completedOutOf: "1/1" });
    await env.settle();
    expect(await p.status()).toEqual({ namespaces: [{ name: "a", completedOutOf: "1/1" }, { name: "b" }] });
    expect(env.runs(p.key).slice(before)).toMatchObject([{ writes: [{ subresource: "status" }] }]);
  });
});
