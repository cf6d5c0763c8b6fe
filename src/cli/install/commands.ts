import type { Command } from "commander";
import { relayCommand } from "./relay-command.ts";

export function installCommands(): Command[] {
  return [relayCommand()];
}
