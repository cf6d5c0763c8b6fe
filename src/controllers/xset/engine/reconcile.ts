import { findCondition, type Result, requeueAfter, type Source, TerminalError } from "../../../index.ts";
import { conclude } from "./conclude.ts";
import { freeIds } from "./hand-out.ts";
import { Member } from "./member.ts";
import { ownedBy } from "./ownership.ts";
import type { Pass } from "./pass.ts";
import { patchTargets } from "./patcher.ts";
import { replace } from "./replace.ts";
import { type Revisions, syncRevisions } from "./revisions.ts";
import { scale } from "./scale.ts";
import { sync } from "./sync.ts";
import { update } from "./update.ts";
import { despiteFailures, inWaves, withinBudget } from "./waves.ts";

/** Keeps the engine away from some sets whose spec is valid. */
export interface Veto {
  /** What `check` reads besides the set and its targets, so that a change to it wakes the set. */
  reads: readonly Source[];
  /** Says why the set must be left alone, or gives `undefined` if it need not be. */
  check(pass: Pass): Promise<{ reason: string; message: string } | undefined>;
}

/** The condition that reports a veto. A set that never had one does not have it. */
const MANAGED = "Managed";

function wasVetoed({ storedStatus }: Pass): boolean {
  return findCondition(storedStatus.conditions, MANAGED)?.status === "False";
}

/**
 * One pass over a set. It can be cut off between any two writes and repeated. It keeps no record of writes that a
 * cache has yet to show, as the runtime promises that a run sees every earlier write of its key.
 */
export async function reconcile(start: Pass, veto?: Veto): Promise<Result | undefined> {
  if (start.spec.problems.length > 0) return conclude(start, undefined, async () => rejectSpec(start));
  const vetoed = await veto?.check(start);
  if (vetoed) return conclude(start, undefined, () => standAside(start, vetoed.reason, vetoed.message));
  if (wasVetoed(start)) start.report.outcomes.push({ type: MANAGED, status: "True", reason: "Managed", message: "" });

  return withinBudget(async () => {
    const revisions = await syncRevisions(start);
    return conclude(start, revisions, () => converge(start, revisions));
  });
}

async function converge(start: Pass, revisions: Revisions): Promise<Result | undefined> {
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
}

function rejectSpec({ events, report, spec }: Pass): never {
  const message = spec.problems.join("; ");
  events.warning("InvalidSpec", message);
  report.outcomes.push({ type: "Scale", status: "False", reason: "InvalidSpec", message });
  throw new TerminalError(`invalid spec: ${message}`);
}

/** Cancels the set's operations, as nothing would finish them, and their targets would stay out of service. */
async function standAside(pass: Pass, reason: string, message: string): Promise<undefined> {
  const { adapter, client, events, report, scaleIn, set, update } = pass;
  if (!wasVetoed(pass)) events.warning(reason, message);
  report.outcomes.push({ type: MANAGED, status: "False", reason, message });
  const members = (await client.list(adapter.target, ownedBy(set))).map((target) => new Member(pass, target));
  await inWaves(pass, members, (member) =>
    member.edit((target) => {
      for (const operation of [update, scaleIn]) if (operation.isIn(target)) operation.cancel(target);
    }),
  );
}
