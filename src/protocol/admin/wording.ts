import { formatKey, timestamp } from "../../kube/object.ts";
import { formatSelector } from "../../kube/selector.ts";
import type { AuditEntry, NamedToken } from "../access.ts";
import type { PauseRecord } from "../cluster.ts";
import type { Waiting, WriteRecord } from "../reports.ts";
import type { RunLogLine } from "../run.ts";
import { SIMULATED } from "../simulated.ts";
import type { ExplainedKey } from "./views.ts";

// Words that the Worker, the command and the dashboard share. This module must run in all three.

export function auditResult({ status }: AuditEntry): string {
  if (status === undefined) return "unknown";
  return status < 300 ? "done" : `${status < 500 ? "refused" : "failed"} (${status})`;
}

export function formatCoverage({ clusters, ids }: Pick<NamedToken, "clusters" | "ids">): string {
  return [clusters && formatSelector(clusters), ids?.join(",")].filter(Boolean).join(" and ") || "every cluster";
}

/** Who set a pause, until when and why, in brackets. A stored pause may have none of these. */
export function pauseNotes({ by, at, until, reason }: PauseRecord): string {
  const notes = [
    by && at && `by ${by} at ${timestamp(at)}`,
    until && `until ${timestamp(until)}`,
    reason && `reason: ${reason}`,
  ].filter(Boolean);
  return notes.length > 0 ? ` (${notes.join(", ")})` : "";
}

export const UNMAPPED_STACK =
  "These are lines of the bundle. `outrigger source-map` maps them to your source while that version is deployed.";

/** Neither the relay nor storage knows anything of this key, so its name is likely mistyped. */
export function isUnknown(report: ExplainedKey): boolean {
  return !report.exists && report.runs.length === 0 && !report.failure;
}

/** Why a key is failing or slowed, if it is. */
export function errorOf({ lastError, state, failure }: ExplainedKey): string | undefined {
  const looping = state === "slowed" ? "it keeps waking itself, and is being slowed" : undefined;
  return failure?.error ?? lastError ?? looping;
}

/** A key's states, the one that matters most first. `idle` is said only of a key with nothing else to say. */
export function statesOf(report: ExplainedKey): string[] {
  const { state, waiting } = report;
  const failing = errorOf({ ...report, state: "idle" }) !== undefined;
  const health = failing ? ["failing"] : waiting ? ["waiting"] : [];
  return health.length > 0 && (state === "idle" || state === "unknown") ? health : [...health, state];
}

export function formatWaiting({ condition, reason, message }: Waiting): string {
  return `${condition}=False${reason ? ` (${reason})` : ""}${message ? `: ${message}` : ""}`;
}

export function formatLogLine({ level, message, fields }: RunLogLine): string {
  return `${level.padEnd(5)} ${message}${fields ? ` ${fields}` : ""}`;
}

/** A write's verb and what it was sent to. A create with `generateName` has no name if the API server refused it. */
export function formatWrite({
  verb,
  resource,
  subresource,
  namespace,
  name = "(generated name)",
}: WriteRecord): string {
  return `${verb} ${resource}${subresource ? `/${subresource}` : ""} ${formatKey({ namespace, name })}`;
}

export function writeResult({ code }: WriteRecord): string {
  return code === SIMULATED ? "simulated, not validated" : String(code || "no answer");
}

/** What a dry run's write would change, with a line for each field. */
export function changedFields({ fields }: WriteRecord): string[] {
  if (!fields) return [];
  if (fields.length === 0) return ["no change"];
  return fields.map(({ path, before = "(not set)", after = "(removed)" }) => `${path}: ${before} → ${after}`);
}
