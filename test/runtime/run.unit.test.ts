import { afterEach, describe, expect, test, vi } from "vitest";
import { ApiError, counter, defineController, SchemaError } from "../../src/index.ts";
import { ConfigMap } from "../../src/kinds.ts";
import { OWNER_IN_DOUBT } from "../../src/protocol/calls.ts";
import { decodeFrame, encodeFrame } from "../../src/protocol/frames.ts";
import { Ack } from "../../src/protocol/run.ts";
import { grantsOf } from "../../src/runtime/declare/manifest.ts";
import { Strict, Widget } from "../fixtures/kinds.ts";
import { runAlone, widget } from "./fake-relay.ts";

afterEach(() => {
  vi.unstubAllGlobals();
  vi.useRealTimers();
});

describe("what a read asks for", () => {
  test.for([
    [{}, "home"],
    [{ namespace: "other" }, "other"],
    [{ namespace: "" }, undefined],
    [{ allNamespaces: true }, undefined],
  ])("a list with %j reads the namespace %s", async ([options, namespace]) => {
    const { sent } = await runAlone(async (_, { client }) => void (await client.list(ConfigMap, options)));
    expect(sent.map(({ query }) => query.namespace)).toEqual([namespace]);
  });

  test.for([
    ["a field with no value", (client) => client.list(ConfigMap, { fields: { p: undefined } }), "must be a string"],
    ["a get in no namespace", (client) => client.get(ConfigMap, { namespace: "", name: "m" }), "name one"],
    ["an owner with no uid", (client) => client.list(ConfigMap, { owner: { metadata: {} } }), "needs a uid"],
    ["a prune with no owner", (client) => client.prune(ConfigMap, {}), "pass their owner"],
  ])("%s is refused before anything is sent", async ([, call, problem]) => {
    expect(await runAlone((_, { client }) => call(client))).toMatchObject({
      outcome: "error",
      error: expect.stringContaining(problem),
      sent: [],
    });
  });
});

describe("a run's report", () => {
  const controller = { reads: [ConfigMap], metrics: { made: counter({ name: "made", help: "Made." }) } };

  test.for([
    ["a field with no value", ({ client }) => client.list(ConfigMap, { fields: { p: undefined } }), "by p"],
    ["a namespace that is a number", ({ client }) => client.list(ConfigMap, { namespace: 1 }), "reads.0.namespace"],
    ["an Event about no name", ({ events }) => events.normal("A", "b", { metadata: { uid: "u" } }), "events.0.about"],
    ["a count that overflows", ({ metrics }) => [1, 2].forEach(() => void metrics.made.add(1e308)), "samples.0.value"],
    ["a delay with no end", () => ({ next: "after", ms: Infinity }), "must return"],
    ["an error with no real delay", () => Promise.reject(new ApiError({ message: "no", retryAfterMs: NaN })), "no"],
  ])("can be decoded after %s", async ([, act, problem]) => {
    const { sent, ...report } = await runAlone((_, context) => act(context), { controller });
    const wire = encodeFrame({ ...report, requeueAfterMs: report.delayMs });
    expect(decodeFrame(Ack, wire.trimEnd()).head.error).toContain(problem);
  });

  test("says that a run timed out, whatever the handler's own errors say", async () => {
    vi.useFakeTimers();
    const hung = runAlone(() => new Promise(() => {}));
    await vi.advanceTimersByTimeAsync(60_000);
    expect(await hung).toMatchObject({ outcome: "error", timedOut: true });
    expect((await runAlone(() => Promise.reject(new Error("timed out after 1 ms")))).timedOut).toBeUndefined();
  });

  test("is terminal only if the object itself fails its schema", async () => {
    const invalid = { ...widget, apiVersion: Strict.apiVersion, kind: "Strict", spec: { size: 3 } };
    expect((await runAlone(() => {}, { controller: { for: Strict }, subject: invalid })).outcome).toBe("terminal");
    const answer = () => ({ body: JSON.stringify({ ...invalid, metadata: { ...invalid.metadata, uid: "other" } }) });
    expect((await runAlone((_, { client }) => client.get(Strict, "b"), { answer })).outcome).toBe("error");
    expect((await runAlone(() => Promise.reject(new SchemaError("Widget home/a is odd")))).outcome).toBe("error");
  });

  test.for([
    [{ overloaded: true }, "overloaded"],
    [{}, "unanswered"],
  ])("after the hub throws %j has the fault %s", async ([marks, fault]) => {
    const send = () => Promise.reject(Object.assign(new Error("no"), marks));
    expect(await runAlone((_, { client }) => client.get(ConfigMap, "m"), { send })).toMatchObject({
      outcome: "lost",
      fault,
    });
  });
});

