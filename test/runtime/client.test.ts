import { describe, expect, test } from "vitest";
import { metadataOf } from "../../src/index.ts";
import { ConfigMap, ControllerRevision, Deployment, Event, Pod, Secret, Service } from "../../src/kinds.ts";
import { Latch, Lazy, Note, Part, Strict, Widget } from "../fixtures/kinds.ts";
import { eventually } from "../support/eventually.ts";
import { step, useStage } from "../support/stage.ts";

const stage = useStage({ settings: { widget: { colour: "green" } } });
const map = (name, data = {}) => ({ metadata: { name }, data });
const names = (objects) => objects.map(({ metadata }) => metadata.name);
const watched = { watched: "yes" };

function deployment(pod = {}, container = {}) {
  const containers = [{ name: "main", image: "example:1", ports: [{ containerPort: 80 }], ...container }];
  const template = { metadata: { labels: { app: "a" } }, spec: { containers, ...pod } };
  return { metadata: { name: "d", annotations: {} }, spec: { selector: { matchLabels: { app: "a" } }, template } };
}

/** Makes one call in a run of its own, once the cache has caught up, and gives that run's record. */
async function inRun(call) {
  if (!(await stage.get(Widget, "a"))) await stage.create(Widget, "a");
  await stage.settle();
  const key = stage.hold("widget", "a");
  const run = await stage.again(key, "widget", "a");
  try {
    await call(run.client, run.object, run);
    // Echoes would start runs that read nothing, and so empty the next snapshot and its fingerprints.
    const record = await stage.finish(run);
    const echo = record.writeCount > 0 && (await stage.again(key, "widget", "a"));
    if (echo) {
      await call(echo.client, echo.object, echo);
      expect((await stage.finish(echo)).writes).toEqual([]);
    }
    return record;
  } finally {
    run.end();
    key.release();
  }
}
const applying = (kind, wanted, options) => inRun((client, owner) => client.apply(kind, wanted, { owner, ...options }));

