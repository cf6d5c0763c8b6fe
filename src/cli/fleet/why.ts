import type { Command } from "commander";
import { formatKey, type ObjectKey } from "../../kube/object.ts";
import type { KeyReport, RunRecord, WriteRecord } from "../../protocol/reports.ts";
import type { Cause } from "../../protocol/run.ts";
import type { Why } from "../../worker/admin/views.ts";
import { adminClient, adminCommand, type CommonFlags, clusterPath } from "./admin-client.ts";
import { objectKey } from "./arguments.ts";
import { count, show, span, TROUBLE } from "./output.ts";

export function whyCommand(): Command {
  return adminCommand("why", "show an object's recent runs: cause, duration, writes, outcome, and the next one due")
    .argument("<cluster>")
    .argument("<kind>", "a kind, its plural, or a controller's name")
    .argument("<namespace/name>", "only the name, if the kind has no namespace", objectKey)
    .addHelpText("after", "\nExits with 2 if the last run failed, and with 1 if nothing is known of the object.")
    .action(async (id: string, kind: string, key: ObjectKey, flags: CommonFlags) => {
      const query = new URLSearchParams({ kind, namespace: key.namespace ?? "", name: key.name });
      const why = await adminClient(flags).request<Why>("GET", `${clusterPath(id, "why")}?${query}`);
      if (why.keys.every(({ exists, runs }) => !exists && runs.length === 0)) {
        const cause = "it does not exist, the controller's selectors leave it out, or the controller is waiting";
        throw new Error(
          `${id} knows of no ${why.keys[0]?.kind} ${formatKey(key)}: ${cause} (see \`outrigger status ${id}\`)`,
        );
      }
      show(flags, why, () => why.keys.flatMap((report) => ["", ...keyLines(report, why.now)]).slice(1));
      if (why.keys.some(({ runs: [last] }) => last?.outcome === "error" || last?.outcome === "terminal"))
        process.exitCode = TROUBLE;
    });
}

function keyLines(report: KeyReport, now: number): string[] {
  const { kind, controller, exists, state, dueAt, runs } = report;
  const due =
    dueAt === undefined ? "when something changes" : `in ${span(dueAt - now)}, at ${new Date(dueAt).toISOString()}`;
  const next = state === "paused" ? "once it is resumed" : state === "queued" ? "as soon as there is room" : due;
  return [
    `${kind} ${formatKey(report)}${exists ? "" : " (gone, or no longer selected)"}, controller ${controller}: ${state}`,
    `Next run: ${next}`,
    "",
    ...(runs.length > 0 ? runs.flatMap((run) => runLines(run, now)) : ["The relay remembers no run of it."]),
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
      `  ${dryRun ? "would" : "write"}: ${formatWrite(write)}`,
      ...(write.change === undefined ? [] : [`         ${write.change}`]),
    ]),
    ...(writeCount > writes.length ? [`         and ${count(writeCount - writes.length, "more write")}`] : []),
    ...(error === undefined ? [] : [`  error: ${error}`]),
  ];
}

function formatCause({ type, kind, namespace, name }: Cause): string {
  return name === undefined ? type : `${type} of ${kind} ${formatKey({ namespace, name })}`;
}

function formatWrite({ verb, resource, subresource, namespace, name = "(generated name)", code }: WriteRecord): string {
  const result = code === 0 ? "no answer" : code;
  return `${verb} ${resource}${subresource ? `/${subresource}` : ""} ${formatKey({ namespace, name })} (${result})`;
}
