import { createServer } from "node:https";
import { afterAll, expect, test } from "vitest";
import { manifestsFor } from "../../src/cli/manifests/manifests.ts";
import { Pod } from "../../src/kinds.ts";
import { exploreFaults, startEnvironment } from "../../src/testing/index.ts";
import { listening, privateTls } from "../install/servers.ts";

const WORKER = "examples/crash-reports/wrangler.toml";
const env = await startEnvironment({
  worker: WORKER,
  vars: { REPORTS_TOKEN: "a-token" },
  controlPlane: { controllerManager: false },
});
afterAll(env.stop);

/** Stands where the API server asks a kubelet for a log. It ignores the limit, as a kubelet in part may. */
const asked = [];
const kubelet = await listening(
  createServer(privateTls(env.controlPlane), ({ url }, response) => {
    asked.push(url);
    response.end(url.includes("/chatty/") ? "x".repeat(2 ** 21) : "starting\nout of memory\n");
  }),
);
afterAll(kubelet.close);
await env.apply({
  apiVersion: "v1",
  kind: "Node",
  metadata: { name: "node" },
  status: {
    addresses: [{ type: "InternalIP", address: "127.0.0.1" }],
    daemonEndpoints: { kubeletEndpoint: { Port: kubelet.port } },
  },
});

const failedPod = (namespace, name, labels = { team: "a" }) => ({
  apiVersion: "v1",
  kind: "Pod",
  metadata: { namespace, name, labels },
  spec: { nodeName: "node", containers: [{ name: "app", image: "app" }] },
  status: { phase: "Failed" },
});
const report = async (name) =>
  (await fetch(`${env.worker.url}/reports/${name}`, { headers: { authorization: "Bearer a-token" } })).text();

test("its webhook is in force from the first write", async () => {
  await expect(env.apply(failedPod(await env.namespace(), "stray", {}))).rejects.toThrow("add a team label");
});

test("a controller, a cron and a route share a binding", async () => {
  const namespace = await env.namespace();
  await env.apply(failedPod(namespace, "web"));
  await env.settle();
  expect(await report(`pods/test/${namespace}/web`)).toBe("starting\nout of memory\n");
  expect(asked).toContain(`/containerLogs/${namespace}/web/app?limitBytes=1048576&tailLines=50`);

  await env.worker.scheduled("0 3 * * *");
  const indexed = (await report("index")).split("\n");
  expect(indexed.filter((key) => key.includes(namespace))).toEqual([`pods/test/${namespace}/web`]);
});

test("a log is cut at 1 MiB, and is not a subresource like the others", async () => {
  const key = { namespace: await env.namespace(), name: "chatty" };
  await env.apply({ ...failedPod(key.namespace, key.name), status: undefined });
  expect(await env.client.podLog(key)).toHaveLength(2 ** 20);
  await expect(env.client.getSubresource(Pod, key, "log")).rejects.toMatchObject({ reason: "Refused" });
  await expect(env.client.podLog({ ...key, name: "absent" })).rejects.toMatchObject({ reason: "NotFound" });
});

test("its permissions are found behind a default export of its own", async () => {
  const flags = { operator: WORKER, rbacOnly: true, namespace: "outrigger", secret: "outrigger-relay" };
  expect(await manifestsFor(flags)).toContain("resources: [pods/log]");
});

test("the fault explorer runs it from its configuration, with its bindings", async () => {
  const seen = [];
  await exploreFaults(env, {
    steps: [({ apply, namespace }) => apply(failedPod(namespace, "web"))],
    observe: async ({ namespace }) => void seen.push(await report(`pods/test/${namespace}/web`)),
  });
  expect(env.worker.wrapper).toBeDefined();
  expect(new Set(seen)).toEqual(new Set(["starting\nout of memory\n"]));
});
