import { type Activity, totalActivity, totalWork, type Work } from "../../../protocol/admin/work.ts";
import { countOf, formatCount, formatSpan, sumOf } from "./format.ts";
import { type Column, Figure, Tile, type Tone } from "./parts.tsx";

// The counts and charts that a fleet, a cluster and a controller all have.

export interface Load {
  work: readonly Work[];
  activity: Activity;
}

const sum = (values: readonly number[]): number => sumOf(values, (value) => value);

/** The runs of the last minute that is over, since the newest step is still filling. */
function runsPerMinute({ runs }: Activity): number {
  return sum(runs.slice(-7, -1));
}

function meanLatency({ runs, totalMs }: Activity): string {
  return sum(runs) === 0 ? "–" : formatSpan(sum(totalMs) / sum(runs));
}

function Chart({ description, value, paths }: { description: string; value: string; paths: Record<string, string> }) {
  return (
    <span class="chart" title={description}>
      <svg viewBox="0 0 180 28" preserveAspectRatio="none" role="img" aria-label={description}>
        {Object.entries({ axis: "M0 27.5H180", ...paths }).map(([name, d]) => (
          <path key={name} class={name} d={d} />
        ))}
      </svg>
      <span>{value}</span>
    </span>
  );
}

/** A bar for each step, of which the failed share is red. */
function RateChart({ activity }: { activity: Activity }) {
  const { runs, errors } = activity;
  const most = Math.max(1, ...runs);
  const bars = (counts: number[]): string =>
    counts.map((count, i) => (count ? `M${i * 3} 27h2v${-1 - (25 * count) / most}h-2z` : "")).join("");
  return (
    <Chart
      description={`${countOf(sum(runs), "run")} in ten minutes, ${formatCount(sum(errors))} failed`}
      value={formatCount(runsPerMinute(activity))}
      paths={{ runs: bars(runs), errors: bars(errors) }}
    />
  );
}

/** The mean duration of each step's runs. The line breaks where there were none. */
function LatencyChart({ activity }: { activity: Activity }) {
  const means = activity.runs.map((runs, i) => (runs === 0 ? undefined : (activity.totalMs[i] ?? 0) / runs));
  const most = Math.max(1, ...means.map((mean) => mean ?? 0));
  const line = means.map((mean, i) =>
    mean === undefined ? "" : `${means[i - 1] === undefined ? "M" : "L"}${i * 3 + 1} ${26 - (24 * mean) / most}h0`,
  );
  const latency = meanLatency(activity);
  const description = line.some(Boolean) ? `mean ${latency}, and ${formatSpan(most)} at its worst` : "no runs";
  return <Chart description={description} value={latency} paths={{ latency: line.join("") }} />;
}

export function WorkTiles({ loads }: { loads: readonly Load[] }) {
  const { objects, failing, waiting, queued, running } = totalWork(loads.flatMap((load) => load.work));
  const activity = totalActivity(loads.map((load) => load.activity));
  return (
    <>
      <Tile
        label="Failing"
        value={formatCount(failing)}
        note={`of ${countOf(objects, "object")}`}
        tone={failing ? "bad" : ""}
      />
      <Tile label="Waiting" value={formatCount(waiting)} note="not ready or available" tone={waiting ? "warn" : ""} />
      <Tile label="Queued" value={formatCount(queued)} note={`${formatCount(running)} running`} />
      <Tile
        label="Runs / min"
        value={formatCount(runsPerMinute(activity))}
        note={`mean latency ${meanLatency(activity)}`}
      />
    </>
  );
}

export function workColumns<Row extends Load>(): Column<Row>[] {
  const count = (title: string, field: keyof Work, tone?: Tone): Column<Row> => ({
    title,
    style: "number",
    cell: ({ work }) => work.length > 0 && <Figure count={sumOf(work, (one) => one[field])} tone={tone} />,
  });
  return [
    count("Objects", "objects"),
    count("Failing", "failing", "bad"),
    count("Waiting", "waiting", "warn"),
    count("Queued", "queued"),
    {
      title: "Runs / min",
      style: "trend",
      cell: (row) => row.work.length > 0 && <RateChart activity={row.activity} />,
    },
    {
      title: "Latency",
      style: "trend",
      cell: (row) => row.work.length > 0 && <LatencyChart activity={row.activity} />,
    },
  ];
}
