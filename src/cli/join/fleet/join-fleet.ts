// `cluster join -f`: checks the file and every selected cluster, and only then joins them, a few at a time.
import { constants } from "node:os";
import pMap from "p-map";
import { parseDuration } from "../../../kube/duration.ts";
import { messageOf } from "../../../kube/errors.ts";
import type { ClusterView } from "../../../protocol/admin/views.ts";
import { adminClient } from "../../admin/client.ts";
import { selectClusters, selectorOf } from "../../admin/selection.ts";
import { readFleet } from "../../cluster/fleet-file.ts";
import { count, print } from "../../output.ts";
import type { JoinFlags } from "../flags.ts";
import { checkNamespaces, type Step } from "../install.ts";
import { joinCluster, type Waiting } from "../join.ts";
import { type Joining, type Plan, planJoin } from "../plan.ts";
import { readOperator } from "../source.ts";
import { nameOf, openTarget, type TargetCluster } from "../target.ts";
import { type Identity, mistakenIdentities } from "./identity.ts";
import { type Member, membersOf, selectMembers } from "./members.ts";
import { createProgress, type Progress } from "./progress.ts";
import { type Result, resultLines, summaryLines } from "./report.ts";

const CHECKED_AT_ONCE = 16;
const STOPS = ["SIGINT", "SIGTERM"] as const;
const NO_LOCATION = "with no `location`, the hub is placed near this machine, and stays there";

/** Tells whether all went well. */
export async function joinFleet(paths: readonly string[], flags: JoinFlags): Promise<boolean> {
  const { timeout, reset, move, dryRun = false } = flags;
  const timeoutMs = parseDuration(timeout);
  const members = await membersOf(await readFleet(paths), flags.kubeconfig);
  const admin = adminClient({ ...flags, beforeDeploy: true });
  const { clusters: enrolled, unreadable } = await selectClusters(admin);
  const selected = selectMembers(members, enrolled, flags, unreadable);
  const joining = { admin, source: await readOperator(admin, flags.operator), reset, move };

  print([`Checking ${count(selected.length, "cluster")}…`]);
  const results = await failedChecks(joining, selected, enrolled);
  const failed = new Set(results.map(({ id }) => id));
  const due = selected.filter(({ cluster }) => !failed.has(cluster.id));
  const progress = createProgress(due.length);
  const wait = flags.wait && !dryRun ? { timeout, timeoutMs } : undefined;
  async function take(member: Member): Promise<void> {
    if (failed.size > 0 && !dryRun) return;
    const result = await joinMember(joining, member, progress, { dryRun, wait });
    if (result.failure.length > 0) failed.add(result.id);
    results.push(result);
    progress.finish(result.id, resultLines(result, dryRun));
  }

  const idsOf = (some: readonly Member[]): Set<string> => new Set(some.map(({ cluster }) => cluster.id));
  const [inFile, chosen] = [idsOf(members), idsOf(selected)];
  const left = {
    unselected: [...inFile].filter((id) => !chosen.has(id)),
    others: [...enrolled, ...unreadable].map(({ id }) => id).filter((id) => !inFile.has(id)),
  };
  function summarise(): void {
    const beforeDeploy = admin.awaitsDeploy() ? left : undefined;
    const run = { selected: [...chosen], results, dryRun, selector: selectorOf(flags), beforeDeploy };
    print(["", ...summaryLines({ ...run, interrupted: progress.underWay() })]);
  }
  /** Each step is safe to repeat, so there is nothing to wait for. */
  function onSignal(signal: (typeof STOPS)[number]): void {
    summarise();
    process.exit(128 + constants.signals[signal]);
  }
  for (const signal of STOPS) process.once(signal, onSignal);
  await pMap(due, take, { concurrency: flags.concurrency });
  for (const signal of STOPS) process.off(signal, onSignal);
  summarise();
  return failed.size === 0;
}

/** Plans each join, and throws the plans away: by a cluster's turn, its plan could be an hour old. */
async function failedChecks(
  joining: Joining,
  members: readonly Member[],
  enrolled: readonly ClusterView[],
): Promise<Result[]> {
  const problems = new Map<string, string>();
  async function check(member: Member): Promise<Identity[]> {
    const { cluster, namespace } = member;
    try {
      const { uid, enrolled, deployment } = await withPlan(joining, member, async (plan, target) => {
        await checkNamespaces(target, plan);
        return plan;
      });
      return [{ id: cluster.id, uid, enrolled, namespace, hasRelay: deployment !== undefined }];
    } catch (error) {
      problems.set(cluster.id, messageOf(error));
      return [];
    }
  }
  const found = await pMap(members, check, { concurrency: CHECKED_AT_ONCE });
  const all = [...problems, ...mistakenIdentities(found.flat(), enrolled)];
  return all.map(([id, problem]) => failure(id, problem, []));
}

async function joinMember(
  joining: Joining,
  member: Member,
  progress: Progress,
  { dryRun, wait }: { dryRun: boolean; wait: Omit<Waiting, "onWait"> | undefined },
): Promise<Result> {
  const { id, location } = member.cluster;
  const steps: Step[] = [];
  function onStep(step: Step): void {
    steps.push(step);
    if (typeof step.what !== "string") progress.update(id, nameOf(step.what), { passing: true });
  }
  progress.update(id, "started", { passing: dryRun });
  return withPlan(joining, member, async (plan, target) => {
    const waiting = wait && { ...wait, onWait: (news: string) => progress.update(id, news) };
    const outcome = await joinCluster({ admin: joining.admin, target, plan, dryRun, onStep }, waiting);
    const notes = [...plan.notes, ...outcome.notes, ...(plan.enrolled || location ? [] : [NO_LOCATION])];
    return { ...outcome, id, steps, notes };
  }).catch((error: unknown) => failure(id, messageOf(error), steps));
}

async function withPlan<T>(
  joining: Joining,
  member: Member,
  use: (plan: Plan, target: TargetCluster) => Promise<T>,
): Promise<T> {
  const target = await openTarget(member);
  try {
    return await use(await planJoin(joining, member, target), target);
  } finally {
    await target.api.close();
  }
}

function failure(id: string, problem: string, steps: Step[]): Result {
  return { id, relay: "installed", steps, failure: [problem], notes: [] };
}
