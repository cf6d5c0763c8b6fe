import { Command, Option } from "commander";
import { repeated } from "../../flags/values.ts";
import { withLimitOptions } from "./limits.ts";
import type { RelayFlags } from "./settings.ts";

const ENVIRONMENT = `
Environment:
  OUTRIGGER_CREDENTIAL   the cluster's credential, in place of --credential-file
  OUTRIGGER_HEADERS      headers for the Worker, one "Name: value" on each line
  HTTPS_PROXY, NO_PROXY  a proxy on the way to the Worker, and the hosts that bypass it
  OUTRIGGER_SERVICE_ACCOUNT_DIR
                         holds the Pod's token and ca.crt, if they are mounted elsewhere

It logs JSON lines, and runs until SIGTERM or SIGINT, when it hands over to its standby.`;

export function relayCommand(): Command {
  const fromEnv = (flags: string, help: string, name: string): Option => new Option(flags, help).env(name);
  const command = new Command("relay")
    .description("connect one cluster to the Worker")
    .addOption(fromEnv("--worker-url <url>", "the Worker's address", "OUTRIGGER_URL").makeOptionMandatory())
    .addOption(fromEnv("--cluster <id>", "the id it was enrolled with", "OUTRIGGER_CLUSTER").makeOptionMandatory())
    .option("--credential-file <file>", "holds the cluster's credential; read again when it changes")
    .addOption(fromEnv("--kubeconfig <file>", "default: the Pod's service account", "KUBECONFIG"))
    .option("--context <name>", "default: the kubeconfig's current context")
    .option("--listen <[host]:port>", "serve /healthz, /readyz and /metrics; :8080 is every interface");
  return withLimitOptions(command, { namespaces: "--namespace", originCa: "ca-file" })
    .optionsGroup("The way to the Worker:")
    .option("--header <name: value>", "add a header; `ps` shows it, so not for secrets (repeatable)", repeated)
    .option("--headers-from <path>", "a file of such lines, or a folder with a file per header (repeatable)", repeated)
    .option("--ca-file <file>", "PEM certificates to trust beside the usual ones")
    .addHelpText("after", ENVIRONMENT)
    .action(async (flags: RelayFlags) => {
      const { runRelay } = await import("./process.ts");
      await runRelay(flags);
    });
}
