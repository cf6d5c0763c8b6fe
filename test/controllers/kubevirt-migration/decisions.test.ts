import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { kinds, kubevirtMigration } from "../../../src/controllers/kubevirt-migration/index.ts";
import { Namespace } from "../../../src/kinds.ts";
import { eventually } from "../../support/eventually.ts";
import { firstWrite, scenarioCluster, serverError } from "../../support/scenarios.ts";
import { Child, entry, HOME, machine, NAME, NAMESPACE, Parent, plansIn, STATUS, UID } from "./plans.ts";

const LONG_AGO = "2020-01-01T00:00:00Z";

const cluster = await scenarioCluster("kubevirt-migration", { controller: kubevirtMigration, kinds });
const { client } = cluster;
afterAll(cluster.stop);
const { plan, createNamespace } = await plansIn(cluster);

const attempt = (p, options) => cluster.run(p.key, options);

async function run(p, options) {
  const result = await attempt(p, options);
  expect(result).toMatchObject({ outcome: "success", error: undefined });
  return result;
}

async function reconciled(namespaces, p = plan()) {
  await run(await p.create(namespaces));
  return p;
}

describe("an entry", () => {
  test("takes the parent's deleteSource, even if it says keepSource", async () => {
    const entries = ["a", entry("b", { retentionPolicy: "keepSource" })];
    const p = await plan().create(entries, { retentionPolicy: "deleteSource" });
    await run(p);
    for (const name of ["a", "b"]) expect((await p.child(name)).spec.retentionPolicy).toBe("deleteSource");
  });

  test("whose namespace is missing is reported in the status alone, and the next is still handled", async () => {
    const p = await plan().create(["ghost", "a"]);
    expect((await run(p)).writes).toMatchObject([
      { verb: "create", namespace: "a" },
      { name: p.key.name, subresource: "status" },
    ]);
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
  });

  test.each([
    [undefined, 10_000],
    ["1m", 60_000],
    ["0", undefined],
  ])("that is invalid, with a recheckInterval of %s, sets a timer of %s ms", async (recheckInterval, ms) => {
    const p = await plan().create(["ghost"]);
    expect((await run(p, { settings: { recheckInterval } })).requeueAfterMs).toBe(ms);
  });

  test("whose namespace is terminating gets no create", async () => {
    await client.delete(Namespace, await createNamespace("leaving"));
    const p = await plan().create(["leaving"]);
    expect((await run(p)).writes).toMatchObject([{ subresource: "status" }]);
    expect(await p.message()).toBe("namespace leaving is being deleted");
  });

  test("that is removed leaves the status, and its child stays", async () => {
    const p = await reconciled(["a", "b"]);
    await p.patch({ spec: { namespaces: [entry("a")] } });
    await run(p);
    expect(await p.status()).toEqual({ namespaces: [{ name: "a" }] });
    expect(await p.child("b")).toBeDefined();
  });

  test("that is edited does not change its child, and says so until the child is made again", async () => {
    const p = await reconciled([entry("a", { virtualMachines: [machine("web")] })]);
    const before = await p.child("a");
    await p.patch({ spec: { namespaces: [entry("a", { virtualMachines: [machine("db")] })] } });
    await run(p);
    expect(await p.child("a")).toEqual(before);
    expect((await p.status()).conditions).toMatchObject([{ type: "OutdatedPlan", status: "True" }]);
    await client.delete(Child, before);
    await run(p);
    expect(await p.status()).toEqual({ namespaces: [{ name: "a" }] });
  });

  test("with no plan, which a looser CRD lets in, is reported", async () => {
    const crd = `crd/${Parent.plural}.${Parent.group}`;
    const setVersions = (value) =>
      cluster.kubectl("patch", crd, "--type=merge", "-p", JSON.stringify({ spec: { versions: value } }));
    const { versions } = JSON.parse(await cluster.kubectl("get", crd, "-o=json")).spec;
    const loose = structuredClone(versions);
    const { items } = loose[0].schema.openAPIV3Schema.properties.spec.properties.namespaces;
    Object.assign(items, { required: ["name"], "x-kubernetes-validations": [] });
    const entries = [{ name: "a" }, "b"];
    onTestFinished(async () => {
      await setVersions(versions);
      await eventually(() => expect(plan().create(entries)).rejects.toMatchObject({ code: 422 }));
    });
    await setVersions(loose);

    const p = await eventually(() => plan().create(entries)).toBeDefined();
    await run(p);
    expect(await p.message()).toBe("namespace a has no plan");
    expect((await p.status()).namespaces).toEqual([{ name: "b" }]);
  });
});

