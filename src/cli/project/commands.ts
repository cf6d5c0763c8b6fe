import type { Command } from "commander";

export function projectCommands(): Command[] {
  return [];
}
