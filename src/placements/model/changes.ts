/** What a submission, a person's command or news of the fleet does to a placement's state. */
import { deepEqual } from "../../kube/object.ts";
import { type Advanced, advance } from "./advance.ts";
import type { Heir } from "./heirs.ts";
import { type Claim, conflict, type Refused } from "./host.ts";
import { relabelTest } from "./inputs.ts";
import { keepingAfter, withHeirs } from "./keeping.ts";
import { awaitsConfirmation, type EnrolledCluster } from "./members.ts";
import { describeOwner } from "./owner.ts";
import {
  dependenciesIn,
  findRevision,
  nextRevision,
  type Revision,
  type RevisionContent,
  withAdded,
  withProgressNoted,
} from "./revisions.ts";
import {
  AHEAD,
  deleting,
  FAILED,
  isUndone,
  newRollout,
  retried,
  withRemovalConfirmed,
  withRevision,
  withSettings,
} from "./rollout.ts";
import { counted } from "./roster.ts";
import { withClusters } from "./selection.ts";
import type { Settings } from "./spec.ts";
import type { ContentReader, PlacementState } from "./state.ts";
import { afterFailure } from "./undo.ts";

/** Every enrolled cluster, as Fleet knew them. The version rises with each change. */
export interface FleetSurvey {
  version: number;
  clusters: EnrolledCluster[];
}

/** A placement as its maker wants it. The optional parts are sent only once the object has said that it needs them. */
export interface Submission extends RevisionContent {
  settings: Settings;
  content?: string | undefined;
  survey?: FleetSurvey | undefined;
  /** The labels that its content goes by, unless that is stored already. */
  contentKeys?: string[] | undefined;
  /** The labels that were registered with Fleet before `survey` was taken. */
  surveyedKeys?: string[] | undefined;
  heirs?: Heir[] | undefined;
  /** The names under `dependsOn`, until they have been checked and `dependsOn` is set. */
  unresolved?: string[] | undefined;
  /** It is rolled out even if it has just failed and been undone. */
  again?: boolean | undefined;
}

export type Command =
  | { action: "pause"; by: string; reason?: string | undefined }
  | { action: "resume" | "skip-wave" }
  /** From now on the current revision waits for these revisions of its dependencies. */
  | { action: "retry"; dependsOn?: Revision["dependsOn"] }
  /** `wave` is counted from 1, and must be the one that waits. */
  | { action: "approve"; wave?: number | undefined }
  /** Without `clusters`, every one that is deselected. */
  | { action: "approve-removal"; clusters?: string[] | undefined };

/** Makes the decisions that follow from a change. The result is what is stored. */
export function decide(
  given: PlacementState,
  read: ContentReader,
  now: number,
  probeMs?: number,
): { state: PlacementState } & Pick<Advanced, "standing"> {
  const advanced = advance(given.rollout, now, probeMs);
  const revisions = withProgressNoted(given.revisions, advanced);
  const state = { ...given, rollout: advanced.rollout, revisions };
  const undone = afterFailure(state, advanced.standing, read, now);
  return undone ? decide(undone, read, now, probeMs) : { state, standing: advanced.standing };
}

/** Refuses a request whose sender saw another revision than the current one. 0 stands for no placement. */
export function unlessCurrent(name: string, state: PlacementState | undefined, seen?: number): Refused | undefined {
  if (seen === undefined || seen === (state?.rollout.current ?? 0)) return undefined;
  return conflict(
    state ? `${name} is now at revision ${state.rollout.current}, not ${seen}` : `there is no placement named ${name}`,
  );
}

/** The submission that `onFailure` has undone, if that was the last one. */
function undoneSubmission({ setback, revisions, rollout }: PlacementState): Submission | undefined {
  const failed = findRevision(revisions, setback?.revision);
  if (!setback || !failed) return undefined;
  const { digest, size, objects, note } = failed;
  const settings = { clusters: rollout.clusters, strategy: rollout.strategy, removal: setback.removal };
  return { digest, size, objects, unresolved: dependenciesIn(failed), note, settings };
}

/** CI and controllers submit the same placement again and again, which must not repeat its failure each time. */
function repeatsFailure(state: PlacementState, { digest, settings, again }: Submission): boolean {
  const failed = undoneSubmission(state);
  return !again && failed?.digest === digest && deepEqual(failed.settings, settings);
}

/** What `retry` is to submit: the revision that `onFailure` has undone, unless the restored one needs a new try itself. */
export function resubmission(state: PlacementState): Submission | undefined {
  const { rollout } = state;
  const failed = undoneSubmission(state);
  const isFailing = counted(rollout, FAILED).some((member) => member.health === "failed");
  return failed && !isFailing ? { ...failed, again: true } : undefined;
}

/** For `sync`: the last revision that was applied, if it has this content and a person has undone it. */
export function undoneByHand(
  state: PlacementState | undefined,
  { synced }: Claim,
  { digest }: Submission,
): number | undefined {
  if (!state || !synced) return undefined;
  const { revisions, rollout, setback } = state;
  const last = revisions.findLast(({ restores }) => restores === undefined);
  const isInForce = findRevision(revisions, rollout.current)?.digest === digest;
  return !setback && !isInForce && last?.digest === digest && isUndone(rollout, last.revision)
    ? last.revision
    : undefined;
}

