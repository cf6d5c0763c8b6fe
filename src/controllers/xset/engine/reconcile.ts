import { continueNow, type Result, requeueAfter, TerminalError } from "../../../index.ts";
import { conclude } from "./conclude.ts";
import { freeIds } from "./id-pool.ts";
import type { Pass } from "./pass.ts";
import { patchTargets } from "./patcher.ts";
import { replace } from "./replace.ts";
import { type Revisions, syncRevisions } from "./revisions.ts";
import { scale } from "./scale.ts";
import { sync } from "./sync.ts";
import { update } from "./update.ts";
import { despiteFailures, OutOfBudget } from "./waves.ts";

/**
 * One pass over a set. It can be cut off between any two writes and repeated. It keeps no record of writes that a
 * cache has yet to show, as the runtime promises that a run sees every earlier write of its key.
 */
export async function reconcile(start: Pass): Promise<Result | undefined> {
  if (start.spec.problems.length > 0) return conclude(start, undefined, async () => rejectSpec(start));

  let revisions: Revisions;
  try {
    revisions = await syncRevisions(start);
  } catch (error) {
    if (error instanceof OutOfBudget) return continueNow();
    throw error;
  }

  return conclude(start, revisions, async () => {
    const pass = await sync(start, revisions);
    if (!pass || pass.spec.paused) return undefined;
    await replace(pass);
    const placeholders = freeIds(pass);
    await despiteFailures(
      () => scale(pass),
      () => update(pass, placeholders),
      () => patchTargets(pass),
    );
    // Only a delay needs a timer. Every other wait ends with a change to a target.
    return pass.report.waitMs < Infinity ? requeueAfter(pass.report.waitMs) : undefined;
  });
}

function rejectSpec({ events, report, spec }: Pass): never {
  const message = spec.problems.join("; ");
  events.warning("InvalidSpec", message);
  report.outcomes.push({ type: "Scale", status: "False", reason: "InvalidSpec", message });
  throw new TerminalError(`invalid spec: ${message}`);
}
