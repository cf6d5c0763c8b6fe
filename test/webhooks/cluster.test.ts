import { execFile } from "node:child_process";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { ConfigMap } from "../../src/kinds.ts";
import { crds } from "../../src/kube/crd.ts";
import { findBinaries } from "../../src/testing/binaries.ts";
import { startEdge } from "../../src/testing/edge.ts";
import { type Environment, startEnvironment } from "../../src/testing/index.ts";
import { eventually } from "../support/eventually.ts";
import { kinds, Parcel, PoolV1, PoolV1Alpha1, PoolV2 } from "./kinds.ts";

const run = promisify(execFile);
const BIG = 9007199254740993n;
let env: Environment;
let edge: Awaited<ReturnType<typeof startEdge>>;
let namespace: string;

function cli(...args) {
  const variables = { ...process.env, OUTRIGGER_URL: env.worker.url, OUTRIGGER_ADMIN_TOKEN: env.worker.adminToken };
  return run(process.execPath, ["src/cli/main.ts", "webhooks", ...args], { env: variables });
}

async function file(name, text) {
  const path = join(env.controlPlane.directory, name);
  await writeFile(path, text);
  return path;
}

/** Does what the head of the command's output says to do. */
async function register(...flags) {
  const ca = await file("edge.pem", env.controlPlane.ca);
  const { stdout } = await cli("test", "--webhook-url", edge.url, "--ca-file", ca, ...flags);
  const apply = /^# +kubectl (.*) -$/m.exec(stdout)[1].split(" ");
  await env.kubectl(...apply, await file("webhooks.yaml", stdout));
}

const create = (kind, name, fields, metadata) =>
  env.client.create(kind, { metadata: { name, namespace, ...metadata }, ...fields });
const failureOf = (promise) =>
  promise.then(
    () => "",
    (error) => error.message,
  );

beforeAll(async () => {
  env = await startEnvironment({
    worker: "test/webhooks/operator.ts",
    crds: kinds,
    webhooks: false,
    vars: { OUTRIGGER_READ_TOKEN: "reader" },
    controlPlane: { controllerManager: false },
  });
  edge = await startEdge(env.controlPlane, env.worker.url);
  namespace = await env.namespace();
  // Stored before there is a webhook to refuse it.
  const spoilt = { metadata: { name: "spoilt", namespace, finalizers: ["example.com/hold"] }, spec: { weight: 13 } };
  await env.apply({ apiVersion: Parcel.apiVersion, kind: "Parcel", ...spoilt });
  await register();
  let n = 0;
  await eventually(
    async () => {
      const refused = await failureOf(create(PoolV1, `probe-${n++}`, { spec: { size: 11 } }));
      const parcel = await create(Parcel, `probe-${n++}`, { spec: { weight: 1 } });
      return refused.includes("11 replicas") && parcel.metadata.annotations;
    },
    { message: "the API server to use the webhooks" },
  ).toBeTruthy();
});

afterAll(async () => {
  await edge?.stop();
  await env?.stop();
});

