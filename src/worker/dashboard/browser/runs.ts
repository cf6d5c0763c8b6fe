import type { ControllerStatus, KeyReport, RunRecord } from "../../../protocol/reports.ts";
import type { Key } from "../../../protocol/run.ts";
import type { ClusterStatus } from "../../admin/views.ts";
import { type Child, type Element, h } from "./dom.ts";
import { countOf, formatSpan, formatWhen, linkTo, objectName, sumOf } from "./format.ts";
import { pill, section, steerButton, table } from "./parts.ts";
import type { App } from "./types.ts";

export function controllersOf(cluster: ClusterStatus): ControllerStatus[] {
  return cluster.status?.controllers ?? [];
}

export function keyLink(cluster: string, key: Key): Element {
  return h("a", { class: "mono", href: linkTo({ ...key, cluster }) }, objectName(key));
}

export function causesOf({ causes }: RunRecord): string {
  const texts = causes.map((cause) => (cause.kind ? `${cause.type} of ${cause.kind} ${cause.name ?? ""}` : cause.type));
  return [...new Set(texts)].join(", ");
}

export function nextRun({ state, dueAt }: KeyReport, now: number): string {
  if (state === "paused") return "once resumed";
  if (state === "running" || state === "queued") return "now";
  return dueAt === undefined ? "on a change" : formatWhen(Math.max(dueAt, now), now);
}

/** The keys that fail or loop, or nothing if there are none. Their order is stable, so no button moves under a click. */
export function failingKeys(app: App, clusters: ClusterStatus[], limit: number): Child {
  const rows = clusters.flatMap((cluster) =>
    controllersOf(cluster).flatMap(({ troubled }) =>
      troubled.map((key) => {
        const id = [cluster.id, key.controller, objectName(key)].join(" ");
        return { id, key, cluster: cluster.id, last: key.runs[0], now: cluster.status?.now ?? 0 };
      }),
    ),
  );
  if (rows.length === 0) return false;
  const shown = rows.sort((a, b) => a.id.localeCompare(b.id)).slice(0, limit);
  const total = sumOf(clusters.flatMap(controllersOf), (one) => Math.max(one.failingCount, one.troubled.length));
  return section(
    "Failing keys",
    total > shown.length && `${shown.length} of ${countOf(total, "key")}`,
    table(shown, ({ id }) => id, [
      {
        title: "Object",
        style: "lead",
        cell: ({ key, cluster }) => [keyLink(cluster, key), h("small", {}, `${key.controller} in ${cluster}`)],
      },
      {
        title: "Outcome",
        style: "status",
        cell: ({ key, last }) => pill(["slowed", "paused"].includes(key.state) || !last ? key.state : last.outcome),
      },
      {
        title: "Error",
        style: "wide",
        cell: ({ last }) => h("span", { class: "clamp" }, last?.error ?? "It keeps waking itself, so it is slowed."),
      },
      { title: "Attempt", style: "number", cell: ({ last }) => last?.attempt ?? "–" },
      { title: "Next run", style: "number", cell: ({ key, now }) => nextRun(key, now) },
      { title: "Actions", style: "actions", cell: ({ cluster, key }) => steerButton(app, "reconcile", cluster, key) },
    ]),
  );
}

export function recentRuns({ id, status }: ClusterStatus): Child {
  if (!status?.recent.length) return false;
  return section(
    "Recent runs",
    "",
    table(status.recent.slice(0, 10), ({ run }) => run, [
      { title: "Object", style: "lead", cell: (run) => keyLink(id, run) },
      { title: "Outcome", style: "status", cell: (run) => pill(run.outcome) },
      { title: "Cause", style: "wide", cell: (run) => h("span", { class: "muted clamp" }, causesOf(run)) },
      { title: "Controller", cell: (run) => run.controller },
      { title: "Writes", style: "number", cell: (run) => run.writeCount },
      { title: "Took", style: "number", cell: (run) => formatSpan(run.durationMs) },
      { title: "Started", style: "number", cell: (run) => formatWhen(run.startedAt, status.now) },
    ]),
  );
}
