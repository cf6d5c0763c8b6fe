import { formatKey } from "../../../../kube/object.ts";
import { PLACEMENT_CONTROLLER } from "../../../../placements/protocol/names.ts";
import type { Failure, Why } from "../../../../protocol/admin/views.ts";
import {
  changedFields,
  formatLogLine,
  formatWaiting,
  formatWrite,
  isUnknown,
  UNMAPPED_STACK,
  writeResult,
} from "../../../../protocol/admin/wording.ts";
import { covers, formatPause, sameScope } from "../../../../protocol/pauses.ts";
import type { RunRecord, WriteRecord } from "../../../../protocol/reports.ts";
import type { Key } from "../../../../protocol/run.ts";
import { clusterPath, read } from "../api.ts";
import { countOf, formatClock, formatDate, formatSpan, formatWhen } from "../format.ts";
import { causesOf, KeyStates, nextRun } from "../keys.tsx";
import { Live } from "../live.tsx";
import { Banner, Pill, Section, Tile, toneOf } from "../parts.tsx";
import { Pauses } from "../pauses.tsx";
import { linkTo } from "../place.ts";
import { PlacementInCluster } from "../placements/in-cluster.tsx";
import { PauseButton, ReconcileButton } from "../steering.tsx";

interface KeyProps {
  cluster: string;
  target: Key;
}

export function KeyPage({ cluster, target }: KeyProps) {
  const { controller: kind, namespace, name } = target;
  return (
    <Live
      id={`key ${cluster} ${formatPause(target)}`}
      load={() => read<Why>(clusterPath(cluster, "why"), { kind, namespace, name })}
    >
      {(why) => <KeyDetails cluster={cluster} target={target} why={why} />}
    </Live>
  );
}

function KeyDetails({ cluster, target, why: { keys, now, paused = [], unavailable } }: KeyProps & { why: Why }) {
  const report = keys.find(({ controller }) => controller === target.controller) ?? keys[0];
  if (!report || isUnknown(report)) {
    return (
      <Section title="No such object">
        <p class="empty">
          {`${cluster} knows of no ${report?.kind} ${formatKey(target)}. It does not exist, or the controller's selectors leave it out. `}
          <a href={linkTo({ page: "objects", search: target.name })}>Search for it</a>
        </p>
      </Section>
    );
  }
  const [last] = report.runs;
  const holding = paused.filter((pause) => covers(pause, report));
  return (
    <div>
      <div class="title">
        <h1 class="mono">{formatKey(report)}</h1>
        <KeyStates report={report} />
        <span class="actions">
          <ReconcileButton cluster={cluster} target={report} />
          <PauseButton paused={holding.some((pause) => sameScope(pause, report))} clusters={[cluster]} scope={report} />
        </span>
      </div>
      {report.controller === PLACEMENT_CONTROLLER && <PlacementInCluster assignment={report.name} cluster={cluster} />}
      <dl class="tiles">
        <Tile label="Kind" value={report.kind} note={`run by ${report.controller}`} />
        <Tile
          label="Last outcome"
          value={last?.outcome ?? "–"}
          note={last?.attempt && `attempt ${last.attempt}`}
          tone={toneOf(last?.outcome ?? "") === "bad" ? "bad" : ""}
        />
        <Tile
          label="Last run"
          value={last ? formatWhen(last.startedAt, now) : "–"}
          note={last && `took ${formatSpan(last.durationMs)}`}
        />
        <Tile
          label="Next run"
          value={nextRun(report, now)}
          note={report.dueAt && `timer at ${formatClock(report.dueAt)}`}
        />
      </dl>
      <div>
        {unavailable && <Banner tone="bad">{`Only its stored failure is known: ${unavailable}.`}</Banner>}
        {!report.exists && (
          <Banner tone="warn">The relay sees no such object: it is gone, or outside the controller's selectors.</Banner>
        )}
        {report.waiting && <Banner tone="warn">{`It is waiting: ${formatWaiting(report.waiting)}`}</Banner>}
      </div>
      {report.failure && <LastFailure {...report.failure} />}
      <Pauses clusters={[{ id: cluster, paused: holding }]} />
      <Section title="Timeline" note="newest first">
        {!last && <p class="empty">The relay remembers no run of this key.</p>}
        <ol class="timeline">
          {report.runs.map((run, i) => (
            <RunItem key={run.run} run={run} above={report.runs[i - 1]} now={now} />
          ))}
        </ol>
      </Section>
    </div>
  );
}

function LastFailure({ error, at, since, stack, mapped, source, logs, logsDropped }: Failure) {
  return (
    <Section title="Last failure" note={`at ${formatDate(at)}; failing since ${formatDate(since)}`}>
      <div class="evidence">
        <pre class="bad">{error}</pre>
        {source && <h3 class="mono">{source.place}</h3>}
        {source && <pre class="bad">{source.text}</pre>}
        {stack && <h3>Stack</h3>}
        {stack && <pre>{stack}</pre>}
        {stack && !mapped && <small>{UNMAPPED_STACK}</small>}
        <h3>Log of that run</h3>
        {logsDropped ? <small>{`${countOf(logsDropped, "earlier line")} not kept`}</small> : null}
        <pre>
          {logs.map((line) => `${formatClock(line.at)} ${formatLogLine(line)}`).join("\n") || "It logged nothing."}
        </pre>
      </div>
    </Section>
  );
}

function RunItem({ run, above, now }: { run: RunRecord; above: RunRecord | undefined; now: number }) {
  const repeated = run.error !== undefined && run.error === above?.error;
  const unlisted = run.writeCount - run.writes.length;
  const facts = [
    formatSpan(run.durationMs),
    (run.attempt ?? 1) > 1 && `attempt ${run.attempt}`,
    run.requeueAfterMs !== undefined && `again after ${formatSpan(run.requeueAfterMs)}`,
    repeated && "same error",
    run.writeCount === 0 && "no writes",
    unlisted > 0 && countOf(unlisted, "more write"),
  ];
  return (
    <li class={toneOf(run.outcome)}>
      <span class="when">
        {formatClock(run.startedAt)}
        <small>{formatWhen(run.startedAt, now)}</small>
      </span>
      <div>
        <p class="chips">
          <Pill text={run.outcome} />
          {run.dryRun && <Pill text="dry run" />}
          <span>{causesOf(run)}</span>
          <span class="muted">{facts.filter(Boolean).join(" · ")}</span>
        </p>
        {run.error !== undefined && !repeated && <pre class="bad">{run.error}</pre>}
        {run.writes.map((write) => (
          <Write write={write} dryRun={run.dryRun === true} />
        ))}
      </div>
    </li>
  );
}

function Write({ write, dryRun }: { write: WriteRecord; dryRun: boolean }) {
  const { code } = write;
  const changes = changedFields(write);
  return (
    <div class="write mono">
      <span class={`figure ${code >= 200 && code < 300 ? "good" : "bad"}`}>{writeResult(write)}</span>
      {` ${dryRun ? "would " : ""}${formatWrite(write)}`}
      {changes.length > 0 && <pre class="info">{changes.join("\n")}</pre>}
    </div>
  );
}
