// Writes on a real API server with no relay and no garbage collector, whose part the tests play by hand.
import * as fc from "fast-check";
import { afterAll, describe, expect, test } from "vitest";
import * as z from "zod";
import { connect } from "../../src/apiserver/api-server.ts";
import { pathOf } from "../../src/apiserver/paths.ts";
import { defineController, defineKind, ownerReference } from "../../src/index.ts";
import {
  ConfigMap,
  DaemonSet,
  Deployment,
  PodDisruptionBudget,
  Secret,
  Service,
  StatefulSet,
} from "../../src/kinds.ts";
import { startCluster } from "../../src/testing/index.ts";
import { Widget } from "../fixtures/kinds.ts";
import { Shape, SUBJECTS, sequencesOf } from "./apply-drafts.ts";

const flat = { group: "test.outrigger.dev", version: "v1", kind: "Flat", spec: z.looseObject({}).optional() };
const status = z.object({ phase: z.string().optional(), note: z.string().optional() });
const Flat = defineKind({ ...flat, status, crd: { statusSubresource: false } });

const cluster = await startCluster({ crds: [Widget, Shape, Flat], controlPlane: { controllerManager: false } });
const api = await connect(cluster.controlPlane);
afterAll(() => api.close().finally(cluster.stop));
const { client } = cluster;
const namespace = "default";
let count = 0;
const fresh = () => ({ namespace, name: `o${++count}` });

/** A forced server-side apply that is always sent, exactly as it is given. */
function sendApply(kind, body, fieldManager = "outrigger-test") {
  return api.request({
    method: "PATCH",
    path: pathOf({ resource: kind, ...body.metadata }),
    query: { fieldManager, force: "true" },
    contentType: "application/apply-patch+yaml",
    body: JSON.stringify({ apiVersion: kind.apiVersion, kind: kind.kind, ...body }),
  });
}

/** Runs `reconcile` once for an object, as the controller `widget`. */
const once = (object, reconcile, options) =>
  cluster.reconcileOnce(defineController({ name: "widget", for: Widget, reconcile, ...options }), object);

describe("skipping an apply never gives another object than sending it would", () => {
  const seed = Number(process.env.OUTRIGGER_SEED ?? 1);
  const numRuns = Number(process.env.OUTRIGGER_SEQUENCES ?? 4);

  test.for(SUBJECTS)("$kind.kind", { timeout: 600_000 }, async ({ kind, draft, ...subject }) => {
    const widget = await client.create(Widget, { metadata: fresh() });
    let skips = 0;
    const essence = async (key) => {
      const { metadata: { labels, annotations, finalizers } = {}, ...rest } = (await client.get(kind, key)) ?? {};
      return { ...rest, labels, annotations, finalizers };
    };
    const failure = (write) => write.then(() => undefined).catch(({ code }) => code);

    // One apply drops a map that it empties, and the next brings it back.
    const sendTwice = (body) => sendApply(kind, body, "widget").then(() => sendApply(kind, body, "widget"));

    /** Takes two objects through the same steps: one with the client's apply, and one with every apply sent. */
    async function play([first, steps], { client: skipping, budget }) {
      const [skipped, sent] = [fresh(), fresh()];
      let parts = first;
      for (const { change, edit } of [{ change: {} }, ...steps]) {
        parts = { ...parts, ...change };
        const body = (key) => ({ ...draft(parts), metadata: { ...parts.metadata, ...key } });
        const callsBefore = budget.calls;
        const writes = edit
          ? [skipped, sent].map((key) => client.patch(kind, key, edit))
          : [skipping.apply(kind, body(skipped)), sendTwice(body(sent))];
        const [ours, theirs] = await Promise.all(writes.map(failure));
        // The one call was the read.
        if (callsBefore - budget.calls === 1) skips++;
        // The API server refuses to empty a map of a custom resource, which only the client gets around.
        if (kind === Shape && theirs === 422 && !ours) return;
        const objects = await Promise.all([skipped, sent].map(essence));
        expect([ours, objects[0]]).toEqual([theirs, objects[1]]);
      }
    }

    await fc.assert(
      fc.asyncProperty(sequencesOf(subject), async (sequence) => {
        let playing;
        await once(widget, (_, context) => {
          playing = play(sequence, context);
          return playing;
        });
        await playing;
      }),
      { seed, numRuns, endOnFailure: true },
    );
    expect(skips).toBeGreaterThan(0);
  });
});

