// biome-ignore lint/style/noRestrictedImports: one test is about a run that takes its time.
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, onTestFinished, test } from "vitest";
import { ApiError, metadataOf } from "../../src/index.ts";
import { ConfigMap } from "../../src/kinds.ts";
import { TIMING } from "../../src/protocol/timing.ts";
import { catchUp } from "../../src/testing/settle.ts";
import { Gadget, Hasty, Late, Note, Part, Quiet, Widget } from "../fixtures/kinds.ts";
import { eventually } from "../support/eventually.ts";
import { skippingClock } from "../support/skipping-clock.ts";
import { step, useStage } from "../support/stage.ts";

const stage = useStage();
const map = (name, text = "") => ({ metadata: { name }, data: { text } });
const names = (objects) => objects.map(({ metadata }) => metadata.name);
const stored = async (controller, name) => JSON.parse((await stage.env.storage(controller, stage.key(name))) ?? "null");
const patient = () => stage.begin(Note, "a", {}, { labels: { patient: "yes" } }, "patient");
const HOUR = 3_600_000;

describe("rule 2: one run per key", () => {
  test("no two runs of one key overlap under a storm of events", async () => {
    const { key, run: first } = await stage.begin(Widget, "a", { text: "0" });
    let storming = true;
    let count = 0;
    onTestFinished(() => {
      storming = false;
    });
    const writers = Array.from({ length: 4 }, async (_, writer) => {
      for (let i = 0; storming && (i < 40 || count < 3); i++)
        await stage.patch(Widget, "a", { spec: { text: `${writer}.${i}` } });
    });
    const storm = Promise.all(writers).then(() => stage.patch(Widget, "a", { spec: { text: "last" } }));
    for (let run = first; ; run = await key.next()) {
      await run.client.apply(ConfigMap, map("a", run.object.spec.text), { owner: run.object });
      // A second run would have reported to the stage by now, while this one is still open.
      expect(key.waiting).toEqual([]);
      count++;
      run.end();
      if (run.object.spec.text === "last") break;
    }
    await storm;
    expect((await stage.get(ConfigMap, "a")).data.text).toBe("last");
  });

  test("a superseded run is aborted and can write no more, and its successor waits for it", async () => {
    const { key, run } = await stage.begin(Widget, "a");
    stage.link.cut("webhook");
    await eventually(() => run.do("signal.aborted")).toBe(true);
    await expect(run.client.create(ConfigMap, map("late"))).rejects.toThrow("a newer run took over");
    await expect(run.store.set({ value: 1 })).rejects.toThrow("a newer run took over");
    expect(key.waiting).toEqual([]);
    run.end();
    expect(await (await key.next()).client.get(ConfigMap, "late", { live: true })).toBeUndefined();
  });

  test("a superseded run that is only waiting for a call is let go, and its object is not reset", async () => {
    const { key, run } = await stage.begin(Widget, "a");
    const { promise: answered, resolve } = Promise.withResolvers();
    stage.env.faults.onWrite(
      () => true,
      () => {
        stage.link.cut("webhook");
        return answered;
      },
    );
    await expect(run.client.create(ConfigMap, map("slow"))).rejects.toThrow("a newer run took over");
    run.end();
    resolve();
    await stage.finish(await key.next());
    expect(stage.runs("widget", "a")).toMatchObject([{ outcome: "success" }]);
    expect(await stage.get(ConfigMap, "slow")).toBeUndefined();
  });

  test("the relay refuses the writes of a run that it has given up on, though the run does not know", async () => {
    const { run } = await stage.begin(Widget, "a");
    stage.link.block("webhook");
    await eventually(() => stage.running()).toBe(0);
    expect(await run.do("signal.aborted")).toBe(false);
    await expect(run.client.create(ConfigMap, map("late"))).rejects.toThrow("no longer accepts this run");
    expect(await stage.get(ConfigMap, "late")).toBeUndefined();
  });

  test.for(["store.set", "fetch"])("such a run must confirm itself before its first %s", async (call) => {
    const { run } = await stage.begin(Widget, "a");
    stage.link.block("webhook");
    await eventually(() => stage.running()).toBe(0);
    const argument = call === "fetch" ? `${stage.env.worker.url}/healthz` : { value: 1 };
    await expect(run.do(call, argument)).rejects.toThrow("no longer accepts this run");
    expect(await stored("widget", "a")).toBeNull();
  });

  test("a relay whose heartbeats no longer reach the hub forwards no write once its lease is over", async () => {
    const clock = skippingClock();
    const sent = [];
    await stage.useRelay({
      clock,
      request(request, send) {
        sent.push(`${request.method} ${request.path}`);
        return send(request);
      },
    });
    const { key, run } = await stage.begin(Widget, "a");
    stage.link.mute("tunnel", "to the Worker");
    clock.skip(TIMING.lease);
    // The write still reaches the relay, and waits there for a lease until the tunnel is gone.
    stage.env.faults.intercept(
      ({ verb }) => verb === "create",
      (_, send) => {
        setImmediate(() => stage.link.cut("tunnel"));
        return send();
      },
    );
    await expect(run.client.create(ConfigMap, map("late"))).rejects.toMatchObject({ reason: "UnknownOutcome" });
    run.end();
    await key.next();
    expect(sent).not.toContain(`POST /api/v1/namespaces/${stage.namespace}/configmaps`);
  });

  test("a run that times out fails with backoff and can write no more", async () => {
    const { run } = await stage.begin(Hasty, "a");
    await eventually(() => stage.runs("hasty", "a")).toMatchObject([
      { outcome: "error", error: "timed out after 1000 ms" },
    ]);
    await expect(run.client.create(ConfigMap, map("late"))).rejects.toThrow("timed out");
  });

  test("a handler that never returns resets its object, and harms no other key", async () => {
    await stage.useWorker({ timing: { abortGrace: 100 } });
    const { key, run } = await stage.begin(Hasty, "a");
    run.do("hang");
    await eventually(() => stage.runs("hasty", "a")).toHaveLength(1);
    await stage.patch(Hasty, "a", { spec: { text: "x" } });
    await stage.create(Widget, "other");
    expect(await key.next()).toMatchObject({ attempt: 2, object: { spec: { text: "x" } } });
    expect(stage.runs("hasty", "a")[1]).toMatchObject({
      outcome: "lost",
      error: expect.stringContaining("never returned"),
    });
    await eventually(() => stage.runs("widget", "other")).toMatchObject([{ outcome: "success" }]);
  });

  test("a slow key holds up no other in its batch", async () => {
    stage.link.block("webhook");
    const slow = stage.hold("widget", "slow");
    await stage.create(Widget, "slow");
    await stage.create(Widget, "quick");
    await catchUp(stage.env.api, stage.env.relay);
    stage.link.restore();
    await slow.next();
    await eventually(() => stage.runs("widget", "quick")).toMatchObject([{ outcome: "success" }]);
  });
});

