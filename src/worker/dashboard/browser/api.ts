import type { ClusterStatus, FleetStatus, Why } from "../../admin/views.ts";
import type { Place, View } from "./types.ts";

export type Failure = Error & { status?: number };

/** Calls the Worker. It rejects with a `Failure` whose message can be shown. */
export async function callWorker<T>(path: string, init: RequestInit = {}): Promise<T> {
  const response = await fetch(path, { ...init, signal: AbortSignal.timeout(45_000) }).catch(() => {
    throw new Error("the Worker cannot be reached");
  });
  const body = (await response.json().catch(() => undefined)) as (T & { error?: string }) | undefined;
  if (response.ok && body) return body;
  const { status } = response;
  throw Object.assign(new Error(body?.error ?? `something other than the Worker answered, with ${status}`), { status });
}

export function clusterPath(id: string, rest: string): string {
  return `/v1/clusters/${encodeURIComponent(id)}/${rest}`;
}

export async function loadView({ cluster, controller = "", namespace = "", name }: Place): Promise<View> {
  if (!cluster) return { type: "fleet", fleet: await loadFleet() };
  if (!name) return { type: "cluster", cluster: await callWorker<ClusterStatus>(clusterPath(cluster, "status")) };
  const query = new URLSearchParams({ kind: controller, namespace, name });
  return { type: "key", why: await callWorker<Why>(clusterPath(cluster, `why?${query}`)) };
}

export async function loadFleet(): Promise<FleetStatus> {
  const fleet = await callWorker<FleetStatus>("/v1/status");
  for (let after = fleet.next; after; ) {
    const page = await callWorker<FleetStatus>(`/v1/status?after=${encodeURIComponent(after)}`);
    fleet.clusters.push(...page.clusters);
    fleet.unreadable.push(...page.unreadable);
    after = page.next;
  }
  return fleet;
}
