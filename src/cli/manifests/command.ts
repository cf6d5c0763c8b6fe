import { Command, Option } from "commander";
import { withPlacementOptions } from "../../placements/relay/flags.ts";
import { commaList, repeated } from "../../relay/command/flags.ts";
import { withAdminOptions } from "../admin/client.ts";
import type { ManifestFlags } from "./manifests.ts";

const EXAMPLES = `
Permissions come from the controllers' declarations: those of the deployed Worker, or of --operator.

Examples:
  outrigger manifests --cluster prod-1 | kubectl apply --server-side -f -
  outrigger manifests --operator worker.ts --helm-values > rbac-values.yaml`;

export function manifestsCommand(): Command {
  const command = withAdminOptions(new Command("manifests"))
    .description("print the objects that run a relay in a cluster, with the RBAC that the controllers need")
    .option(
      "--operator <file>",
      "read the declarations from this module or wrangler configuration, and do not ask the Worker",
    )
    .option("--cluster <id>", "the id that the cluster was enrolled with")
    .option(
      "--image <name:tag>",
      "run this image of the relay (default: the relay in a ConfigMap, on a stock Node image)",
    )
    .addOption(new Option("--node-image <name:tag>", "your mirror of that Node image").conflicts("image"))
    .option("--pull-secret <names>", "Secrets to pull it with (repeatable)", commaList)
    .option("--namespace <name>", "where the relay runs", "outrigger")
    .option("--secret <name>", "the Secret whose key `credential` holds the cluster's credential", "outrigger-relay")
    .optionsGroup("Limits that the Worker cannot lift:")
    .option("--controller <names>", "only these controllers, and their permissions (repeatable)", commaList)
    .option("--watch-namespace <names>", "only these namespaces, with a Role in each (repeatable)", commaList)
    .option("--read-only", "no writes, and no permission to write")
    .option("--audit", "log each write, Secret read and outside call")
    .option("--allow-queries", "let `outrigger get` list whatever the relay may, except a Secret's data")
    .option(
      "--allow-origin <origin[=config-map]>",
      "let controllers call it, trusting that ca.crt (repeatable)",
      repeated,
    )
    .optionsGroup("The relay's way to the Worker:")
    .option("--relay-header <line>", '"Name: value" for the relay to send; not for secrets (repeatable)', repeated)
    .option("--headers-secret <name>", "a Secret whose keys are headers for the relay to send")
    .option("--ca-config-map <name>", "a ConfigMap whose key ca.crt holds certificates to trust as well")
    .option("--proxy <url>", "the relay's HTTPS_PROXY")
    .option("--proxy-bypass <hosts>", "the relay's NO_PROXY")
    .optionsGroup("Output:")
    .option("--rbac-only", "only the service account, its roles and their bindings")
    .addOption(new Option("--helm-values", "values for deploy/chart, in place of objects").conflicts("rbacOnly"))
    .option("--json", "JSON instead of YAML")
    .addHelpText("after", EXAMPLES)
    .action(async (flags: ManifestFlags) => {
      const { manifestsFor } = await import("./manifests.ts");
      process.stdout.write(await manifestsFor(flags));
    });
  return withPlacementOptions(command);
}