describe("rule 3: a run sees its key's earlier writes", () => {
  test("in gets and lists, in the same run and after eviction, with the watch far behind", async () => {
    const { key, run } = await stage.begin(Widget, "a");
    const owner = run.object;
    for (const name of ["deleted", "changed"]) await run.client.create(ConfigMap, map(name), { owner });
    run.end();
    key.release();
    await stage.settle();

    const held = stage.hold("widget", "a");
    const writer = await stage.again(held, "widget", "a");
    stage.env.faults.delayWatches(Number.POSITIVE_INFINITY);
    await writer.client.create(ConfigMap, map("created"), { owner });
    await writer.client.patch(ConfigMap, "changed", { data: { text: "new" } });
    await writer.client.delete(ConfigMap, "deleted");
    await writer.client.applyStatus(owner, { text: "written" });
    const check = async (reader) => {
      expect(names(await reader.client.list(ConfigMap, { owner }))).toEqual(["changed", "created"]);
      expect(await reader.client.get(ConfigMap, "deleted")).toBeUndefined();
      expect((await reader.client.get(ConfigMap, "changed")).data.text).toBe("new");
    };
    await check(writer);
    await stage.finish(writer);
    await stage.env.evict("widget", stage.key("a"));
    const later = await stage.again(held, "widget", "a");
    expect(later.object.status.text).toBe("written");
    await check(later);
    later.end();

    // Once the watch has caught up, the snapshot answers again.
    stage.env.faults.delayWatches(0);
    held.release();
    await stage.settle();
    const heldAgain = stage.hold("widget", "a");
    for (const calls of [1, 0]) {
      const cached = await stage.again(heldAgain, "widget", "a");
      await check(cached);
      expect((await stage.finish(cached)).calls).toBe(calls);
    }
  });

  test("a delete alone is seen, and so is the one that removing the last finalizer causes", async () => {
    await stage.env.client.create(ConfigMap, { metadata: stage.key("plain") });
    await stage.create(Note, "held", {}, { finalizers: ["example.com/x"] });
    await stage.delete(Note, "held");
    await stage.settle();
    const { key, run } = await stage.begin(Widget, "a");
    stage.env.faults.delayWatches(Number.POSITIVE_INFINITY);
    await run.client.delete(ConfigMap, "plain");
    await run.client.removeFinalizer(await run.client.get(Note, "held"), "example.com/x");
    await stage.finish(run);
    const later = await stage.again(key, "widget", "a");
    expect([await later.client.get(ConfigMap, "plain"), await later.client.get(Note, "held")]).toEqual([
      undefined,
      undefined,
    ]);
  });

  test("a write whose reply is lost is reported as unknown, never replayed, and seen by the next run", async () => {
    const { key, run } = await stage.begin(Widget, "a");
    stage.env.faults.delayWatches(Number.POSITIVE_INFINITY);
    const stop = stage.env.faults.intercept(
      ({ verb }) => verb === "create",
      (_, send) => {
        stop();
        // A cut before the write has landed may stop the relay from sending it at all.
        return send().finally(() => stage.link.cut("tunnel"));
      },
    );
    const create = run.client.create(ConfigMap, { metadata: { generateName: "child-" } }, { owner: run.object });
    await expect(create).rejects.toMatchObject({ reason: "UnknownOutcome" });
    run.end();
    expect(await (await key.next()).client.list(ConfigMap, { owner: run.object })).toHaveLength(1);
  });

  test("the key is held while the API server may still be working on an unanswered write", async () => {
    let landing;
    const clock = skippingClock();
    await stage.useRelay({
      clock,
      // Skipping the write's timeout must not end the link too.
      timing: { write: HOUR, lease: 2 * HOUR, deadLink: 2 * HOUR },
      async request(sent, request) {
        if (sent.method !== "POST" || !sent.path.endsWith("/configmaps")) return request(sent);
        expect(sent.query.timeout).toBe(`${HOUR}ms`);
        // The connection breaks, and the write lands after the run has ended.
        landing = () => request({ ...sent, mayProceed: undefined });
        throw new ApiError({ code: 0, reason: "UnknownOutcome", message: "socket closed" });
      },
    });
    const { key, run } = await stage.begin(Widget, "a");
    stage.env.faults.delayWatches(Number.POSITIVE_INFINITY);
    await expect(run.client.create(ConfigMap, map("slow"), { owner: run.object })).rejects.toMatchObject({
      reason: "UnknownOutcome",
    });
    run.end({ result: "continueNow" });
    await eventually(() => stage.running()).toBe(0);
    expect(stage.why("widget", "a").state).toBe("running");
    await landing();
    clock.skip(HOUR);
    expect(names(await (await key.next()).client.list(ConfigMap, { owner: run.object }))).toEqual(["slow"]);
  });

  test("any read may ask to be live", async () => {
    const { run } = await stage.begin(Widget, "a");
    stage.env.faults.delayWatches(Number.POSITIVE_INFINITY);
    await stage.create(Note, "n");
    expect(await run.client.get(Note, "n")).toBeUndefined();
    expect(await run.client.get(Note, "n", { live: true })).toBeDefined();
  });

  test("what a selector leaves out of the cache, or the cluster does not serve, never looks absent", async () => {
    await stage.create(Part, "unwatched");
    const { run } = await stage.begin(Widget, "a");
    expect(await run.client.get(Part, "unwatched")).toBeDefined();
    expect(names(await run.client.list(metadataOf(Part)))).toEqual(["unwatched"]);
    const other = await stage.begin(Gadget, "g", {}, { labels: { watched: "yes" } });
    await expect(other.run.client.list(Late)).rejects.toMatchObject({
      reason: "NotServed",
      message: expect.stringContaining("is its CRD installed"),
    });
    await expect(other.run.client.get(Late, "x")).rejects.toMatchObject({ reason: "NotServed" });
  });
});

