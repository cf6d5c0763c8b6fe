import { expect, test } from "vitest";
import { blocks } from "../../src/runtime/apply-set/blockers.ts";
import { asMember, identify, mayDelete } from "../../src/runtime/apply-set/membership.ts";
import { recordOf } from "../../src/runtime/apply-set/record.ts";
import { StaleRecord, StoredRecord } from "../../src/runtime/apply-set/stored-record.ts";

const PRUNE = "outrigger.dev/prune";
const set = await identify("web", "default");
const object = (kind, annotations) => ({ apiVersion: "v1", kind, metadata: { name: "a", annotations } });

test.for([
  ["ConfigMap", undefined, undefined, undefined, true],
  ["ConfigMap", undefined, "none", "all", false],
  ["ConfigMap", undefined, "all", "none", false],
  ["ConfigMap", "true", undefined, "none", false],
  ["ConfigMap", "false", "all", "all", false],
  ["PersistentVolume", undefined, undefined, undefined, false],
  ["PersistentVolume", undefined, "all", undefined, false],
  ["PersistentVolume", undefined, undefined, "all", false],
  ["PersistentVolume", undefined, "all", "all", true],
  ["PersistentVolume", "true", undefined, undefined, true],
])("a %s that says %s, applied under %s and dropped under %s, is deleted: %s", ([kind, says, old, prune, deleted]) => {
  expect(mayDelete(asMember(object(kind, says && { [PRUNE]: says }), {}, set, old), { prune })).toBe(deleted);
});

test("`all`, stored as if it were the object's own annotation, does not beat a newer policy", () => {
  const live = object("Namespace", { [PRUNE]: "true" });
  live.metadata.managedFields = [
    { operation: "Apply", fieldsV1: { "f:metadata": { "f:annotations": { [`f:${PRUNE}`]: {} } } } },
  ];
  expect([undefined, "all"].map((prune) => mayDelete(live, { prune }))).toEqual([false, true]);
});

test.for([
  [undefined, "Thing shop/a", false],
  [undefined, "Thing a", false],
  [undefined, "Thing shop/b", true],
  ["shop", "Thing shop/a", false],
  ["other", "Thing shop/a", true],
])("an object in %s, with an order to keep %s, is deleted: %s", ([namespace, kept, deleted]) => {
  const live = { ...object("Thing"), metadata: { namespace, name: "a" } };
  expect(mayDelete(live, { order: { undone: [], keep: [kept] } })).toBe(deleted);
});

test.for([
  ["10", true],
  ["15", false],
  ["5,15", false],
  ["20", true],
])("an object that was adopted at %s, with the time between 10 and 20 undone, is deleted: %s", ([at, deleted]) => {
  const order = { undone: [], keep: [], undoneSpans: [{ after: 10, before: 20 }] };
  expect(mayDelete(object("Thing", { "outrigger.dev/adopted-in": at }), { order })).toBe(deleted);
});

const hostPort = (port) => ({ template: { spec: { containers: [{ ports: [{ hostPort: port }] }] } } });
test.for([
  ["Service", "Service", "provided IP is already allocated", true, { clusterIP: "10.0.0.9" }],
  ["Service", "Service", "provided port is already allocated", false, { clusterIP: "None" }],
  ["ConfigMap", "ConfigMap", "exceeded quota: small", true],
  ["Secret", "ConfigMap", "exceeded quota: small", false],
  ["PersistentVolumeClaim", "PersistentVolumeClaim", "exceeded quota: small", false],
  ["ResourceQuota", "ConfigMap", "exceeded quota: old, requested: 1", true],
  ["ResourceQuota", "ConfigMap", "exceeded quota: older, requested: 1", false],
  ["Ingress", "Ingress", "the host is already defined in ingress shop/old", true],
  ["Ingress", "Ingress", "the backend old is invalid", false],
])("a dropped %s, and a %s refused with %j: in its way is %s", async ([kind, stuckKind, message, expected, spec]) => {
  const ref = { apiVersion: "v1", namespace: "shop" };
  const stuck = { ...ref, kind: stuckKind, name: "new", message, error: {} };
  expect(await blocks({ ...ref, kind, name: "old" }, async () => ({ spec }), stuck, { spec })).toBe(expected);
});

test.for([
  ["Deployment", "0 of 1 Pods are created: exceeded quota: small", 81, true],
  ["Deployment", "0 of 1 Pods are ready", 80, false],
  ["Deployment", "1 node(s) didn't have free ports", 80, true],
  ["DaemonSet", "0 of 1 Pods are ready", 80, true],
  ["DaemonSet", "0 of 1 Pods are ready", 81, false],
])(
  "a %s that says %j, and a dropped one on the host's port %i: in its way is %s",
  async ([kind, message, port, expected]) => {
    const ref = { apiVersion: "apps/v1", kind, namespace: "shop" };
    const stuck = { ...ref, name: "new", message };
    expect(
      await blocks({ ...ref, name: "old" }, async () => ({ spec: hostPort(port) }), stuck, { spec: hostPort(80) }),
    ).toBe(expected);
  },
);

test("an order that was admitted on a cached record writes to no object once that record has changed", async () => {
  const copy = { ...recordOf(set, []), metadata: { ...recordOf(set, []).metadata, resourceVersion: "7" } };
  const confirmAt = (resourceVersion) =>
    new StoredRecord({ peek: async () => ({ metadata: { resourceVersion } }) }, set, copy, { admit() {} }).confirm();
  await expect(confirmAt("7")).resolves.toBeUndefined();
  await expect(confirmAt("8")).rejects.toThrow(StaleRecord);
});
