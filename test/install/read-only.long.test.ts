// Dry runs through a read-only relay that has the service account and the roles that `manifests` prints for it.
import { afterAll, expect, test } from "vitest";
import { connect } from "../../src/apiserver/api-server.ts";
import { sendWrite } from "../../src/apiserver/writes.ts";
import { ConfigMap, Deployment, Secret } from "../../src/kinds.ts";
import { refOf } from "../../src/protocol/query.ts";
import { startEnvironment } from "../../src/testing/index.ts";
import { Gadget, Note, Widget } from "../fixtures/kinds.ts";
import { applying, at, colourIn, documentOf, map, PROD } from "../placements/support.ts";
import { commandLine } from "../support/command-line.ts";
import { eventually } from "../support/eventually.ts";
import { ACCOUNT, OPERATOR } from "./pod.ts";

const env = await startEnvironment({
  worker: OPERATOR,
  crds: [Widget, Gadget, Note],
  labels: PROD,
  relay: { acceptPlacementsFrom: ["admin"] },
  controlPlane: { controllerManager: false },
});
const cli = commandLine(env.worker);
const widget = (name, text) => env.client.apply(Widget, { metadata: at(name), spec: { text } });

// What a relay that could write has left behind.
await widget("hello", "old");
await env.worker.admin(
  "PUT",
  "/v1/placements/maps",
  documentOf("maps", { clusters: PROD, objects: [map("stays"), map("goes")] }),
);
await eventually(() => env.worker.admin("GET", "/v1/placements/maps")).toMatchObject({ phase: "complete" });
await env.settle();

const { items } = await cli.json(
  ...["manifests", "--rbac-only", "--read-only", "--namespace=default"],
  ...["--accept-placements-from=admin", "--placement-kind=configmaps,secrets,deployments.apps"],
);
await env.apply(items);
const kubeconfig = await env.controlPlane.kubeconfigFor((await env.kubectl("create", "token", ACCOUNT)).trim());
await cli.ok("cluster", "set", "test", "--set=greeting.dryRun=true");
await env.restartRelay({ kubeconfig, readOnly: true });
const account = await connect({ kubeconfig });
afterAll(() => account.close().then(env.stop));

test("the account can write nothing, and lacks nothing", async () => {
  expect(new Set(items.flatMap(({ rules = [] }) => rules.flatMap(({ verbs }) => verbs)))).toEqual(
    new Set(["get", "list", "watch"]),
  );
  await expect(env.kubectl(`--kubeconfig=${kubeconfig}`, "delete", "configmap", "stays")).rejects.toThrow("Forbidden");
  expect(await env.worker.admin("GET", "/v1/clusters/test/permissions")).toEqual({ missing: [] });
});

test("a controller's dry run shows what it would change", async () => {
  await Promise.all([widget("hello", "new"), widget("fresh", "first")]);
  for (const name of ["hello", "fresh"])
    expect(await env.reconcile("greeting", at(name))).toMatchObject({ outcome: "success" });
  expect(await cli.ok("why", "test", "greeting", "default/hello")).toMatch(
    /\(simulated, not validated\)\n +data.text: "old" → "new"/,
  );
  expect((await env.client.get(ConfigMap, at("hello"))).data.text).toBe("old");
  expect(await env.client.get(ConfigMap, at("fresh"))).toBeUndefined();
});

test("a placement's dry run tells what goes, and says that nothing was validated", async () => {
  const secret = { apiVersion: "v1", kind: "Secret", metadata: at("new"), stringData: { word: "hush" } };
  const said = await cli.ok(...(await applying("maps", { objects: [map("stays", "red"), secret] })), "--dry-run");
  expect(said).toMatch(/test was simulated, and its API server validated nothing.*read-only.*\n.*goes: deleted/);
  expect([await colourIn(env, "stays"), await colourIn(env, "goes")]).toEqual(["blue", "blue"]);
});

const container = (name, more) => ({ name, image: "a", ...more });
function web(containers, labels = { tier: "web" }) {
  const template = { metadata: { labels: { app: "web" } }, spec: { containers } };
  const spec = { selector: { matchLabels: { app: "web" } }, template };
  return { apiVersion: "apps/v1", kind: "Deployment", metadata: { ...at("web"), labels }, spec };
}
const write = (api, kind, call, body, more) =>
  sendWrite(api, { resource: refOf(kind), ...at("web"), fieldManager: "me", ...call }, JSON.stringify(body), {
    ...{ timeoutMs: 10_000, managers: [] },
    ...more,
  });
const variables = (...names) => ({ env: names.map((name) => ({ name, value: "1" })) });
const ports = [{ containerPort: 80 }];
await write(
  env.api,
  Deployment,
  { verb: "apply" },
  web([container("main", { ...variables("A", "B"), ports }), container("old")]),
);
await write(env.api, Deployment, { verb: "apply", fieldManager: "other" }, web([container("sidecar")], { team: "a" }));
await env.client.create(Secret, { metadata: at("web"), stringData: { word: "hush" } });
const stored = await env.client.get(Deployment, at("web"));
const containers = (...list) => ({ spec: { template: { spec: { containers: list } } } });

test.for([
  [
    "an apply that drops and adds",
    { verb: "apply" },
    web([container("main", { ...variables("B", "C"), ports, image: "b" })], {}),
  ],
  ["an apply with no labels", { verb: "apply" }, { ...web([container("main")]), metadata: at("web") }],
  ["a stale apply", { verb: "apply" }, { ...web([]), metadata: { ...at("web"), resourceVersion: "1" } }],
  ["a merge patch", { verb: "merge" }, { metadata: { labels: { tier: null } }, spec: { replicas: 3 } }],
  [
    "a strategic patch",
    { verb: "strategic" },
    containers({ name: "main", image: "c" }, { name: "old", $patch: "delete" }),
  ],
  ["a JSON Patch", { verb: "json" }, [{ op: "replace", path: "/spec/replicas", value: 4 }]],
  ["a JSON Patch whose test fails", { verb: "json" }, [{ op: "test", path: "/spec/replicas", value: 4 }]],
  ["an update", { verb: "update" }, { ...stored, spec: { ...stored.spec, replicas: 5 } }],
  ["a status", { verb: "merge", subresource: "status" }, { spec: { replicas: 9 }, status: { replicas: 2 } }],
  ["a patch of nothing", { verb: "merge", name: "absent" }, {}],
  ["a second create", { verb: "create" }, web([container("main")])],
  ["a delete", { verb: "delete" }, {}],
  ["a delete of another uid", { verb: "delete" }, { preconditions: { uid: "other" } }],
  ["a patch of a Secret", { verb: "merge" }, { metadata: { labels: { a: "b" } }, data: { word: "YQ==" } }, Secret],
])("the simulation of %s ends as the API server's dry run does", async ([, call, body, kind = Deployment]) => {
  const outcome = (api) =>
    write(api, kind, call, body, { dryRun: true, readOnly: true }).then(
      ({ text }) => {
        const { kind, metadata: { labels, uid } = {}, spec, status, data } = JSON.parse(text);
        return { kind, labels, uid, spec, status, data };
      },
      ({ reason }) => reason,
    );
  expect(await outcome(account)).toEqual(await outcome(env.api));
});

test("only a read-only relay's dry run is simulated", async () => {
  for (const settings of [{ dryRun: true }, { readOnly: true }])
    await expect(write(account, Deployment, { verb: "delete" }, {}, settings)).rejects.toMatchObject({ code: 403 });
});