describe("the client", () => {
  test("creates, lists, updates, patches and deletes, with typed errors", async () => {
    const { run } = await stage.begin(Widget, "a");
    const { client } = run;
    const made = await client.create(
      ConfigMap,
      { metadata: { name: "m", labels: { n: "1" } }, data: { a: "1" } },
      { owner: run.object },
    );
    await client.create(ConfigMap, map("other"));
    await expect(client.create(ConfigMap, map("m"))).rejects.toMatchObject({
      name: "ApiError",
      reason: "AlreadyExists",
      code: 409,
    });
    expect(names(await client.list(ConfigMap, { owner: run.object }))).toEqual(["m"]);
    expect(
      names(await client.list(ConfigMap, { labels: { matchExpressions: [{ key: "n", operator: "DoesNotExist" }] } })),
    ).toEqual(["other"]);

    await client.update({ ...made, data: { a: "2" } });
    await expect(client.update(made)).rejects.toMatchObject({ reason: "Conflict" });
    expect((await client.patch(ConfigMap, "m", { data: { a: null, b: "1" } })).data).toEqual({ b: "1" });
    expect((await client.patch(ConfigMap, "m", [{ op: "add", path: "/data/c", value: "1" }])).data).toEqual({
      b: "1",
      c: "1",
    });
    await expect(client.patch(Widget, "a", { spec: {} }, { strategic: true })).rejects.toMatchObject({ code: 415 });
    await expect(client.patch(ConfigMap, "none", {})).rejects.toMatchObject({ reason: "NotFound" });

    await expect(
      client.delete(ConfigMap, "m", { resourceVersion: made.metadata.resourceVersion }),
    ).rejects.toMatchObject({ reason: "Conflict" });
    expect([await client.delete(ConfigMap, made), await client.delete(ConfigMap, made)]).toEqual([true, false]);
    await client.create(ConfigMap, map("m"));
    expect(await client.delete(ConfigMap, made)).toBe(false);
    expect(await client.get(ConfigMap, "m")).toBeDefined();
    await expect(client.delete(ConfigMap, {})).rejects.toThrow("needs a name");
  });

  test("merges lists by key with a strategic patch, and reaches subresources", async () => {
    const { client } = (await stage.begin(Widget, "a")).run;
    await client.create(Deployment, deployment());
    const sidecar = { spec: { template: { spec: { containers: [{ name: "side", image: "x" }] } } } };
    expect(
      (await client.patch(Deployment, "d", sidecar, { strategic: true })).spec.template.spec.containers,
    ).toHaveLength(2);
    await client.patch(Deployment, "d", { spec: { replicas: 4 } }, { subresource: "scale" });
    expect(await client.getSubresource(Deployment, "d", "scale")).toMatchObject({
      kind: "Scale",
      spec: { replicas: 4 },
    });
    await client.create(Pod, { metadata: { name: "p" }, spec: deployment().spec.template.spec });
    await client.createSubresource(Pod, "p", "eviction", {
      apiVersion: "policy/v1",
      kind: "Eviction",
      metadata: { name: "p" },
    });
    expect(await client.get(Pod, "p")).toBeUndefined();
  });

  test("edit repeats its change after a conflict, and keeps the other writer's", async () => {
    await stage.create(Note, "n");
    const { run } = await stage.begin(Widget, "a");
    const note = await run.client.get(Note, "n", { live: true });
    await stage.patch(Note, "n", { spec: { ref: "theirs" } });
    expect((await run.do("edit", note, { text: "ours" })).spec).toEqual({ ref: "theirs", text: "ours" });
    await stage.delete(Note, "n");
    await stage.create(Note, "n");
    expect(await run.do("edit", note, { text: "ours" })).toBeUndefined();
  });

  test("what the API server warns of is logged, once", async () => {
    const { run } = await stage.begin(Widget, "a");
    for (const name of ["m", "n"]) await run.client.create(ConfigMap, { ...map(name), dat: {}, binary: {} });
    const warnings = stage.env.logs
      .map(({ message }) => message)
      .filter((message) => /warns: unknown field "(dat|binary)"/.test(message));
    expect(warnings.sort()).toEqual([
      'the API server warns: unknown field "binary"',
      'the API server warns: unknown field "dat"',
    ]);
  });

  test("calls made together share a message", async () => {
    const { run } = await stage.begin(Widget, "a");
    await run.do("all", ...Array.from({ length: 40 }, (_, i) => step("client.create", ConfigMap, map(`m${i}`))));
    expect(await stage.finish(run)).toMatchObject({ writeCount: 40, calls: 2 });
  });

  test("an ordered group crosses the tunnel once, and stops at its first failure", async () => {
    const { key, run } = await stage.begin(Widget, "a");
    const create = (name) => step("client.create", ConfigMap, map(name));
    await run.do("inOrder", create("1"), create("2"));
    await expect(run.do("inOrder", create("3"), create("1"), create("4"), create("5"))).rejects.toMatchObject({
      reason: "AlreadyExists",
    });
    const { calls, writes } = await stage.finish(run);
    expect([calls, writes.map(({ name, code }) => `${name} ${code}`)]).toEqual([
      2,
      ["1 201", "2 201", "3 201", "1 409"],
    ]);

    // A step that recovers from its first failure lets the rest follow it.
    const later = await stage.again(key, "widget", "a");
    await later.do(
      "inOrder",
      step("client.apply", ConfigMap, map("1", { a: "b" }), { owner: later.object, adopt: true }),
      create("6"),
    );
    expect((await stage.finish(later)).writes.map(({ name, code }) => `${name} ${code}`)).toEqual([
      "1 409",
      "1 200",
      "6 201",
    ]);
  });
});

