import { execFile } from "node:child_process";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { ConfigMap } from "../../src/kinds.ts";
import { crds } from "../../src/kube/crd.ts";
import { findBinaries } from "../../src/testing/binaries.ts";
import { startEdge } from "../../src/testing/edge.ts";
import { type Environment, startEnvironment } from "../../src/testing/index.ts";
import { commandLine } from "../support/command-line.ts";
import { eventually } from "../support/eventually.ts";
import { kinds, Parcel, PoolV1, PoolV1Alpha1, PoolV2 } from "./kinds.ts";

const run = promisify(execFile);
const OPERATOR = "test/webhooks/operator.ts";
const BIG = 9007199254740993n;
let env: Environment;
let edge: Awaited<ReturnType<typeof startEdge>>;
let namespace: string;

async function file(name, text) {
  const path = join(env.controlPlane.directory, name);
  await writeFile(path, text);
  return path;
}

/** Does what the head of the command's output says to do. */
async function register() {
  const ca = await file("edge.pem", env.controlPlane.ca);
  const stdout = await commandLine(env.worker).ok("webhooks", "test", "--webhook-url", edge.url, "--ca-file", ca);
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

const sendParcel = () => create(Parcel, undefined, { spec: { weight: 2 } }, { generateName: "sent-" });

/** Registers, and waits until the API server converts, validates and mutates through the Worker. */
async function putInForce() {
  await register();
  const tooLarge = () => create(PoolV1, undefined, { spec: { size: 11 } }, { generateName: "probe-" });
  await eventually(() => failureOf(tooLarge())).toContain("11 replicas");
  await eventually(sendParcel).toHaveProperty("metadata.annotations");
}

beforeAll(async () => {
  env = await startEnvironment({
    worker: OPERATOR,
    crds: kinds,
    webhooks: false,
    timing: { reviewCounts: 100 },
    controlPlane: { controllerManager: false },
  });
  edge = await startEdge(env.controlPlane, env.worker.url);
  namespace = await env.namespace();
  // Stored before there is a webhook to refuse it.
  const spoilt = { metadata: { name: "spoilt", namespace, finalizers: ["example.com/hold"] }, spec: { weight: 13 } };
  await env.apply({ apiVersion: Parcel.apiVersion, kind: "Parcel", ...spoilt });
  await putInForce();
});

afterAll(async () => {
  await edge?.stop();
  await env?.stop();
});

describe("admission", () => {
  test("every review reaches the relay's metrics", async () => {
    const chosen = await env.namespace();
    await env.kubectl("label", "namespace", chosen, "replace=yes");
    const make = () => create(ConfigMap, undefined, { data: { a: "1" } }, { generateName: "x-", namespace: chosen });
    const counted = async () => {
      const lines = (await env.relay.metrics()).matchAll(
        /_(?:requests_total|count)\{webhook="replaced"(?:,code="200")?\} (\d+)/g,
      );
      return [...lines].map(([, count]) => Number(count));
    };
    const [before = 0] = await counted();
    await Promise.all(Array.from({ length: 5 }, make));
    // The reviews of an earlier test may arrive with these.
    await eventually(counted).toSatisfy(([requests, timed]) => requests >= before + 5 && timed === requests);
  });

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
    const creating = create(ConfigMap, "skipped", {}, { namespace: name, labels: { policy: "Fail" } });
    expect(await failureOf(creating)).toBe("");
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

test("registering again withdraws the webhooks that a deploy has dropped", async () => {
  await env.worker.deploy({ entry: "test/fixtures/greeting.ts" });
  onTestFinished(() => env.worker.deploy({ entry: OPERATOR }).then(putInForce));
  await expect(sendParcel()).rejects.toThrow("the Worker has no webhook parcel-defaults");
  await register();
  await eventually(() => failureOf(sendParcel())).toBe("");
});

test("a call that cannot connect shows its URL, and `release` then frees the cluster with no Worker", async () => {
  await create(PoolV1, "stranded", { spec: { size: 1 } });
  await edge.stop();
  onTestFinished(async () => {
    edge = await startEdge(env.controlPlane, env.worker.url);
    await putInForce();
  });
  const { webhooks } = JSON.parse(await env.kubectl("get", "mutatingwebhookconfiguration", "outrigger", "-o=json"));
  const { clientConfig } = webhooks.find(({ name }) => name.startsWith("parcel-defaults."));
  await eventually(() => failureOf(sendParcel())).toContain(clientConfig.url);

  const where = ["--kubeconfig", env.controlPlane.kubeconfig, `--webhook-url=${edge.url}`];
  // It also says that it could not search the kind whose conversion is out of reach.
  expect(await commandLine().exits(2, "release", ...where, "--finalizer=example.com/ours", "--webhooks")).toMatch(
    /failed: pools\.test\.outrigger\.dev: conversion webhook.*2 webhook configurations/s,
  );
  await eventually(() => failureOf(sendParcel())).toBe("");
});
