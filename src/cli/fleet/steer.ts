import type { Command } from "commander";
import type { ObjectKey } from "../../kube/object.ts";
import type { ClusterView, Queued } from "../../worker/admin/views.ts";
import { adminClient, adminCommand, type CommonFlags, clusterPath } from "./admin-client.ts";
import { objectKey } from "./arguments.ts";
import { formatPause } from "./descriptions.ts";
import { show, TROUBLE } from "./output.ts";

export function pauseCommand(): Command {
  return changesPauses("pause", "start no more runs of a cluster, a controller or one object; changes are kept");
}

export function resumeCommand(): Command {
  const command = changesPauses("resume", "end a pause, and run what changed meanwhile");
  return command.option("--all", "end the narrower pauses within it too");
}

function changesPauses(verb: "pause" | "resume", description: string): Command {
  return adminCommand(verb, description)
    .argument("<cluster>")
    .argument("[controller]", "its name or its kind")
    .argument("[namespace/name]", "only the name, if the kind has no namespace", objectKey)
    .action(
      async (
        id: string,
        controller: string | undefined,
        key: ObjectKey | undefined,
        flags: CommonFlags & { all?: boolean },
      ) => {
        const scope = { controller, ...key, all: flags.all };
        const cluster = await adminClient(flags).request<ClusterView>("POST", clusterPath(id, verb), scope);
        const paused = cluster.paused.map(formatPause).join(", ");
        show(flags, cluster, () => [
          paused ? `Paused in ${id}: ${paused}.` : `Nothing is paused in ${id}.`,
          ...(cluster.connection === "connected"
            ? []
            : ["Its relay is not connected, and will learn of this when it is."]),
        ]);
      },
    );
}

export function reconcileCommand(): Command {
  return adminCommand("reconcile", "queue one object to run now; `outrigger why` shows how that went")
    .argument("<cluster>")
    .argument("<controller>", "its name or its kind")
    .argument("<namespace/name>", "only the name, if the kind has no namespace", objectKey)
    .addHelpText("after", "\nExits with 2 if the object is paused, and so will not run yet.")
    .action(async (id: string, controller: string, key: ObjectKey, flags: CommonFlags) => {
      const target = { controller, ...key };
      const queued = await adminClient(flags).request<Queued>("POST", clusterPath(id, "reconcile"), target);
      const but = queued.paused ? ", but it is paused and will run only once resumed" : "";
      show(flags, queued, () => [`Queued ${formatPause(queued.key)} in ${id}${but}.`]);
      if (queued.paused) process.exitCode = TROUBLE;
    });
}