describe("apply", () => {
  test("tolerates server defaults and quantity spellings, and then costs no write and no call", async () => {
    const wanted = deployment(
      { volumes: [{ name: "v", secret: { secretName: "s" } }] },
      { resources: { limits: { cpu: "0.5", memory: "1024Mi" } } },
    );
    expect((await applying(Deployment, wanted)).writeCount).toBe(1);
    await stage.env.restartRelay();
    expect(await applying(Deployment, wanted)).toMatchObject({ writeCount: 0, calls: 0 });
  });

  test("remembers an apply whose result differs from what it sent", async () => {
    // The server adds an apiVersion inside this atomic value. `inRun` checks that the second run writes nothing.
    const env = [{ name: "POD", valueFrom: { fieldRef: { fieldPath: "metadata.name" } } }];
    expect((await applying(Deployment, deployment({}, { env }))).writeCount).toBe(1);
    expect((await applying(Secret, { metadata: { name: "s" }, stringData: { k: "v" } })).writeCount).toBe(1);
  });

  test("takes removals and order into account", async () => {
    const env = ["A", "B"].map((name) => ({ name, value: "1" }));
    const pod = async () => (await stage.get(Deployment, "d")).spec.template.spec;
    await applying(Deployment, deployment({ nodeSelector: { a: "1", b: "2" }, priorityClassName: "x" }, { env }));
    await applying(Deployment, deployment({ nodeSelector: { a: "1" }, priorityClassName: "x" }, { env }));
    expect((await pod()).nodeSelector).toEqual({ a: "1" });
    await applying(Deployment, deployment({ nodeSelector: { a: "1" } }, { env }));
    expect((await pod()).priorityClassName).toBeUndefined();
    await applying(Deployment, deployment({ nodeSelector: { a: "1" } }, { env: env.toReversed() }));
    expect((await pod()).containers[0].env.map(({ name }) => name)).toEqual(["B", "A"]);
  });

  test("repairs drift, leaves others' fields, and does not take text for a quantity", async () => {
    await applying(ConfigMap, map("m", { a: "1", b: "1" }));
    await stage.patch(ConfigMap, "m", { data: { a: "drifted", b: null, theirs: "x" } });
    await applying(ConfigMap, map("m", { a: "1", b: "1" }));
    await applying(ConfigMap, map("m", { a: "1000m", b: "1" }));
    expect((await stage.get(ConfigMap, "m")).data).toEqual({ a: "1000m", b: "1", theirs: "x" });
  });

  test("refuses an object that is not ours, even one that the cache has not seen, unless it is adopted", async () => {
    const other = await stage.create(Widget, "other");
    const { run } = await stage.begin(Widget, "a");
    stage.env.faults.delayWatches(Number.POSITIVE_INFINITY);
    await stage.env.client.create(ConfigMap, { metadata: stage.key("loose"), data: { a: "theirs" } });
    await stage.env.client.create(ConfigMap, { metadata: stage.key("taken") }, { owner: other });
    const apply = (name, adopt) => run.client.apply(ConfigMap, map(name, { a: "ours" }), { owner: run.object, adopt });
    await expect(apply("loose")).rejects.toMatchObject({ reason: "NotOwned" });
    expect((await stage.get(ConfigMap, "loose")).data.a).toBe("theirs");
    await expect(apply("taken", true)).rejects.toThrow("belongs to Widget other");
    expect((await apply("loose", true)).metadata.ownerReferences).toMatchObject([{ name: "a", controller: true }]);
  });

  test("creates again a child that the cache still shows", async () => {
    await applying(ConfigMap, map("m", { a: "1" }));
    await stage.settle();
    const run = await stage.again(stage.hold("widget", "a"), "widget", "a");
    stage.env.faults.delayWatches(Number.POSITIVE_INFINITY);
    await stage.delete(ConfigMap, "m");
    expect((await run.client.apply(ConfigMap, map("m", { a: "2" }), { owner: run.object })).data).toEqual({ a: "2" });
  });

  test("does not undo an orphaning that the cache has not seen", async () => {
    await applying(ConfigMap, map("m", { a: "1" }));
    await stage.settle();
    const run = await stage.again(stage.hold("widget", "a"), "widget", "a");
    stage.env.faults.delayWatches(Number.POSITIVE_INFINITY);
    await stage.patch(ConfigMap, "m", { metadata: { ownerReferences: null } });
    await stage.delete(Widget, "a");
    const applied = run.client.apply(ConfigMap, map("m", { a: "2" }), { owner: run.object, adopt: true });
    await expect(applied).rejects.toMatchObject({ reason: "OwnerDeleted" });
    expect((await stage.get(ConfigMap, "m")).metadata.ownerReferences).toBeUndefined();
  });

  test("changes a namesake that replaced the object which the cache shows", async () => {
    await inRun((client) => client.apply(ConfigMap, map("m", { a: "1" })));
    await stage.settle();
    const run = await stage.again(stage.hold("widget", "a"), "widget", "a");
    stage.env.faults.delayWatches(Number.POSITIVE_INFINITY);
    await stage.delete(ConfigMap, "m");
    await stage.env.client.create(ConfigMap, { metadata: stage.key("m") });
    expect((await run.client.apply(ConfigMap, map("m", { a: "2" }))).data).toEqual({ a: "2" });
  });

  test("takes over the fields of an earlier manager, so that those no longer wanted go", async () => {
    const owner = await stage.create(Widget, "a");
    await stage.env.client.create(
      ConfigMap,
      { metadata: stage.key("m"), data: { a: "1", old: "1" } },
      { owner, fieldManager: "old-widget" },
    );
    await stage.patch(ConfigMap, "m", { data: { theirs: "1" } });
    await applying(ConfigMap, map("m", { a: "1" }));
    expect((await stage.get(ConfigMap, "m")).data).toEqual({ a: "1", theirs: "1" });
  });

  test("a child in another namespace wakes its owner, is listed by it, and is pruned", async () => {
    const namespace = await stage.env.namespace();
    await applying(ConfigMap, { metadata: { namespace, name: "far" } });
    await applying(ConfigMap, map("near"));
    await applying(ConfigMap, map("kept"));
    await stage.settle();
    const key = stage.hold("widget", "a");
    await stage.env.client.patch(ConfigMap, { namespace, name: "far" }, { data: { a: "1" } });
    const run = await key.next();
    expect(run.causes).toEqual([{ type: "update", kind: "ConfigMap", namespace, name: "far" }]);
    expect(names(await run.client.prune(ConfigMap, { owner: run.object, keep: ["kept"] })).sort()).toEqual([
      "far",
      "near",
    ]);
    expect(names(await run.client.list(ConfigMap, { owner: run.object }))).toEqual(["kept"]);
  });

  test("status lands on an object that changed meanwhile, but never on a re-created namesake", async () => {
    const { run } = await stage.begin(Widget, "a");
    await stage.patch(Widget, "a", { spec: { text: "changed" } });
    expect((await run.client.applyStatus(run.object, { text: "1" })).status).toEqual({ text: "1" });
    await stage.delete(Widget, "a");
    await stage.create(Widget, "a");
    await expect(run.client.applyStatus(run.object, { text: "2" })).rejects.toMatchObject({ reason: "NotFound" });
    expect(await stage.get(Widget, "a")).not.toHaveProperty("status");
  });

  test("status is written only when it differs from what is stored, whatever the handler did to its copy", async () => {
    await inRun((client, object) => client.applyStatus(object, { text: "1", observedGeneration: 1 }));
    await inRun((client, object) => client.applyStatus({ ...object, status: { text: "2" } }, { text: "2" }));
    expect((await stage.get(Widget, "a")).status).toEqual({ text: "2" });
    await inRun((client, object) => client.updateStatus({ ...object, status: { text: "3" } }, { text: "3" }));
    expect((await stage.get(Widget, "a")).status).toEqual({ text: "3" });
  });
});

