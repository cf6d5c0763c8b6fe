import { awaitChange, type KubeObject, matchesSelector, type Result } from "../../../index.ts";
import { conclude } from "./conclude.ts";
import { IdPool } from "./id-pool.ts";
import { nanoseconds, setLabels } from "./labels.ts";
import { Member } from "./member.ts";
import { disown, isControlledBy, ownedBy } from "./ownership.ts";
import { falseOnFailure, type Pass } from "./pass.ts";
import { listedAmong } from "./sync.ts";
import { inWaves } from "./waves.ts";

/** Takes a set apart in order. Each pass starts from the top, and stops at the first failure or wait. */
export function finalize(pass: Pass): Promise<Result | undefined> {
  const { adapter, report } = pass;
  const step = <T>(reason: string, act: () => Promise<T>) => falseOnFailure(pass, "Terminating", reason, act);

  return conclude(pass, undefined, async () => {
    const owned = await ownedTargets(pass);
    report.listed = listedAmong(pass, owned);
    const members = owned.map((target) => new Member(pass, target));

    await step("ReclaimSubResourcesFailed", () => releaseRetained(pass));
    await step("ReclaimOwnerReferencesFailed", () => detachDecorations(pass, members));
    await step("ReclaimTargetsDeletionFailed", () => markAll(pass, members));
    if (members.length > 0) {
      const message = `Waiting for every ${adapter.target.kind} of the set to be deleted`;
      report.outcomes.push({ type: "Terminating", status: "False", reason: "ReclaimingTargetsDeletion", message });
      return awaitChange();
    }
    await step("ReclaimResourceContext", () => releaseIds(pass));
    report.outcomes.push({ type: "Terminating", status: "True", reason: "Deleted", message: "" });
    return undefined;
  });
}

/** A set with an invalid spec must still be deletable, so its selector is not consulted. */
async function ownedTargets({ adapter, client, set, spec }: Pass): Promise<KubeObject[]> {
  const controlled = await client.list(adapter.target, ownedBy(set));
  return controlled.filter(
    ({ metadata }) => spec.problems.length > 0 || matchesSelector(spec.selector, metadata.labels),
  );
}

/** The others are left to the garbage collector. */
async function releaseRetained(pass: Pass): Promise<void> {
  const { adapter, client, set } = pass;
  for (const { kind } of adapter.subResources.filter((subResources) => subResources.retainWhenDeleted(set))) {
    const objects = await client.list(kind, ownedBy(set));
    await inWaves(pass, objects, (object) => client.edit(object, (copy) => disown(copy, set)));
  }
}

/** A target that a decoration also owns would outlive the set. */
function detachDecorations(pass: Pass, members: Member[]): Promise<void> {
  const kind = pass.adapter.decoration?.kind;
  const isDecoration = (owner: { apiVersion: string; kind: string }) =>
    owner.kind === kind?.kind && owner.apiVersion.split("/").at(-2) === (kind.group || undefined);
  const decorated = members.filter(({ target }) => target.metadata.ownerReferences?.some(isDecoration));
  return inWaves(pass, decorated, (member) =>
    member.edit(({ metadata }) => {
      metadata.ownerReferences = metadata.ownerReferences?.filter((owner) => !isDecoration(owner));
    }),
  );
}

async function markAll(pass: Pass, members: Member[]): Promise<void> {
  // The garbage collector is releasing the targets, and marking them would race with it.
  if (pass.set.metadata.finalizers?.includes("orphan")) return;
  if (members.every((member) => member.terminating)) return;
  pass.events.normal("TargetsDeleted", `Deleting every ${pass.adapter.target.kind} of the set`);
  await inWaves(
    pass,
    members.filter((member) => !member.marked),
    // A conflict-checked write, since the collector may have released a target that the cache still shows as the set's.
    (member) =>
      member.edit((target) => {
        if (isControlledBy(target, pass.set)) setLabels(target, { [pass.labels.toDelete]: nanoseconds() });
      }),
  );
}

async function releaseIds(pass: Pass): Promise<void> {
  const pool = await IdPool.load(pass);
  pool.release(pool.entries);
  await pool.save();
}