describe("the status", () => {
  test("lists namespaces by name, whatever the order of the spec", async () => {
    const p = await reconciled(["b", "a"]);
    expect(await p.status()).toEqual({ namespaces: [{ name: "a" }, { name: "b" }] });
  });

  test("carries every field of a child's, without the empty lists, and loses one that the child's loses", async () => {
    const p = await reconciled(["a"]);
    const migrations = (name) => [{ name, sourcePVCs: [], targetMigrationPVCs: [] }];
    const progress = {
      suffix: "abcd",
      conditions: [{ type: "Ready", status: "True", category: "Required", lastTransitionTime: LONG_AGO }],
      readyMigrations: migrations("ready"),
      invalidMigrations: migrations("invalid"),
      inProgressMigrations: migrations("moving"),
      completedMigrations: migrations("done"),
    };
    await p.report("a", { ...progress, completedOutOf: "1/4", failedMigrations: [] });
    await run(p);
    expect(await p.status()).toEqual({ namespaces: [{ name: "a", completedOutOf: "1/4", ...progress }] });
    await p.report("a", { completedOutOf: null });
    await run(p);
    expect(await p.status()).toEqual({ namespaces: [{ name: "a", ...progress }] });
  });

  test("is not written for a parent with no spec, or over empty lists", async () => {
    const p = plan();
    await client.create(Parent, { metadata: p.key });
    expect((await run(p)).writes).toEqual([]);
    await p.patch({ status: { namespaces: [], conditions: [] } }, STATUS);
    expect((await run(p)).writes).toEqual([]);
  });

  test("names every invalid entry in one condition, which a later run leaves alone", async () => {
    const p = await reconciled(["y", "x"]);
    const [condition] = (await p.status()).conditions;
    expect(condition.message).toBe("namespace y not found; namespace x not found");
    await p.patch({ status: { conditions: [{ ...condition, lastTransitionTime: LONG_AGO }] } }, STATUS);
    expect((await run(p)).writes).toEqual([]);
  });

  test("keeps other conditions, and dates its own anew when the message changes", async () => {
    const p = await reconciled(["x"]);
    const other = { type: "Other", status: "False", category: "Warn", lastTransitionTime: LONG_AGO };
    const ours = { ...(await p.status()).conditions[0], lastTransitionTime: LONG_AGO };
    await p.patch({ status: { conditions: [ours, other] } }, STATUS);
    await p.patch({ spec: { namespaces: [entry("y")] } });
    await run(p);
    const { conditions } = await p.status();
    expect(conditions).toEqual([expect.objectContaining({ type: ours.type, message: "namespace y not found" }), other]);
    expect(conditions[0].lastTransitionTime).not.toBe(LONG_AGO);

    await p.patch({ spec: { namespaces: [] } });
    await run(p);
    expect(await p.status()).toEqual({ conditions: [other] });
  });

  test("still reports the child in a terminating namespace", async () => {
    const namespace = await createNamespace("closing");
    const p = await reconciled(["closing"]);
    await client.delete(Namespace, namespace);
    await run(p);
    expect(await p.message()).toBe("namespace closing is being deleted");
    expect((await p.status()).namespaces).toEqual([{ name: "closing" }]);
  });

  test("calls a name that no namespace can have not found", async () => {
    const p = await reconciled(["", "A/b", "..", "a"]);
    expect(await p.message()).toBe("namespace  not found; namespace A/b not found; namespace .. not found");
    expect((await p.status()).namespaces).toEqual([{ name: "a" }]);
  });
});

describe("a child's name", () => {
  test("is plain up to 253 characters", async () => {
    const p = await reconciled(["a"], plan("q".repeat(251)));
    expect((await p.child("a")).metadata.annotations[NAME]).toBe(p.key.name);
  });

  test("is cut and hashed beyond that, as KubeVirt does it", async () => {
    await createNamespace("long");
    await reconciled(["long"], plan("p".repeat(250)));
    const children = await client.list(Child, { namespace: "long" });
    expect(children.map(({ metadata }) => metadata.name)).toEqual([`${"p".repeat(239)}-f633392d-long`]);
  });

  test("is refused by the API server when the cut falls after a dot", async () => {
    const p = await plan(`${"r".repeat(241)}.${"r".repeat(11)}`).create(["a"]);
    expect(await attempt(p)).toMatchObject({ outcome: "error", writes: [{ verb: "create", error: "Invalid" }] });
  });
});

