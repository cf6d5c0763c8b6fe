import type { ClusterPage, ClusterStatus, ClusterSummary, FleetSummary } from "../../protocol/admin/views.ts";
import { type ControllerRow, controllerRows, totalActivity } from "../../protocol/admin/work.ts";
import { foldPauses, sameScope } from "../../protocol/pauses.ts";
import type { ControllerStatus, Problem } from "../../protocol/reports.ts";

const TROUBLED_KEYS = 5;
const NOUNS = new Map([
  ["missing-crd", "missing CRD"],
  ["forbidden", "missing permission"],
]);

/** Cuts a page of statuses down to what the fleet's page shows. */
export function summarise({ clusters, ...page }: ClusterPage<ClusterStatus>): FleetSummary {
  const rows = clusters.map(({ status, partOf }) => (status ? controllerRows(status, partOf) : []));
  return {
    ...page,
    clusters: clusters.map((cluster, i) => summaryOf(cluster, rows[i] ?? [], page.now)),
    controllers: [...Map.groupBy(rows.flat(), ({ name }) => name)].map(([name, all]) => ({
      name,
      activity: totalActivity(all.map(({ activity }) => activity)),
    })),
  };
}

function summaryOf(cluster: ClusterStatus, rows: ControllerRow[], now: number): ClusterSummary {
  const { id, labels, connection, awaySince, paused, relays, status, stored, behind, partOf } = cluster;
  const isPaused = (controller: string): boolean => paused.some((pause) => sameScope(pause, { controller }));
  const reported = rows.map(({ name, parts, work }) => ({
    name,
    kind: parts[0]?.name === name ? parts[0].kind : undefined,
    state: stateOf(parts),
    paused: parts.every((part) => isPaused(part.name)),
    ...work,
  }));
  const remembered = stored?.controllers.map(({ name, kind, failingCount: failing }) => ({
    name,
    kind,
    state: "unknown",
    paused: isPaused(name),
    objects: failing,
    failing,
    waiting: 0,
    queued: 0,
    running: 0,
  }));
  const troubled = status?.controllers.flatMap((one) => one.troubled) ?? stored?.troubled ?? [];
  return {
    id,
    labels,
    connection,
    awaySince,
    paused: foldPauses(paused, partOf),
    behind,
    answered: status !== undefined,
    now: status?.now ?? now,
    versions: relays.map(({ version }) => version),
    troubles: troublesOf(cluster),
    controllers: remembered ?? reported,
    troubled: troubled
      .slice(0, TROUBLED_KEYS)
      .map((key) => ({ ...key, runs: key.runs.map((run) => ({ ...run, writes: [] })) })),
    activity: totalActivity(rows.map(({ activity }) => activity)),
  };
}

/** A whole is running if any part of it is. Its other parts' problems show among the cluster's troubles. */
function stateOf(parts: ControllerStatus[]): string {
  const { state = "", dryRun } = parts.find((part) => part.state === "running") ?? parts[0] ?? {};
  return state === "running" && dryRun ? "dry run" : state;
}

/** A few words on each thing that holds a cluster back. Its own page has the detail. */
function troublesOf({ status, retired, connection }: ClusterStatus): string[] {
  const controllers = status?.controllers ?? [];
  const problems = new Map(
    controllers.flatMap((one) => one.problems.map((problem): [string, Problem] => [problem.message, problem])),
  );
  const nouns = [
    ...[...problems.values()].map(({ type }) => NOUNS.get(type) ?? "problem"),
    ...retired.map(() => "retired finalizer"),
    ...controllers.flatMap(({ slowedCount }) => (slowedCount > 0 ? "looping controller" : [])),
  ];
  return [
    ...[...Map.groupBy(nouns, (noun) => noun)].map(
      ([noun, { length }]) => `${length} ${noun}${length === 1 ? "" : "s"}`,
    ),
    ...(connection === "connected" && !status ? ["not answering"] : []),
    ...(status?.batchProblem ? ["events not delivered"] : []),
  ];
}
