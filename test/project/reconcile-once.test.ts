import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, test } from "vitest";
import * as z from "zod";
import { crds, defineController, defineKind, TerminalError, watch } from "../../src/index.ts";
import { ConfigMap, Secret } from "../../src/kinds.ts";
import { startCluster } from "../../src/testing/index.ts";

const cluster = await startCluster({ controlPlane: { controllerManager: false } });
const { client, reconcileOnce } = cluster;
afterAll(cluster.stop);

const subject = async (metadata = {}) =>
  client.create(ConfigMap, { metadata: { namespace: await cluster.namespace(), name: "subject", ...metadata } });
const controller = (options) => defineController({ name: "once", for: ConfigMap, reconcile() {}, ...options });

test.concurrent("a failure is reported, with the writes that were tried and none that was skipped", async ({
  expect,
}) => {
  const failing = controller({
    reconcile: (object, { client }) =>
      client.inOrder(
        (client) => client.patch(ConfigMap, object, { data: { a: "1" } }),
        (client) => client.create(ConfigMap, { metadata: { name: "subject" } }),
        (client) => client.delete(ConfigMap, object),
      ),
  });
  const run = await reconcileOnce(failing, await subject());
  expect(run).toMatchObject({ outcome: "error", error: expect.stringContaining("already exists") });
  expect(run.writes.map(({ verb, error }) => [verb, error])).toEqual([
    ["patch", undefined],
    ["create", "AlreadyExists"],
  ]);
});

test.concurrent("attempts rise with failures, and a terminal error ends them", async ({ expect }) => {
  const failing = controller({
    reconcile(_, { attempt }) {
      throw attempt < 3 ? new Error(`try ${attempt}`) : new TerminalError("enough");
    },
  });
  const object = await subject();
  const errors = [];
  for (let i = 0; i < 4; i++) errors.push((await reconcileOnce(failing, object)).error);
  expect(errors).toEqual(["try 1", "try 2", "enough", "try 1"]);
});

test.concurrent("state goes with the uid, can be given, and is seen by `gone`", async ({ expect }) => {
  const counting = controller({
    store: z.int(),
    reconcile: (_, { store }) => store.set((store.get() ?? 0) + 1),
    gone: (_, { store, log }) => log.info("gone", { count: store.get() }),
  });
  const object = await subject();
  const { namespace, name } = object.metadata;
  expect((await reconcileOnce(counting, object, { state: 40 })).state).toBe(41);
  expect((await reconcileOnce(counting, object)).state).toBe(42);
  await client.delete(ConfigMap, object);
  await client.create(ConfigMap, { metadata: { namespace, name } });
  expect((await reconcileOnce(counting, object)).state).toBe(1);
  await client.delete(ConfigMap, { namespace, name });
  expect(await reconcileOnce(counting, object)).toMatchObject({ state: undefined, logs: [{ count: 1 }] });
});

test.concurrent("an object that leaves the selector is finalized", async ({ expect }) => {
  const selective = controller({
    for: watch(ConfigMap, { labels: { mine: "yes" } }),
    finalizer: "example.com/once",
    finalize: (_, { log }) => log.info("finalized"),
  });
  const object = await subject({ labels: { mine: "yes" } });
  expect((await reconcileOnce(selective, object)).logs).toEqual([]);
  expect((await client.get(ConfigMap, object)).metadata.finalizers).toEqual(["example.com/once"]);
  await client.patch(ConfigMap, object, { metadata: { labels: null } });
  expect((await reconcileOnce(selective, object)).logs).toEqual([{ level: "info", message: "finalized" }]);
  expect((await client.get(ConfigMap, object)).metadata.finalizers).toBeUndefined();
});

test.concurrent("a Secret arrives as metadata, and an optional kind that is not served is empty", async ({
  expect,
}) => {
  const Absent = defineKind({ group: "absent.example.com", version: "v1", kind: "Absent" });
  const reading = controller({
    for: Secret,
    reads: [watch(Absent, { optional: true })],
    reconcile: async (secret, { client, log, env, cluster }) =>
      log.info("seen", { data: secret.data, absent: await client.list(Absent), env, labels: cluster.labels }),
  });
  const metadata = { namespace: await cluster.namespace(), name: "secret" };
  const secret = await client.create(Secret, { metadata, stringData: { a: "b" } });
  const { logs } = await reconcileOnce(reading, secret, { env: { A: 1 }, labels: { b: "2" } });
  expect(logs).toEqual([{ level: "info", message: "seen", absent: [], env: { A: 1 }, labels: { b: "2" } }]);
});

test.concurrent("a mistake in the call throws", async ({ expect }) => {
  const key = { namespace: "default", name: "none" };
  const plain = controller({});
  await expect(reconcileOnce("once", key)).rejects.toThrow("takes what defineController returns");
  await expect(reconcileOnce(plain, { name: "none" })).rejects.toThrow("ConfigMap none needs a namespace");
  await expect(reconcileOnce(plain, key, { settings: { typo: 1 } })).rejects.toThrow("typo: no such setting");
  await expect(reconcileOnce(plain, key, { settings: { dryRun: true } })).rejects.toThrow("needs the relay");
  await expect(reconcileOnce(plain, key, { settings: { enabled: false } })).rejects.toThrow("switch once off");
});

test("files mean to the kit what they mean to kubectl, and a folder of CRDs may hold other things", async ({
  expect,
  onTestFinished,
}) => {
  const folder = mkdtempSync(join(tmpdir(), "outrigger-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const save = (name, text) => {
    writeFileSync(join(folder, name), Buffer.from(`\ufeff${text}`, "utf16le"));
    return join(folder, name);
  };
  const Vent = defineKind({ group: "files.example.com", version: "v1", kind: "Vent", spec: z.looseObject({}) });
  const namespace = await cluster.namespace();
  const vent = save(
    "vent.yaml",
    `{ apiVersion: ${Vent.apiVersion}, kind: Vent, metadata: { name: a, namespace: ${namespace} },
       spec: { open: yes, mode: 0644 } }`,
  );
  save("kustomization.yaml", "resources: [list.JSON]");
  await expect(cluster.installCrds([folder])).rejects.toThrow(`found no CustomResourceDefinition in ${folder}`);
  await expect(cluster.apply(folder)).rejects.toThrow(/kustomization\.yaml holds a document that lacks an apiVersion/);

  save("list.JSON", JSON.stringify({ apiVersion: "v1", kind: "List", items: crds([Vent]) }));
  await cluster.installCrds([folder]);
  expect(await client.list(Vent, { namespace })).toEqual([]);
  await cluster.apply(vent);
  expect((await client.get(Vent, { namespace, name: "a" })).spec).toEqual({ open: true, mode: 0o644 });
});
