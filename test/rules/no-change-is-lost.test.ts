import { describe, expect, test } from "vitest";
import { ConfigMap, Secret } from "../../src/kinds.ts";
import { TIMING } from "../../src/protocol/timing.ts";
import { catchUp } from "../../src/testing/settle.ts";
import { Gadget, Late, Note, Part, Widget } from "../fixtures/kinds.ts";
import { eventually } from "../support/eventually.ts";
import { skippingClock } from "../support/skipping-clock.ts";
import { useStage } from "../support/stage.ts";

const stage = useStage({ relay: { timing: { versionCheck: 500 } } });
const watched = { labels: { watched: "yes" } };
const seen = () => catchUp(stage.env.api, stage.env.relay);
const causes = (controller, name) =>
  stage
    .runs(controller, name)
    .flatMap((run) => run.causes.map(({ type, kind, name }) => [type, kind, name].join(" ").trim()));

describe("rule 1: no change is lost", () => {
  test("a key that changes mid-run runs again, once, with the newest object", async () => {
    const { key, run } = await stage.begin(Widget, "a", { text: "1" });
    for (const text of ["2", "3"]) await stage.patch(Widget, "a", { spec: { text } });
    await seen();
    run.end();
    const next = await key.next();
    expect(next.object.spec.text).toBe("3");
    expect(next.causes).toEqual([{ type: "update", kind: "Widget", ...stage.key("a") }]);
    next.end();
    await stage.settle();
    expect(stage.runs("widget", "a")).toHaveLength(2);
  });

  test("a relay that starts offers every object, and a change goes ahead of them", async () => {
    const names = ["g0", "g1", "g2", "g3", "g4", "g5"];
    for (const name of names) await stage.create(Gadget, name, {}, watched);
    await stage.settle();
    const keys = names.map((name) => stage.hold("gadget", name));
    await stage.env.restartRelay();
    const first = await keys[0].next();
    await keys[1].next();
    await stage.patch(Gadget, "g5", { spec: { text: "changed" } });
    await seen();
    first.end();
    const changed = await keys[5].next();
    // Its concurrency is two, so the rest are still in line.
    expect(keys.flatMap(({ waiting }) => waiting)).toEqual([]);
    changed.end();
    expect((await keys[2].next()).causes).toEqual([{ type: "start" }]);
  });

  test("a relay that merely reconnects sends only dirty and due keys", async () => {
    for (const name of ["idle", "dirty"]) await stage.create(Widget, name);
    await stage.settle();
    const { key, run } = await stage.begin(Widget, "due");
    // The alarm's wake travels by the tunnel, and the end of the run does not.
    stage.link.block("tunnel");
    await stage.finish(run, { result: "requeueAfter", arg: "100ms" });
    stage.link.block();
    key.release();
    await stage.patch(Widget, "dirty", { spec: { text: "changed" } });
    // The alarm has fired, found the relay away, and been set for tomorrow.
    await eventually(async () => JSON.parse(await stage.env.storage("widget", stage.key("due"))).alarm).toBeGreaterThan(
      Date.now() + 3_600_000,
    );
    // The relay counts the delay from the acknowledgement, so its timer is due later than the alarm.
    await eventually(() => Date.now() - stage.why("widget", "due").dueAt).toBeGreaterThan(1);
    stage.link.restore();
    await eventually(() => causes("widget", "due")).toContain("timer");
    await stage.settle();
    expect(causes("widget", "dirty")).toEqual(["create Widget dirty", "update Widget dirty"]);
    expect(causes("widget", "idle")).toEqual(["create Widget idle"]);
  });

  test("a lost link raises no attempt count, even if the handler hides the failure", async () => {
    const { key, run } = await stage.begin(Widget, "a");
    stage.link.block("tunnel");
    await expect(run.client.get(ConfigMap, "x", { live: true })).rejects.toMatchObject({ reason: "Unavailable" });
    expect(await stage.finish(run)).toMatchObject({ outcome: "lost" });
    stage.link.restore();
    expect(await key.next()).toMatchObject({ attempt: 1, causes: [{ type: "create" }] });
  });

  test("a half-open tunnel is noticed and replaced", async () => {
    const clock = skippingClock();
    await stage.useRelay({ clock });
    const { key, run } = await stage.begin(Widget, "a");
    stage.link.mute("tunnel");
    const write = run.client.create(ConfigMap, { metadata: { name: "x" } });
    await eventually(() => stage.link.swallowed).toContain("configmaps");
    clock.skip(TIMING.deadLink);
    await expect(write).rejects.toMatchObject({ reason: "UnknownOutcome" });
    run.end();
    expect(await (await key.next()).client.get(ConfigMap, "x")).toBeUndefined();
  });

  test("a new Worker version is noticed by an idle relay, and gets every object", async () => {
    await stage.create(Widget, "a");
    await stage.settle();
    await stage.env.worker.deploy({ vars: { CF_VERSION_METADATA: { id: "second" } } });
    await eventually(() => causes("widget", "a").length).toBe(2);
    expect(["deploy", "start"]).toContain(causes("widget", "a")[1]);
  });

  test("a run by a Reconciler with old code is delivered again later", async () => {
    await stage.useRelay({ timing: { oldCode: 1000, versionCheck: 3_600_000 } });
    const { key, run } = await stage.begin(Widget, "a");
    // Locally every object restarts with the Worker, so the link makes the acknowledgement name other code.
    const { code } = stage.env.relay.manifest;
    stage.link.rewrite(`"code":"${code}"`, `"code":"${"0".repeat(code.length)}"`);
    await stage.finish(run);
    stage.link.restore();
    expect((await key.next()).causes).toEqual([{ type: "deploy" }]);
  });

  test("the relay delivers a key whose alarm is overdue", async () => {
    // To this relay, an alarm that is an hour away looks as if the hour had passed and the alarm had been lost.
    await stage.useRelay({ timing: { backstop: -3_600_000, sweep: 100 } });
    const { key, run } = await stage.begin(Widget, "a");
    await stage.finish(run, { result: "requeueAfter", arg: "1h" });
    expect((await key.next()).causes).toEqual([{ type: "timer" }]);
  });
});