describe("rule 4: results mean what they do in controller-runtime", () => {
  /** Gives the record of the Widget's nth run. The key is released first, as a run held open would block the eviction. */
  async function runAfterEviction(key, nth) {
    key.release();
    await stage.env.evict("widget", stage.key("a"));
    await eventually(() => stage.runs("widget", "a")).toHaveLength(nth);
    return stage.runs("widget", "a").at(-1);
  }

  test("RequeueAfter fires from the alarm after eviction, and no sooner than asked", async () => {
    const { key, run } = await stage.begin(Widget, "a");
    const askedAt = Date.now();
    await stage.finish(run, { result: "requeueAfter", arg: "1s" });
    expect(await runAfterEviction(key, 2)).toMatchObject({ causes: [{ type: "timer" }], attempt: 1 });
    expect(Date.now() - askedAt).toBeGreaterThanOrEqual(1000);
  });

  test("an error backs off from the alarm after eviction, doubling, until a success resets it", async () => {
    let { key, run } = await stage.begin(Widget, "a");
    for (const [attempt, longest] of [
      [1, 250],
      [2, 500],
    ]) {
      expect(run.attempt).toBe(attempt);
      const { outcome, error, requeueAfterMs } = await stage.finish(run, { error: "boom" });
      expect([outcome, error]).toEqual(["error", "boom"]);
      expect(requeueAfterMs / longest).toSatisfy((share) => share >= 0.8 && share <= 1);
      if (attempt === 2) break;
      run = await key.next();
      expect(run.causes).toEqual([{ type: "timer" }]);
    }
    expect(await runAfterEviction(key, 3)).toMatchObject({
      causes: [{ type: "timer" }],
      attempt: 3,
      outcome: "success",
    });
    expect((await stage.env.reconcile("widget", stage.key("a"))).attempt).toBe(1);
  });

  test("events do not drive the backoff up", async () => {
    const { key, run } = await patient();
    await stage.finish(run, { error: "boom" });
    const { timer } = (await stored("patient", "a")).key;
    for (const text of ["1", "2", "3"]) {
      await stage.patch(Note, "a", { spec: { text } });
      expect(await stage.finish(await key.next(), { error: "boom" })).toMatchObject({ attempt: 2, rowsWritten: 0 });
    }
    expect((await stored("patient", "a")).key.timer).toEqual(timer);
  });

  test.for([
    [
      "an error that carries a delay",
      { error: "later", type: "RetryError", arg: "7m" },
      { outcome: "error", requeueAfterMs: 420_000 },
    ],
    ["a terminal error", { error: "never", type: "TerminalError" }, { outcome: "terminal", requeueAfterMs: undefined }],
    [
      "a requeue",
      { result: "requeue" },
      { outcome: "requeue", error: undefined, requeueAfterMs: expect.toSatisfy((ms) => ms > HOUR / 2) },
    ],
    ["something thrown that is no Error", { error: "plain", type: "text" }, { outcome: "error", error: "plain" }],
    [
      "a value that is no result",
      { result: "timestamp" },
      { outcome: "terminal", error: expect.stringContaining("must return") },
    ],
  ])("%s", async ([, ending, record]) => {
    const { key, run } = await patient();
    expect(await stage.finish(run, ending)).toMatchObject(record);
    await stage.patch(Note, "a", { spec: { text: "x" } });
    expect((await key.next()).causes).toMatchObject([{ type: "update" }]);
  });

  test("a run that nears its budget continues at once, with a fresh one and no row", async () => {
    const { key, run } = await stage.begin(Widget, "a");
    expect(await run.do("spend")).toBeLessThan(200);
    await expect(run.do("spend", "all")).rejects.toThrow("a run may make 900 calls");
    expect(await stage.finish(run, { result: "continueNow" })).toMatchObject({ calls: 900, rowsWritten: 0 });
    const next = await key.next();
    expect([next.causes, await next.do("budget.calls")]).toEqual([[{ type: "continue" }], 900]);
  });

  test("a run's own writes trigger another, unless the controller opts out and they were conditional", async () => {
    for (const [kind, write, runs] of [
      [Widget, (run) => run.client.create(ConfigMap, map("w"), { owner: run.object }), 2],
      [
        Quiet,
        (run) =>
          run.do(
            "all",
            step("client.create", ConfigMap, map("q"), { owner: run.object }),
            step("client.updateStatus", run.object, { text: "x" }),
          ),
        1,
      ],
      [Quiet, (run) => run.client.patch(Quiet, run.object, { spec: { text: "x" } }), 2],
      [
        Quiet,
        async (run) =>
          stage.patch(ConfigMap, (await run.client.create(ConfigMap, map("r"), { owner: run.object })).metadata.name, {
            data: { text: "foreign" },
          }),
        2,
      ],
    ]) {
      const name = `k${stage.started.length}`;
      const { key, run } = await stage.begin(kind, name);
      await write(run);
      await catchUp(stage.env.api, stage.env.relay);
      run.end();
      key.release();
      await stage.settle();
      expect(stage.runs(kind.kind.toLowerCase(), name)).toHaveLength(runs);
    }
  });

  test("each run logs one line, with its causes", async () => {
    const { run } = await patient();
    await stage.finish(run, { error: "boom" });
    await eventually(() =>
      stage.env.logs.filter(({ message, namespace }) => message === "run" && namespace === stage.namespace),
    ).toMatchObject([
      {
        level: "error",
        cluster: "test",
        controller: "patient",
        name: "a",
        outcome: "error",
        error: "boom",
        attempt: 1,
        causes: [{ type: "create", kind: "Note" }],
        stack: expect.any(String),
      },
    ]);
  });
});

