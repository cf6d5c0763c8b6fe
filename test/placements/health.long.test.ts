// Health in workerd, on a real API server, with statuses that running controllers write.
import { afterAll, expect, test } from "vitest";
import { kinds as planKinds } from "../../src/controllers/kubevirt-migration/index.ts";
import { CollaSet, kinds as setKinds } from "../../src/controllers/xset/index.ts";
import { Namespace, Pod, ServiceAccount } from "../../src/kinds.ts";
import { startFleet } from "../../src/testing/index.ts";
import { Child, entry, Parent, STATUS } from "../controllers/kubevirt-migration/plans.ts";
import { commandLine } from "../support/command-line.ts";
import { eventually } from "../support/eventually.ts";
import { applying, applyingText, at, map, PROD, placing } from "./support.ts";

const fleet = await startFleet({
  worker: "test/placements/health-worker.ts",
  crds: [...planKinds, ...setKinds],
  clusters: { prod: { labels: PROD, controlPlane: { controllerManager: false } } },
});
afterAll(fleet.stop);
const { client } = fleet.clusters.prod;
const { place, placed } = placing(fleet);
const { ok, exits } = commandLine(fleet.worker);

const says = (name) =>
  eventually(async () => (await fleet.placement(name)).clusters.map(({ state, message }) => `${state}: ${message}`)[0]);
const plan = (name) => ({
  apiVersion: Child.apiVersion,
  kind: Child.kind,
  metadata: at(name),
  spec: { virtualMachines: [] },
});

test("a rule's mistake is reported by file and line, and nothing is stored", async () => {
  const args = await applyingText(`apiVersion: outrigger.dev/v1
kind: Placement
metadata: { name: slip }
spec:
  clusters: {}
  objects: [${JSON.stringify(map("slip"))}]
  health:
    - apiVersion: example.com/v1
      kind: Widget
      current: stauts.ready
`);
  expect(await exits(1, ...args)).toMatch(/placement\.yaml:10:\d+.*health\[0\]\.current: Unknown variable: stauts/);
  expect(await fleet.placement("slip")).toBeUndefined();
});

test("a rule holds an object up, fails it and passes it, as its status changes", async () => {
  const rule = {
    apiVersion: Child.apiVersion,
    kind: Child.kind,
    failed: "status.conditions.exists(c, c.category == 'Critical')",
    current: "status.?completedOutOf.orValue('').matches('^1/1$') && metadata.generation == 1",
  };
  const report = (status) => client.patch(Child, at("ruled"), { status }, STATUS);
  await ok(...(await applying("ruled", { objects: [plan("ruled")], health: [rule] })));
  await says("ruled").toMatch(/^progressing: .*status is not there yet/);
  const lastTransitionTime = "2026-01-01T00:00:00Z";
  await report({
    conditions: [{ type: "Disk", status: "False", category: "Critical", message: "full", lastTransitionTime }],
  });
  await says("ruled").toMatch(/^failed: .*`failed` is true; Disk is False: full/);
  await report({ conditions: [], completedOutOf: "1/1" });
  await fleet.reaches("ruled", "complete");
});

test("a rule past its bound fails its object, and the next placement is served", async () => {
  const current = `['ab']${".map(x, x + x)".repeat(40)}.size() > 0`;
  await place("costly", { health: [{ apiVersion: "v1", kind: "ConfigMap", current }] });
  await says("costly").toMatch(/^failed: ConfigMap default\/costly: .* more than 50000 steps/);
  await placed("cheap", {});
});

test("a CollaSet is healthy once its Pod is, and fails with an invalid spec", async () => {
  const labels = { app: "web" };
  const set = (matchLabels) => ({
    apiVersion: CollaSet.apiVersion,
    kind: CollaSet.kind,
    metadata: at("web"),
    spec: {
      replicas: 1,
      selector: { matchLabels },
      template: { metadata: { labels }, spec: { containers: [{ name: "main", image: "web:1" }] } },
    },
  });
  await client.create(ServiceAccount, { metadata: at("default") });
  await fleet.place("web", { clusters: PROD, objects: [set(labels)] });
  await says("web").toMatch(/^progressing: .*0 of 1 Pods are available/);
  const [pod] = await client.list(Pod, { namespace: "default", labels });
  await client.patch(
    Pod,
    pod,
    { status: { phase: "Running", conditions: [{ type: "Ready", status: "True" }] } },
    STATUS,
  );
  await fleet.reaches("web", "complete");
  await fleet.place("web", { clusters: PROD, objects: [set({ app: "other" })] });
  await says("web").toMatch(/^failed: .*InvalidSpec: the selector does not match/);
});

test("a migration plan waits for its namespace, and then for the plan in it", async () => {
  const spec = { namespaces: [entry("late")] };
  await place("move", { objects: [{ apiVersion: Parent.apiVersion, kind: Parent.kind, metadata: at("move"), spec }] });
  await says("move").toMatch(/^progressing: .*namespace late not found/);
  await client.create(Namespace, { metadata: { name: "late" } });
  await says("move").toMatch(/^progressing: .*the plan in late/);
  await client.patch(Child, at("move-late", "late"), { status: { completedOutOf: "0/0" } }, STATUS);
  await fleet.reaches("move", "complete");
});