describe("rule 1: mappings", () => {
  const gadgets = async (...names) => {
    for (const name of names) await stage.create(Gadget, name, {}, watched);
    await stage.settle();
  };

  test("an update maps the old and the new object, and a filter holds events back", async () => {
    await gadgets("a", "b", "c");
    await stage.create(Part, "skipped", { ref: "c", text: "skip" });
    await stage.create(Part, "p", { ref: "a" });
    await stage.settle();
    await stage.patch(Part, "p", { spec: { ref: "b" } });
    await stage.settle();
    expect(causes("gadget", "a")).toEqual(["create Gadget a", "create Part p", "update Part p"]);
    expect(causes("gadget", "b")).toEqual(["create Gadget b", "update Part p"]);
    expect(causes("gadget", "c")).toEqual(["create Gadget c"]);
  });

  test("while the Worker is away, the last-mapped and newest versions are kept, deletions included", async () => {
    await gadgets("first", "last");
    await stage.create(Part, "p", { ref: "first" });
    await stage.settle();
    stage.link.block("webhook");
    for (const ref of ["x", "y", "last"]) await stage.patch(Part, "p", { spec: { ref } });
    await stage.delete(Part, "p");
    await seen();
    stage.link.restore();
    await stage.settle();
    expect(causes("gadget", "first")).toContain("delete Part p");
    expect(causes("gadget", "last")).toContain("delete Part p");
  });

  test("a mapping that throws is reported, and resyncs its controller", async () => {
    await gadgets("a");
    await stage.create(Part, "p", { text: "throw" });
    await eventually(() => causes("gadget", "a")).toContain("resync");
    expect(stage.env.logs.map(({ message }) => message)).toContainEqual(
      expect.stringMatching(/Part .*\/p failed: cannot map this/),
    );
    await stage.patch(Part, "p", { spec: { text: "skip" } });
  });

  test("a generation filter hides labels, but not deletion; and leaving the selector is not being gone", async () => {
    await gadgets("left", "deleted");
    await stage.patch(Gadget, "deleted", { metadata: { labels: { other: "x" } } });
    await stage.settle();
    await stage.delete(Gadget, "deleted");
    await stage.patch(Gadget, "left", { metadata: { labels: { watched: "no" } } });
    await stage.settle();
    const handlers = (name) =>
      stage.started
        .filter(({ key }) => key.namespace === stage.namespace && key.name === name)
        .map(({ handler }) => handler);
    expect(handlers("deleted")).toEqual(["reconcile", "gone"]);
    expect(handlers("left")).toEqual(["reconcile"]);
  });
});