describe("rule 7: objects pass through whole", () => {
  const characters = `<&> \u0000\t\n\r"\\ \u007f\u0085\u00a0\u2028\u2029\ufeff\uffff é 😀`;
  const odd = () => JSON.parse('{"__proto__":{"polluted":true},"constructor":1}');

  test.for(["update", "apply", "edit"])(
    "unknown fields, large integers and every character survive %s",
    async (verb) => {
      const extra = { big: 2n ** 63n - 1n, small: -(2n ** 53n) - 1n, characters, [characters]: 1.5, odd: odd() };
      const { run } = await stage.begin(Widget, "a", { extra });
      expect(run.object.spec.extra).toEqual(extra);
      const spec = { ...run.object.spec, text: "x" };
      if (verb === "update") await run.client.update({ ...run.object, spec });
      if (verb === "apply") await run.client.apply(Widget, { metadata: { name: "a" }, spec });
      if (verb === "edit") await run.do("edit", run.object, { text: "x" });
      const stored = (await stage.get(Widget, "a")).spec;
      expect(stored).toEqual({ extra, text: "x" });
      expect(Object.keys(stored.extra.odd)).toContain("__proto__");
      expect({}.polluted).toBeUndefined();
    },
  );

  test("verbatim JSON reaches the API server byte for byte", async () => {
    const bodies = [];
    await stage.useRelay({ request: (sent, request) => bodies.push(sent.body) && request(sent) });
    const { run } = await stage.begin(Widget, "a");
    const data = '{"10":"\\u003c","9":1}';
    await run.client.create(ControllerRevision, { $verbatim: data, into: { metadata: { name: "r" }, revision: 1 } });
    expect(bodies.join()).toContain(`"data":${data}`);
  });

  test("an object that fails its schema fails alone and visibly, and can still be deleted", async () => {
    await stage.create(Strict, "bad", { size: 2 });
    await stage.settle();
    await stage.patch(Strict, "bad", { spec: { size: 3 } });
    await stage.create(Strict, "good", { size: 2 });
    await stage.settle();
    expect(stage.runs("strict", "bad").at(-1)).toMatchObject({
      outcome: "terminal",
      error: expect.stringContaining("spec.size: must be even"),
    });
    expect(stage.runs("strict", "good").at(-1)).toMatchObject({ outcome: "success" });
    const { run } = await stage.begin(Widget, "a");
    await expect(run.client.list(Strict)).rejects.toMatchObject({ name: "SchemaError" });
    expect(names(await run.client.list(Strict, { skipInvalid: true }))).toEqual(["good"]);
    await stage.delete(Strict, "bad");
    await eventually(() => stage.get(metadataOf(Strict), "bad")).toBeUndefined();
  });

  test("an object read as metadata cannot be updated, which would erase the rest", async () => {
    await stage.create(Part, "p", { text: "keep" }, { labels: watched });
    const { run } = await stage.begin(Widget, "a");
    const partial = await run.client.get(metadataOf(Part), "p");
    expect(Object.keys(partial)).toEqual(["apiVersion", "kind", "metadata"]);
    await expect(run.client.update(partial)).rejects.toThrow("would erase the rest");
  });

  test("a 1 MiB object is delivered and written, and a 20 MB list is paged while small calls go on", async () => {
    const big = "x".repeat(1024 * 1024 - 100);
    const { run } = await stage.begin(Widget, "a", { text: big });
    expect(run.object.spec.text).toHaveLength(big.length);
    await run.do(
      "all",
      ...Array.from({ length: 20 }, (_, i) =>
        step("client.create", Service, { metadata: { name: `s${i}` }, spec: { clusterIP: "None" } }),
      ),
    );
    for (let i = 0; i < 20; i++)
      await stage.env.client.create(ConfigMap, { metadata: stage.key(`m${i}`), data: { big } });
    await run.client.patch(ConfigMap, "m0", { data: { big: `${big}y` } });
    const other = (await stage.begin(Widget, "b")).run;
    let listed = false;
    const list = run.client.list(ConfigMap).finally(() => {
      listed = true;
    });
    await other.client.get(Service, "s0");
    expect(listed).toBe(false);
    expect(await list).toHaveLength(20);
    expect((await stage.finish(run)).calls).toBeGreaterThan(10);
    await stage.env.kubectl("delete", "configmaps,widgets", "--all", "-n", stage.namespace, "--wait=false");
  });

  test("a body that is too large or too deep is refused before it is sent", async () => {
    const { run } = await stage.begin(Widget, "a");
    await expect(run.client.create(ConfigMap, map("m", { a: "x".repeat(5_000_000) }))).rejects.toMatchObject({
      reason: "RequestEntityTooLarge",
    });
    const deep = JSON.parse(`${"[".repeat(300)}${"]".repeat(300)}`);
    await expect(run.client.patch(Widget, "a", { spec: { deep } })).rejects.toThrow("nests deeper than 200");
    expect(await stage.finish(run)).toMatchObject({ calls: 0, outcome: "success" });
  });
});

