import type { Command } from "commander";

export function fleetCommands(): Command[] {
  return [];
}
