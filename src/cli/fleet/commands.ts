import type { Command } from "commander";
import { placementCommand } from "../placement/command.ts";
import { auditCommand } from "./audit.ts";
import { clusterCommand } from "./cluster.ts";
import { doctorCommand } from "./doctor.ts";
import { findCommand } from "./find.ts";
import { getCommand } from "./get.ts";
import { logsCommand } from "./logs.ts";
import { releaseCommand } from "./release.ts";
import { sourceMapCommand } from "./source-map.ts";
import { statusCommand } from "./status.ts";
import { pauseCommand, reconcileCommand, resumeCommand } from "./steer.ts";
import { tokenCommand } from "./token.ts";
import { triggerCommand } from "./trigger.ts";
import { whyCommand } from "./why.ts";

export function fleetCommands(): Command[] {
  return [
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
    sourceMapCommand(),
  ];
}
