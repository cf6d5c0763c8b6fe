import { afterAll, expect, onTestFinished, test } from "vitest";
import { connect } from "../../src/apiserver/api-server.ts";
import { Discovery, servedIn } from "../../src/apiserver/discovery.ts";
import { installationOf } from "../../src/apiserver/unserved.ts";
import { ApiError } from "../../src/index.ts";
import { startCluster } from "../../src/testing/index.ts";
import { Late, Widget } from "../fixtures/kinds.ts";
import { eventually } from "../support/eventually.ts";

const cluster = await startCluster({ crds: [Widget], controlPlane: { controllerManager: false } });
const direct = await connect({ kubeconfig: cluster.controlPlane.kubeconfig });
afterAll(async () => {
  await direct.close();
  await cluster.stop();
});

const GOOSE = { group: "geese.example.com", version: "v1", kind: "Goose", plural: "geese", namespaced: true };

/** The API server behind a proxy, which may answer for it. `log` has the path and status of each answer. */
function through(answer = (_request) => undefined) {
  const log = [];
  const api = {
    async request(request) {
      const answered = (await answer(request)) ?? (await direct.request(request));
      log.push(`${request.path} ${answered.status}`);
      return answered;
    },
  };
  const discovery = new Discovery(api);
  const find = async ({ group, version, kind } = {}) =>
    JSON.parse((await discovery.answer({ group, version, kind })).body || "null");
  return { api, log, discovery, find };
}

test("a new CRD is found at once, and the document is sent again only when it has changed", async () => {
  const { log, discovery, find } = through();
  expect(await Promise.all([find(Late), find(Late)])).toEqual([null, null]);
  expect(await find(Late)).toBeNull();
  await cluster.installCrds([Late]);
  const found = await find(Late);
  expect(found).toEqual({ group: Late.group, version: Late.version, kind: "Late", plural: "lates", namespaced: true });
  expect(await find(Late)).toEqual(found);
  expect(log).toEqual(["/apis 200", "/apis 304", "/apis 200"]);
  discovery.forget(found);
  expect(await find(Late)).toEqual(found);
  expect(log.slice(3)).toEqual(["/apis 304"]);
});

test("a kind is found in any version, and a Namespace's kinds come in one version each", async () => {
  const { find } = through();
  expect(await find({ group: "autoscaling", kind: "HorizontalPodAutoscaler" })).toMatchObject({ version: "v2" });
  const held = (await find()).filter(({ kind }) => /^(Pod|Widget|Node|Binding|HorizontalPodAutoscaler)$/.test(kind));
  expect(held.map(({ plural, version }) => `${plural} ${version}`)).toEqual([
    "pods v1",
    "horizontalpodautoscalers v2",
    `widgets ${Widget.version}`,
  ]);
  await expect(find({ ...GOOSE, group: "../secrets" })).rejects.toThrow("is not an API version");
});

test("an aggregated API that is down proves nothing, and hinders no other group", async () => {
  const { api, find } = through();
  expect([await find(GOOSE), await installationOf(api, GOOSE)]).toEqual([null, "uninstalled"]);
  const metadata = { name: `v1.${GOOSE.group}` };
  // The Service does not exist, so the API server has no address to call.
  const service = { namespace: "default", name: "absent" };
  const spec = { group: GOOSE.group, version: "v1", groupPriorityMinimum: 1, versionPriority: 1, service };
  await cluster.apply([{ apiVersion: "apiregistration.k8s.io/v1", kind: "APIService", metadata, spec }]);
  onTestFinished(async () => {
    await cluster.kubectl("delete", "apiservice", metadata.name);
    await eventually(() => find().catch(String)).toBeInstanceOf(Array);
  });
  await eventually(() => find(GOOSE).catch(String)).toContain("geese.example.com/v1 does not answer");
  expect(await installationOf(api, GOOSE)).toBe("unknown");
  await expect(find()).rejects.toThrow("does not answer");
  expect(await find(Widget)).toMatchObject({ plural: "widgets" });
});

const failure = (code) =>
  Promise.reject(new ApiError({ code, reason: code === 404 ? "NotServed" : "Unknown", message: "" }));

test.for([
  ["a document that cannot be read", "/apis", () => failure(404)],
  ["a proxy's own JSON", "/apis", () => ({ status: 200, text: '{"items":[]}' })],
  ["a server that is still starting", "/apis/geese.example.com/v1", () => failure(503)],
  ["a document that lacks a version which answers", "/apis/geese.example.com/v1", () => ({ status: 200, text: "{}" })],
])("%s proves nothing, though an earlier look found the kind absent", async ([, path, answer]) => {
  let broken = false;
  const { api } = through((request) => (broken && request.path === path ? answer() : undefined));
  expect(await installationOf(api, GOOSE)).toBe("uninstalled");
  broken = true;
  expect(await installationOf(api, GOOSE)).toBe("unknown");
  await expect(servedIn(api, GOOSE.group, "v1")).rejects.toBeInstanceOf(ApiError);
});