describe("apply makes the object what was asked", () => {
  /** Applies each draft in turn to one new object, and gives what is then stored. */
  async function applyAll(kind, ...drafts) {
    const metadata = fresh();
    for (const draft of drafts) await client.apply(kind, { ...draft, metadata });
    return client.get(kind, metadata);
  }
  const labels = { app: "a" };
  const workload = (spec = {}, pod = {}) => {
    const template = { metadata: { labels }, spec: { containers: [{ name: "c", image: "c" }], ...pod } };
    return { spec: { selector: { matchLabels: labels }, template, ...spec } };
  };

  test("an empty selector is added, and is put back after somebody removed it", async () => {
    const spec = { minAvailable: 1, selector: {} };
    const added = await applyAll(PodDisruptionBudget, { spec: { minAvailable: 1 } }, { spec });
    expect(added.spec).toEqual(spec);
    await client.patch(PodDisruptionBudget, added, { spec: { selector: null } });
    const metadata = { namespace, name: added.metadata.name };
    expect((await client.apply(PodDisruptionBudget, { metadata, spec })).spec).toEqual(spec);
  });

  test("a custom resource gets its empty values, its null, its spelling and its Date", async () => {
    const spec = { limits: { cpu: "1000m" }, atomic: {}, list: [], set: [], keyed: [], nullable: null };
    const drafts = Object.entries(spec).map((_, i, all) => ({ spec: Object.fromEntries(all.slice(0, i + 1)) }));
    const dated = { spec: { ...spec, free: new Date(0) } };
    const stored = await applyAll(Shape, { spec: { limits: { cpu: "1" } } }, ...drafts, dated);
    expect(stored.spec).toEqual({ ...spec, free: "1970-01-01T00:00:00.000Z" });
  });

  test.for([
    ["limits", { a: "1" }, {}],
    ["set", ["a"], []],
    ["keyed", [{ name: "a" }], []],
    ["free", { a: { b: 1 } }, { a: {} }],
  ])("the field %s of a custom resource can be emptied", async ([field, full, empty]) => {
    expect((await applyAll(Shape, { spec: { [field]: full } }, { spec: { [field]: empty } })).spec).toEqual({
      [field]: empty,
    });
  });

  test("a map is emptied inside a list item and inside a status, but keeps what others own of it", async () => {
    const keyed = (tags) => ({ spec: { keyed: [{ name: "a", size: 1, tags }] } });
    const stored = await applyAll(Shape, keyed({ a: "1" }), keyed({}));
    expect(stored.spec).toEqual(keyed({}).spec);
    const filled = await client.applyStatus(stored, { nodes: { a: "1" } });
    expect((await client.applyStatus(filled, { nodes: {} })).status).toEqual({ nodes: {} });

    const metadata = fresh();
    const spec = { limits: { a: "1" }, set: ["a"] };
    await client.apply(Shape, { metadata, spec: { ...spec, keyed: keyed({ a: "1" }).spec.keyed } });
    await client.apply(Shape, { metadata, spec }, { fieldManager: "somebody" });
    const shared = await client.apply(Shape, { metadata, spec: { limits: {}, set: [], ...keyed({}).spec } });
    expect(shared.spec).toEqual({ ...spec, ...keyed({}).spec });
  });

  test("a struct of a built-in kind can be emptied", async () => {
    const drafts = [{ nodeAffinity: {} }, {}].map((affinity) => workload({}, { affinity }));
    expect((await applyAll(Deployment, ...drafts)).spec.template.spec.affinity).toEqual({});
  });

  test.for([
    [Deployment, "strategy", "Recreate"],
    [StatefulSet, "updateStrategy", "OnDelete"],
    [DaemonSet, "updateStrategy", "OnDelete"],
  ])("workload %# leaves rolling updates and goes back to them, whoever created it", async ([kind, field, type]) => {
    const other = workload({ [field]: { type } });
    expect((await applyAll(kind, workload(), other)).spec[field]).toEqual({ type });
    expect((await applyAll(kind, workload(), other, workload())).spec[field].type).toBe("RollingUpdate");
    const metadata = fresh();
    await client.create(kind, { ...workload(), metadata }, { fieldManager: "somebody" });
    const changed = await client.apply(kind, { ...other, metadata });
    expect([changed.spec[field], changed.metadata.generation]).toEqual([{ type }, 2]);
  });

  test("a service account that is dropped does not come back through its old name", async () => {
    const { spec } = (await applyAll(Deployment, workload({}, { serviceAccountName: "strong" }), workload())).spec
      .template;
    expect([spec.serviceAccountName, spec.serviceAccount]).toEqual([undefined, undefined]);
  });

  test("a volume changes its source, even the one that the server gave it", async () => {
    const sources = [{}, { secret: { secretName: "s" } }, { configMap: { name: "m" } }];
    const drafts = sources.map((source) => workload({}, { volumes: [{ name: "v", ...source }] }));
    expect((await applyAll(Deployment, ...drafts)).spec.template.spec.volumes).toEqual([
      { name: "v", configMap: { name: "m", defaultMode: 420 } },
    ]);
  });

  test("a Service goes from any type to any other", async () => {
    const ports = [{ port: 80 }];
    const specs = [
      { ports, sessionAffinity: "ClientIP" },
      { ports, type: "NodePort" },
      { ports, type: "LoadBalancer", externalTrafficPolicy: "Local" },
      { type: "ExternalName", externalName: "example.invalid" },
    ];
    for (const from of specs) {
      for (const to of specs) {
        const { spec } = await applyAll(Service, { spec: from }, { spec: to });
        expect(spec).toMatchObject({ type: "ClusterIP", ...to });
        expect(Boolean(spec.ports?.[0].nodePort)).toBe(to.type === "NodePort" || to.type === "LoadBalancer");
      }
    }
  });

  test("stringData is stored as UTF-8, wins over data, and loses the keys that it drops", async () => {
    const first = { stringData: { kept: "a", revoked: "b" } };
    const stored = await applyAll(Secret, first, { data: { kept: btoa("old") }, stringData: { kept: "é😀" } });
    expect(stored.data).toEqual({ kept: Buffer.from("é😀").toString("base64") });
    await expect(applyAll(Secret, { stringData: { port: 1 } })).rejects.toThrow("stringData.port must be a string");
  });

  test("a Secret that version 0.1.0 applied with stringData loses a dropped key, and keeps others' keys", async () => {
    const metadata = fresh();
    await sendApply(Secret, { metadata, stringData: { kept: "a", revoked: "b" } });
    await client.patch(Secret, metadata, { data: { theirs: btoa("c") } }, { fieldManager: "somebody" });
    await client.apply(Secret, { metadata, stringData: { kept: "a" } });
    expect((await client.get(Secret, metadata)).data).toEqual({ kept: btoa("a"), theirs: btoa("c") });
  });

  test("an invalid change is refused once, with the API server's reason", async () => {
    const [widget, metadata] = [await client.create(Widget, { metadata: fresh() }), fresh()];
    await client.apply(Deployment, { ...workload(), metadata });
    const run = await once(widget, (_, { client }) =>
      client.apply(Deployment, { ...workload({ replicas: -1 }), metadata }),
    );
    expect(run).toMatchObject({ error: expect.stringContaining("spec.replicas"), writes: [{ error: "Invalid" }] });
  });
});

