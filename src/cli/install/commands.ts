import type { Command } from "commander";

export function installCommands(): Command[] {
  return [];
}
