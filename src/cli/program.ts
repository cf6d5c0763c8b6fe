import { Command, CommanderError } from "commander";
import { backupCommand, restoreCommand } from "../backup/command/command.ts";
import { messageOf } from "../kube/errors.ts";
import { placementCommand } from "../placements/command/command.ts";
import { VERSION } from "../protocol/versions.ts";
import { relayCommand } from "../relay/command/command.ts";
import { auditCommand } from "./access/audit.ts";
import { tokenCommand } from "./access/token.ts";
import { clusterCommand } from "./cluster/command.ts";
import { doctorCommand } from "./doctor/doctor.ts";
import { importCommand } from "./import/command.ts";
import { findCommand } from "./inspect/find.ts";
import { getCommand } from "./inspect/get.ts";
import { logsCommand } from "./inspect/logs.ts";
import { statusCommand } from "./inspect/status.ts";
import { whyCommand } from "./inspect/why.ts";
import { manifestsCommand } from "./manifests/command.ts";
import { projectCommands } from "./project/commands.ts";
import { crdsCommand } from "./project/crds.ts";
import { sourceMapCommand } from "./project/source-map.ts";
import { webhooksCommand } from "./project/webhooks.ts";
import { releaseCommand } from "./release/command.ts";
import { pauseCommand, reconcileCommand, resumeCommand } from "./steer/steer.ts";
import { triggerCommand } from "./steer/trigger.ts";

export function createProgram(): Command {
  const program = new Command("outrigger")
    .description("Kubernetes controllers on Cloudflare Workers")
    .version(VERSION)
    .showHelpAfterError("(add --help for usage)");
  const groups = {
    "Write an operator:": [...projectCommands(), crdsCommand(), importCommand()],
    "Put a relay in a cluster:": [relayCommand(), manifestsCommand(), webhooksCommand()],
    "Run a fleet:": [
      clusterCommand(),
      placementCommand(),
      statusCommand(),
      findCommand(),
      whyCommand(),
      logsCommand(),
      getCommand(),
      doctorCommand(),
      pauseCommand(),
      resumeCommand(),
      reconcileCommand(),
      triggerCommand(),
      releaseCommand(),
      tokenCommand(),
      auditCommand(),
      backupCommand(),
      restoreCommand(),
      sourceMapCommand(),
    ],
  };
  for (const [heading, commands] of Object.entries(groups)) {
    for (const command of commands) program.addCommand(command.helpGroup(heading));
  }
  return program;
}

/** Runs the command that the arguments name, and sets the exit code if it fails. */
export async function runProgram(args: readonly string[]): Promise<void> {
  try {
    await withoutExit(createProgram()).parseAsync(args, { from: "user" });
  } catch (error) {
    // Commander has printed its own.
    if (!(error instanceof CommanderError)) process.stderr.write(`outrigger: ${messageOf(error)}\n`);
    process.exitCode = error instanceof CommanderError ? error.exitCode : 1;
  }
}

/** Commander would end the process after its help or a mistake in the arguments. */
function withoutExit(command: Command): Command {
  for (const subcommand of command.commands) withoutExit(subcommand);
  return command.exitOverride();
}
