import { meetsAll } from "../../../kube/selector.ts";
import { parseSelector } from "../../../kube/selector-text.ts";
import type { ClusterSummary } from "../../../protocol/admin/views.ts";
import type { Work } from "../../../protocol/admin/work.ts";
import { sumOf } from "./format.ts";

export const total = ({ controllers }: ClusterSummary, field: keyof Work): number =>
  sumOf(controllers, (one) => one[field]);

/** Higher is worse: 3 is out of reach, 2 has failing keys, 1 has anything else wrong, and 0 is well. */
export function severity(cluster: ClusterSummary): number {
  if (cluster.connection === "away" || cluster.connection === "silent") return 3;
  if (total(cluster, "failing") > 0) return 2;
  return cluster.troubles.length > 0 || cluster.paused.length > 0 || total(cluster, "waiting") > 0 ? 1 : 0;
}

/** Text with the punctuation of a label selector is one. Any other is looked for in ids and labels. Throws if malformed. */
export function clustersMatching(clusters: ClusterSummary[], text: string): ClusterSummary[] {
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
export function sortedClusters(clusters: ClusterSummary[], by: string | undefined): ClusterSummary[] {
  if (by === "name") return clusters;
  const field = (["objects", "failing", "waiting", "queued"] as const).find((name) => name === by);
  if (field) return clusters.toSorted((a, b) => total(b, field) - total(a, field));
  return clusters.toSorted((a, b) => severity(b) - severity(a) || total(b, "failing") - total(a, "failing"));
}
