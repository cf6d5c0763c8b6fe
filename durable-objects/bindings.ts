import type { ClusterRecord } from "../src/protocol/cluster.ts";
import type { Key } from "../src/protocol/run.ts";
import type { ClusterHub } from "./cluster-hub.ts";
import type { Fleet } from "./fleet.ts";
import type { Reconciler } from "./reconciler.ts";

/** What wrangler.toml and the Worker's secrets provide. */
export type Bindings = {
  RECONCILER: DurableObjectNamespace<Reconciler>;
  CLUSTER_HUB: DurableObjectNamespace<ClusterHub>;
  FLEET: DurableObjectNamespace<Fleet>;
  CF_VERSION_METADATA?: { id: string };
  OUTRIGGER_SECRET: string;
  OUTRIGGER_ADMIN_TOKEN: string;
  OUTRIGGER_READ_TOKEN?: string;
  OUTRIGGER_SETTINGS?: unknown;
};

type Placed = Pick<ClusterRecord, "id" | "locationHint">;

export function hubOf(env: Bindings, { id, locationHint }: Placed): DurableObjectStub<ClusterHub> {
  // The number leaves room to shard a busy cluster's hub.
  return env.CLUSTER_HUB.getByName(`${id}/0`, { locationHint });
}

export function fleetOf(env: Bindings): DurableObjectStub<Fleet> {
  return env.FLEET.getByName("fleet");
}

export function reconcilerOf(env: Bindings, { locationHint }: Placed, name: string): DurableObjectStub<Reconciler> {
  return env.RECONCILER.getByName(name, { locationHint });
}

/** A Reconciler's name is its key, so no row has to hold it. */
export function reconcilerName(cluster: string, { controller, namespace = "", name }: Key): string {
  return `${cluster}/${controller}/${namespace}/${name}`;
}

export function parseReconcilerName(text: string): { cluster: string; key: Key } {
  const [cluster = "", controller = "", namespace, name = ""] = text.split("/");
  return { cluster, key: { controller, namespace: namespace || undefined, name } };
}
