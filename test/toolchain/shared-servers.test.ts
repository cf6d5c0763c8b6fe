import { afterAll, expect, onTestFinished, test, vi } from "vitest";
import * as z from "zod";
import { defineKind } from "../../src/index.ts";
import { ConfigMap, Namespace, Service, ValidatingWebhookConfiguration } from "../../src/kinds.ts";
import { findBinaries } from "../../src/testing/binaries.ts";
import { startCluster } from "../../src/testing/cluster.ts";
import { borrow } from "../support/shared-servers/borrow.ts";
import { startLender } from "../support/shared-servers/lender.ts";

// This file has a lender of its own, so that it knows which servers it will get.
vi.mock("../../src/testing/servers.ts", async (importOriginal) => ({
  ...(await importOriginal()),
  startServers: (sandbox) => borrow(lender.address, sandbox),
}));
const { startServers } = await vi.importActual("../../src/testing/servers.ts");
const options = { binaries: await findBinaries(), apiServerArgs: [], progress() {} };
const lender = await startLender((sandbox) => startServers(sandbox, options));
afterAll(lender.stop);

async function start(...crds) {
  const cluster = await startCluster({ crds, controlPlane: { controllerManager: false } });
  onTestFinished(cluster.stop);
  return cluster;
}

const jarOf = (spec) => defineKind({ group: "example.com", version: "v1", kind: "Jar", spec: z.object(spec) });
const metadata = { namespace: "default", name: "a", finalizers: ["example.com/never"] };

test("servers come back with nothing of their last borrower, and that borrower's port is shut", async () => {
  const [OldJar, NewJar] = [jarOf({ size: z.int() }), jarOf({ size: z.string() })];
  const service = {
    metadata,
    spec: { type: "NodePort", clusterIP: "10.96.0.9", ports: [{ port: 1, nodePort: 30001 }] },
  };
  const first = await start(OldJar);
  const namespace = await first.namespace();
  await first.client.create(OldJar, { metadata, spec: { size: 1 } });
  await first.client.create(ConfigMap, { metadata });
  await first.client.create(Service, service);
  await first.client.patch(Namespace, { name: "default" }, { metadata: { labels: { dirty: "yes" } } });
  await first.kubectl("delete", "clusterrole", "view");
  await first.stop();
  await expect(fetch(first.controlPlane.url)).rejects.toMatchObject({ cause: { code: "ECONNREFUSED" } });

  const { client, controlPlane, kubectl, installCrds } = await start();
  expect(controlPlane.etcdUrl).toBe(first.controlPlane.etcdUrl);
  expect(await kubectl("api-resources", "--api-group=example.com", "-o", "name")).toBe("");
  expect(await client.get(Namespace, { name: namespace })).toBeUndefined();
  expect(await client.list(ConfigMap, { namespace: "default" })).toEqual([]);
  expect((await client.get(Namespace, { name: "default" })).metadata.labels).not.toHaveProperty("dirty");
  expect(await kubectl("get", "clusterrole", "view", "-o", "name")).toContain("view");
  await client.create(Service, service);
  await installCrds([NewJar]);
  expect((await client.create(NewJar, { metadata, spec: { size: "large" } })).spec).toEqual({ size: "large" });
});

test("servers that had an admission webhook are ended instead", async () => {
  const { client, controlPlane, stop } = await start();
  await client.create(ValidatingWebhookConfiguration, { metadata: { name: "a" } });
  await stop();
  const answers = () => fetch(`${controlPlane.etcdUrl}/health`).then(Boolean, () => false);
  await expect.poll(answers).toBe(false);
});
