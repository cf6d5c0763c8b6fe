import { PersistentVolumeClaim, Service } from "../../kinds.ts";
import type { Client } from "../../runtime/client/types.ts";
import type { ControlPlane } from "../control-plane.ts";
import type { KubeletOptions } from "../kubelet.ts";
import { startRounds } from "../rounds.ts";
import type { Teardown } from "../teardown.ts";
import { type PodLog, serveLogs } from "./logs.ts";
import { registerNode, runNode } from "./node.ts";

export interface WorkloadOptions extends KubeletOptions {
  /** What `kubectl logs` shows of a container. Default: nothing. */
  log?: PodLog;
}

/** The controllers that make endpoints are left out: with endpoints, the API server would dial a Pod's address. */
export const WORKLOAD_CONTROLLERS = [
  "deployment",
  "replicaset",
  "replicationcontroller",
  "statefulset",
  "daemonset",
  "job",
  "cronjob",
  "ttl-after-finished",
  "horizontalpodautoscaling",
  "disruption",
  "resourcequota",
  "clusterrole-aggregation",
  "root-ca-cert-publisher",
];

/** Stands in for what the workload controllers rely on: a Node, storage and load balancers. */
export async function startStandIns(
  { client, controlPlane }: { client: Client; controlPlane: ControlPlane },
  options: WorkloadOptions,
  defer: Teardown["defer"],
): Promise<void> {
  const logs = await serveLogs(client, controlPlane.directory, options.log);
  defer(logs.stop);
  await registerNode(client, logs.port);
  defer(runNode(client, { ...options, exitCode: options.exitCode ?? (() => 0) }).stop);

  const scope = { namespace: options.namespace, allNamespaces: !options.namespace };
  const claims = () => client.list(PersistentVolumeClaim, scope);
  defer(startRounds(claims, (claim) => bindClaim(client, claim), options).stop);
  const services = () => client.list(Service, scope);
  defer(startRounds(services, (service) => giveAddress(client, service), options).stop);
}

async function bindClaim(client: Client, claim: PersistentVolumeClaim): Promise<void> {
  if (claim.status?.phase !== "Pending") return;
  const { accessModes, resources } = claim.spec ?? {};
  const status = { phase: "Bound" as const, accessModes, capacity: resources?.requests };
  await client.patch(PersistentVolumeClaim, claim, { status }, { subresource: "status" });
}

async function giveAddress(client: Client, service: Service): Promise<void> {
  if (service.spec?.type !== "LoadBalancer" || service.status?.loadBalancer?.ingress) return;
  const status = { loadBalancer: { ingress: [{ ip: "127.0.0.1" }] } };
  await client.patch(Service, service, { status }, { subresource: "status" });
}
