import { setTimeout as sleep } from "node:timers/promises";
import type { Command } from "commander";
import { messageOf } from "../../kube/errors.ts";
import type { ObjectKey } from "../../kube/object.ts";
import { formatLogLine } from "../../protocol/admin/wording.ts";
import type { LogEntry } from "../../protocol/lookups.ts";
import { formatPause } from "../../protocol/pauses.ts";
import { adminClient, adminCommand, type CommonFlags, Refusal, v1 } from "../admin/client.ts";
import { objectKey, positiveInteger } from "../arguments.ts";
import { print } from "../output.ts";

const POLL_MS = 1000;

interface LogFlags extends CommonFlags {
  follow?: boolean;
  tail: number;
}

export function logsCommand(): Command {
  return adminCommand("logs", "show what the runs of a cluster, a controller or one object have logged")
    .argument("<cluster>")
    .argument("[controller]", "its name or its kind")
    .argument("[namespace/name]", "only the name, if the kind has no namespace", objectKey)
    .option("-f, --follow", "keep printing the lines of runs as they end")
    .option("--tail <count>", "how many earlier lines to begin with", positiveInteger, 100)
    .addHelpText("after", "\nWith --json, each line is one JSON object.")
    .action(async (id: string, controller: string | undefined, key: ObjectKey | undefined, flags: LogFlags) => {
      const client = adminClient(flags);
      const note = (text: string): void => print([`-- ${text}`], process.stderr);
      let after: string | undefined;
      let interrupted = false;
      for (;;) {
        try {
          const page = await client.call(v1.clusters[":id"].logs.$get, {
            param: { id },
            query: { controller, ...key, tail: flags.tail, after },
          });
          if (page.gap) note("some lines may be missing here: the relay has changed, or could not keep them all");
          print(page.lines.map((line) => (flags.json ? JSON.stringify(line) : formatEntry(line))));
          after = page.cursor;
          interrupted = false;
          if (page.more) continue;
        } catch (error) {
          // A relay that restarts is worth waiting for. A wrong name, token or address is not.
          const passing = error instanceof Refusal ? error.status >= 500 : after !== undefined;
          if (!flags.follow || !passing) throw error;
          if (!interrupted) note(`${messageOf(error)}; still trying`);
          interrupted = true;
        }
        if (!flags.follow) return;
        await sleep(POLL_MS);
      }
    });
}

function formatEntry(entry: LogEntry): string {
  return `${new Date(entry.at).toISOString()} ${formatPause(entry)} ${formatLogLine(entry)}`;
}