describe("an existing child", () => {
  const web = entry("a", { virtualMachines: [machine("web")] });

  test("that names its own namespace as the parent's is corrected", async () => {
    const p = await plan().create(["a"]);
    const labels = { [UID]: (await p.get()).metadata.uid };
    await p.plant("a", { labels, annotations: { [NAME]: p.key.name, [NAMESPACE]: "a", other: "kept" } });
    await run(p);
    expect((await p.child("a")).metadata.annotations).toEqual({ [NAME]: p.key.name, [NAMESPACE]: HOME, other: "kept" });
  });

  test("with only the labels of an older release gains the three keys and nothing else", async () => {
    const p = plan();
    const labels = { [NAME]: p.key.name, [NAMESPACE]: "a" };
    const planted = await p.plant("a", { labels });
    await reconciled([web], p);
    const { metadata, spec } = await p.child("a");
    expect(metadata.labels).toEqual({ ...labels, [UID]: (await p.get()).metadata.uid });
    expect(metadata.annotations).toEqual({ [NAME]: p.key.name, [NAMESPACE]: HOME });
    expect(spec).toEqual(planted.spec);
  });

  test("of another parent is never modified, and lends no progress", async () => {
    const p = plan();
    const labels = { [UID]: "another", [NAME]: p.key.name, [NAMESPACE]: HOME };
    await p.plant("a", { labels, annotations: { [NAME]: "elsewhere", [NAMESPACE]: "b" } });
    const planted = await p.report("a", { completedOutOf: "1/1" });
    await reconciled(["a"], p);
    expect([await p.child("a"), (await p.status()).namespaces]).toEqual([planted, undefined]);
    expect(await p.message()).toContain("not made for this one");
  });

  test("that somebody made by hand for other machines is not taken over", async () => {
    const p = plan();
    const planted = await p.plant("a");
    await reconciled([web], p);
    expect([await p.child("a"), (await p.status()).namespaces]).toEqual([planted, undefined]);
  });

  test("that another parent claims during the repair is left to it", async () => {
    const p = await plan().create(["a"]);
    await p.plant("a");
    const claim = () => client.patch(Child, p.childKey("a"), { metadata: { labels: { [UID]: "rival" } } });
    const { writes } = await attempt(p, { before: firstWrite(Child, claim) });
    expect(writes[0]).toMatchObject({ verb: "patch", error: "Conflict" });
    await run(p);
    expect((await p.child("a")).metadata.labels).toEqual({ [UID]: "rival" });
  });
});

describe("a failure", () => {
  test("in one entry holds up neither the others nor the status, and the next run makes it good", async () => {
    const p = await plan().create(["a", "b"]);
    const before = ({ method, path }) => method === "POST" && path.includes("/namespaces/a/") && serverError();
    expect((await attempt(p, { before })).outcome).toBe("error");
    expect(await p.status()).toEqual({ namespaces: [{ name: "b" }] });
    await run(p);
    expect(await p.status()).toEqual({ namespaces: [{ name: "a" }, { name: "b" }] });
  });

  test.each([Namespace, Child])("to read a $kind leaves the item and the condition as they were", async (kind) => {
    const p = await reconciled(["a", "ghost"]);
    await p.report("a", { suffix: "x" });
    await run(p);
    expect(await p.status()).toMatchObject({ namespaces: [{ suffix: "x" }], conditions: [{}] });
    const before = ({ resource }) => resource.split(".")[0] === kind.plural && serverError();
    const error = expect.stringContaining("a staged 500");
    expect(await attempt(p, { before })).toMatchObject({ outcome: "error", error, writes: [] });
  });
});

describe("the CRD", () => {
  test("forbids changing a retention policy", async () => {
    const p = await reconciled(["a"]);
    const retentionPolicy = "deleteSource";
    for (const spec of [{ retentionPolicy }, { namespaces: [entry("a", { retentionPolicy })] }]) {
      await expect(p.patch({ spec })).rejects.toMatchObject({ code: 422 });
    }
    const change = client.patch(Child, p.childKey("a"), { spec: { retentionPolicy } });
    await expect(change).rejects.toMatchObject({ code: 422 });
  });

  test("refuses a repeated entry, an entry with no machines, and a condition with no category", async () => {
    await expect(plan().create(["a", "a"])).rejects.toMatchObject({ code: 422 });
    await expect(plan().create([{ name: "a" }])).rejects.toMatchObject({ code: 422 });
    const p = await plan().create([]);
    const conditions = [{ type: "Ready", status: "True", lastTransitionTime: LONG_AGO }];
    await expect(p.patch({ status: { conditions } }, STATUS)).rejects.toMatchObject({ code: 422 });
  });
});
