import { Command, CommanderError } from "commander";
import { messageOf } from "../kube/errors.ts";
import { VERSION } from "../relay/version.ts";
import { crdsCommand } from "./crds.ts";
import { fleetCommands } from "./fleet/commands.ts";
import { importCommand } from "./import.ts";
import { installCommands } from "./install/commands.ts";
import { projectCommands } from "./project/commands.ts";
import { webhooksCommand } from "./webhooks.ts";

export function createProgram(): Command {
  const program = new Command("outrigger")
    .description("Kubernetes controllers on Cloudflare Workers")
    .version(VERSION)
    .showHelpAfterError("(add --help for usage)");
  const groups = {
    "Write an operator:": [...projectCommands(), crdsCommand(), importCommand()],
    "Put a relay in a cluster:": [...installCommands(), webhooksCommand()],
    "Run a fleet:": fleetCommands(),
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