describe("finalizers", () => {
  const OURS = "test.outrigger.dev/latch";
  const finalizers = async (kind, name) => (await stage.get(kind, name))?.metadata.finalizers;
  const latch = (metadata) => stage.begin(Latch, "a", {}, { labels: watched, ...metadata });

  test("one is added before the handler runs, and only a plain return from finalize releases it", async () => {
    const { key, run } = await latch();
    expect([run.object.metadata.finalizers, await finalizers(Latch, "a")]).toEqual([[OURS], [OURS]]);
    run.end();
    // The controller's filter passes only creates, and cannot hide a deletion.
    await stage.delete(Latch, "a");
    let finalize = await key.next();
    for (const ending of [
      { error: "boom", type: "RetryError", arg: "1h" },
      { result: "requeueAfter", arg: "1h" },
      { result: "awaitChange" },
    ]) {
      expect(finalize.handler).toBe("finalize");
      await stage.finish(finalize, ending);
      expect(await finalizers(Latch, "a")).toEqual([OURS]);
      finalize = await stage.again(key, "latch", "a");
    }
    await stage.finish(finalize);
    expect(await stage.get(Latch, "a")).toBeUndefined();
  });

  test("others' entries are never disturbed, whatever races with adding or removing", async () => {
    const race = (list) =>
      stage.env.faults.onWrite(
        ({ resource }) => resource.startsWith("latches"),
        () => stage.patch(Latch, "a", { metadata: { finalizers: list } }),
      );
    race(["example.com/a", "example.com/b", "test.outrigger.dev/old"]);
    const { key, run } = await latch({ finalizers: ["example.com/a"] });
    expect((await finalizers(Latch, "a")).sort()).toEqual([
      "example.com/a",
      "example.com/b",
      OURS,
      "test.outrigger.dev/old",
    ]);
    run.end();
    await stage.delete(Latch, "a");
    const finalize = await key.next();
    race(["example.com/b", OURS, "test.outrigger.dev/old"]);
    await stage.finish(finalize);
    expect(await finalizers(Latch, "a")).toEqual(["example.com/b"]);
  });

  test("adding one cannot bring back an object that was deleted meanwhile", async () => {
    const struck = stage.env.faults.onWrite(
      ({ resource }) => resource.startsWith("latches"),
      () => stage.delete(Latch, "a"),
    );
    await stage.create(Latch, "a", {}, { labels: watched });
    await struck;
    await stage.settle();
    expect(await stage.get(Latch, "a")).toBeUndefined();
    expect(stage.started.filter(({ key }) => key.namespace === stage.namespace)).toEqual([]);
  });

  test.for(["seen", "unseen"])("an object that left the selector, %s, is finalized", async (how) => {
    const { key, run } = await latch();
    await stage.finish(run);
    if (how === "unseen") await stage.env.relay.stop();
    await stage.patch(Latch, "a", { metadata: { labels: { watched: "no" } } });
    if (how === "unseen") await stage.env.restartRelay();
    const finalize = await key.next();
    expect(finalize.handler).toBe("finalize");
    // While it waits, no watch shows the object. The relay must not forget it.
    await stage.finish(finalize, { result: "awaitChange" });
    stage.env.relay.fireTimers(({ namespace }) => namespace === stage.namespace);
    await stage.finish(await key.next());
    expect((await stage.get(Latch, "a")).metadata).not.toHaveProperty("finalizers");
  });

  test.for([
    ["a write to another object", (run) => run.client.create(ConfigMap, map("m"))],
    ["an unsafe outside call", (run) => run.do("fetch", `${stage.env.worker.url}/none`, { method: "POST" })],
    ["asking for it", (run) => run.do("addFinalizer")],
  ])("a lazy one waits for %s", async ([, sideEffect]) => {
    const { run } = await stage.begin(Lazy, "a");
    await run.client.applyStatus(run.object, { text: "waiting" });
    await run.do("fetch", `${stage.env.worker.url}/none`, { method: "POST", safe: true });
    expect(await finalizers(Lazy, "a")).toBeUndefined();
    await sideEffect(run);
    expect(await finalizers(Lazy, "a")).toEqual(["test.outrigger.dev/lazy"]);
    expect((await stage.finish(run)).writes[1]).toMatchObject({
      resource: "lazies.test.outrigger.dev",
      verb: "apply",
      subresource: undefined,
    });
  });
});