describe("admission", () => {
  test("a mutation is stored, with unknown fields and large integers intact", async () => {
    const spec = { stops: ["a", "nowhere", "b"], serial: BIG, extra: { "a/b~c": [null, "é\u2028😀"] } };
    const parcel = await create(Parcel, "whole", { spec });
    expect(parcel.spec).toEqual({ ...spec, weight: 1, stops: ["a", "b"], nextSerial: BIG + 2n });
    expect(parcel.metadata.annotations).toEqual({ "example.com/by": "admin in test ✓" });
  });

  test("a handler may return a new object, and the API server applies its selectors", async () => {
    const chosen = await env.namespace();
    await env.kubectl("label", "namespace", chosen, "replace=yes");
    const made = (data, where) => create(ConfigMap, undefined, { data }, { generateName: "x-", namespace: where });
    await eventually(async () => (await made({ a: "1" }, chosen)).data).toEqual({ name: "none yet" });
    expect((await made({ skip: "1" }, chosen)).data).toEqual({ skip: "1" });
    expect((await made({ a: "1" }, namespace)).data).toEqual({ a: "1" });
  });

  test("a denial reaches the user, for updates, subresources and deletes", async () => {
    const parcel = await create(Parcel, "guarded", { spec: { weight: 5 } }, { labels: { keep: "yes" } });
    const kubectl = (...args) => env.kubectl("-n", namespace, ...args);
    const patch = (body, ...flags) => kubectl("patch", "parcel/guarded", "--type=merge", "-p", body, ...flags);
    await expect(patch('{"spec":{"weight":4}}')).rejects.toThrow(/parcel-rules.* denied .*cannot drop below 5/);
    await expect(patch('{"status":{"ready":true}}', "--subresource=status")).rejects.toThrow("status is closed");
    await expect(kubectl("delete", "parcel/guarded")).rejects.toThrow("marked to be kept");
    await patch('{"metadata":{"labels":null}}');
    await kubectl("delete", "parcel/guarded");
    expect(await kubectl("get", "parcels", "-o=name")).not.toContain(parcel.metadata.name);
  });

  test("a warning reaches kubectl", async () => {
    await create(Parcel, "light", { spec: { weight: 5 } });
    const { stderr } = await run((await findBinaries()).kubectl, [
      ...["--kubeconfig", env.controlPlane.kubeconfig, "-n", namespace, "patch", "parcel/light"],
      ...["--type=merge", "-p", '{"spec":{"weight":60}}', "--dry-run=server"],
    ]);
    expect(stderr).toContain("Warning: would be heavy");
  });

  test("what a CRD cannot check is refused, yet a stored misfit can still be deleted", async () => {
    await expect(create(Parcel, "unlucky", { spec: { weight: 13 } })).rejects.toThrow("spec.weight: is unlucky");
    const kubectl = (...args) => env.kubectl("-n", namespace, ...args);
    await kubectl("delete", "parcel/spoilt", "--wait=false");
    await kubectl("patch", "parcel/spoilt", "--type=merge", "-p", '{"metadata":{"finalizers":null}}');
    await expect(kubectl("get", "parcel/spoilt")).rejects.toThrow("NotFound");
  });

  test("a handler that fails is left to failurePolicy, and a denial is not", async () => {
    const map = (policy, mode) =>
      create(ConfigMap, `${policy}-${mode}`.toLowerCase(), { data: { mode } }, { labels: { policy } });
    await expect(map("Fail", "throw")).rejects.toThrow(/failed calling webhook.*the handler broke/);
    await expect(map("Fail", "boolean")).rejects.toThrow("call `deny`");
    await expect(map("Ignore", "throw")).resolves.toMatchObject({ data: { mode: "throw" } });
    await expect(map("Ignore", "swallow")).rejects.toThrow("no, even so");
    await eventually(() => env.logs).toContainEqual(
      expect.objectContaining({ webhook: "fragile-ignore", cluster: "test", error: "the handler broke" }),
    );
  });

  test.each(["kube-system", "outrigger"])("nothing in %s is reviewed", async (name) => {
    await env.apply({ apiVersion: "v1", kind: "Namespace", metadata: { name } });
    const map = await create(ConfigMap, "skipped", {}, { namespace: name, labels: { policy: "Fail" } });
    expect(map.metadata.uid).toBeDefined();
  });
});

