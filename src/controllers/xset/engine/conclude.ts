import type { Result } from "../../../index.ts";
import { labelOf } from "./labels.ts";
import type { Pass } from "./pass.ts";
import type { Revisions } from "./revisions.ts";
import { nextStatus, sameStatus } from "./status.ts";
import { withinBudget } from "./waves.ts";

/** Runs the steps of a pass, and writes the status however they end. */
export async function conclude(
  pass: Pass,
  revisions: Revisions | undefined,
  steps: () => Promise<Result | undefined>,
): Promise<Result | undefined> {
  try {
    return await withinBudget(steps);
  } finally {
    await writeStatus(pass, revisions);
  }
}

async function writeStatus(pass: Pass, revisions: Revisions | undefined): Promise<void> {
  const { adapter, client, labels, report, set, spec, storedStatus } = pass;
  const status = nextStatus(storedStatus, {
    generation: set.metadata.generation,
    replicas: spec.replicas,
    persistentNames: spec.persistentNames,
    revisions: revisions && {
      current: revisions.current.metadata.name,
      updated: revisions.updated.metadata.name,
      collisionCount: revisions.collisionCount,
    },
    listed: report.listed?.map((target) => ({
      revision: labelOf(target, labels.revision),
      terminating: target.metadata.deletionTimestamp !== undefined,
      scheduled: adapter.isScheduled(target),
      ready: adapter.readiness(target).ready,
      available: adapter.isAvailable(target),
      operating: pass.update.isIn(target) || pass.scaleIn.isIn(target),
    })),
    outcomes: report.outcomes,
    now: Date.now(),
  });
  if (sameStatus(status, storedStatus)) return;
  await client.applyStatus<typeof set & { status?: object }>(set, adapter.writeStatus(status));
}
