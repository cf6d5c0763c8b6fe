import { TraceMap } from "@jridgewell/trace-mapping";
import { transformSync } from "esbuild";
import { expect, test } from "vitest";
import { SourceMaps } from "../../durable-objects/fleet/source-maps.ts";
import { FailingKeys } from "../../durable-objects/hub/failing-keys.ts";
import { ConfigMap } from "../../src/kinds.ts";
import { EVIDENCE_LIMITS } from "../../src/protocol/evidence.ts";
import { nextEvidence } from "../../src/runtime/observe/evidence.ts";
import { RunObserver } from "../../src/runtime/observe/observer.ts";
import { forUpload, mapStack } from "../../src/runtime/observe/stacks.ts";
import { summarise } from "../../src/worker/admin/summary.ts";
import { runAlone } from "../runtime/fake-relay.ts";

function rowsInMemory() {
  const rows = new Map();
  const kv = { writes: 0, get: (key) => rows.get(key), delete: (key) => rows.delete(key), list: () => rows };
  return Object.assign(kv, { put: (key, row) => rows.set(key, row) && kv.writes++ });
}

test("a run keeps its last lines, each cut short", () => {
  const observer = new RunObserver({ delivery: { run: { epoch: 1, count: 1 } } }, {});
  const log = observer.logger({ info() {} });
  const circular = {};
  circular.self = circular;
  for (let i = 0; i < 60; i++) log.info(`line ${i}`, circular);
  log.info("x".repeat(EVIDENCE_LIMITS.logLineLength + 1), { big: 1n });
  expect([observer.logs.length, observer.evidence(0).logsDropped, observer.logs[0].message]).toEqual([
    50,
    11,
    "line 11",
  ]);
  expect(observer.logs.at(-1)).toMatchObject({ message: expect.stringMatching(/^x{500}…$/), fields: '{"big":"1"}' });
});

test("a repeated failure is stored again only with its timer, and a streak keeps its start", () => {
  const failure = (at, error = "a") => ({ at, error, code: "1", run: `${at}`, logs: [] });
  const first = nextEvidence(undefined, failure(1), true);
  expect(nextEvidence(first, failure(2), false)).toBe(first);
  expect(nextEvidence(first, failure(2), true)).toMatchObject({ since: 1, at: 2 });
  expect(nextEvidence(first, failure(2, "b"), false)).toMatchObject({ since: 1, error: "b" });
});

test("a hub notes a bounded number of failing keys, and writes nothing for a repeat", () => {
  const rows = rowsInMemory();
  const failing = new FailingKeys(rows);
  const key = (i) => ({ controller: "c", name: `${i}` });
  for (let i = 0; i < EVIDENCE_LIMITS.failingKeys + 5; i++) failing.add(key(i), "e");
  failing.add(key(0), "e");
  expect(rows.writes).toBe(EVIDENCE_LIMITS.failingKeys);
  failing.remove(key(0));
  failing.add(key("late"), "e");
  expect(failing.list().at(-1).name).toBe("late");
});

const compiled = (source, sourcefile = "../src/shop.ts") =>
  transformSync(source, { loader: "ts", minify: true, sourcemap: true, sourcefile });
const SOURCE = "type A = 1;\nexport function price() {\n  return explode();\n}\n";
const { code, map } = compiled(SOURCE);
const STACK = `Error: see a.js:1:1\n    at price (worker.js:1:${code.indexOf("explode") + 1})\n    at async Promise.all (index 0)`;

test("a stack's frames are mapped to the source, and its message is left alone", () => {
  expect(mapStack(new TraceMap(map), STACK)).toEqual({
    stack: "Error: see a.js:1:1\n    at price (src/shop.ts:3:10)\n    at async Promise.all (index 0)",
    source: { place: "src/shop.ts:3:10", text: "return explode();" },
  });
  expect(forUpload(compiled(SOURCE, "node_modules/a/b.ts").map).sourcesContent).toEqual([null]);
  expect(forUpload("{}")).toBeUndefined();
});

test("the line that is shown is the controller's, also where Outrigger's own files are not under node_modules", () => {
  const sources = ["runtime/observe/stacks.ts", "runtime/run/transport.ts", "controllers/redkey/controller.ts"];
  const clone = new TraceMap({
    version: 3,
    names: [],
    sources: sources.map((name) => `../src/${name}`),
    sourcesContent: ["", "throw lost;", "await client.apply();"],
    mappings: [[[0, 1, 0, 0]], [[0, 2, 0, 0]]],
  });
  const { source } = mapStack(clone, "Error\n    at call (worker.js:1:1)\n    at reconcile (worker.js:2:1)");
  expect(source).toEqual({ place: "src/controllers/redkey/controller.ts:1:1", text: "await client.apply();" });
});

test("the map of another bundle is refused, and only the last ten are kept", () => {
  const maps = new SourceMaps(rowsInMemory());
  expect(maps.put("v", compiled(`export const moved = 12345;\n${SOURCE}`).map, STACK)).toBe("other-bundle");
  expect(maps.put("v", "nonsense", STACK)).toBe("malformed");
  for (let i = 0; i <= 10; i++) expect(maps.put(`v${i}`, map, STACK)).toBe("stored");
  expect([maps.map("v0", STACK), maps.map("v1", STACK)?.source.place]).toEqual([undefined, "src/shop.ts:3:10"]);
});

test("the fleet's summary joins the parts of a controller, and lines their activity up by the relay's clock", () => {
  const part = (name, state, at) => ({
    name,
    kind: "K",
    state,
    objects: 2,
    failingCount: 1,
    queued: 0,
    running: 0,
    problems: [],
    troubled: [],
    activity: [{ at, runs: 3, errors: 0, totalMs: 9 }],
  });
  const status = { now: 55_000, controllers: [part("a", "paused", 50_000), part("b", "running", 40_000)] };
  const cluster = {
    status,
    partOf: { a: "whole", b: "whole" },
    paused: [{ controller: "a" }],
    relays: [],
    retired: [],
  };
  const { clusters, controllers } = summarise({ now: 0, clusters: [cluster], unreadable: [] });
  expect(clusters[0].controllers).toMatchObject([
    { name: "whole", state: "running", paused: false, objects: 4, failing: 2 },
  ]);
  expect(controllers.map(({ name, activity }) => [name, activity.runs.slice(-3)])).toEqual([["whole", [0, 3, 3]]]);
});

test.for([
  ["get", (client) => client.get(ConfigMap, "m")],
  ["list", (client) => client.list(ConfigMap)],
  ["create", (client) => client.create(ConfigMap, { metadata: { name: "m" } })],
  ["apply", (client) => client.apply(ConfigMap, { metadata: { name: "m" } })],
  ["patch", (client) => client.patch(ConfigMap, "m", {})],
])("the stack of a refused %s leads back to the handler that awaited it", async ([, call]) => {
  const answer = () => ({ head: { error: { code: 403, reason: "Forbidden", message: "no" } } });
  async function usersHandler(_, { client }) {
    await call(client);
  }
  expect(await runAlone(usersHandler, { answer })).toMatchObject({
    error: "no",
    stack: expect.stringContaining("usersHandler"),
  });
});
