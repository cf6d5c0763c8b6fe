import { advance } from "./advance.ts";
import type { Observation } from "./host.ts";
import { awaitsConfirmation, hasFailed, type Member } from "./members.ts";
import { describeOwner, sourceOf } from "./owner.ts";
import { dependenciesIn, findRevision } from "./revisions.ts";
import { hasCurrent, isFinished, isUndone, type Rollout, waveName } from "./rollout.ts";
import { selects } from "./spec.ts";
import type { PlacementState } from "./state.ts";
import type { ListedPlacement, PlacedCluster, PlacementHistory, PlacementStatus } from "./status.ts";
import { planUndo } from "./undo.ts";

const FAILED: PlacedCluster["state"][] = ["failed", "refused", "ahead"];
const DESELECTED: PlacedCluster["state"][] = ["deselected", "unremoved"];

export function describePlacement(name: string, state: PlacementState, now: number): PlacementStatus {
  const { owner, ownerless = false, setback } = state;
  const { rollout, standing } = advance(state.rollout, now);
  const { current, completed, strategy } = rollout;
  const members = rollout.members.all();
  const clusters = members
    .map((member) => describeMember(member, rollout))
    .sort((a, b) => a.wave - b.wave || (a.id < b.id ? -1 : 1));
  const count = (...states: PlacedCluster["state"][]): number =>
    clusters.filter(({ state }) => states.includes(state)).length;
  const given = strategy?.waves.length ?? 0;
  const length = given === 0 || members.some(({ wave }) => wave === given) ? given + 1 : given;
  const finished = isFinished(rollout);
  return {
    name,
    owner: describeOwner(owner),
    ownerless,
    source: sourceOf(owner),
    folder: state.folder,
    commit: state.commit,
    dependsOn: dependenciesIn(findRevision(state.revisions, current)),
    revision: current,
    completedRevision: completed,
    setback: setback && { revision: setback.revision, reason: setback.reason },
    phase: standing.phase,
    message: setback
      ? `${standing.message} Revision ${setback.revision} was undone, because ${setback.reason}`
      : standing.message,
    pause: rollout.paused ? state.pause : undefined,
    soakEndsAt: standing.soakEndsAt,
    total: clusters.length - count("deselected", "removing", "unremoved"),
    healthy: count("healthy"),
    failed: count(...FAILED),
    away: count("away"),
    deselected: count(...DESELECTED),
    waves: Array.from({ length }, (_, wave) => ({
      number: wave + 1,
      name: waveName(strategy, wave),
      begun: wave < rollout.begun || finished,
      needsApproval: strategy?.waves[wave]?.approval === true,
      awaitsApproval: standing.awaitedWave === wave,
      lost: standing.lostWave === wave,
    })),
    clusters,
  };
}

export function listed({ waves, clusters, ...summary }: PlacementStatus): ListedPlacement {
  const troubled = clusters.filter(({ state }) => FAILED.includes(state) || DESELECTED.includes(state));
  return { ...summary, troubled: troubled.map(({ id, state }) => ({ id, state })) };
}

export function observe(name: string, state: PlacementState, changed: boolean, now: number): Observation {
  const statuses = state.rollout.members
    .all()
    .flatMap((member) =>
      hasCurrent(member, state.rollout) && member.statuses ? [[member.id, member.statuses] as const] : [],
    );
  return { status: describePlacement(name, state, now), statuses: Object.fromEntries(statuses), changed };
}

function describeMember(member: Member, rollout: Rollout): PlacedCluster {
  const { id, wave, revision, untried } = member;
  const message = member.selected || member.leaving ? member.message : whyNotEmptied(member, rollout);
  return { id, wave: wave + 1, revision, state: stateOf(member, rollout), message, untried };
}

function stateOf(member: Member, { current, deleting }: Rollout): PlacedCluster["state"] {
  if (awaitsConfirmation(member)) return "deselected";
  if (!member.selected) return hasFailed(member) && (!deleting || member.held) ? "unremoved" : "removing";
  if (member.health === "ahead") return "ahead";
  if (member.away && !(member.revision === current && hasFailed(member))) return "away";
  return member.revision === current ? member.health : "pending";
}

function whyNotEmptied(member: Member, { clusters, scope }: Rollout): string {
  if (!awaitsConfirmation(member))
    return member.away ? "it is away, and is emptied when it returns" : "it waits its turn";
  const mismatch = selects(clusters, member) ? "the restored revision was not meant for it" : "it no longer matches";
  const cause = scope?.length === 0 ? "the placement was being deleted when it was backed up" : mismatch;
  return `${cause}, and it keeps its objects until their removal is confirmed`;
}

export function describeHistory(name: string, state: PlacementState): PlacementHistory {
  const { rollout, revisions } = state;
  const plan = planUndo(name, state);
  return {
    current: rollout.current,
    ...("target" in plan && { undoTo: plan.target.revision, undoAtOnce: plan.atOnce }),
    revisions: revisions.map(({ revision, createdAt, objects, healthy, restores, author, note, undoneBy }) => ({
      revision,
      createdAt,
      objects,
      author,
      note,
      healthy,
      undone: isUndone(rollout, revision),
      undoneBy: isUndone(rollout, revision) ? undoneBy : undefined,
      restores,
    })),
  };
}
