import { describe, expect, test } from "vitest";
import { ConfigMap, Secret } from "../../src/kinds.ts";
import { catchUp } from "../../src/testing/settle.ts";
import { Gadget, Note, Part, Strict, Widget } from "../fixtures/kinds.ts";
import { eventually } from "../support/eventually.ts";
import { step, useStage } from "../support/stage.ts";

const stage = useStage({ timing: { secondCall: 600_000 }, controlPlane: { controllerManager: false } });
const map = (name, text = "") => ({ metadata: { name }, data: { text } });
const caughtUp = () => catchUp(stage.env.api, stage.env.relay);
const spent = async (run) => 900 - (await run.do("budget.calls"));

/** Lets a key come to rest, and gives how many deliveries and calls of the handler that took. */
async function rest(key, run) {
  run.end();
  key.release();
  await stage.settle();
  const calls = stage.started.filter((start) => start.key.namespace === stage.namespace).length;
  return { deliveries: stage.runs(run.controller, run.key.name).length, calls };
}

describe("rule 4: the handler is called again on its own writes", () => {
  test.for(["before", "after"])("in the same delivery, when their events come %s the replies", async (order) => {
    const { key, run } = await stage.begin(Widget, "a");
    await stage.env.client.create(Secret, { metadata: stage.key("s"), stringData: { a: "b" } });
    await caughtUp();
    if (order === "after") stage.env.faults.delayWatches(Number.POSITIVE_INFINITY);
    const owner = run.object;
    await run.client.get(Secret, "s");
    await run.client.apply(ConfigMap, map("child", "x"), { owner });
    await run.client.applyStatus(owner, { text: "done" });
    await run.store.set({ value: 1 });
    run.end();

    const again = await key.next();
    expect(again.object.status).toEqual({ text: "done" });
    expect(again.causes.map(({ type, kind }) => `${type} ${kind}`)).toEqual(["create ConfigMap", "update Widget"]);
    const before = await spent(again);
    expect(await again.client.list(ConfigMap, { owner })).toMatchObject([map("child", "x")]);
    expect([(await again.client.get(Secret, "s")).data, await again.store.get()]).toEqual([
      { a: "Yg==" },
      { value: 1 },
    ]);
    await again.client.apply(ConfigMap, map("child", "x"), { owner });
    await again.client.applyStatus(again.object, { text: "done" });
    expect(await spent(again)).toBe(before);
    stage.env.faults.clear();
    expect(await rest(key, again)).toEqual({ deliveries: 1, calls: 2 });
  });

  test("somebody else's change during that call, and that call's own writes, each cause a delivery", async () => {
    for (const [name, change] of Object.entries({
      theirs: () => stage.patch(Widget, "theirs", { spec: { text: "new" } }),
      ours: (again) => again.client.applyStatus(again.object, { text: "two" }),
    })) {
      const { key, run } = await stage.begin(Widget, name);
      await run.client.applyStatus(run.object, { text: "one" });
      run.end();
      const again = await key.next();
      const changed = await change(again);
      await stage.finish(again);
      expect((await key.next()).object).toMatchObject({ spec: changed.spec, status: changed.status });
    }
  });

  test("a write that changes nothing, or that a filter rejects, causes no call", async () => {
    const gadget = await stage.begin(Gadget, "a", {}, { labels: { watched: "yes" } });
    await gadget.run.client.applyStatus(gadget.run.object, { text: "no new generation" });
    await gadget.run.client.create(Note, { metadata: { name: "unwatched" }, spec: {} });
    expect(await rest(gadget.key, gadget.run)).toEqual({ deliveries: 1, calls: 1 });

    const { key, run } = await stage.begin(Widget, "a");
    await run.client.patch(Widget, "a", { spec: {} });
    await run.client.create(Part, { metadata: { name: "unselected" }, spec: {} }, { owner: run.object });
    expect(await rest(key, run)).toEqual({ deliveries: 1, calls: 2 });
  });

  test("an object that its own write takes out of the selector is not reconciled again", async () => {
    const { run } = await stage.begin(Gadget, "a", {}, { labels: { watched: "yes" } });
    await run.client.patch(Gadget, "a", { metadata: { labels: null }, spec: { text: "new" } });
    await stage.finish(run);
    await stage.settle();
    expect(stage.started.filter(({ key }) => key.namespace === stage.namespace)).toHaveLength(1);
  });

  test("a paused key waits", async () => {
    const { key, run } = await stage.begin(Widget, "a");
    const pause = { controller: "widget", ...stage.key("a") };
    const steer = (verb) => stage.env.worker.admin("POST", `/v1/clusters/test/${verb}`, pause);
    await steer("pause");
    await eventually(() => stage.env.relay.manifest.paused).toHaveLength(1);
    await run.client.applyStatus(run.object, { text: "one" });
    await stage.finish(run);
    await eventually(() => stage.why("widget", "a").state).toBe("paused");
    expect(key.waiting).toEqual([]);
    await steer("resume");
    expect((await key.next()).object.status.text).toBe("one");
  });

  test("a run that deletes, fails or was itself an echo leaves its writes to the queue", async () => {
    const { key, run } = await stage.begin(Widget, "a");
    const owner = run.object;
    await run.client.apply(ConfigMap, map("child"), { owner });
    await stage.finish(run, { error: "no", type: "TerminalError" });
    const echo = await key.next();
    await echo.client.apply(ConfigMap, map("child", "x"), { owner });
    await stage.finish(echo);
    await stage.finish(await key.next());

    const timed = await stage.again(key, "widget", "a");
    await timed.client.applyStatus(timed.object, { text: "one" });
    await timed.client.delete(ConfigMap, "child");
    await stage.finish(timed);
    expect(await (await key.next()).client.list(ConfigMap, { owner })).toEqual([]);
  });

  test("the second call's result stands, and its gauges; counts and Events add up", async () => {
    const { key, run } = await stage.begin(Widget, "a");
    await run.client.applyStatus(run.object, { text: "one" });
    const note = async (call, name) => {
      await call.do("metrics.made.add", 1, { reason: "twice" });
      await call.do("metrics.size.set", 1, { name });
    };
    await note(run, "first");
    run.end({ result: "requeueAfter", arg: "1h" });
    const again = await key.next();
    await note(again, "second");
    expect(await stage.finish(again)).toMatchObject({ writeCount: 1, requeueAfterMs: undefined, rowsWritten: 0 });
    const metrics = await stage.env.metrics();
    expect(metrics).toMatch(/widget_made_total.*twice.* 2\n/);
    expect([/widget_size.*first/.test(metrics), /widget_size.*second/.test(metrics)]).toEqual([false, true]);
  });
});

