import { findCondition } from "../../index.ts";
import type { Seed } from "./kinds.ts";

export interface Verdict {
  status: "True" | "False";
  reason: string;
  message: string;
}

/** Whether `destination` can take a Shoot from `source`. gardenlet quotes the message to the Shoot's owner. */
export function judge(source: Seed, destination: Seed): Verdict {
  if (destination.metadata.deletionTimestamp) {
    return { status: "False", reason: "DestinationSeedInDeletion", message: "Seed is being deleted" };
  }
  const problem =
    versionProblem(source, destination) ??
    generationProblem(destination) ??
    conditionProblem(destination, "GardenletReady") ??
    conditionProblem(destination, "SeedSystemComponentsHealthy");
  if (problem) return { status: "False", reason: "DestinationSeedUnready", message: problem };
  return {
    status: "True",
    reason: "DestinationSeedReady",
    message: "Destination seed cluster is ready for the shoot migration",
  };
}

function versionProblem(source: Seed, destination: Seed): string | undefined {
  if (!source.status?.gardener || !destination.status?.gardener) {
    return "missing Gardener version information on source or destination seed";
  }
  const from = source.status.gardener.version ?? "";
  const to = destination.status.gardener.version ?? "";
  return from === to ? undefined : `observing Gardener version not up to date (${to}/${from})`;
}

function generationProblem({ metadata: { generation = 0 }, status }: Seed): string | undefined {
  const observed = status?.observedGeneration ?? 0;
  return observed < generation ? `observed generation outdated (${observed}/${generation})` : undefined;
}

function conditionProblem(seed: Seed, type: string): string | undefined {
  const condition = findCondition(seed.status?.conditions, type);
  if (!condition) return `condition "${type}" is missing`;
  const { status = "", reason = "", message = "" } = condition;
  if (status === "True") return undefined;
  return `condition "${type}" has invalid status ${status} (expected True) due to ${reason}: ${message}`;
}
