import { Command, InvalidArgumentError, Option } from "commander";
import { notEmpty, repeated } from "../../flags/values.ts";
import type { DevFlags } from "./dev.ts";

const DEV_NOTES = `
Without --kubeconfig it starts a throwaway control plane and installs the operator's CRDs and webhooks there. It never
uses $KUBECONFIG or ~/.kube/config by itself, and installs nothing in a cluster that you name.`;

export function projectCommands(): Command[] {
  const init = new Command("init")
    .description("make a new operator, with a kind, a controller and a test")
    .argument("<directory>", "where to put it; its name becomes the Worker's")
    .action(async (directory: string) => (await import("./init.ts")).init(directory));

  const dev = new Command("dev")
    .description("run an operator and a relay on this machine, and reload on save")
    .argument("[worker]", "a wrangler configuration, or the Worker's module (default: the configuration here)")
    .option("--kubeconfig <file>", "manage this cluster (default: a throwaway one)", notEmpty)
    .option("--context <name>", "a context of that kubeconfig (default: its current one)", notEmpty)
    .addOption(
      new Option("--apply <path>", "apply this file or folder to the throwaway cluster (repeatable)")
        .argParser(repeated)
        .conflicts("kubeconfig"),
    )
    .option("--port <number>", "the Worker's port on 127.0.0.1 (default: a free one)", port)
    .option("--state <directory>", "keep the Worker's storage here, across restarts", notEmpty)
    .addHelpText("after", DEV_NOTES)
    .action(async (worker: string | undefined, flags: DevFlags) => (await import("./dev.ts")).dev(worker, flags));

  return [init, dev];
}

export function port(text: string): number {
  if (!/^\d+$/.test(text) || Number(text) > 65_535) throw new InvalidArgumentError("A port is a number up to 65535.");
  return Number(text);
}
