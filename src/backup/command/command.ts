import type { Command } from "commander";
import { adminClient, adminCommand, type CommonFlags } from "../../cli/admin/client.ts";
import { count, show, TROUBLE } from "../../cli/output.ts";
import { timestamp } from "../../kube/object.ts";
import type { Remark } from "../protocol/parts.ts";
import { backUp } from "./backup.ts";
import { readBackup, type Summary } from "./file.ts";
import { backupKey } from "./key.ts";
import { Progress } from "./progress.ts";
import { type Restored, restore } from "./restore.ts";

export function backupCommand(): Command {
  return adminCommand("backup", "save all that the Worker stores to a file, encrypted with OUTRIGGER_BACKUP_KEY")
    .requiredOption("--to <file>", "where to save it; a file that is there is replaced once the new one is whole")
    .addHelpText("after", "\nIt needs the admin token. It exits with 2 if the backup lacks something, and says what.")
    .action(async (flags: CommonFlags & { to: string }) => {
      const key = backupKey(process.env, "backup");
      const progress = new Progress();
      const saved = await backUp(adminClient(flags), flags.to, key, progress).finally(() => progress.clear());
      show(flags, { file: flags.to, ...saved }, () => [
        `Saved ${contentsOf(saved)} to ${flags.to}.`,
        ...gapsOf(saved),
        ...(saved.earlier ? [`The backup that it replaces is kept as ${saved.earlier}.`] : []),
      ]);
      if (saved.gaps.length > 0) process.exitCode = TROUBLE;
    });
}

export function restoreCommand(): Command {
  return adminCommand("restore", "put a backup into an empty Worker; it deletes and rolls back nothing in any cluster")
    .requiredOption("--from <file>", "the backup, which is checked whole before anything is written")
    .option(
      "--merge",
      "accept a Worker that is not empty, and add only the clusters, placements and tokens that it lacks",
    )
    .addHelpText(
      "after",
      "\nIt needs the admin token and OUTRIGGER_BACKUP_KEY. If it is interrupted, run it again.\n" +
        "It exits with 2 if the backup was incomplete, or was made under another OUTRIGGER_SECRET.",
    )
    .action(async (flags: CommonFlags & { from: string; merge?: boolean }) => {
      const key = backupKey(process.env, "restore");
      const client = adminClient(flags);
      await readBackup(flags.from, key, async (backup) => {
        const { head, summary } = backup;
        const progress = new Progress();
        const restored = await restore(client, backup, flags.merge === true, progress).finally(() => progress.clear());
        show(flags, { takenAt: head.at, ...summary, ...restored }, () => [
          `Restored the backup of ${timestamp(head.at)}, which holds ${contentsOf(summary)}.`,
          ...gapsOf(summary),
          ...remarksOf(restored),
          restored.sameSecret ? SAME_SECRET : OTHER_SECRET,
        ]);
        if (summary.gaps.length > 0 || !restored.sameSecret) process.exitCode = TROUBLE;
      });
    });
}

const SAME_SECRET =
  "Relays need only this Worker's address. If that is new, `outrigger cluster join --move` gives it to them.";
const OTHER_SECRET =
  "This Worker has another OUTRIGGER_SECRET than the one that was backed up, so it refuses every relay's credential, " +
  "named token, trigger secret and webhook address. Set the earlier secret with `wrangler secret put OUTRIGGER_SECRET`, " +
  "or issue them anew: `outrigger cluster join` does so for relays and webhooks.";

const REMARKS: Record<Remark["about"], string> = {
  "kept cluster": "Clusters that the Worker had already, left as they are with all that their controllers store",
  "kept placement": "Placements that the Worker had already, left as they are",
  "kept token": "Tokens that the Worker had already, left as they are",
  "revoked cluster": "Clusters that were removed from this Worker, and stay removed",
  "revoked token": "Tokens that were revoked in this Worker, and stay revoked",
  token: "Tokens that the backup holds and this Worker now has; `token revoke` any that were revoked since the backup",
  paused: "Placements that are paused; look at each with `placement status`, and then `placement resume` it",
  removal: "Placements whose removal from a cluster awaits `placement approve --removal`",
  deletion: "Placements that were being deleted; their objects stay until you `placement delete` them again",
  orphaned: "Deleted placements that had yet to leave a cluster; their objects stay there",
};

function contentsOf({ clusters, placements, keys }: Summary): string {
  return `${count(clusters, "cluster")}, ${count(placements, "placement")} and the state of ${count(keys, "key")}`;
}

function gapsOf({ gaps }: Summary): string[] {
  if (gaps.length === 0) return [];
  return [
    "The backup is incomplete. Of a cluster that is named here, it may lack what controllers have stored:",
    ...gaps.map(({ name, why }) => `  ${name}: ${why}`),
  ];
}

function remarksOf({ remarks }: Restored): string[] {
  return Object.entries(REMARKS).flatMap(([about, text]) => {
    const names = remarks[about as Remark["about"]];
    return names ? [`${text}:`, `  ${names.join(", ")}`] : [];
  });
}
