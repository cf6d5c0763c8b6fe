import type { Command } from "commander";
import { manifestsCommand } from "./manifests-command.ts";
import { relayCommand } from "./relay-command.ts";

export function installCommands(): Command[] {
  return [relayCommand(), manifestsCommand()];
}
