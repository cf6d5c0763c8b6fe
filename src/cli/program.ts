import { Command } from "commander";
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