describe("rule 12: a write is one round trip", () => {
  test("to create a child, with its owner's check, and to change one among others", async () => {
    const { key, run } = await stage.begin(Widget, "a");
    const owner = run.object;
    const names = Array.from({ length: 10 }, (_, i) => `c${i}`);
    const applyAll = async (call, text) => {
      for (const name of names) await call.client.apply(ConfigMap, map(name, text), { owner });
    };
    await applyAll(run, "one");
    expect(await spent(run)).toBe(10);
    run.end();
    await stage.finish(await key.next());

    const changing = await stage.again(key, "widget", "a");
    await applyAll(changing, "two");
    expect(await spent(changing)).toBe(10);
    changing.end();
    await stage.finish(await key.next());

    await stage.patch(ConfigMap, "c0", { data: { text: "drift" } });
    const repairing = await key.next();
    await applyAll(repairing, "two");
    expect([await spent(repairing), (await stage.get(ConfigMap, "c0")).data.text]).toEqual([1, "two"]);
  });

  test("and so is an ordered group that creates, unless the owner is going", async () => {
    const group = (run, name) =>
      run.do(
        "inOrder",
        step("client.apply", ConfigMap, map(name), { owner: run.object }),
        step("client.patch", Widget, name, { spec: { text: "after" } }),
      );
    const { run } = await stage.begin(Widget, "a");
    await group(run, "a");
    expect(await spent(run)).toBe(1);

    const going = await stage.begin(Widget, "b", {}, { finalizers: ["test.outrigger.dev/hold"] });
    await stage.delete(Widget, "b");
    await expect(group(going.run, "b")).rejects.toMatchObject({ reason: "OwnerDeleted" });
    expect([await stage.get(ConfigMap, "b"), (await stage.get(Widget, "b")).spec]).toEqual([undefined, {}]);
  });

  test("an apply still refuses a field that the kind does not have", async () => {
    const { run } = await stage.begin(Widget, "a");
    await expect(run.client.apply(ConfigMap, { ...map("c"), dta: {} })).rejects.toThrow(/dta.*not declared/);
    const misspelt = { metadata: { name: "s" }, spec: { size: 2, mdoe: "" } };
    await expect(run.client.apply(Strict, misspelt)).rejects.toThrow(/mdoe.*not declared/);
  });
});
