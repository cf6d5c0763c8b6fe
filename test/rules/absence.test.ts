import { describe, expect, onTestFinished, test } from "vitest";
import { ApiError, crds } from "../../src/index.ts";
import { ConfigMap, Namespace } from "../../src/kinds.ts";
import { catchUp } from "../../src/testing/settle.ts";
import { Latch, Late, Note, Quiet, Strict, Widget } from "../fixtures/kinds.ts";
import { eventually } from "../support/eventually.ts";
import { withDeclaredPermissions } from "../support/scenarios.ts";
import { useStage } from "../support/stage.ts";

const stage = useStage();
const crdOf = ({ plural, group }) => `${plural}.${group}`;
const widgets = () => stage.env.relay.status().controllers.find(({ name }) => name === "widget");
const problems = () =>
  widgets()
    .problems.map(({ message }) => message)
    .join("\n");
const stored = () => stage.env.storage("widget", stage.key("a"));
const handlers = () =>
  stage.started.filter(({ key }) => key.namespace === stage.namespace).map(({ handler }) => handler);

const setServed = (kind, value) =>
  stage.env.kubectl(
    "patch",
    "crd",
    crdOf(kind),
    "--type=json",
    "-p",
    JSON.stringify([{ op: "replace", path: "/spec/versions/0/served", value }]),
  );

/** A Widget whose key holds state, and whose alarm is an hour away. */
async function widgetWithState() {
  const { key, run } = await stage.begin(Widget, "a");
  await run.store.set({ value: "kept" });
  await stage.finish(run, { result: "requeueAfter", arg: "1h" });
  return key;
}

async function expectHeldThenResumed(key, serveAgain, said = "does not prove that any object was deleted") {
  await eventually(() => stage.why("widget", "a").state).toBe("held");
  expect([widgets().state, problems()]).toEqual(["waiting", expect.stringContaining(said)]);
  expect(problems()).toContain(`${stage.namespace}/a`);
  await serveAgain();
  const run = await key.next();
  expect([handlers(), await run.store.get()]).toEqual([["reconcile", "reconcile"], { value: "kept" }]);
  // The key runs once the kind is listed, and the problem ends once it is watched.
  await eventually(problems).toBe("");
  await stage.finish(run);
}

describe("rule 6: an object is gone only on proof", () => {
  test("an object that the `namespaces` setting leaves out is neither finalized nor gone, and keeps its state", async () => {
    const key = await widgetWithState();
    await stage.create(Strict, "a", { size: 2 });
    await stage.settle();
    async function narrow(namespaces) {
      const settings = { widget: { namespaces }, strict: { namespaces } };
      await stage.env.worker.admin("PATCH", "/v1/clusters/test", { settings });
    }
    const before = handlers();
    await narrow(["default"]);
    onTestFinished(() => narrow(null));
    const ranForSettings = (controller) =>
      stage.runs(controller, "a").some(({ causes }) => causes.some(({ type }) => type === "settings"));
    await eventually(() => ["widget", "strict"].map(ranForSettings)).toEqual([true, true]);
    expect(handlers()).toEqual(before);
    expect((await stage.get(Strict, "a")).metadata.finalizers).toEqual(["test.outrigger.dev/strict"]);

    await narrow(null);
    const run = await key.next();
    expect(await run.store.get()).toEqual({ value: "kept" });
    await stage.finish(run);
  });

  test("a version that is not served holds its keys, and says so", async () => {
    const key = await widgetWithState();
    await setServed(Widget, false);
    await eventually(problems).toContain("404");
    stage.env.relay.trigger({ controller: "widget", ...stage.key("a") }, "timer");
    await expectHeldThenResumed(key, () => setServed(Widget, true));
  });

  async function unservedWhileRelayIsDown() {
    const key = await widgetWithState();
    await stage.env.relay.stop();
    await setServed(Widget, false);
    await eventually(() => stage.env.client.get(Widget, stage.key("a")).catch(({ reason }) => reason)).toBe(
      "NotServed",
    );
    return key;
  }

  test("so it does for a relay that has never seen the kind, when an alarm fires", async () => {
    const key = await unservedWhileRelayIsDown();
    await stage.env.restartRelay();
    await stage.fireAlarm("widget", "a");
    await expectHeldThenResumed(key, () => setServed(Widget, true));
  });

  test("so it does for a relay that starts while an aggregated API is not registered", async () => {
    const key = await unservedWhileRelayIsDown();
    // Such an API answers 404 and is missing from discovery, as this kind now is, and it has no CRD.
    const noCrd = new ApiError({ code: 404, reason: "NotFound", message: "not found" });
    await stage.useRelay({
      request: (sent, send) => (sent.path.endsWith(`/${crdOf(Widget)}`) ? Promise.reject(noCrd) : send(sent)),
    });
    await stage.fireAlarm("widget", "a");
    await expectHeldThenResumed(key, () => setServed(Widget, true), "held until the kind is served again");
  });

  test("a proxy's 404 for every path proves nothing, for a kind that is built in either", async () => {
    let broken = false;
    const notFound = new ApiError({ code: 404, reason: "NotServed", message: "404 page not found" });
    await stage.useRelay({ request: (sent, request) => (broken ? Promise.reject(notFound) : request(sent)) });
    await stage.env.client.create(ConfigMap, { metadata: stage.key("m") });
    const key = await widgetWithState();
    await catchUp(stage.env.api, stage.env.relay);
    broken = true;
    stage.env.relay.relist();
    const maps = stage.env.relay.watches().find(({ selection }) => selection.resource.plural === "configmaps");
    await eventually(() => [maps.status, problems().includes("widgets")]).toEqual(["interrupted", true]);
    expect(maps.get(`${stage.namespace}/m`)).toBeDefined();
    stage.env.relay.trigger({ controller: "widget", ...stage.key("a") }, "timer");
    await expectHeldThenResumed(key, () => {
      broken = false;
    });
  });

  test("an optional kind that has objects does not read as empty while it is not served", async () => {
    await stage.env.installCrds([Late]);
    await stage.create(Late, "l");
    await catchUp(stage.env.api, stage.env.relay);
    const { run } = await stage.begin(Widget, "a");
    await setServed(Late, false);
    await eventually(problems).toContain("lates");
    await expect(run.client.list(Late)).rejects.toMatchObject({ reason: "NotServed" });
    await setServed(Late, true);
    await eventually(problems).toBe("");
    await stage.env.kubectl("delete", "crd", crdOf(Late));
  });

  test.for([
    ["sees its objects go, and may not read CRDs", false],
    ["has missed the deletions", true],
  ])("a CRD that is deleted runs `gone` and frees storage, on a relay that %s", async ([, missed]) => {
    const { kubeconfig } = await withDeclaredPermissions(stage.env);
    const forbidden = new ApiError({ code: 403, reason: "Forbidden", message: "no" });
    const request = (sent, send) =>
      !missed && sent.path.includes("customresourcedefinitions") ? Promise.reject(forbidden) : send(sent);
    await stage.useRelay({ kubeconfig, request });
    const key = await widgetWithState();
    const endHold = missed ? stage.env.faults.holdWatches() : () => {};
    // With the Worker away, the key's run comes only once the kind is no longer served.
    stage.link.block("webhook");
    await stage.env.kubectl("delete", "crd", crdOf(Widget));
    if (missed) stage.env.relay.relist();
    endHold();
    await eventually(problems).toContain("install its CRD");
    stage.link.restore();
    const run = await key.next();
    expect([run.handler, await run.store.get()]).toEqual(["gone", { value: "kept" }]);
    await stage.finish(run);
    expect(await stored()).toBeUndefined();
    await stage.env.installCrds(crds([Widget]));
    await eventually(problems).toBe("");
  });
});

