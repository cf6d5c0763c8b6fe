import { Command, InvalidArgumentError, Option } from "commander";
import { commaList } from "../../flags/values.ts";
import { resourceName } from "../../kube/kind.ts";
import { chosenBy } from "../../protocol/groups.ts";
import type { Controller } from "../../runtime/declare/controller.ts";
import type { Operator } from "../../worker/operator.ts";
import { plainAddress } from "../join/registered-webhooks.ts";
import { count, show, TROUBLE } from "../output.ts";
import { configurationHere, loadOperator } from "../project/load-operator.ts";
import type { Released, Wanted } from "./release.ts";

interface Flags {
  kubeconfig: string;
  context?: string;
  operator?: string;
  controller?: string[];
  finalizer?: string[];
  namespace?: string[];
  webhooks?: boolean;
  webhookUrl?: string;
  dryRun?: boolean;
  json?: boolean;
}

const NOTES = `
Stop or pause the controllers first, or they add their finalizers again. No clean-up runs: an object that is being
deleted goes at once, and whatever it stood for stays. Exits with 2 if something could not be checked or released.`;

export function releaseCommand(): Command {
  return new Command("release")
    .description("remove an operator's finalizers and admission webhooks from a cluster, with no Worker involved")
    .requiredOption("--kubeconfig <file>", "the cluster, as its administrator")
    .option("--context <name>", "the context to use in that kubeconfig")
    .option("--operator <file>", "the operator's wrangler configuration or module (default: the configuration here)")
    .addOption(
      new Option("--module <file>").hideHelp().argParser(() => {
        throw new InvalidArgumentError("Write --operator instead.");
      }),
    )
    .option("--controller <names>", "only these of its controllers", commaList)
    .option("--finalizer <names>", "these finalizers, instead of the default operator's", commaList)
    .option("--namespace <names>", "only objects in these namespaces", commaList)
    .option("--webhooks", "delete the webhook configurations even with --controller, --finalizer or --namespace")
    .option("--no-webhooks", "leave them")
    .option("--webhook-url <url>", "delete the configurations that call this address, whatever the operator declares")
    .option("--dry-run", "only list what would change")
    .option("--json", "print the result as JSON")
    .addHelpText("after", NOTES)
    .action(async (flags: Flags) => {
      if (!flags.kubeconfig) throw new Error("--kubeconfig is empty");
      const wanted = await wantedBy(flags);
      const [{ connect }, { release }] = await Promise.all([
        import("../../apiserver/api-server.ts"),
        import("./release.ts"),
      ]);
      const api = await connect(flags);
      const result = await release(api, wanted).finally(api.close);
      const { finalizers, dryRun } = wanted;
      show(flags, { dryRun, finalizers, ...result }, () => resultLines(wanted, result));
      if (result.failures.length > 0) process.exitCode = TROUBLE;
    });
}

async function wantedBy(flags: Flags): Promise<Wanted> {
  const { operator: given, finalizer: named = [], controller: chosen, namespace: namespaces } = flags;
  // The other controllers may still need them.
  const webhooks = flags.webhooks ?? !(chosen || namespaces || named.length > 0);
  const fromOperator = given !== undefined || chosen !== undefined || named.length === 0;
  const operator = fromOperator || (webhooks && !flags.webhookUrl) ? await operatorIn(given) : undefined;
  const controllers = operator && fromOperator ? controllersOf(operator, chosen) : [];
  const declared = controllers.flatMap(({ finalizer, options }) => [
    ...(finalizer ? [finalizer.name, ...(finalizer.formerly ?? [])] : []),
    ...(options.releases ?? []),
  ]);
  return {
    finalizers: [...new Set([...named, ...declared])],
    likely:
      named.length > 0
        ? undefined
        : controllers.flatMap(({ sources }) => sources.map(({ watched }) => watched)).map(resourceName),
    namespaces,
    webhooks,
    isOurs: webhookOwnership(flags, operator),
    dryRun: flags.dryRun === true,
  };
}

/** There is no default operator: the shipped controllers' finalizers are also those of the operators they replace. */
async function operatorIn(given: string | undefined): Promise<Operator> {
  const entry = given ?? configurationHere();
  if (!entry) throw new Error("there is no operator here: run this in its project, or name it with --operator");
  return (await loadOperator(entry)).operator;
}

function controllersOf({ controllers }: Operator, chosen: string[] | undefined): readonly Controller[] {
  const parts = controllers.map((controller) => ({ ...controller.options, controller }));
  return chosenBy(parts, chosen ?? [], "For one that was removed, use --finalizer").map(({ controller }) => controller);
}

/** `OUTRIGGER_URL` may be left over from another project, so it only narrows what the operator declares. */
function webhookOwnership({ webhookUrl }: Flags, operator: Operator | undefined): Wanted["isOurs"] {
  const url = webhookUrl || process.env.OUTRIGGER_URL;
  return ({ address, webhook }) =>
    (!url || address === plainAddress(url)) &&
    (Boolean(webhookUrl) || operator?.webhooks?.some(({ name }) => name === webhook) === true);
}

function resultLines(
  { finalizers, dryRun }: Wanted,
  { objects, webhooks, keptWebhooks, otherWebhooks, failures }: Released,
): string[] {
  const [released, deleted] = dryRun ? ["would release", "would delete"] : ["released", "deleted"];
  const total = `${count(objects.length, "object")} and ${count(webhooks.length, "webhook configuration")}`;
  return [
    `Looking for: ${finalizers.join(", ") || "no finalizer, as the controllers declare none"}`,
    ...webhooks.map((name) => `${deleted} ${name}`),
    ...keptWebhooks.map((name) => `kept ${name} (--webhooks deletes it)`),
    ...otherWebhooks.map(
      ({ name, calls }) =>
        `kept ${name}, which calls ${calls.join(", ")} (if that is this Worker, give it as --webhook-url)`,
    ),
    ...objects.map(
      ({ resource, key, finalizers, terminating }) =>
        `${released} ${resource} ${key} from ${finalizers.join(", ")}${terminating ? " (it is being deleted)" : ""}`,
    ),
    ...failures.map((failure) => `failed: ${failure}`),
    dryRun ? `${total} would change.` : `${total} changed.`,
  ];
}
