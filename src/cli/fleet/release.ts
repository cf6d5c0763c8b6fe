import { existsSync } from "node:fs";
import { extname } from "node:path";
import { fileURLToPath } from "node:url";
import { Command } from "commander";
import { resourceName } from "../../kube/kind.ts";
import { commaList } from "../../relay/command/flags.ts";
import type { Controller } from "../../runtime/controller.ts";
import { loadOperator } from "../load-operator.ts";
import { count, show, TROUBLE } from "./output.ts";
import type { Released, Wanted } from "./release-objects.ts";

interface Flags {
  kubeconfig: string;
  context?: string;
  module?: string;
  controller?: string[];
  finalizer?: string[];
  namespace?: string[];
  webhooks?: boolean;
  dryRun?: boolean;
  json?: boolean;
}

const SHIPPED = fileURLToPath(new URL(`../../../worker${extname(import.meta.url)}`, import.meta.url));

const NOTES = `
Stop or pause the controllers first, or they add their finalizers again. No clean-up runs: an object that is being
deleted goes at once, and whatever it stood for stays. Exits with 2 if something could not be checked or released.`;

export function releaseCommand(): Command {
  return new Command("release")
    .description("remove the controllers' finalizers and admission webhooks from a cluster, with no Worker involved")
    .requiredOption("--kubeconfig <file>", "the cluster, as its administrator")
    .option("--context <name>", "the context to use in that kubeconfig")
    .option(
      "--module <file>",
      "the operator that declares them (default: ./worker.ts, or else the shipped controllers)",
    )
    .option("--controller <names>", "only these of its controllers", commaList)
    .option("--finalizer <names>", "these finalizers, instead of the default operator's", commaList)
    .option("--namespace <names>", "only objects in these namespaces", commaList)
    .option("--webhooks", "delete the webhook configurations even with --controller, --finalizer or --namespace")
    .option("--no-webhooks", "leave them")
    .option("--dry-run", "only list what would change")
    .option("--json", "print the result as JSON")
    .addHelpText("after", NOTES)
    .action(async (flags: Flags) => {
      if (!flags.kubeconfig) throw new Error("--kubeconfig is empty");
      const wanted = await wantedBy(flags);
      const [{ connect }, { release }] = await Promise.all([
        import("../../apiserver/api-server.ts"),
        import("./release-objects.ts"),
      ]);
      const api = await connect(flags);
      const result = await release(api, wanted).finally(api.close);
      const { finalizers, dryRun } = wanted;
      show(flags, { dryRun, finalizers, ...result }, () => resultLines(wanted, result));
      if (result.failures.length > 0) process.exitCode = TROUBLE;
    });
}

async function wantedBy(flags: Flags): Promise<Wanted> {
  const { finalizer: named = [], controller: chosen, namespace: namespaces } = flags;
  const fromModule = flags.module !== undefined || chosen !== undefined || named.length === 0;
  const controllers = fromModule
    ? await controllersOf(flags.module ?? (existsSync("worker.ts") ? "worker.ts" : SHIPPED), chosen)
    : [];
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
    // The other controllers may still need them.
    webhooks: flags.webhooks ?? !(chosen || namespaces || named.length > 0),
    dryRun: flags.dryRun === true,
  };
}

async function controllersOf(path: string, chosen: string[] | undefined): Promise<readonly Controller[]> {
  const { controllers } = (await loadOperator(path)).operator;
  const names = [...new Set(controllers.map(({ name }) => name))];
  const unknown = chosen?.find((name) => !names.includes(name));
  if (unknown)
    throw new Error(
      `${path} has no controller named ${unknown}, only ${names.join(", ")}; for one that was removed, use --finalizer`,
    );
  return controllers.filter(({ name }) => chosen?.includes(name) ?? true);
}

function resultLines(
  { finalizers, dryRun }: Wanted,
  { objects, webhooks, keptWebhooks, failures }: Released,
): string[] {
  const [released, deleted] = dryRun ? ["would release", "would delete"] : ["released", "deleted"];
  const total = `${count(objects.length, "object")} and ${count(webhooks.length, "webhook configuration")}`;
  return [
    `Looking for: ${finalizers.join(", ") || "no finalizer, as the controllers declare none"}`,
    ...webhooks.map((name) => `${deleted} ${name}`),
    ...keptWebhooks.map((name) => `kept ${name} (--webhooks deletes it)`),
    ...objects.map(
      ({ resource, key, finalizers, terminating }) =>
        `${released} ${resource} ${key} from ${finalizers.join(", ")}${terminating ? " (it is being deleted)" : ""}`,
    ),
    ...failures.map((failure) => `failed: ${failure}`),
    dryRun ? `${total} would change.` : `${total} changed.`,
  ];
}