describe("rule 1: no change is lost", () => {
  test("a child that is deleted while another kind's CRD is missing wakes its owner afterwards", async () => {
    const { key, run } = await stage.begin(Widget, "a");
    await run.client.apply(ConfigMap, { metadata: { name: "child" } }, { owner: run.object });
    await stage.finish(run);
    await stage.finish(await key.next());
    await stage.env.kubectl("delete", "crd", crdOf(Note));
    await eventually(problems).toContain("notes");
    await stage.delete(ConfigMap, "child");
    await stage.env.installCrds([Note]);
    expect((await key.next()).causes).toMatchObject([{ type: "delete" }]);
  });

  test("a write that changes nothing does not hide the change that somebody else made just before", async () => {
    const { key, run } = await stage.begin(Quiet, "a");
    stage.env.faults.delayWatches(Number.POSITIVE_INFINITY);
    await stage.patch(Quiet, "a", { spec: { text: "theirs" } });
    await run.client.update(await run.client.get(Quiet, "a", { live: true }));
    await stage.finish(run);
    stage.env.faults.delayWatches(0);
    expect((await key.next()).object.spec.text).toBe("theirs");
  });

  test("a timer that fires during a failover is kept, though the filter of `for` rejects the next relay's creates", async () => {
    const key = stage.hold("picky", "a");
    await stage.create(Latch, "a", {}, { labels: { picky: "yes" } });
    await stage.settle();
    await stage.patch(Latch, "a", { spec: { text: "x" } });
    await stage.finish(await key.next(), { result: "requeueAfter", arg: "2s" });
    await stage.env.relay.stop();
    const storage = async () => JSON.parse(await stage.env.storage("picky", stage.key("a")));
    await eventually(async () => (await storage()).key.timer.missed).toBe(true);
    await stage.env.restartRelay();
    expect((await key.next()).causes).toEqual([{ type: "timer" }]);
  });
});

test.for([
  ["a cluster-scoped kind as namespaced", { ...Namespace, namespaced: true }, "Namespace is not namespaced"],
  ["a namespaced kind as cluster-scoped", { ...ConfigMap, namespaced: false }, "ConfigMap is namespaced"],
  ["a wrong plural", { ...ConfigMap, plural: "configmapz" }, "the plural of ConfigMap is configmaps"],
])("declaring %s is named as the cause", async ([, kind, cause]) => {
  const { run } = await stage.begin(Widget, "a");
  await expect(run.client.get(kind, "default", { live: true })).rejects.toThrow(cause);
  await expect(run.client.patch(kind, "default", {})).rejects.toThrow(cause);
});
