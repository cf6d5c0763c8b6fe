import { isApiError } from "../../../index.ts";
import { BuildError, building, buildTarget, createTarget } from "./build.ts";
import { handOutIds } from "./hand-out.ts";
import { type Entry, idsOf } from "./ids.ts";
import { nanoseconds } from "./labels.ts";
import type { Member } from "./member.ts";
import { comeBackIn, falseOnFailure } from "./pass.ts";
import { type Slot, slotsOf } from "./slots.ts";
import type { SyncedPass } from "./synced-pass.ts";
import { chooseVictims } from "./victims.ts";
import { despiteFailures, inWaves } from "./waves.ts";

export async function scale(pass: SyncedPass): Promise<void> {
  const slots = slotsOf(pass.live);
  const missing = pass.spec.replicas - slots.length;
  // With no surplus, a target named for deletion is recreated under its ID. With one, it is the first victim.
  const named = missing >= 0 ? pass.live.filter((member) => member.namedToDelete && !member.marked) : [];
  await falseOnFailure(pass, "Scale", missing > 0 ? "ScaleOutFailed" : "ScaleInFailed", () =>
    despiteFailures(
      () => inWaves(pass, named, (member) => member.mark()),
      () => (missing > 0 ? scaleOut(pass, missing) : scaleIn(pass, slots, -missing)),
    ),
  );
  pass.report.outcomes.push({ type: "Scale", status: "True", reason: "Scaled", message: "" });
}

async function scaleOut(pass: SyncedPass, count: number): Promise<void> {
  const places = await handOutIds(pass, Array.from({ length: count }));
  let created = 0;
  try {
    await despiteFailures(
      () =>
        inWaves(pass, places, async ([, entry]) => {
          await createFor(pass, entry);
          created++;
        }),
      () => pass.pool.save(),
    );
  } finally {
    if (created > 0) pass.events.normal("Scaled", `Scaled out by ${created}`);
  }
}

async function createFor(pass: SyncedPass, entry: Entry): Promise<void> {
  const { decorations, labels, revisions } = pass;
  const { id } = entry;
  const revision = revisions.named(entry.revision) ?? revisions.updated;
  try {
    if (decorations) {
      entry.decorations ??= await building(id, async () =>
        decorations.wanted(await buildTarget(pass, { revision, id, decorations: undefined })),
      );
    }
    const phase = entry.justCreate ? labels.creating : labels.completing;
    await createTarget(pass, { revision, id, decorations: entry.decorations }, { [phase]: nanoseconds() });
    entry.justCreate = entry.recreateUpdate = false;
  } catch (error) {
    // An ID that never ran at this revision moves on, so that a corrected template takes over.
    const hopeless = error instanceof BuildError || isApiError(error, "Invalid", "Forbidden");
    if (hopeless && (entry.justCreate || entry.recreateUpdate)) {
      entry.revision = revisions.updated.metadata.name;
      entry.decorations = undefined;
    }
    throw error;
  }
}

async function scaleIn(pass: SyncedPass, slots: Slot<Member>[], surplus: number): Promise<void> {
  const { events, live, pool, spec } = pass;
  // One reading of the clock, so that every target is either allowed now or has the set come back for it.
  const now = Date.now();
  const wait = (member: Member) => pass.scaleIn.wait(member.target, spec.scaleDelaySeconds, now);
  const victims = chooseVictims(slots, surplus, (member) => wait(member) === 0);

  await despiteFailures(
    () =>
      inWaves(
        pass,
        victims.filter((member) => !member.inScaleIn),
        async (member) => {
          const begun = await member.edit(pass.scaleIn.begin);
          if (begun) events.normal("BeginScaleInLifecycle", "Asked for leave to scale in", member.target);
        },
      ),
    async () => {
      const { condemned = [], waiting = [] } = Object.groupBy(victims, (member) =>
        wait(member) === 0 || member.terminating ? "condemned" : "waiting",
      );
      for (const { target } of waiting)
        events.normal("TargetScaleInLifecycle", "Waiting for leave to scale in", target);
      for (const member of live) comeBackIn(pass, wait(member));
      await remove(pass, condemned);
    },
    () => {
      const reprieved = idsOf(live.filter((member) => !member.inScaleIn && !victims.includes(member)));
      for (const entry of pool.entries) if (reprieved.has(entry.id)) entry.scaleIn = false;
      return pool.save();
    },
  );
}

async function remove(pass: SyncedPass, condemned: Member[]): Promise<void> {
  const { events, pool, set } = pass;
  const ids = idsOf(condemned);
  for (const entry of pool.entries) if (ids.has(entry.id)) entry.scaleIn = true;
  await pool.save();

  const running = condemned.filter((member) => !member.terminating);
  try {
    await inWaves(pass, running, async (member) => {
      // Sub-resources go first: once the target is gone, nothing would bring a pass back to them.
      for (const subResources of pass.subResources) {
        const retained = subResources.adapter.retainWhenScaled(set) && !member.hasPairLabel;
        if (!retained) await subResources.delete(subResources.of(member.id));
      }
      await member.delete();
      events.normal("TargetDeleted", `Deleted ${member.name} to scale in`);
    });
  } finally {
    const deleted = running.filter((member) => member.terminating).length;
    if (deleted > 0) events.normal("Scaled", `Scaled in by ${deleted}`);
  }
}
