import type { Command } from "commander";
import { clusterCommand } from "./cluster.ts";
import { doctorCommand } from "./doctor.ts";
import { releaseCommand } from "./release.ts";
import { statusCommand } from "./status.ts";
import { pauseCommand, reconcileCommand, resumeCommand } from "./steer.ts";
import { triggerCommand } from "./trigger.ts";
import { whyCommand } from "./why.ts";

export function fleetCommands(): Command[] {
  return [
    clusterCommand(),
    statusCommand(),
    whyCommand(),
    doctorCommand(),
    pauseCommand(),
    resumeCommand(),
    reconcileCommand(),
    triggerCommand(),
    releaseCommand(),
  ];
}
