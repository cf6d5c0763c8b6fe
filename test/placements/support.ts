import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { ConfigMap, Deployment } from "../../src/kinds.ts";
import { startFleet } from "../../src/testing/index.ts";
import { Widget } from "../fixtures/kinds.ts";
import { eventually } from "../support/eventually.ts";

export const WORKER = "test/placements/worker.ts";
export const PROD = { env: "prod" };

export const at = (name, namespace = "default") => ({ namespace, name });
export const map = (name, colour = "blue") => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: at(name),
  data: { colour },
});
export const colourIn = async ({ client }, name) => (await client.get(ConfigMap, at(name)))?.data.colour;
export const documentOf = (name, spec) => ({
  apiVersion: "outrigger.dev/v1",
  kind: "Placement",
  metadata: { name },
  spec,
});

/** Two clusters that `PROD` selects. Both accept placements from the controllers in `canary`, but not in `prod`. */
export function startCanaryAndProd({ collectsGarbage = false } = {}) {
  return startFleet({
    worker: WORKER,
    crds: [Widget],
    relay: { acceptPlacementsFrom: ["admin", "canary"] },
    clusters: {
      canary: { labels: { ...PROD, ring: "canary" }, controlPlane: { controllerManager: collectsGarbage && "later" } },
      prod: { labels: PROD, controlPlane: { controllerManager: false } },
    },
  });
}

/** Places in `PROD`, for the length of one test. Unless told otherwise, it places a ConfigMap of the same name. */
export function placing(fleet) {
  async function remove(name) {
    if (await fleet.placement(name)) await fleet.worker.admin("DELETE", `/v1/placements/${name}?force=true`);
    await eventually(() => fleet.placement(name)).toBeUndefined();
  }
  function place(name, spec) {
    onTestFinished(() => remove(name));
    return fleet.place(name, { clusters: PROD, objects: [map(name)], ...spec });
  }
  async function placed(name, spec, phase = "complete") {
    await place(name, spec);
    return fleet.reaches(name, phase);
  }
  return { place, placed, remove };
}

/** The arguments of `placement apply` for a file with this text. */
export async function applyingText(text) {
  const directory = await mkdtemp(join(tmpdir(), "outrigger-placement-"));
  onTestFinished(() => rm(directory, { recursive: true }));
  const file = join(directory, "placement.yaml");
  await writeFile(file, text);
  return ["placement", "apply", "-f", file];
}

export const applying = (name, spec) =>
  applyingText(JSON.stringify(documentOf(name, { clusters: PROD, objects: [map(name)], ...spec })));

/** Gives a Deployment of one Pod the status that its controller would. */
export async function rollOut({ client }, name) {
  const counts = { replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1 };
  const conditions = [
    { type: "Progressing", status: "True", reason: "NewReplicaSetAvailable" },
    { type: "Available", status: "True" },
  ];
  const { metadata } = await eventually(() => client.get(Deployment, at(name))).toBeDefined();
  const status = { observedGeneration: metadata.generation, ...counts, conditions };
  await client.patch(Deployment, at(name), { status }, { subresource: "status" });
}