describe("conversion", () => {
  test("each version reads as every other, through the hub", async () => {
    await create(PoolV2, "pool", { spec: { replicas: 3, seed: BIG } });
    const key = { namespace, name: "pool" };
    await env.kubectl(
      "-n",
      namespace,
      "patch",
      "pool/pool",
      "--subresource=status",
      "--type=merge",
      "-p",
      '{"status":{"ready":true}}',
    );
    expect(await env.client.get(PoolV1, key)).toMatchObject({ spec: { size: 3, seed: BIG }, status: { ready: true } });
    expect(await env.client.get(PoolV1Alpha1, key)).toMatchObject({ spec: { count: "3" }, status: { ready: true } });
  });

  test("server-side apply works across versions, and metadata changes only in labels and annotations", async () => {
    const metadata = { name: "applied", namespace };
    await env.apply({ apiVersion: PoolV1Alpha1.apiVersion, kind: "Pool", metadata, spec: { count: "4" } });
    expect(await env.client.get(PoolV2, metadata)).toMatchObject({
      metadata: { name: "applied", annotations: { from: "alpha" } },
      spec: { replicas: 4 },
    });
    await env.apply({ apiVersion: PoolV2.apiVersion, kind: "Pool", metadata, spec: { replicas: 5 } });
    expect((await env.client.get(PoolV1, metadata)).spec).toEqual({ size: 5 });
  });

  test("a failure names the object and the cause", async () => {
    await expect(create(PoolV1Alpha1, "vague", { spec: { count: "many" } })).rejects.toThrow(
      /Pool \S+\/vague cannot go from \S+v1alpha1 .*many is not a number/,
    );
  });

  test("applying the CRDs again keeps the conversion", async () => {
    await env.kubectl("apply", "--server-side", "-f", await file("crd.json", JSON.stringify(crds(kinds)[0])));
    const path = "-o=jsonpath={.spec.conversion.strategy}";
    expect(await env.kubectl("get", "crd", "pools.test.outrigger.dev", path)).toBe("Webhook");
  });
});

async function pathsOf(cluster, wanted) {
  const { items } = await env.worker.admin("POST", `/v1/clusters/${cluster}/webhooks`, { url: edge.url, ...wanted });
  const entries = items.flatMap(({ webhooks = [] }) => webhooks);
  return Object.fromEntries(
    entries.map(({ name, clientConfig }) => [name.split(".")[0], new URL(clientConfig.url).pathname]),
  );
}
/** 400 means that the secret passed, and the empty body did not. */
const statusOf = async (path, body = "{}") => (await fetch(env.worker.url + path, { method: "POST", body })).status;
const enrol = (id, labels) => env.worker.admin("POST", "/v1/clusters", { id, labels });

describe("secrets", () => {
  test("one opens a single webhook of a single cluster, and a wrong one touches no Durable Object", async () => {
    await enrol("other", { env: "staging" });
    const [ours, theirs] = [await pathsOf("test"), await pathsOf("other")];
    expect([ours.elsewhere, await statusOf(theirs.elsewhere)]).toEqual([undefined, 400]);
    const path = ours.replaced;
    const hubs = () => env.worker.miniflare.listDurableObjectIds("ClusterHub");
    const before = await hubs();
    expect(before).toHaveLength(2);
    for (const wrong of [
      path.replace("/test/", "/other/"),
      path.replace("/test/", "/unheard-of/"),
      path.replace("/replaced/", "/pool-limit/"),
      path.replace(/\/(\d+)\./, "/0$1."),
      path.slice(0, -1),
      path.replace(/[^/]+$/, "x"),
    ]) {
      expect(await statusOf(wrong), wrong).toBe(401);
    }
    expect(await hubs()).toEqual(before);
    expect([await statusOf(path), await statusOf(path, "not JSON")]).toEqual([400, 400]);
    expect(JSON.stringify(env.logs)).not.toContain(path.split("/").at(-1));
  });

  test("the read-only token cannot get them", async () => {
    const init = { method: "POST", body: JSON.stringify({ url: edge.url }) };
    const path = `${env.worker.url}/v1/clusters/test/webhooks`;
    expect((await fetch(path, { ...init, headers: { authorization: "Bearer reader" } })).status).toBe(401);
    expect((await fetch(path, init)).status).toBe(401);
  });

  test("they outlive a rotation of the relay's credential, and have a rotation of their own", async () => {
    await enrol("turning");
    const first = (await pathsOf("turning")).replaced;
    await env.worker.admin("POST", "/v1/clusters/turning/rotate", { overlap: "0s" });
    expect((await pathsOf("turning")).replaced).toBe(first);
    const second = (await pathsOf("turning", { rotate: {} })).replaced;
    expect([second === first, await statusOf(first)]).toEqual([false, 400]);
    const third = (await pathsOf("turning", { rotate: { overlap: "0s" } })).replaced;
    expect([await statusOf(second), await statusOf(third)]).toEqual([401, 400]);
  });
});

