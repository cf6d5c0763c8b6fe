import type { Command } from "commander";
import type { ObjectKey } from "../../kube/object.ts";
import type { Steered } from "../../protocol/admin/views.ts";
import { pauseNotes } from "../../protocol/admin/wording.ts";
import { formatPause } from "../../protocol/pauses.ts";
import { adminClient, adminCommand, type CommonFlags, v1 } from "../admin/client.ts";
import { changeClusters, clustersOption, type Selecting } from "../admin/selection.ts";
import { objectKey } from "../arguments.ts";
import { show, TROUBLE } from "../output.ts";

interface PauseFlags extends CommonFlags, Selecting {
  reason?: string;
  for?: string;
  all?: boolean;
  force?: boolean;
}

export function pauseCommand(): Command {
  const command = changesPauses(
    "pause",
    "start no more runs of a cluster, a controller or one object; changes are kept",
  );
  return command.option("--for <duration>", "end the pause by itself after this long, such as 30m or 2h");
}

export function resumeCommand(): Command {
  const command = changesPauses("resume", "end your pause, and run what changed meanwhile");
  return command
    .option("--all", "end the narrower pauses within it too")
    .option("--force", "end other people's pauses too");
}

function changesPauses(verb: "pause" | "resume", description: string): Command {
  return adminCommand(verb, description)
    .argument("[cluster]", "leave it out with --clusters")
    .argument("[controller]", "its name or its kind")
    .argument("[namespace/name]", "only the name, if the kind has no namespace")
    .addOption(clustersOption())
    .option("--reason <text>", "why, for the audit record and for whoever finds the pause")
    .addHelpText("after", "\nWith --clusters, exits with 2 if any of the clusters could not be changed.")
    .action(async (_cluster, _controller, _object, flags: PauseFlags, { args }: Command) => {
      const [id, controller, object, extra] = flags.clusters === undefined ? args : [undefined, ...args];
      if (extra !== undefined || (id === undefined && flags.clusters === undefined))
        throw new Error("give either a cluster or --clusters");
      const key = object === undefined ? undefined : objectKey(object);
      const { reason, all, force } = flags;
      const client = adminClient(flags);
      const change = (id: string): Promise<Steered> =>
        verb === "pause"
          ? client.call(v1.clusters[":id"].pause.$post, {
              param: { id },
              json: { controller, ...key, reason, for: flags.for },
            })
          : client.call(v1.clusters[":id"].resume.$post, {
              param: { id },
              json: { controller, ...key, reason, all, force },
            });
      if (id === undefined) return changeClusters(client, flags, change, pauseLines);
      const cluster = await change(id);
      show(flags, cluster, () => pauseLines(cluster));
    });
}

function pauseLines({ id, paused, connection, unknownObject, stillHeldBy }: Steered): string[] {
  const pauses = paused.map((pause) => formatPause(pause) + pauseNotes(pause)).join(", ");
  return [
    pauses ? `Paused in ${id}: ${pauses}.` : `Nothing is paused in ${id}.`,
    stillHeldBy &&
      `That pause has ended, but nothing runs yet: ${formatPause(stillHeldBy)} is paused too${pauseNotes(stillHeldBy)}.`,
    unknownObject && `Warning: ${id} has no such object. Check its name, unless it is yet to be created.`,
    connection !== "connected" && "Its relay is not connected, and will learn of this when it is.",
  ].filter((line) => typeof line === "string");
}

export function reconcileCommand(): Command {
  return adminCommand("reconcile", "queue one object to run now; `outrigger why` shows how that went")
    .argument("<cluster>")
    .argument("<controller>", "its name or its kind")
    .argument("<namespace/name>", "only the name, if the kind has no namespace", objectKey)
    .addHelpText("after", "\nExits with 2 if the object is paused, and so will not run yet.")
    .action(async (id: string, controller: string, key: ObjectKey, flags: CommonFlags) => {
      const queued = await adminClient(flags).call(v1.clusters[":id"].reconcile.$post, {
        param: { id },
        json: { controller, ...key },
      });
      const but = queued.paused ? ", but it is paused and will run only once resumed" : "";
      show(flags, queued, () => [`Queued ${formatPause(queued.key)} in ${id}${but}.`]);
      if (queued.paused) process.exitCode = TROUBLE;
    });
}
