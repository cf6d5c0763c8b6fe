import type { ByName } from "./measure.ts";
import { FIGURES } from "./options.ts";
import { figure, type Summary, withSpread } from "./stats.ts";

export interface Row {
  figure: string;
  /** Absent where the row only informs. */
  target?: string;
  measured: string;
  /** The number that was held to the target. */
  value?: number;
  /** Absent without a target, or where a peer was skipped. */
  met?: boolean;
}

export interface Series {
  title: string;
  better: "higher" | "lower";
  values: ByName<Summary>;
}

export interface Outcome {
  rows: Row[];
  /** For the chart. */
  series?: Series;
  /** Tables that explain the rows, each with its headings first. */
  tables?: { title: string; cells: string[][] }[];
  /** Every round as it was measured. */
  rounds?: unknown;
  error?: string;
}

export interface Results {
  date: string;
  command: string;
  machine: string;
  /** The one-minute load average before anything was started. */
  loadAverage: number;
  versions: Record<string, string>;
  /** Peers that did not run, and why. */
  skipped: Record<string, string>;
  figures: Record<string, Outcome>;
}

/** In the order of the table, whichever ran first. */
export function inOrder(figures: Results["figures"]): Results["figures"] {
  return Object.fromEntries(FIGURES.flatMap((name) => (figures[name] ? [[name, figures[name]] as const] : [])));
}

export type Bound = { atLeast: number } | { atMost: number };

export function judge(value: number, bound: Bound): Pick<Row, "value" | "met"> {
  return { value, met: "atLeast" in bound ? value >= bound.atLeast : value <= bound.atMost };
}

/** Holds the median of some rounds to a bound, if there is one. */
export function atMostRow(name: string, rounds: Summary, unit: string, atMost: number | undefined): Row {
  const row = { figure: name, measured: withSpread(rounds, unit) };
  if (atMost === undefined) return row;
  return { ...row, target: `≤ ${figure(atMost)}${unit}`, ...judge(rounds.median, { atMost }) };
}

/** Holds the ratio of two medians to a bound. */
export function ratioRow(
  name: string,
  [ours, theirs]: [Summary | undefined, Summary | undefined],
  unit: string,
  against: string,
  bound?: Bound,
): Row {
  const target = bound && ("atLeast" in bound ? `≥ ${bound.atLeast}×` : `≤ ${bound.atMost}×`);
  const row = { figure: `${name}, against ${against}`, target };
  if (!ours || !theirs) return { ...row, measured: `${ours ? `${withSpread(ours, unit)}; ` : ""}comparison skipped` };
  const value = ours.median / theirs.median;
  const measured = `${figure(value)}×: ${withSpread(ours, unit)} against ${withSpread(theirs, unit)}`;
  return { ...row, measured, value, ...(bound && judge(value, bound)) };
}

export function rowCells(results: Pick<Results, "figures">): string[][] {
  const verdict = ({ met, target }: Row): string =>
    met === undefined ? (target ? "not judged" : "") : met ? "yes" : "no";
  const cells = Object.entries(results.figures).flatMap(([name, { rows, error }]) =>
    error
      ? [[name, "", `failed: ${error.split("\n")[0]}`, "no"]]
      : rows.map((row) => [row.figure, row.target ?? "", row.measured, verdict(row)]),
  );
  return [["Figure", "Target", "Measured", "Met"], ...cells];
}

/** Aligned, so that it reads in a terminal too. */
export function markdownTable([head = [], ...body]: string[][]): string {
  const widths = head.map((_, i) => Math.max(3, ...[head, ...body].map((cells) => cells[i]?.length ?? 0)));
  const line = (cells: string[]): string =>
    `| ${widths.map((width, i) => (cells[i] ?? "").padEnd(width)).join(" | ")} |`;
  return [head, widths.map((width) => "-".repeat(width)), ...body].map(line).join("\n");
}
