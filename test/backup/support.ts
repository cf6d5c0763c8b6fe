import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { commandLine } from "../support/command-line.ts";
import { workerAlone } from "../support/worker-alone.ts";

export const WORKER = "test/backup/worker.ts";
/** The golden file was made with these two, which guard nothing else. */
export const KEY = "a made-up key for the tests of backups";
export const vars = { OUTRIGGER_SECRET: "a made-up secret for the tests of backups" };

export const commandsFor = (worker, more = {}) => commandLine(worker, { OUTRIGGER_BACKUP_KEY: KEY, ...more });

export function scratchFile(name = "fleet.backup") {
  const directory = mkdtempSync(join(tmpdir(), "outrigger-backup-"));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  return join(directory, name);
}

export async function emptyWorker(options = {}) {
  const worker = await workerAlone(WORKER, { vars, ...options });
  onTestFinished(worker.stop);
  return worker;
}
