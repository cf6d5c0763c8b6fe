import { excerpt } from "../../kube/field-changes.ts";
import { timestamp } from "../../kube/object.ts";
import type { ClusterPage, ClusterView } from "../../protocol/admin/views.ts";
import type { HeldFinalizers } from "../../protocol/reports.ts";
import { table } from "../output.ts";

export const NO_CLUSTERS = "No cluster is enrolled. Add one with `outrigger cluster add`.";

export function describeConnection({ connection, awaySince }: ClusterView): string {
  return awaySince === undefined ? connection : `${connection} since ${timestamp(awaySince)}`;
}

function formatLabels({ labels }: ClusterView): string {
  return Object.entries(labels)
    .map(([key, value]) => `${key}=${value}`)
    .join(",");
}

export function clusterTable({ clusters, unreadable }: ClusterPage): string[] {
  if (clusters.length + unreadable.length === 0) return [NO_CLUSTERS];
  return table(
    ["CLUSTER", "CONNECTION", "RELAYS", "VERSION", "LOCATION", "PAUSES", "LABELS"],
    [
      ...clusters.map((cluster) => [
        cluster.id,
        describeConnection(cluster),
        cluster.relays.length,
        [...new Set(cluster.relays.map(({ version }) => version))].join(",") || "-",
        cluster.locationHint ?? "-",
        cluster.paused.length,
        formatLabels(cluster) || "-",
      ]),
      ...unreadable.map(({ id, error }) => [id, "unknown", "-", "-", "-", "-", error]),
    ],
  );
}

export function configurationLines(cluster: ClusterView): string[] {
  const overrides = Object.entries(cluster.settings).flatMap(([controller, settings]) =>
    Object.entries(settings).map(([key, value]) => `${controller}.${key}=${JSON.stringify(value)}`),
  );
  const values = Object.entries(cluster.values ?? {}).map(
    ([key, value], i) => `${i === 0 ? "Values:   " : "          "} ${key}=${excerpt(value)}`,
  );
  return [`Labels:    ${formatLabels(cluster) || "none"}`, ...values, `Overrides: ${overrides.join("  ") || "none"}`];
}

export function formatHolders({ count, examples }: HeldFinalizers[number]): string {
  const shown = examples.slice(0, 3);
  return shown.join(", ") + (count > shown.length ? ` and ${count - shown.length} more` : "");
}

export function finalizerTable(finalizers: HeldFinalizers): string[] {
  return table(
    ["CONTROLLER", "FINALIZER", "RESOURCE", "HELD BY"],
    finalizers.map((held) => [
      held.controller,
      held.finalizer,
      held.resource,
      held.problem ? `unknown: ${held.problem}` : formatHolders(held),
    ]),
  );
}
