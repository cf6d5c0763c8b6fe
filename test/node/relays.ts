// The relay's Pods, as kubectl shows them.

import { eventually } from "../support/eventually.ts";
import { kubectl } from "./node.ts";

export async function relayPods(namespace) {
  return JSON.parse(await kubectl("get", "pods", `--namespace=${namespace}`, "--output=json")).items;
}

/** Waits until the Deployment has only ready Pods of its current template, and the others have ended. Gives those. */
export async function rolledOut(namespace) {
  await kubectl("rollout", "status", "deployment/outrigger-relay", `--namespace=${namespace}`, "--timeout=100s");
  const isReady = ({ metadata, status }) => !metadata.deletionTimestamp && status.containerStatuses?.[0].ready;
  await eventually(async () => (await relayPods(namespace)).map(isReady)).toEqual([true, true]);
  return relayPods(namespace);
}

export const nameOf = (pod) => pod.metadata.name;

/** The Pod whose relay the hub has made the active one. */
export async function activePod(worker, id) {
  const { relays } = await worker.admin("GET", `/v1/clusters/${id}`);
  return relays.find(({ active }) => active)?.instance.split("/")[0];
}
