import { Hono } from "hono";
import { expect, onTestFinished, test, vi } from "vitest";
import { adminClient, v1 } from "../../src/cli/admin/client.ts";
import { defineController } from "../../src/index.ts";
import { ConfigMap } from "../../src/kinds.ts";
import { placementController } from "../../src/placements/controller/controller.ts";
import { OWN_VERSIONS, VERSIONS_HEADER } from "../../src/protocol/versions.ts";
import { createRegistry } from "../../src/runtime/declare/registry.ts";
import { requireRule } from "../../src/worker/access/allow.ts";
import { probeRoutes } from "../../src/worker/admin/probes.ts";
import { controllersCalled } from "../../src/worker/admin/steering.ts";
import { createApp } from "../../src/worker/app.ts";

const registry = createRegistry([]);
const env = {
  OUTRIGGER_SECRET: "s".repeat(32),
  OUTRIGGER_ADMIN_TOKEN: "admin",
  RECONCILER: {},
  CLUSTER_HUB: {},
  FLEET: {},
  PLACEMENT: {},
};
const asAdmin = { authorization: "Bearer admin" };
const nameOf = ({ method, path }) => `${method} ${path}`;

test("every route begins by saying who may call it", () => {
  // Hono lists each handler of a route. The first in the app is the one that refuses a route without a rule.
  const [, ...handlers] = createApp(registry, new Map()).routes;
  const routes = Map.groupBy(handlers, nameOf);
  expect(routes.size).toBeGreaterThan(40);
  const undeclared = [...routes].filter(
    ([, all]) => !all[0].handler.rule || all.every(({ handler: { rule } }) => !rule || rule.only),
  );
  expect(undeclared.map(([name]) => name)).toEqual([]);
});

test("every change that a token makes is audited, and is not open to a token that only reads", () => {
  const changes = createApp(registry, new Map()).routes.filter(
    ({ method, handler: { rule } }) =>
      !["GET", "ALL"].includes(method) && rule && !rule.only && !["anybody", "signed"].includes(rule.who),
  );
  expect(changes.length).toBeGreaterThan(20);
  // These take only messages under a key that an audited request has handed out.
  const steps = ["POST /v1/backup/:session", "POST /v1/restore/:session"];
  expect(changes.filter(({ handler: { rule } }) => !rule.audit || rule.who === "read").map(nameOf)).toEqual(steps);
});

test.for(["get", "post", "all"])("a route that is added with %s and no rule runs for nobody", async (verb) => {
  const logged = vi.spyOn(console, "error").mockImplementation(() => {});
  onTestFinished(() => logged.mockRestore());
  const handler = vi.fn((c) => c.json({}));
  const app = createApp(registry, new Map())[verb]("/novel", handler);
  const response = await app.request("/novel", { method: verb === "get" ? "GET" : "POST", headers: asAdmin }, env);
  expect([response.status, handler.mock.calls]).toEqual([500, []]);
  expect(JSON.stringify(logged.mock.calls)).toContain("/novel does not say who may call it");
});

test("the rule of the probes does not stand in for that of the route whose path they share", async () => {
  const app = new Hono()
    .use(requireRule)
    .route("/", probeRoutes(registry))
    .post("/v1/clusters/:id/events", (c) => c.text("ran"))
    .onError(({ message }, c) => c.text(message));
  const response = await app.request("/v1/clusters/a/events", { method: "POST" }, env);
  expect(await response.text()).toBe("POST /v1/clusters/:id/events does not say who may call it");
});

test("a word is a controller's name, or else the kind of one of the operator's, or else of a built-in one", () => {
  const mine = defineController({
    name: "mine",
    for: { ...ConfigMap, kind: "Placement", plural: "placements" },
    reconcile() {},
  });
  const called = (controllers, word) =>
    controllersCalled(createRegistry(controllers, [placementController]), {}, word).map(({ name }) => name);
  expect(called([mine], "Placement")).toEqual(["Placement"]);
  expect(called([mine], "placements")).toEqual(["mine"]);
  expect(called([], "placements")).toEqual(["Placement"]);
  expect(called([mine], "other")).toEqual([]);
});

test("the fleet's objects can be searched by a built-in controller, to which the dashboard links", async () => {
  const app = createApp(createRegistry([], [placementController]), new Map());
  const FLEET = { getByName: () => ({ list: () => [] }) };
  const search = (name) => app.request(`/v1/objects?controller=${name}`, { headers: asAdmin }, { ...env, FLEET });
  expect([(await search("Placement")).status, (await search("other")).status]).toEqual([200, 404]);
});

test("the command sends a large integer exactly", async () => {
  const headers = { [VERSIONS_HEADER]: JSON.stringify(OWN_VERSIONS) };
  const sent = vi.spyOn(globalThis, "fetch").mockImplementation(async () => Response.json({}, { headers }));
  onTestFinished(() => sent.mockRestore());
  const { call } = adminClient({ url: "http://127.0.0.1/base/" }, { OUTRIGGER_ADMIN_TOKEN: "admin" });
  await call(v1.placements[":name"].$put, { param: { name: "web" }, query: {}, json: { n: 2n ** 63n - 1n } });
  expect(sent.mock.calls).toMatchObject([
    ["http://127.0.0.1/base/healthz", { method: "GET" }],
    ["http://127.0.0.1/base/v1/placements/web", { method: "PUT", body: '{"n":9223372036854775807}' }],
  ]);
});