export function whatDiffers(state: PlacementState | undefined, submission: Submission) {
  if (!state) return { content: true, settings: true };
  if (repeatsFailure(state, submission)) return { content: false, settings: false };
  const { digest, settings } = submission;
  const { revisions, rollout } = state;
  const { clusters, strategy, removal, scope } = rollout;
  // A cluster that is ahead takes only a revision that is newer than its own, even if that has the same content.
  // Code submits again unasked, which must not put a backup's labels and values over newer ones. That takes a `retry`.
  const outrun = counted(rollout, AHEAD).some((one) => state.owner.by === "person" || !one.restored);
  return {
    content: outrun || findRevision(revisions, rollout.current)?.digest !== digest,
    settings:
      scope !== undefined || state.setback !== undefined || !deepEqual({ clusters, strategy, removal }, settings),
  };
}

export function afterSubmission(
  state: PlacementState | undefined,
  { owner, run, synced }: Claim,
  submission: Submission,
  read: ContentReader,
  now: number,
): PlacementState {
  // A person's `retry` says nothing about the owner.
  const owned = state && submission.again ? { owner } : { owner, run, ...synced, ownerless: undefined };
  if (state && repeatsFailure(state, submission)) return { ...state, ...owned };
  const { settings, survey, author = describeOwner(owner) } = submission;
  const last = state ?? { rollout: newRollout(settings), revisions: [], keeping: { kept: [] }, ownerBehind: false };
  let { revisions, keeping } = last;
  let rollout = withSettings(last.rollout, settings);
  if (whatDiffers(state, submission).content) {
    const added = nextRevision(revisions, { ...submission, author }, now);
    const content = read(added.digest);
    const replaced = findRevision(revisions, rollout.current);
    const spared = replaced && content.prune === "none" ? [read(replaced.digest)] : [];
    keeping = withHeirs(keepingAfter(keeping, rollout.members.all(), content, spared, now), submission.heirs, now);
    revisions = withAdded(revisions, added, rollout);
    rollout = withRevision(rollout, added.revision, now);
  }
  if (survey) rollout = withClusters(rollout, survey.clusters, now, last.rollout, relabelTest(revisions, read));
  return { ...last, ...owned, setback: undefined, revisions, keeping, rollout };
}

export interface Deletion {
  /** Whoever owns the placement. */
  force?: boolean | undefined;
  skipsHooks?: boolean | undefined;
  heirs?: Heir[] | undefined;
}

export function afterDeletion(state: PlacementState, { heirs, skipsHooks }: Deletion, now: number): PlacementState {
  return {
    ...state,
    setback: undefined,
    keeping: withHeirs(state.keeping, heirs, now),
    rollout: deleting(state.rollout, now, skipsHooks),
  };
}

export function afterSurvey(
  state: PlacementState,
  { clusters }: FleetSurvey,
  read: ContentReader,
  now: number,
): PlacementState {
  const { owner } = state;
  const isStranded = owner.by === "controller" && !clusters.some(({ id }) => id === owner.cluster);
  const rollout = withClusters(state.rollout, clusters, now, state.rollout, relabelTest(state.revisions, read));
  return { ...state, ownerless: isStranded || state.ownerless, rollout };
}

export function afterCommand(
  name: string,
  state: PlacementState,
  command: Command,
  now: number,
): PlacementState | Refused {
  const { rollout } = state;
  const { awaitedWave, lostWave, message } = advance(rollout, now).standing;
  switch (command.action) {
    case "pause": {
      const pause = { by: command.by, at: now, reason: command.reason };
      return rollout.paused ? state : { ...state, pause, rollout: { ...rollout, paused: true } };
    }
    case "resume":
      return { ...state, rollout: rollout.paused ? { ...rollout, paused: false } : retried(rollout, now) };
    case "retry": {
      const { dependsOn } = command;
      const revisions = dependsOn
        ? state.revisions.map((one) => (one.revision === rollout.current ? { ...one, dependsOn } : one))
        : state.revisions;
      const members = rollout.members.map((one) =>
        one.health === "ahead" && state.owner.by !== "person" ? { ...one, restored: undefined } : one,
      );
      return { ...state, revisions, rollout: retried({ ...rollout, members }, now) };
    }
    case "approve":
      if (awaitedWave === undefined) return conflict(`no wave of ${name} waits for approval. ${message}`);
      if (command.wave !== undefined && command.wave !== awaitedWave + 1) {
        return conflict(`wave ${awaitedWave + 1} waits for approval, not wave ${command.wave}`);
      }
      return { ...state, rollout: { ...rollout, approved: [...rollout.approved, awaitedWave] } };
    case "skip-wave":
      if (lostWave === undefined) return conflict(`${name} waits for no wave that has lost its clusters. ${message}`);
      return { ...state, rollout: { ...rollout, staffed: rollout.staffed.filter((wave) => wave !== lostWave) } };
    case "approve-removal": {
      const waiting = new Set(
        rollout.members
          .all()
          .filter(awaitsConfirmation)
          .map(({ id }) => id),
      );
      const stray = command.clusters?.find((id) => !waiting.has(id));
      if (stray !== undefined) return conflict(`no removal of ${name} from ${stray} awaits confirmation`);
      if (waiting.size === 0) return conflict(`no removal of ${name} awaits confirmation`);
      return { ...state, rollout: withRemovalConfirmed(rollout, command.clusters, now) };
    }
  }
}