describe("metrics, Events and settings", () => {
  test("declared metrics are served, and an object's gauges are replaced by each success and vanish with it", async () => {
    // Metrics last as long as their relay.
    await stage.env.restartRelay();
    const { key, run } = await stage.begin(Widget, "a");
    await run.do("metrics.made.add", 2, { reason: 'a "quoted"\nreason' });
    await run.do("metrics.wait.observe", 5);
    await run.do("metrics.size.set", 7, { name: "first" });
    await stage.finish(run);
    const lines = async () => (await stage.env.metrics()).split("\n");
    expect(await lines()).toEqual(
      expect.arrayContaining([
        'widget_made_total{reason="a \\"quoted\\"\\nreason"} 2',
        'widget_wait_seconds_bucket{le="10"} 1',
        'widget_size{name="first"} 7',
      ]),
    );
    const gauges = async () => (await lines()).filter((line) => line.startsWith("widget_size"));
    await stage.finish(await stage.again(key, "widget", "a"), { error: "boom", type: "TerminalError" });
    expect(await gauges()).toEqual(['widget_size{name="first"} 7']);
    const later = await stage.again(key, "widget", "a");
    await later.do("metrics.size.set", 1, { name: "second" });
    await stage.finish(later);
    expect(await gauges()).toEqual(['widget_size{name="second"} 1']);
    key.release();
    await stage.delete(Widget, "a");
    await eventually(gauges).toEqual([]);
  });

  test("the built-in ones have controller-runtime's names, and series are bounded", async () => {
    const { key, run } = await stage.begin(Widget, "a");
    await stage.finish(run, { error: "boom", type: "TerminalError" });
    for (let batch = 0; batch < 3; batch++) {
      const one = await stage.again(key, "widget", "a");
      await one.do(
        "all",
        ...Array.from({ length: 400 }, (_, i) => step("metrics.made.add", 1, { reason: `${batch}.${i}` })),
      );
      await stage.finish(one);
    }
    const text = await stage.env.metrics();
    expect(text.match(/^widget_made_total/gm)).toHaveLength(1000);
    for (const series of [
      'outrigger_dropped_samples_total{metric="widget_made_total"}',
      'controller_runtime_reconcile_total{controller="widget",result="success"}',
      'controller_runtime_reconcile_errors_total{controller="widget"}',
      'controller_runtime_terminal_reconcile_errors_total{controller="widget"}',
      'controller_runtime_reconcile_time_seconds_count{controller="widget"}',
      'workqueue_adds_total{name="widget",controller="widget"}',
      'workqueue_queue_duration_seconds_count{name="widget",controller="widget"}',
    ]) {
      expect(
        Number(
          text
            .split("\n")
            .find((line) => line.startsWith(series))
            ?.split(" ")
            .at(-1),
        ),
        series,
      ).toBeGreaterThan(0);
    }
    expect(text).toContain('workqueue_depth{name="quiet",controller="quiet"} 0');
  });

  test("Events are aggregated and rate-limited, and cost the run no call", async () => {
    const { run } = await stage.begin(Widget, "a");
    for (let i = 0; i < 3; i++) await run.do("events.normal", "Same", "again");
    await run.do("all", ...Array.from({ length: 40 }, (_, i) => step("events.warning", "Noisy", `number ${i}`)));
    await run.do("events.normal", "Lost", "about nothing", {
      ...run.object,
      metadata: { ...run.object.metadata, namespace: "no-such-namespace" },
    });
    expect(await stage.finish(run)).toMatchObject({ outcome: "success", calls: 0 });
    await stage.settle();
    const events = await stage.env.client.list(Event, { namespace: stage.namespace });
    expect(events.filter(({ reason }) => reason === "Same")).toMatchObject([
      { count: 3, type: "Normal", involvedObject: { uid: run.object.metadata.uid }, source: { component: "widget" } },
    ]);
    expect(events.filter(({ reason }) => reason === "Noisy")).toHaveLength(25);
    expect(stage.env.logs.map(({ message }) => message)).toContainEqual(
      expect.stringContaining("cannot record an Event"),
    );
  });

  test("a dry run shows what would change, and changes, stores and calls nothing", async () => {
    await stage.env.client.create(ConfigMap, { metadata: stage.key("kept"), data: { a: "1" } });
    await stage.useWorker({ settings: { widget: { dryRun: true } } });
    const { run } = await stage.begin(Widget, "a");
    await run.client.apply(ConfigMap, map("new", { a: "1" }), { owner: run.object });
    await run.client.patch(ConfigMap, "kept", { data: { a: "2" } });
    await run.client.delete(ConfigMap, "kept");
    await run.store.set({ value: 1 });
    await run.do("events.normal", "Tried", "it");
    const url = `${stage.env.worker.url}/none`;
    await expect(run.do("fetch", url, { method: "POST" })).rejects.toThrow("dry run");
    expect(await run.do("fetch", url, { method: "POST", safe: true })).toMatchObject({ status: 404 });
    expect(await stage.finish(run)).toMatchObject({
      dryRun: true,
      rowsWritten: 0,
      writes: [
        { code: 201 },
        { fields: [{ path: "data.a", before: '"1"', after: '"2"' }] },
        { verb: "delete", code: 200 },
      ],
    });
    await stage.settle();
    expect(await stage.env.client.list(ConfigMap, { namespace: stage.namespace })).toMatchObject([
      { data: { a: "1" } },
    ]);
    expect(await stage.env.client.list(Event, { namespace: stage.namespace })).toEqual([]);
  });

  test("settings are typed; wrong ones stop their controller alone, with the cause", async () => {
    await stage.useWorker({ settings: { widget: { colour: "green" } } });
    const { key, run } = await stage.begin(Widget, "a");
    expect(run.settings).toEqual({ colour: "green" });
    await stage.finish(run);
    key.release();
    await stage.useWorker({ settings: JSON.stringify({ widget: { colour: "blue", color: "red", timeout: "soon" } }) });
    await eventually(() => stage.env.logs.map(({ message }) => message)).toContainEqual(
      expect.stringMatching(/wrong settings for widget: timeout: .*colour: Invalid option.*color: no such setting/),
    );
    await stage.create(Widget, "b");
    await stage.create(Lazy, "c");
    await stage.settle();
    expect([stage.runs("widget", "b").length, stage.runs("lazy", "c").length]).toEqual([0, 1]);
  });
});
