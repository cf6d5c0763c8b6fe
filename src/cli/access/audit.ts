import type { Command } from "commander";
import { parseDuration } from "../../kube/duration.ts";
import { timestamp } from "../../kube/object.ts";
import type { AuditEntry } from "../../protocol/access.ts";
import { auditResult } from "../../protocol/admin/wording.ts";
import { adminClient, adminCommand, type CommonFlags, v1 } from "../admin/client.ts";
import { positiveInteger } from "../arguments.ts";
import { show, table } from "../output.ts";

interface AuditFlags extends CommonFlags {
  token?: string;
  since?: string;
  limit: number;
}

export function auditCommand(): Command {
  return adminCommand("audit", "list who changed what and when, newest first")
    .argument("[cluster]", "only what was done to this one")
    .option("--token <name>", "only what this token did; the admin token is named admin")
    .option("--since <duration>", "only this far back, such as 12h")
    .option("--limit <count>", "the most entries to show", positiveInteger, 100)
    .action(async (cluster: string | undefined, flags: AuditFlags) => {
      const client = adminClient(flags);
      const since = flags.since === undefined ? undefined : Date.now() - parseDuration(flags.since);
      const found: AuditEntry[] = [];
      let before: number | undefined;
      do {
        const page = await client.call(v1.audit.$get, {
          query: { cluster, token: flags.token, since, before, limit: 400 },
        });
        found.push(...page.entries);
        before = page.next;
      } while (before !== undefined && found.length <= flags.limit);
      const entries = found.slice(0, flags.limit);
      const more = found.length > entries.length;
      show(flags, { entries, more }, () => [
        ...(entries.length > 0 ? auditTable(entries) : ["The audit record has no such entry."]),
        ...(more ? ["There are older entries: raise --limit."] : []),
      ]);
    });
}

function auditTable(entries: AuditEntry[]): string[] {
  return table(
    ["TIME", "TOKEN", "ACTION", "CLUSTER", "RESULT", "DETAIL", "REASON"],
    entries.map((entry) => [
      timestamp(entry.at),
      entry.token,
      entry.action,
      entry.cluster ?? "-",
      auditResult(entry),
      entry.detail || "-",
      entry.reason ?? "",
    ]),
  );
}
