import type { Command } from "commander";
import { relayCommand } from "../../relay/command/command.ts";
import { manifestsCommand } from "./manifests-command.ts";

export function installCommands(): Command[] {
  return [relayCommand(), manifestsCommand()];
}
