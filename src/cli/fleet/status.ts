import type { Command } from "commander";
import type { ClusterStatus } from "../../worker/admin/views.ts";
import { adminClient, adminCommand, type CommonFlags, clusterPath } from "./admin-client.ts";
import { configurationLines, NO_CLUSTERS } from "./descriptions.ts";
import { findingLines, findingsOf, forEachCluster, strandedFindings, unreadableFinding } from "./findings.ts";
import { show, span, TROUBLE, table } from "./output.ts";

export function statusCommand(): Command {
  return adminCommand("status", "show what every controller is doing, and what is wrong")
    .argument("[cluster]", "show only this one, with its relays and settings")
    .addHelpText(
      "after",
      "\nExits with 2 if a cluster is away, a controller is stuck, a key fails or a finalizer is stranded.",
    )
    .action(async (id: string | undefined, flags: CommonFlags) => {
      const client = adminClient(flags);
      const { clusters, unreadable } =
        id === undefined
          ? await client.pages<ClusterStatus>("/v1/status")
          : { clusters: [await client.request<ClusterStatus>("GET", clusterPath(id, "status"))], unreadable: [] };
      const findings = await forEachCluster(clusters, async (cluster) => [
        ...findingsOf(cluster),
        // Counting holders lists whole kinds, so it is done only where there is reason to.
        ...(cluster.retired.length > 0 ? await strandedFindings(client, cluster) : []),
      ]);
      findings.push(...unreadable.map(unreadableFinding));
      const healthy = findings.every(({ level }) => level !== "fail");
      show(flags, { healthy, clusters, findings }, () => [
        ...(id === undefined ? [] : clusters.flatMap(details)),
        ...(clusters.length + unreadable.length === 0 ? [NO_CLUSTERS] : controllerTable(clusters)),
        ...(findings.length > 0 ? ["", ...findingLines(findings)] : []),
      ]);
      if (!healthy) process.exitCode = TROUBLE;
    });
}

function details(cluster: ClusterStatus): string[] {
  const relays = cluster.relays.map(
    ({ instance, version, active, connectedAt }) =>
      `Relay:     ${instance}, ${active ? "active" : "standing by"}, version ${version}, connected for ${span(Date.now() - connectedAt)}`,
  );
  return [`Cluster:   ${cluster.id}, ${cluster.connection}`, ...relays, ...configurationLines(cluster), ""];
}

function controllerTable(clusters: readonly ClusterStatus[]): string[] {
  const rows = clusters.flatMap(({ id, connection, status }) => {
    if (!status?.controllers.length) return [[id, "-", connection]];
    return status.controllers.map(({ name, state, dryRun, objects, queued, running, failingCount, activity }) => {
      const sum = (field: "runs" | "errors" | "totalMs"): number => activity.reduce((n, step) => n + step[field], 0);
      const mean = sum("runs") > 0 ? span(sum("totalMs") / sum("runs")) : "-";
      const shown = dryRun ? `${state} (dry run)` : state;
      return [id, name, shown, objects, queued, running, failingCount, sum("runs"), sum("errors"), mean];
    });
  });
  const heading = ["CLUSTER", "CONTROLLER", "STATE", "OBJECTS", "QUEUED", "RUNNING", "FAILING"];
  return table([...heading, "RUNS/10M", "ERRORS/10M", "MEAN"], rows);
}
