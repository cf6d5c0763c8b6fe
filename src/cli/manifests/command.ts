import { Command, Option } from "commander";
import { commaList, notEmpty, repeated } from "../../flags/values.ts";
import { withLimitOptions } from "../../relay/command/limits.ts";
import { withAdminOptions } from "../admin/client.ts";
import type { ManifestFlags } from "./manifests.ts";

const EXAMPLES = `
Permissions come from the controllers' declarations: those of the deployed Worker, or of --operator.
--controller, --watch-namespace and --read-only narrow them. The ConfigMap of an origin has the key ca.crt.

Examples:
  outrigger manifests --cluster prod-1 | kubectl apply --server-side -f -
  outrigger manifests --cluster prod-1 --helm-values > values.yaml`;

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
    .option(
      "--kubeconfig-secret <name>",
      "manage another cluster, which the key `kubeconfig` of this Secret reaches",
      notEmpty,
    );
  return withLimitOptions(command, { namespaces: "--watch-namespace", originCa: "config-map" })
    .optionsGroup("The relay's Pods (lists are repeatable, and KEY- takes back what an earlier join was given):")
    .option("--node-selector <key=value>", "run only on Linux nodes with these labels", commaList)
    .option("--toleration <key[=value][:effect]>", "tolerate these taints; the key * is any", commaList)
    .option("--requests <resource=amount>", "over the default of cpu=50m,memory=160Mi; 0 is none", commaList)
    .option("--limits <resource=amount>", "over the default of memory=1Gi; 0 is none", commaList)
    .option("--openshift", "let OpenShift pick their user; `join` and Helm see that for themselves")
    .optionsGroup("The relay's way to the Worker:")
    .option("--relay-header <line>", '"Name: value" for the relay to send; not for secrets (repeatable)', repeated)
    .option("--headers-secret <name>", "a Secret whose keys are headers for the relay to send")
    .option("--ca-config-map <name>", "a ConfigMap whose key ca.crt holds certificates to trust as well")
    .option("--proxy <url>", "the relay's HTTPS_PROXY")
    .option("--proxy-bypass <hosts>", "the relay's NO_PROXY")
    .optionsGroup("Output:")
    .option("--rbac-only", "only the service account, its roles and their bindings")
    .addOption(new Option("--helm-values", "values for deploy/chart, in place of objects").conflicts("rbacOnly"))
    .option("--helm-release <name>", "the Helm release, after which the objects are named (default: outrigger-relay)")
    .option("--json", "JSON instead of YAML")
    .addHelpText("after", EXAMPLES)
    .action(async (flags: ManifestFlags) => {
      const { manifestsFor } = await import("./manifests.ts");
      process.stdout.write(await manifestsFor(flags));
    });
}