test("an owner that the relay may not read costs two more calls, once", async () => {
  const answer = ({ op, owners }) => {
    const error = (reason) => ({ head: { error: { code: 403, reason, message: "" } } });
    return op === "read" ? error("Forbidden") : owners ? error(OWNER_IN_DOUBT) : { body: '{"metadata":{}}' };
  };
  const owner = { ...widget, metadata: { ...widget.metadata, name: "b", uid: "uid-b" } };
  const inTurn = async (_, { client }) => {
    for (let i = 0; i < 800; i++) await client.create(ConfigMap, { metadata: { generateName: "m-" } }, { owner });
  };
  expect(await runAlone(inTurn, { answer })).toMatchObject({ outcome: "success", calls: 802 });
});

test("a second call's lists hold what the first call's writes put there, and not what they took out", async () => {
  const map = (name, app) => ({ ...ConfigMap, metadata: { namespace: "home", name, uid: name, labels: { app } } });
  const text = ({ apiVersion, kind, metadata }) => JSON.stringify({ apiVersion, kind, metadata });
  const answer = ({ op, name }, body) =>
    op === "read"
      ? { body: [map("b", "web"), map("c", "web")].map(text).join("\t") }
      : { head: { echo: "update" }, body: text(map(name, JSON.parse(body).app)) };
  const seen = [];
  const reconcile = async (_, { client }) => {
    seen.push((await client.list(ConfigMap, { labels: { app: "web" } })).map(({ metadata }) => metadata.name));
    if (seen.length > 1) return;
    await client.patch(ConfigMap, "a", { app: "web" });
    await client.patch(ConfigMap, "b", { app: "db" });
    await client.patch(ConfigMap, { namespace: "away", name: "d" }, { app: "db" });
  };
  const report = await runAlone(reconcile, { answer, controller: { reads: [ConfigMap] } });
  expect([seen.map(String), report.calls, report.seenEchoes]).toEqual([["b,c", "a,c"], 4, 3]);
});

test.for([true, false])("the context says that dryRun is %s", async (dryRun) => {
  const reconcile = vi.fn();
  await runAlone(reconcile, { settings: { dryRun } });
  expect(reconcile.mock.calls[0][1].dryRun).toBe(dryRun);
});

describe("a direct outside call", () => {
  /** The global `fetch` is replaced, so nothing leaves this process. */
  async function call(url, init, respond = async () => new Response("ok"), origins = []) {
    const fetch = vi.fn(respond);
    vi.stubGlobal("fetch", fetch);
    let result;
    const answer = () => ({ head: { status: 200 } });
    const reconcile = async (_, context) => {
      result = await context.fetch(url, init).catch((error) => error);
    };
    await runAlone(reconcile, { origins, answer });
    return { result, calls: fetch.mock.calls.length };
  }
  const url = "https://api.invalid/secret-path";

  test.for([520, 524, 530, "a lost connection"])("has no known outcome after %s", async (status) => {
    const respond = async () => {
      if (typeof status === "string") throw new Error("Network connection lost.");
      return new Response("", { status });
    };
    const { result } = await call(url, { method: "POST" }, respond);
    expect(result).toMatchObject({ name: "ApiError", code: 0, reason: "UnknownOutcome" });
    expect(result.message).not.toContain("secret-path");
    expect((await call(url, {}, respond)).result).toMatchObject({ reason: "Unavailable" });
  });

  test.for([404, 503, 519, 531])("returns a %s", async (status) => {
    expect((await call(url, { method: "POST" }, async () => new Response("", { status }))).result.status).toBe(status);
  });

  test.for(["http://192.0.2.1:5000", "http://0xc0000201", "https://[2001:db8::1]"])(
    "to the address %s is refused, unless the relay makes it",
    async (address) => {
      const { origin } = new URL(address);
      const { result, calls } = await call(address);
      expect([result.message, calls]).toEqual([expect.stringContaining(`--allow-origin ${origin}`), 0]);
      expect(await call(address, {}, undefined, [origin])).toMatchObject({ result: { status: 200 }, calls: 0 });
    },
  );

  test.for(["http://127.0.0.1:1", "http://[::1]:1", "http://192.0.2.1.invalid"])("to %s is made", async (address) => {
    expect((await call(address)).calls).toBe(1);
  });
});

test.for([
  [{ kind: ConfigMap, verbs: ["get", "create", "patch"] }, true],
  [{ kind: ConfigMap, verbs: ["patch", "delete"] }, true],
  [{ apiGroups: [""], resources: ["configmaps"], verbs: ["*"] }, true],
  [{ kind: ConfigMap, verbs: ["get", "patch"] }, false],
  [{ apiGroups: [""], resources: ["pods/eviction"], verbs: ["create"] }, false],
])("permission %# implies the grant that an owner reference needs if it allows children", ([permission, implied]) => {
  const grants = grantsOf(defineController({ name: "w", for: Widget, rbac: [permission], reconcile() {} }));
  expect(grants.filter(({ resource }) => resource === "widgets/finalizers")).toMatchObject(
    implied ? [{ verbs: ["update"] }] : [],
  );
});
