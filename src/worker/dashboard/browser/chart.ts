import type { ControllerStatus } from "../../../protocol/reports.ts";
import { type Element, h } from "./dom.ts";
import { countOf, formatCount, formatSpan, sumOf } from "./format.ts";
import type { Column } from "./parts.ts";

/** Steps of ten seconds, oldest first. */
export type Activity = ControllerStatus["activity"];

/** Adds steps up by their distance from the newest, as the clocks of two clusters may differ. */
export function activityOf(controllers: readonly ControllerStatus[]): Activity {
  return Array.from({ length: 60 }, (_, at) => {
    const steps = controllers.flatMap(({ activity }) => activity.at(at - 60) ?? []);
    const total = (field: "runs" | "errors" | "totalMs"): number => sumOf(steps, (step) => step[field]);
    return { at, runs: total("runs"), errors: total("errors"), totalMs: total("totalMs") };
  });
}

/** The runs of the last minute that is over, since the newest step is still filling. */
export function runsPerMinute(activity: Activity): number {
  return sumOf(activity.slice(-7, -1), ({ runs }) => runs);
}

export function meanLatency(activity: Activity): string {
  const runs = sumOf(activity, (step) => step.runs);
  return runs === 0 ? "–" : formatSpan(sumOf(activity, ({ totalMs }) => totalMs) / runs);
}

export function chart(description: string, value: string, paths: Record<string, string>): Element {
  const drawn = Object.entries({ axis: "M0 27.5H180", ...paths }).map(([name, d]) => h("path", { class: name, d }));
  return h(
    "span",
    { class: "chart", title: description },
    h("svg", { viewBox: "0 0 180 28", preserveAspectRatio: "none", role: "img", "aria-label": description }, drawn),
    h("span", {}, value),
  );
}

/** A bar for each step, of which the failed share is red. */
export function rateChart(activity: Activity): Element {
  const most = Math.max(1, ...activity.map(({ runs }) => runs));
  const bars = (field: "runs" | "errors"): string =>
    activity.map((step, i) => (step[field] ? `M${i * 3} 27h2v${-1 - (25 * step[field]) / most}h-2z` : "")).join("");
  const total = (field: "runs" | "errors"): number => sumOf(activity, (step) => step[field]);
  const description = `${countOf(total("runs"), "run")} in ten minutes, ${formatCount(total("errors"))} failed`;
  return chart(description, formatCount(runsPerMinute(activity)), { runs: bars("runs"), errors: bars("errors") });
}

/** The mean duration of each step's runs. The line breaks where there were none. */
export function latencyChart(activity: Activity): Element {
  const means = activity.map(({ runs, totalMs }) => (runs === 0 ? undefined : totalMs / runs));
  const most = Math.max(1, ...means.map((mean) => mean ?? 0));
  const line = means.map((mean, i) => {
    if (mean === undefined) return "";
    return `${means[i - 1] === undefined ? "M" : "L"}${i * 3 + 1} ${26 - (24 * mean) / most}h0`;
  });
  const latency = meanLatency(activity);
  const description = line.some(Boolean) ? `mean ${latency}, and ${formatSpan(most)} at its worst` : "no runs";
  return chart(description, latency, { latency: line.join("") });
}

export function chartColumns<Row>(controllersOf: (row: Row) => readonly ControllerStatus[]): Column<Row>[] {
  const column = (title: string, draw: (activity: Activity) => Element): Column<Row> => ({
    title,
    style: "trend",
    cell: (row) => controllersOf(row).length > 0 && draw(activityOf(controllersOf(row))),
  });
  return [column("Runs / min", rateChart), column("Latency", latencyChart)];
}
