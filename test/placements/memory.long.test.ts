import { afterAll, expect, onTestFinished, test, vi } from "vitest";
import { ConfigMap } from "../../src/kinds.ts";
import { metadataOf, resource } from "../../src/kube/kind.ts";
import { startRelay } from "../../src/relay/relay.ts";
import { startFleet } from "../../src/testing/index.ts";
import { eventually } from "../support/eventually.ts";

const CLUSTERS = 50;
const SIZE = 2_500_000;
const Bulk = resource("memory.example", "v1", "Bulk", "bulks", true);

// With this, workerd dies if an isolate's heap outgrows what the platform allows.
vi.stubEnv("MINIFLARE_WORKERD_V8_FLAGS", "--max-old-space-size=128");
const fleet = await startFleet({
  worker: "test/placements/worker.ts",
  controlPlane: { controllerManager: false },
  clusters: { host: {} },
});
afterAll(fleet.stop);
const { host } = fleet.clusters;

/** The bulk of an add-on is its CRDs. These are as large and as finely divided, but each cluster can have its own. */
function addOn(turn) {
  const field = (index) => [
    `field${index}`,
    { type: "string", description: `${index} `.padEnd(200, "says what it is ") },
  ];
  const spec = Object.fromEntries(Array.from({ length: 2030 }, (_, index) => field(index)));
  const metadata = (name) => ({ namespace: `$\{cluster.id}`, name });
  return [
    ...["a", "b", "c", "d", "e"].map((name) => ({
      apiVersion: Bulk.apiVersion,
      kind: "Bulk",
      metadata: metadata(name),
      spec,
    })),
    { apiVersion: "v1", kind: "ConfigMap", metadata: metadata("settings"), data: { turn } },
  ];
}

test("50 clusters at once take a 2.5 MB add-on, a change to it, and its deletion", { timeout: 900_000 }, async ({
  annotate,
}) => {
  const spec = { type: "object", "x-kubernetes-preserve-unknown-fields": true, "x-kubernetes-map-type": "atomic" };
  const schema = { openAPIV3Schema: { type: "object", properties: { spec } } };
  await host.apply([
    {
      apiVersion: "apiextensions.k8s.io/v1",
      kind: "CustomResourceDefinition",
      metadata: { name: "bulks.memory.example" },
      spec: {
        group: Bulk.group,
        scope: "Namespaced",
        names: { kind: "Bulk", plural: "bulks" },
        versions: [{ name: "v1", served: true, storage: true, schema }],
      },
    },
  ]);
  // Each cluster is a real relay that is limited to one namespace of the same API server.
  const runs = [];
  const relays = [];
  onTestFinished(() => Promise.all(relays.map((relay) => relay.abandon())));
  for (let count = 0; count < CLUSTERS; count++) {
    const id = await host.namespace();
    const { credential } = await fleet.worker.admin("POST", "/v1/clusters", { id, labels: { takes: "add-on" } });
    const relay = await startRelay({
      workerUrl: fleet.worker.url,
      cluster: id,
      credential: () => credential,
      kubeconfig: host.controlPlane.kubeconfig,
      namespaces: [id],
      acceptPlacementsFrom: ["admin"],
      log() {},
      hooks: { onRun: (run) => runs.push(run) },
    });
    relays.push(relay);
  }
  await eventually(() => relays.every((relay) => relay.isActive())).toBe(true);

  async function step(name, act, isDone) {
    const [startedAt, before] = [performance.now(), runs.length];
    await act();
    // If workerd has died, asking it throws.
    await eventually(() => fleet.placement("add-on"), { timeout: 400_000 }).toSatisfy(isDone);
    const lost = runs.slice(before).filter(({ outcome }) => outcome === "lost").length;
    await annotate(
      `${name}: ${Math.round((performance.now() - startedAt) / 1000)} s, ${runs.length - before} runs, ${lost} lost`,
    );
  }
  const place = (turn) =>
    fleet.place("add-on", { clusters: { takes: "add-on" }, substitute: true, objects: addOn(turn) });
  const isHealthy = ({ phase, healthy }) => phase === "complete" && healthy === CLUSTERS;
  const bulks = () => host.client.list(metadataOf(Bulk));

  expect(JSON.stringify(addOn("")).length).toBeGreaterThan(SIZE);
  await step("placed", () => place("first"), isHealthy);
  expect(await bulks()).toHaveLength(5 * CLUSTERS);
  await step("changed", () => place("second"), isHealthy);
  expect((await host.client.list(ConfigMap)).filter(({ data }) => data?.turn === "second")).toHaveLength(CLUSTERS);
  await step(
    "deleted",
    () => fleet.worker.admin("DELETE", "/v1/placements/add-on"),
    (status) => !status,
  );
  expect(await bulks()).toEqual([]);
  expect(runs.filter(({ outcome }) => outcome === "error" || outcome === "terminal")).toEqual([]);
});