describe("the status of a kind with no status subresource", () => {
  test.for(["applyStatus", "updateStatus"])("is written by %s, which touches nothing else", async (method) => {
    const metadata = fresh();
    const first = await client.apply(Flat, { metadata, spec: { a: 1 } });
    const second = await client[method]({ ...first, spec: { a: "unsaved" } }, { phase: "A", note: "n" });
    await client[method](second, { phase: "B" });
    const { spec, status } = await client.apply(Flat, { metadata, spec: { b: 2 } });
    expect([spec, status]).toEqual([{ b: 2 }, { phase: "B" }]);
    if (method === "updateStatus")
      await expect(client[method](first, {})).rejects.toMatchObject({ reason: "Conflict" });

    await client.delete(Flat, metadata);
    await expect(client[method](second, { phase: "C" })).rejects.toMatchObject({ reason: "NotFound" });
    expect(await client.get(Flat, metadata)).toBeUndefined();
  });

  test.for([
    ["applyStatus", (client, object) => client.applyStatus(object, { phase: "A" })],
    ["updateStatus", (client, object) => client.updateStatus(object, { phase: "A" })],
    [
      "edit",
      (client, object) => client.edit(object, (copy) => Object.assign(copy, { status: {} }), { subresource: "status" }),
    ],
  ])("fails %s with the cause, if the kind does not say so", async ([, write]) => {
    const object = await client.create(Flat, { metadata: fresh() });
    const { error } = await once(object, (object, { client }) => write(client, object), {
      for: defineKind({ ...flat, status }),
    });
    expect(error).toMatch(/has no status subresource.*statusSubresource: false/);
  });
});