describe("rule 6: nothing to remember, nothing written", () => {
  test("a success with no timer and no state writes no row", async () => {
    const { run } = await stage.begin(Widget, "a");
    await run.client.apply(ConfigMap, map("a"), { owner: run.object });
    expect((await stage.finish(run)).rowsWritten).toBe(0);
    expect(await stored("widget", "a")).toBeNull();
  });

  test("storage is freed when the timer is no longer wanted", async () => {
    const { key, run } = await stage.begin(Widget, "a");
    expect((await stage.finish(run, { result: "requeueAfter", arg: "1h" })).rowsWritten).toBe(2);
    await stage.finish(await stage.again(key, "widget", "a"));
    expect(await stored("widget", "a")).toBeNull();
  });

  test("a timer that only moves costs its alarm and no row, after an eviction too", async () => {
    const { key, run } = await stage.begin(Widget, "a");
    await stage.finish(run, { result: "requeueAfter", arg: "1h" });
    await stage.env.evict("widget", stage.key("a"));
    const later = await stage.again(key, "widget", "a");
    expect((await stage.finish(later, { result: "requeueAfter", arg: "3h" })).rowsWritten).toBe(1);
    expect(((await stored("widget", "a")).alarm - Date.now()) / HOUR).toBeCloseTo(3, 1);
  });

  test("a timer's run that is slow costs no more", async () => {
    const { key, run } = await stage.begin(Widget, "a");
    await stage.finish(run, { result: "requeueAfter", arg: "50ms" });
    const slow = await key.next();
    // What is tested is that this passes with no alarm being set.
    await sleep(700);
    expect((await stage.finish(slow, { result: "requeueAfter", arg: "1h" })).rowsWritten).toBe(1);
  });

  test("state survives a failed run, eviction and a deploy, keeps a daily alarm, and goes with its object", async () => {
    const { key, run } = await stage.begin(Widget, "a");
    await run.store.set({ value: 2n ** 63n - 1n });
    await expect(run.store.set({ other: 1 })).rejects.toThrow("does not fit the `store` schema");
    await expect(run.store.set({ value: "x".repeat(200_000) })).rejects.toThrow("a key may store");
    await stage.finish(run, { error: "afterwards", type: "TerminalError" });
    expect(((await stored("widget", "a")).alarm - Date.now()) / HOUR).toBeCloseTo(24, 0);
    await stage.env.evict("widget", stage.key("a"));
    await stage.env.worker.deploy({ vars: { CF_VERSION_METADATA: { id: "second" } } });

    const later = await key.next();
    expect(await later.store.get()).toEqual({ value: 2n ** 63n - 1n });
    await later.store.set({ value: 2n ** 63n - 1n });
    // The equal value writes nothing. The one row is for erasing the evidence of the failure.
    expect((await stage.finish(later)).rowsWritten).toBe(1);
    await stage.delete(Widget, "a");
    const gone = await key.next();
    expect([gone.handler, await gone.store.get()]).toEqual(["gone", { value: 2n ** 63n - 1n }]);
    await stage.finish(gone);
    expect(await stored("widget", "a")).toBeNull();
  });

  test("an object re-created unseen inherits neither state nor backoff", async () => {
    const { key, run } = await stage.begin(Widget, "a");
    await run.store.set({ value: "old" });
    await stage.delete(Widget, "a");
    await stage.create(Widget, "a");
    await catchUp(stage.env.api, stage.env.relay);
    run.end({ error: "boom", type: "RetryError", arg: "1h" });
    const next = await key.next();
    expect([next.attempt, await next.store.get()]).toEqual([1, undefined]);
    await stage.finish(next);
    expect(await stored("widget", "a")).toBeNull();
  });

  test("a key whose object went while no relay ran frees itself at its alarm", async () => {
    const { key, run } = await stage.begin(Widget, "a");
    await run.store.set({ value: 1 });
    stage.env.faults.delayWatches(Number.POSITIVE_INFINITY);
    await stage.delete(Widget, "a");
    await stage.finish(run, { result: "requeueAfter", arg: "1h" });
    key.release();
    const stopped = stage.env.relay;
    const restarted = stage.env.restartRelay();
    await eventually(() => stage.env.relay !== stopped).toBe(true);
    stage.env.faults.delayWatches(0);
    await restarted;
    expect(await stored("widget", "a")).not.toBeNull();
    await stage.fireAlarm("widget", "a");
    await eventually(() => stored("widget", "a")).toBeNull();
  });

  test("an idempotency key is stored before it is given, and stays until it is forgotten", async () => {
    const { key, run } = await stage.begin(Widget, "a");
    const first = await run.do("idempotencyKey", "create");
    expect(JSON.stringify(await stored("widget", "a"))).toContain(first.key);
    await stage.finish(run, { error: "crash", type: "TerminalError" });
    await stage.env.evict("widget", stage.key("a"));
    const later = await stage.again(key, "widget", "a");
    expect(await later.do("idempotencyKey", "create")).toEqual(first);
    await later.do("forget", "create");
    expect((await stored("widget", "a")).key.kept).toEqual({});
    expect(await later.do("idempotencyKey", "create")).not.toEqual(first);
  });
});
