import { meetsAll } from "../../../kube/selector.ts";
import { parseSelector } from "../../../kube/selector-text.ts";
import type { ListedPlacement, PlacedCluster } from "../../../placements/model/status.ts";
import type { ClusterSummary } from "../../../protocol/admin/views.ts";
import type { Work } from "../../../protocol/admin/work.ts";
import { sumOf } from "./format.ts";

export const total = ({ controllers }: ClusterSummary, field: keyof Work): number =>
  sumOf(controllers, (one) => one[field]);

/** A cluster, with the placements that have failed there or no longer select it. */
export interface FleetCluster extends ClusterSummary {
  placed: { name: string; state: PlacedCluster["state"] }[];
}

export function withPlacements(clusters: ClusterSummary[], placements: readonly ListedPlacement[]): FleetCluster[] {
  const all = placements.flatMap(({ name, troubled }) => troubled.map((one) => ({ name, ...one })));
  const byCluster = Map.groupBy(all, ({ id }) => id);
  return clusters.map((cluster) => ({ ...cluster, placed: byCluster.get(cluster.id) ?? [] }));
}

/** Higher is worse: 3 is out of reach, 2 has something failing, 1 has anything else wrong, and 0 is well. */
export function severity(cluster: FleetCluster): number {
  const { connection, placed, behind, troubles, paused } = cluster;
  if (connection === "away" || connection === "silent") return 3;
  if (total(cluster, "failing") > 0 || placed.some(({ state }) => state !== "deselected")) return 2;
  const count = placed.length + troubles.length + paused.length + total(cluster, "waiting");
  return count > 0 || behind || connection === "new" ? 1 : 0;
}

/** Text with the punctuation of a label selector is one. Any other is looked for in ids and labels. Throws if malformed. */
export function clustersMatching<C extends Pick<ClusterSummary, "id" | "labels">>(clusters: C[], text: string): C[] {
  if (/[=!(]/.test(text)) {
    const selector = parseSelector(text);
    return clusters.filter(({ labels }) => meetsAll(selector, labels));
  }
  const wanted = text.trim().toLowerCase();
  return clusters.filter(({ id, labels }) =>
    [id, ...Object.values(labels)].some((word) => word.toLowerCase().includes(wanted)),
  );
}

/** The Worker lists clusters by id, and the sort is stable, so ties stay in that order. */
export function sortedClusters(clusters: FleetCluster[], by: string | undefined): FleetCluster[] {
  if (by === "name") return clusters;
  const field = (["objects", "failing", "waiting", "queued"] as const).find((name) => name === by);
  if (field) return clusters.toSorted((a, b) => total(b, field) - total(a, field));
  return clusters.toSorted((a, b) => severity(b) - severity(a) || total(b, "failing") - total(a, "failing"));
}
