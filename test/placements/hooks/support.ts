import { afterAll } from "vitest";
import { startFleet } from "../../../src/testing/index.ts";
import { commandLine } from "../../support/command-line.ts";
import { eventually } from "../../support/eventually.ts";
import { WORKER } from "../support.ts";

/** The image says how a Pod behaves, which is how a test steers it. */
export const job = (name, image = "succeeds", annotations = {}, spec = {}, restartPolicy = "Never") => ({
  apiVersion: "batch/v1",
  kind: "Job",
  metadata: { name, annotations },
  spec: { backoffLimit: 0, template: { spec: { restartPolicy, containers: [{ name: "main", image }] } }, ...spec },
});
export const object = (kind, name, annotations = {}, rest = {}) => ({
  apiVersion: "v1",
  kind,
  metadata: { name, annotations },
  ...rest,
});
export const on = (events, policy?, weight?) => ({
  "helm.sh/hook": events,
  ...(policy && { "helm.sh/hook-delete-policy": policy }),
  ...(weight !== undefined && { "helm.sh/hook-weight": String(weight) }),
});

/** One cluster with the workload controllers. Each test gets a namespace, and a placement of the same name. */
export async function startRunningFleet() {
  const started = new Map();
  /** By namespace: the exit code for the image `steered`, which keeps running until there is one. */
  const steered = new Map();
  function exitCode({ metadata: { uid, namespace, name, labels }, spec }) {
    const { image } = spec.containers[0];
    if (!started.has(uid)) started.set(uid, { namespace, task: labels?.["job-name"] ?? name });
    return image === "steered" ? steered.get(namespace) : Number(image.startsWith("fails"));
  }
  const fleet = await startFleet({
    worker: WORKER,
    clusters: { one: {} },
    workloads: {
      exitCode,
      ignore: ({ spec, metadata }) => spec.containers[0].image === "unpullable" && !metadata.deletionTimestamp,
      log: () => "connecting with hunter2-hunter2\nno such table: users\n",
      intervalMs: 50,
    },
  });
  afterAll(fleet.stop);
  const { one } = fleet.clusters;

  async function release() {
    const name = await one.namespace();
    const place = (objects, more = {}) => fleet.place(name, { clusters: {}, namespace: name, objects, ...more });
    const message = async () => (await fleet.placement(name)).clusters[0].message;
    return {
      name,
      place,
      message,
      placed: async (objects, more = {}) => place(objects, more).then(() => fleet.reaches(name, "complete")),
      halted: () => fleet.reaches(name, "halted").then(message),
      remove: () => fleet.worker.admin("DELETE", `/v1/placements/${name}`),
      gone: () => eventually(() => fleet.placement(name)).toBeUndefined(),
      get: (kind, objectName) => one.client.get(kind, { namespace: name, name: objectName }),
      /** The tasks whose Pods have run, in order. */
      ran: (where = name) => [...started.values()].flatMap(({ namespace, task }) => (namespace === where ? task : [])),
      end: (code) => steered.set(name, code),
    };
  }
  return { fleet, one, release, ...commandLine(fleet.worker) };
}
