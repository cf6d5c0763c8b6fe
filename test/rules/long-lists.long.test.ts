import { beforeAll, expect, onTestFinished, test } from "vitest";
import { ConfigMap } from "../../src/kinds.ts";
import { ApiError } from "../../src/kube/errors.ts";
import { ownerReference } from "../../src/kube/owner.ts";
import { Widget } from "../fixtures/kinds.ts";
import { eventually } from "../support/eventually.ts";
import { useStage } from "../support/stage.ts";

const stage = useStage({ controlPlane: { controllerManager: false } });
const status = () => stage.env.relay.status().controllers.find(({ name }) => name === "widget");
const causes = (name) => stage.runs("widget", name).flatMap((run) => run.causes.map(({ type }) => type));

beforeAll(async () => {
  const namespace = await stage.env.namespace();
  const data = { text: "x".repeat(25_000) };
  for (let i = 0; i < 140; i++)
    await stage.env.client.create(ConfigMap, { metadata: { namespace, name: `theirs-${i}` }, data });
});

/** Restarts the relay, and stops its list of ConfigMaps after the first page, which is of 2.5 MB. */
function holdList(timing) {
  const held = Promise.withResolvers();
  let failure;
  const list = {
    starts: 0,
    async goOn(code, reason) {
      failure = code && new ApiError({ code, reason, message: "the test says no" });
      held.resolve();
      await restarted;
    },
  };
  const restarted = stage.useRelay({
    timing,
    async request(sent, request) {
      const { path, query } = sent;
      if (!path.endsWith("/configmaps") || !(Number(query?.limit) > 1)) return request(sent);
      if (!query.continue) list.starts++;
      else await held.promise;
      const thrown = failure;
      if (failure?.code !== 403) failure = undefined;
      if (thrown) throw thrown;
      return request(sent);
    },
  });
  onTestFinished(held.resolve);
  return list;
}

async function widgetWithChild() {
  const owner = await stage.create(Widget, "a");
  await stage.env.client.create(ConfigMap, {
    metadata: { ...stage.key("child"), ownerReferences: [ownerReference(owner)] },
  });
  await stage.settle();
  return stage.hold("widget", "a");
}

test("a key runs while a kind is still being listed, gets from the API server, and does not run again for it", async () => {
  const key = await widgetWithChild();
  const list = holdList();
  const run = await key.next();
  expect((await run.client.get(ConfigMap, "child")).metadata.name).toBe("child");
  await stage.finish(run);
  expect(status().state).toBe("waiting");
  key.release();
  const before = causes("a");
  await list.goOn();
  await stage.settle();
  expect([status().state, causes("a")]).toEqual(["running", before]);
});

test("a change during the list wakes a key that has run already", async () => {
  const key = await widgetWithChild();
  const list = holdList();
  await stage.finish(await key.next());
  await stage.delete(ConfigMap, "child");
  await list.goOn();
  expect((await key.next()).causes).toMatchObject([{ type: "delete", name: "child" }]);
});

test.for([
  [410, "Expired"],
  [500, "InternalError"],
])("so does a deletion that the list hides by starting over after a %i", async ([code, reason]) => {
  const key = await widgetWithChild();
  const list = holdList();
  await stage.finish(await key.next());
  await stage.delete(ConfigMap, "child");
  await list.goOn(code, reason);
  const next = await key.next();
  expect([next.causes, await next.client.get(ConfigMap, "child")]).toEqual([[{ type: "resync" }], undefined]);
});

test("a run's list waits for the relay's own, and then sees the run's write", async () => {
  const key = await widgetWithChild();
  const list = holdList({ listEcho: 20_000 });
  const run = await key.next();
  const starts = list.starts;
  await run.client.apply(ConfigMap, { metadata: { name: "new" } }, { owner: run.object });
  const listed = run.client.list(ConfigMap, { owner: run.object });
  // A controller that waits for its caches does not count as busy.
  await eventually(() => stage.env.relay.busyWith()).toBeUndefined();
  await list.goOn();
  expect([(await listed).map(({ metadata }) => metadata.name), list.starts]).toEqual([["child", "new"], starts]);
});

test("if that takes long, the run is put off without a failure, and the API server gets no other list", async () => {
  const key = await widgetWithChild();
  const list = holdList({ listEcho: 50 });
  const run = await key.next();
  const starts = list.starts;
  await expect(run.client.list(ConfigMap)).rejects.toThrow("no longer accepts this run");
  run.end();
  await eventually(() => stage.why("widget", "a").state).toBe("queued");
  await list.goOn();
  const next = await key.next();
  expect([next.attempt, (await next.client.list(ConfigMap)).length, list.starts]).toEqual([1, 1, starts]);
});

test("once the list is refused, status says so and no key runs", async () => {
  const key = await widgetWithChild();
  const list = holdList();
  await stage.finish(await key.next());
  await list.goOn(403, "Forbidden");
  await eventually(status).toMatchObject({ state: "waiting", problems: [{ type: "forbidden" }] });
  await stage.patch(Widget, "a", { spec: { text: "changed" } });
  await eventually(() => stage.why("widget", "a").state).toBe("queued");
  await eventually(() => list.starts).toBeGreaterThan(list.starts);
  expect(key.waiting).toEqual([]);
});
