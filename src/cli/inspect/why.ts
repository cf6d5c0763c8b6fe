import type { Command } from "commander";
import { formatKey, type ObjectKey, timestamp } from "../../kube/object.ts";
import type { ExplainedKey, Failure, Why } from "../../protocol/admin/views.ts";
import {
  changedFields,
  formatLogLine,
  formatWaiting,
  formatWrite,
  isUnknown,
  pauseNotes,
  statesOf,
  UNMAPPED_STACK,
  writeResult,
} from "../../protocol/admin/wording.ts";
import { covers, formatPause } from "../../protocol/pauses.ts";
import type { RunRecord } from "../../protocol/reports.ts";
import type { Cause } from "../../protocol/run.ts";
import { adminClient, adminCommand, type CommonFlags, v1 } from "../admin/client.ts";
import { objectKey } from "../arguments.ts";
import { count, show, span, TROUBLE } from "../output.ts";

export function whyCommand(): Command {
  return adminCommand("why", "show an object's last failure, with its stack and log, and its recent runs")
    .argument("<cluster>")
    .argument("<kind>", "a kind, its plural, or a controller's name")
    .argument("<namespace/name>", "only the name, if the kind has no namespace", objectKey)
    .addHelpText("after", "\nExits with 2 if the last run failed, and with 1 if nothing is known of the object.")
    .action(async (id: string, kind: string, key: ObjectKey, flags: CommonFlags) => {
      const why = await adminClient(flags).call(v1.clusters[":id"].why.$get, {
        param: { id },
        query: { kind, ...key },
      });
      if (why.keys.every(isUnknown)) {
        const cause = "it does not exist, the controller's selectors leave it out, or the controller is waiting";
        throw new Error(
          `${id} knows of no ${why.keys[0]?.kind} ${formatKey(key)}: ${cause} (see \`outrigger status ${id}\`)`,
        );
      }
      show(flags, why, () => why.keys.flatMap((report) => ["", ...keyLines(report, why)]).slice(1));
      if (why.keys.some((report) => statesOf(report).includes("failing"))) process.exitCode = TROUBLE;
    });
}

function keyLines(report: ExplainedKey, { now, paused = [], unavailable }: Why): string[] {
  const { kind, controller, exists, state, dueAt, runs, waiting, failure } = report;
  const due =
    dueAt === undefined ? "when something changes" : `in ${span(dueAt - now)}, at ${new Date(dueAt).toISOString()}`;
  const next = state === "paused" ? "once it is resumed" : state === "queued" ? "as soon as there is room" : due;
  return [
    `${kind} ${formatKey(report)}${exists ? "" : " (gone, or no longer selected)"}, controller ${controller}: ${statesOf(report).join(", ")}`,
    unavailable ? `Only its stored failure is known: ${unavailable}.` : `Next run: ${next}`,
    ...paused
      .filter((pause) => covers(pause, report))
      .map((pause) => `Paused: ${formatPause(pause)}${pauseNotes(pause)}`),
    ...(waiting ? [`Waiting: ${formatWaiting(waiting)}`] : []),
    ...(failure ? ["", ...failureLines(failure)] : []),
    "",
    ...(runs.length > 0 ? runs.flatMap((run) => runLines(run, now)) : ["The relay remembers no run of it."]),
  ];
}

function failureLines({ at, since, error, stack, mapped, source, logs, logsDropped }: Failure): string[] {
  // A stack begins with the error's message, which may have several lines and is shown already.
  const frames = stack?.split("\n").filter((line) => /^ +at /.test(line)) ?? [];
  return [
    `Last failure, at ${timestamp(at)}; failing since ${timestamp(since)}`,
    `  ${error}`,
    ...(source ? [`  ${source.place}: ${source.text}`] : []),
    ...frames,
    ...(frames.length > 0 && !mapped ? [`  ${UNMAPPED_STACK}`] : []),
    logs.length > 0 ? "Log of that run:" : "That run logged nothing.",
    ...(logsDropped ? [`  (${count(logsDropped, "earlier line")} not kept)`] : []),
    ...logs.map((line) => `  ${new Date(line.at).toISOString()} ${formatLogLine(line)}`),
  ];
}

function runLines(run: RunRecord, now: number): string[] {
  const { startedAt, outcome, durationMs, attempt = 1, requeueAfterMs, dryRun, error, writes, writeCount } = run;
  const parts = [
    `${outcome} in ${span(durationMs)}`,
    dryRun && "dry run",
    attempt > 1 && `attempt ${attempt}`,
    writeCount === 0 && "no writes",
    requeueAfterMs !== undefined && `due again after ${span(requeueAfterMs)}`,
  ];
  return [
    `${new Date(startedAt).toISOString()} (${span(now - startedAt)} ago)  ${parts.filter(Boolean).join(", ")}`,
    `  cause: ${run.causes.map(formatCause).join(", ")}`,
    ...writes.flatMap((write) => [
      `  ${dryRun ? "would" : "write"}: ${formatWrite(write)} (${writeResult(write)})`,
      ...changedFields(write).map((line) => `         ${line}`),
    ]),
    ...(writeCount > writes.length ? [`         and ${count(writeCount - writes.length, "more write")}`] : []),
    ...(error === undefined ? [] : [`  error: ${error}`]),
  ];
}

function formatCause({ type, kind, namespace, name }: Cause): string {
  return name === undefined ? type : `${type} of ${kind} ${formatKey({ namespace, name })}`;
}