test.concurrent("secrets die with the cluster, even if its id is enrolled again", async ({ expect }) => {
  await enrol("brief");
  const { replaced } = await pathsOf("brief");
  expect(await statusOf(replaced)).toBe(400);
  await env.worker.admin("DELETE", "/v1/clusters/brief");
  await enrol("brief");
  expect(await statusOf((await pathsOf("brief")).replaced)).toBe(400);
  await eventually(() => statusOf(replaced)).toBe(401);
});

describe.concurrent("the command", () => {
  test("labels the configurations and skips the namespace that it is given", async () => {
    const { stdout } = await cli("test", "--webhook-url", edge.url, "--json", "--relay-namespace=ops", "--name=mine");
    const unnamed = await cli("test", "--webhook-url", edge.url, "--json", "--relay-namespace=ops");
    expect(JSON.parse(unnamed.stdout).items.at(-1).metadata.name).toBe("ops");
    const { metadata, webhooks } = JSON.parse(stdout).items.at(-1);
    expect(metadata).toEqual({ name: "mine", labels: { "app.kubernetes.io/managed-by": "outrigger" } });
    expect(webhooks[0].namespaceSelector.matchExpressions[0].values).toEqual(["kube-system", "ops"]);
  });

  test.each([
    [["test"], "give one with --webhook-url"],
    [["nobody", "--webhook-url=https://127.0.0.1"], "cluster nobody is not enrolled"],
    [["test", "--webhook-url=https://127.0.0.1/?a=b"], "no query"],
    [["test", "--webhook-url=https://127.0.0.1", "--ca-file=package.json"], "holds no PEM certificate"],
    [["test", "--overlap=1h"], "--overlap needs --rotate"],
  ])("refuses %j", async (args, problem) => {
    await expect(cli(...args)).rejects.toMatchObject({ code: 1, stderr: expect.stringContaining(problem) });
  });
});

test("registering again withdraws the webhooks that a deploy has dropped", async () => {
  await env.worker.deploy({ entry: "test/fixtures/greeting.ts" });
  const attempt = () => failureOf(create(Parcel, "late", { spec: { weight: 2 } }));
  expect(await attempt()).toContain("the Worker has no webhook parcel-defaults");
  await register();
  await eventually(attempt).toBe("");
});

test("a call that cannot connect shows its URL, and `release` then frees the cluster with no Worker", async () => {
  const attempt = () => failureOf(create(Parcel, undefined, { spec: { weight: 2 } }, { generateName: "freed-" }));
  await env.worker.deploy({ entry: "test/webhooks/operator.ts" });
  await register();
  await eventually(() => failureOf(create(PoolV1, "stranded", { spec: { size: 1 } }))).toBe("");
  await edge.stop();
  await eventually(attempt).toContain((await pathsOf("test"))["parcel-defaults"]);
  const where = [
    "--kubeconfig",
    env.controlPlane.kubeconfig,
    "--finalizer=example.com/hold",
    "--webhooks",
    `--webhook-url=${edge.url}`,
  ];
  // It also says that it could not search the kind whose conversion is out of reach.
  await expect(run(process.execPath, ["src/cli/main.ts", "release", ...where])).rejects.toMatchObject({
    code: 2,
    stdout: expect.stringMatching(/failed: pools\.test\.outrigger\.dev: conversion webhook.*2 webhook configurations/s),
  });
  await eventually(attempt).toBe("");
});
