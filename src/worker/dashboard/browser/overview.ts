import type { ControllerStatus } from "../../../protocol/reports.ts";
import type { ClusterStatus, FleetStatus } from "../../admin/views.ts";
import { activityOf, chartColumns, meanLatency, runsPerMinute } from "./chart.ts";
import { type Child, type Element, h } from "./dom.ts";
import { countOf, formatCount, linkTo, sumOf } from "./format.ts";
import { banner, type Column, figure, labelChips, pill, section, table, tile } from "./parts.ts";
import { controllersOf, failingKeys } from "./runs.ts";
import type { App } from "./types.ts";

export function overviewPage(app: App, { clusters, unreadable }: FleetStatus): Child {
  const total = clusters.length + unreadable.length;
  const heading = h("h1", { class: "unseen" }, "Fleet");
  if (total === 0) {
    const how = h("p", { class: "empty" }, "Enrol one with ", h("code", {}, "outrigger cluster add <id>"), ".");
    return [heading, section("No clusters yet", "", how)];
  }
  const connected = clusters.filter(({ connection }) => connection === "connected").length;
  const note = connected === total ? "all connected" : `${total - connected} not connected`;
  return [
    heading,
    h(
      "dl",
      { class: "tiles" },
      tile("Clusters", `${connected} / ${total}`, note, connected === total ? "" : "warn"),
      workTiles(clusters.flatMap(controllersOf)),
    ),
    h(
      "div",
      {},
      unreadable.map(({ id, error }) => banner("bad", `Cluster ${id} cannot be read: ${error}`)),
    ),
    failingKeys(app, clusters, 10),
    clusterTable(clusters),
    fleetControllers(clusters),
  ];
}

export function workTiles(controllers: ControllerStatus[]): Element[] {
  const total = (field: "failingCount" | "objects" | "queued" | "running"): number =>
    sumOf(controllers, (one) => one[field]);
  const failing = total("failingCount");
  const activity = activityOf(controllers);
  return [
    tile("Failing keys", formatCount(failing), `of ${countOf(total("objects"), "object")}`, failing ? "bad" : ""),
    tile("Queued", formatCount(total("queued")), `${formatCount(total("running"))} running`),
    tile("Runs / min", formatCount(runsPerMinute(activity)), `mean latency ${meanLatency(activity)}`),
  ];
}

export function workColumns<Row>(controllers: (row: Row) => readonly ControllerStatus[]): Column<Row>[] {
  const count = (title: string, field: "objects" | "queued" | "failingCount"): Column<Row> => ({
    title,
    style: "number",
    cell: (row) =>
      controllers(row).length > 0 &&
      figure(
        sumOf(controllers(row), (one) => one[field]),
        field === "failingCount" ? "bad" : "",
      ),
  });
  return [
    count("Objects", "objects"),
    count("Queued", "queued"),
    count("Failing", "failingCount"),
    ...chartColumns(controllers),
  ];
}

/** A few words on each thing that holds a cluster back. Its own page has the detail. */
export function troubles(cluster: ClusterStatus): string[] {
  const problems = controllersOf(cluster).flatMap((controller) => controller.problems);
  const distinct = [...new Map(problems.map(({ message, type }) => [message, type])).values()];
  const nouns = new Map([
    ["missing-crd", "missing CRD"],
    ["forbidden", "missing permission"],
  ]);
  const byNoun = Map.groupBy(distinct, (type) => nouns.get(type) ?? "problem");
  const { status, paused, retired, connection } = cluster;
  return [
    ...[...byNoun].map(([noun, same]) => countOf(same.length, noun)),
    connection === "connected" && !status && "not answering",
    status?.webhookProblem && "events not delivered",
    retired.length > 0 && countOf(retired.length, "retired finalizer"),
    paused.length > 0 && (paused.some(({ controller }) => !controller) ? "paused" : countOf(paused.length, "pause")),
  ].filter((text): text is string => !!text);
}

export function clusterTable(clusters: ClusterStatus[]): Element {
  const need = (cluster: ClusterStatus): number =>
    ["away", "silent"].includes(cluster.connection) ? 2 : Math.sign(troubles(cluster).length);
  const relays = ({ relays: all }: ClusterStatus): string => {
    const versions = [...new Set(all.map(({ version }) => version))].join(", ");
    return all.length === 0 ? "–" : `${versions}${all.length > 1 ? ` × ${all.length}` : ""}`;
  };
  return section(
    "Clusters",
    "charts show ten minutes",
    table(
      clusters.toSorted((a, b) => need(b) - need(a)),
      ({ id }) => id,
      [
        {
          title: "Cluster",
          style: "lead",
          cell: ({ id, labels }) => [h("a", { href: linkTo({ cluster: id }) }, id), labelChips(labels)],
        },
        {
          title: "State",
          style: "wide",
          cell: (cluster) =>
            h(
              "span",
              { class: "chips" },
              pill(cluster.connection),
              troubles(cluster).map((text) => pill("waiting", text)),
            ),
        },
        { title: "Relay", cell: (cluster) => h("span", { class: "mono" }, relays(cluster)) },
        ...workColumns(controllersOf),
      ],
    ),
  );
}

export function fleetControllers(clusters: ClusterStatus[]): Child {
  const rows = [...Map.groupBy(clusters.flatMap(controllersOf), ({ name }) => name)];
  if (rows.length === 0) return false;
  const states = (same: ControllerStatus[]): Element[] =>
    [...Map.groupBy(same, ({ state, dryRun }) => (state === "running" && dryRun ? "dry run" : state))].map(
      ([state, { length }]) => pill(state, `${state} in ${length}`),
    );
  return section(
    "Controllers",
    "across the connected clusters",
    table(
      rows.sort(([a], [b]) => a.localeCompare(b)),
      ([name]) => name,
      [
        { title: "Controller", style: "lead", cell: ([name, same]) => [name, h("small", {}, same[0]?.kind)] },
        { title: "State", style: "wide", cell: ([, same]) => h("span", { class: "chips" }, states(same)) },
        ...workColumns<(typeof rows)[number]>(([, same]) => same),
      ],
    ),
  );
}
