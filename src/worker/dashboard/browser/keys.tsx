import { formatKey } from "../../../kube/object.ts";
import { errorOf, formatWaiting, statesOf } from "../../../protocol/admin/wording.ts";
import type { KeyReport, RunRecord } from "../../../protocol/reports.ts";
import type { Key } from "../../../protocol/run.ts";
import { formatCount, formatWhen } from "./format.ts";
import { useFrame } from "./frame.ts";
import { Pill, Section, Table } from "./parts.tsx";
import { linkTo } from "./place.ts";
import { ReconcileButton } from "./steering.tsx";

export interface KeyRow {
  cluster: string;
  report: KeyReport;
  /** The clock that the report's times are by. */
  now: number;
}

export function KeyLink({ cluster, target: { controller, namespace, name } }: { cluster: string; target: Key }) {
  return (
    <a class="mono" href={linkTo({ cluster, controller, namespace, name })}>
      {formatKey({ namespace, name })}
    </a>
  );
}

export function KeyStates({ report }: { report: KeyReport }) {
  return (
    <span class="chips">
      {statesOf(report).map((state) => (
        <Pill key={state} text={state} />
      ))}
    </span>
  );
}

export function causesOf({ causes }: RunRecord): string {
  const texts = causes.map((cause) => (cause.kind ? `${cause.type} of ${cause.kind} ${cause.name ?? ""}` : cause.type));
  return [...new Set(texts)].join(", ");
}

export function nextRun({ state, dueAt }: KeyReport, now: number): string {
  if (state === "paused") return "once resumed";
  if (state === "unknown") return "–";
  if (state === "running" || state === "queued") return "now";
  return dueAt === undefined ? "on a change" : formatWhen(Math.max(dueAt, now), now);
}

const TITLES = { failing: "Failing keys", waiting: "Waiting objects" };

interface SomeKeysProps {
  show: keyof typeof TITLES;
  cluster?: string;
  rows: readonly KeyRow[];
  count: number;
  most: number;
}

/** The first few failing or waiting keys, with a link to the page that lists them all. */
export function SomeKeys({ show, cluster, rows, count, most }: SomeKeysProps) {
  const { filter } = useFrame().place;
  if (rows.length === 0) return null;
  const all = `See all ${formatCount(Math.max(count, rows.length))}`;
  return (
    <Section title={TITLES[show]} note={<a href={linkTo({ page: "objects", cluster, show, filter })}>{all}</a>}>
      <KeyTable rows={rows.slice(0, most)} />
    </Section>
  );
}

export function KeyTable({ rows }: { rows: readonly KeyRow[] }) {
  return (
    <Table
      rows={rows}
      keyOf={({ cluster, report }) => `${cluster} ${report.controller} ${formatKey(report)}`}
      columns={[
        {
          title: "Object",
          style: "lead",
          cell: ({ cluster, report }) => <KeyLink cluster={cluster} target={report} />,
          note: ({ cluster, report }) => `${report.controller} in ${cluster}`,
        },
        { title: "State", style: "status", cell: ({ report }) => <KeyStates report={report} /> },
        {
          title: "Why",
          style: "wide",
          cell: ({ report }) => (
            <span class="clamp">{errorOf(report) ?? (report.waiting && formatWaiting(report.waiting))}</span>
          ),
        },
        { title: "Next run", style: "number", cell: ({ report, now }) => nextRun(report, now) },
        {
          title: "Actions",
          style: "actions",
          cell: ({ cluster, report }) => <ReconcileButton cluster={cluster} target={report} />,
        },
      ]}
    />
  );
}