describe("an owner that is being deleted", () => {
  const HOLD = "example.com/hold";
  const linked = (owner) => ({ ownerReferences: [ownerReference(owner)] });
  const CREATIONS = {
    create: (client, owner, key) => client.create(ConfigMap, { metadata: key }, { owner }),
    "create with a reference": (client, owner, key) =>
      client.create(ConfigMap, { metadata: { ...key, ...linked(owner) } }),
    apply: (client, owner, key) => client.apply(ConfigMap, { metadata: key }, { owner }),
    "apply in order": (client, owner, key) => client.inOrder((c) => c.apply(ConfigMap, { metadata: key }, { owner })),
  };
  const ADOPTIONS = {
    apply: (client, owner, key) => client.apply(ConfigMap, { metadata: key }, { owner, adopt: true }),
    "apply with a reference": (client, owner, key) =>
      client.apply(ConfigMap, { metadata: { ...key, ...linked(owner) } }),
    update: (client, owner, _, child) => client.update({ ...child, metadata: { ...child.metadata, ...linked(owner) } }),
    edit: (client, owner, _, child) => client.edit(child, (copy) => Object.assign(copy.metadata, linked(owner))),
    "a merge patch": (client, owner, key) => client.patch(ConfigMap, key, { metadata: linked(owner) }),
    "a JSON Patch": (client, owner, key) =>
      client.patch(ConfigMap, key, [{ op: "add", path: "/metadata/ownerReferences", value: [ownerReference(owner)] }]),
  };
  const ways = [
    ...Object.entries(CREATIONS).map((way) => [...way, false]),
    ...Object.entries(ADOPTIONS).map((way) => [...way, true]),
  ];

  test.for(ways)(
    "gets no child by %s (way %#), whether or not the run has seen the deletion",
    async ([, link, adopts]) => {
      async function attempt(propagationPolicy, when, finalizers) {
        const [owner, key] = [await client.create(Widget, { metadata: { ...fresh(), finalizers } }), fresh()];
        const child = adopts && (await client.create(ConfigMap, { metadata: key }));
        const remove = () => client.delete(Widget, owner, { propagationPolicy });
        if (when === "before") await remove();
        const handler = async (widget, { client }) => {
          if (when === "during") await remove();
          await link(client, widget, key, child);
        };
        const { outcome, writes } = await once(owner, handler, { owns: [ConfigMap] });
        return [outcome, writes.length, (await client.get(ConfigMap, key))?.metadata.ownerReferences?.length];
      }
      expect(await attempt("Background", "never")).toEqual(["success", 1, 1]);
      for (const deletion of [
        ["Foreground", "before"],
        ["Orphan", "before"],
        ["Background", "before", [HOLD]],
        ["Orphan", "during"],
        ["Background", "during"],
      ]) {
        expect(await attempt(...deletion), String(deletion)).toEqual(["success", 0, undefined]);
      }
    },
  );

  test("gets none in another namespace, and fails the run if it is not the run's own object", async () => {
    const [widget, owner] = await Promise.all([1, 2].map(() => client.create(Widget, { metadata: fresh() })));
    await client.delete(Widget, owner, { propagationPolicy: "Foreground" });
    const run = await once(widget, (_, { client }) =>
      CREATIONS.apply(client, owner, { namespace: "kube-public", name: "m" }),
    );
    expect(run).toMatchObject({ outcome: "error", error: expect.stringContaining("is being deleted"), writes: [] });
  });

  test("still has its remaining children kept up", async () => {
    const [owner, key] = [await client.create(Widget, { metadata: fresh() }), fresh()];
    await once(owner, async (widget, { client }) => void (await CREATIONS.apply(client, widget, key)));
    await client.delete(Widget, owner, { propagationPolicy: "Foreground" });
    const run = await once(owner, async (widget, { client }) => {
      await client.apply(ConfigMap, { metadata: key, data: { a: "1" } }, { owner: widget });
      await client.patch(ConfigMap, key, { metadata: linked(widget), data: { b: "1" } });
    });
    expect([run.outcome, (await client.get(ConfigMap, key)).data]).toEqual(["success", { a: "1", b: "1" }]);
  });

  test.for([
    ["addFinalizer", (client, widget) => client.addFinalizer(widget, HOLD)],
    ["a patch", (client, widget) => client.patch(Widget, widget, { metadata: { finalizers: [HOLD] } })],
  ])("is cleaned up by a controller that adds its finalizer with %s and applies before it looks", async ([, hold]) => {
    const [owner, orphan, helper] = [await client.create(Widget, { metadata: fresh(), spec: {} }), fresh(), fresh()];
    async function byHand(widget, { client }) {
      await ADOPTIONS.apply(client, widget, orphan);
      if (!widget.metadata.deletionTimestamp) return void (await hold(client, widget));
      await CREATIONS.apply(client, widget, helper);
      await client.removeFinalizer(widget, HOLD);
    }
    await once(owner, byHand);
    await client.delete(Widget, owner, { propagationPolicy: "Orphan" });
    await client.patch(ConfigMap, orphan, { metadata: { ownerReferences: null } });
    // The helper must wait until the collector has finished.
    expect(await once(owner, byHand)).toMatchObject({ outcome: "error", writes: [] });
    await client.removeFinalizer(await client.get(Widget, owner), "orphan");
    expect(await once(owner, byHand)).toMatchObject({ outcome: "success", writes: [{ name: helper.name }, {}] });
    expect(await client.get(Widget, owner)).toBeUndefined();
    expect((await client.get(ConfigMap, orphan)).metadata.ownerReferences).toBeUndefined();
  });

  test("may be given a helper by finalize, but no child by a reconcile that missed the deletion", async () => {
    const [owner, key] = [await client.create(Widget, { metadata: fresh() }), fresh()];
    const create = async (widget, { client }) => void (await CREATIONS.create(client, widget, key));
    async function late(widget, context) {
      await client.delete(Widget, owner);
      await create(widget, context);
    }
    await once(owner, late, { finalizer: HOLD, finalize: create });
    expect(await client.get(ConfigMap, key)).toBeUndefined();
    await once(owner, late, { finalizer: HOLD, finalize: create });
    expect([(await client.get(ConfigMap, key))?.kind, await client.get(Widget, owner)]).toEqual([
      "ConfigMap",
      undefined,
    ]);
  });
});
