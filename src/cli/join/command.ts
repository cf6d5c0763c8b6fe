import { Command, Option } from "commander";
import { LocationHint } from "../../protocol/cluster.ts";
import { withAdminOptions } from "../admin/client.ts";
import { withChanges } from "../arguments.ts";
import { manifestsCommand } from "../manifests/command.ts";
import type { JoinFlags } from "./join.ts";
import type { LeaveFlags } from "./leave.ts";

/** The options of `manifests` that say what to print, whom to ask, and for which cluster. `join` takes all its others. */
const NOT_SETTINGS = [
  "url",
  "header",
  "operator",
  "cluster",
  "kubeconfigSecret",
  "rbacOnly",
  "helmValues",
  "helmRelease",
  "json",
];

const JOIN_NOTES = `
Run it again to upgrade the relay, its permissions, the CRDs and the webhooks. The relay's settings are kept in the
cluster, so give only those that should change. Exits with 2 if the relay does not connect in time.`;

const LEAVE_NOTES = `
The CRDs and the namespace stay, because deleting them would delete the objects in them.`;

export function joinCommand(): Command {
  const settings = manifestsCommand().options.filter((option) => !NOT_SETTINGS.includes(option.attributeName()));
  const command = withAdminOptions(new Command("join"))
    .description("enrol a cluster, and install the CRDs, the relay, its permissions and the webhooks there")
    .argument("<cluster>", "an id of lower-case letters, digits and dashes")
    .option("--kubeconfig <file>", "the cluster, as its administrator; only --dry-run can do without")
    .option("--context <name>", "the context to use in that kubeconfig")
    .option("--operator <file>", "the operator's wrangler configuration or module (default: the configuration here)")
    .option("--no-crds", "install no CRDs");
  withChanges(command)
    .addOption(new Option("--location <hint>", "the region nearest to the cluster").choices(LocationHint.options))
    .option("--dry-run", "print the objects that hold no secret, and change nothing")
    .option("--no-wait", "do not wait for the relay to connect")
    .option("--timeout <duration>", "how long to wait for it", "5m")
    .option("--reset", "forget the settings that were given to earlier joins")
    .option("--webhook-url <url>", "where the API server reaches the Worker (default: the same as --url)")
    .option("--webhook-ca-file <file>", "PEM certificates that the API server should trust for it");
  for (const option of settings) command.addOption(option);
  return command.addHelpText("after", JOIN_NOTES).action(async (id: string, flags: JoinFlags) => {
    const given = settings
      .map((option) => option.attributeName())
      .filter((name) => command.getOptionValueSource(name) === "cli")
      .map((name) => [name, command.getOptionValue(name)]);
    const { join } = await import("./join.ts");
    await join(id, flags, Object.fromEntries(given));
  });
}

export function leaveCommand(): Command {
  return withAdminOptions(new Command("leave"))
    .description("undo `join`: remove a cluster from the fleet, and its relay, permissions and webhooks from it")
    .argument("<cluster>")
    .requiredOption("--kubeconfig <file>", "the cluster, as its administrator")
    .option("--context <name>", "the context to use in that kubeconfig")
    .option("--namespace <name>", "where the relay runs", "outrigger")
    .option("--force", "although objects hold finalizers, or the relay cannot be asked")
    .addHelpText("after", LEAVE_NOTES)
    .action(async (id: string, flags: LeaveFlags) => (await import("./leave.ts")).leave(id, flags));
}