describe("rule 1: tracked reads", () => {
  test("a key wakes when what it read appears, changes or goes, and for nothing else", async () => {
    const { key, run } = await stage.begin(Widget, "a");
    expect(await run.client.get(Note, "n")).toBeUndefined();
    await stage.finish(run);
    await stage.create(Note, "unrelated");
    for (const [type, change] of [
      ["create", () => stage.create(Note, "n")],
      ["update", () => stage.patch(Note, "n", { spec: { text: "x" } })],
      ["delete", () => stage.delete(Note, "n")],
    ]) {
      await change();
      const woken = await key.next();
      expect(woken.causes).toEqual([{ type, kind: "Note", ...stage.key("n") }]);
      expect((await woken.client.get(Note, "n")) === undefined).toBe(type === "delete");
      expect(await stage.finish(woken)).toMatchObject({ calls: 0 });
    }
  });

  test("a change between the read and the end of the run is not missed", async () => {
    const { key, run } = await stage.begin(Widget, "a");
    await run.client.get(Note, "n");
    await stage.create(Note, "n");
    await seen();
    run.end();
    const second = await key.next();
    // This time the read comes from the snapshot.
    await stage.patch(Note, "n", { spec: { text: "newer" } });
    await seen();
    expect((await second.client.get(Note, "n")).spec).toEqual({});
    second.end();
    expect((await (await key.next()).client.get(Note, "n")).spec.text).toBe("newer");
  });

  test("a list by an indexed field wakes its reader when an object joins or leaves it", async () => {
    await stage.create(Note, "other", { ref: "b" });
    const { key, run } = await stage.begin(Widget, "a");
    const mine = async (one) =>
      (await one.client.list(Note, { fields: { "spec.ref": "a" } })).map(({ metadata }) => metadata.name);
    expect(await mine(run)).toEqual([]);
    await expect(run.client.list(Note, { fields: { "spec.text": "a" } })).rejects.toThrow('index: ["spec.text"]');
    await stage.finish(run);
    await stage.patch(Note, "other", { spec: { ref: "c" } });
    await stage.create(Note, "n", { ref: "a" });
    const joined = await key.next();
    expect([joined.causes.map(({ name }) => name), await mine(joined)]).toEqual([["n"], ["n"]]);
    joined.end();
    await stage.patch(Note, "n", { spec: { ref: "b" } });
    expect(await mine(await key.next())).toEqual([]);
  });

  test("only a successful run shrinks the tracked set", async () => {
    const { key, run } = await stage.begin(Widget, "a");
    await run.client.get(Note, "n");
    await stage.finish(run);
    await stage.finish(await stage.again(key, "widget", "a"), { error: "early", type: "TerminalError" });
    await stage.create(Note, "n");
    await stage.finish(await key.next());
    await stage.patch(Note, "n", { spec: { text: "x" } });
    await stage.settle();
    expect(stage.runs("widget", "a")).toHaveLength(3);
  });

  test("a Secret's data is read live, and its change still wakes the reader", async () => {
    await stage.env.client.create(Secret, { metadata: stage.key("s"), data: { k: btoa("1") } });
    await seen();
    const { key, run } = await stage.begin(Widget, "a");
    await run.client.get(Secret, "s");
    run.end();
    await stage.patch(Secret, "s", { data: { k: btoa("2") } });
    expect((await (await key.next()).client.get(Secret, "s")).data).toEqual({ k: btoa("2") });
  });

  test("a read of an undeclared kind goes to the API server and starts no watch", async () => {
    await stage.create(Gadget, "g");
    const watches = stage.env.relay.watches().length;
    const { run } = await stage.begin(Widget, "a");
    expect(await run.client.get(Gadget, "g")).toMatchObject({ kind: "Gadget" });
    await stage.finish(run);
    await stage.patch(Gadget, "g", { spec: { text: "x" } });
    await stage.settle();
    expect(stage.runs("widget", "a")).toHaveLength(1);
    expect(stage.env.relay.watches().length).toBe(watches);
  });

  test("a CRD may come late and go again; an optional kind reads as empty meanwhile", async () => {
    const { key, run } = await stage.begin(Widget, "a");
    expect(await run.client.list(Late)).toEqual([]);
    expect(await run.client.get(Late, "x", { live: true })).toBeUndefined();
    await stage.finish(run);
    await stage.env.installCrds([Late]);
    await stage.create(Late, "l");
    const woken = await key.next();
    expect(await woken.client.list(Late)).toHaveLength(1);
    await stage.finish(woken);
    await eventually(() => causes("late", "l")).toContain("resync");
    await stage.env.kubectl("delete", "crd", "lates.test.outrigger.dev");
    expect(await (await key.next()).client.list(Late)).toEqual([]);
    await eventually(() => stage.env.metrics()).toContain('outrigger_controller_ready{controller="late"} 0');
  });

  test("changes made while the API server's history was lost are found by listing again", async () => {
    for (const name of ["changed", "recreated", "same"]) await stage.create(Widget, name);
    await stage.settle();
    stage.env.faults.delayWatches(Number.POSITIVE_INFINITY);
    await stage.patch(Widget, "changed", { spec: { text: "x" } });
    await stage.delete(Widget, "recreated");
    await stage.create(Widget, "recreated");
    stage.env.relay.relist();
    await stage.settle();
    expect(causes("widget", "changed")).toContain("update Widget changed");
    expect(causes("widget", "recreated").slice(1)).toEqual(["delete Widget recreated", "create Widget recreated"]);
    expect(stage.runs("widget", "same")).toHaveLength(1);
  });

  test.for([
    ["wrote", (run) => run.client.create(ConfigMap, { metadata: { name: "brief" } }, { owner: run.object }), ConfigMap],
    ["read live", (run) => stage.create(Note, "brief").then(() => run.client.get(Note, "brief", { live: true })), Note],
  ])("a key runs again if it %s an object that came and went while the history was lost", async ([, meet, kind]) => {
    await stage.create(Widget, "other");
    await stage.settle();
    const { key, run } = await stage.begin(Widget, "a");
    stage.env.faults.delayWatches(Number.POSITIVE_INFINITY);
    expect(await meet(run)).toBeDefined();
    await stage.finish(run);
    await stage.delete(kind, "brief");
    stage.env.relay.relist();
    const again = await key.next();
    expect(again.causes).toEqual([{ type: "resync" }]);
    expect(await again.client.get(kind, "brief")).toBeUndefined();
    expect(stage.runs("widget", "other")).toHaveLength(1);
  });

  test("the relay carries on after the API server is killed and etcd is compacted", async () => {
    const { controlPlane } = stage.env;
    await stage.create(Widget, "a");
    await stage.settle();
    await controlPlane.killApiServer();
    await controlPlane.compact();
    await eventually(() => stage.env.logs.map(({ message }) => message).join("\n")).toMatch(
      /cannot watch widgets.*no answer from the API server/,
    );
    await controlPlane.startApiServer();
    await stage.patch(Widget, "a", { spec: { text: "x" } });
    await eventually(() => causes("widget", "a")).toContain("update Widget a");
  });
});
