import type { Member } from "./members.ts";
import { describeOwner, type PlacementOwner, sourceOf } from "./owner.ts";
import { type Advanced, hasFailed, waveName } from "./rollout.ts";
import type { PlacedCluster, PlacementStatus } from "./status.ts";

export function describePlacement(
  name: string,
  owner: PlacementOwner,
  { rollout, standing }: Advanced,
): PlacementStatus {
  const { current, completed, strategy, members } = rollout;
  const clusters = members
    .map((member) => describeMember(member, current))
    .sort((a, b) => a.wave - b.wave || (a.id < b.id ? -1 : 1));
  const count = (...states: PlacedCluster["state"][]): number =>
    clusters.filter(({ state }) => states.includes(state)).length;
  const listed = strategy?.waves.length ?? 0;
  const length = listed === 0 || members.some(({ wave }) => wave === listed) ? listed + 1 : listed;
  return {
    name,
    owner: describeOwner(owner),
    source: sourceOf(owner),
    revision: current,
    completedRevision: completed,
    phase: standing.phase,
    message: standing.message,
    total: clusters.length - count("removing"),
    healthy: count("healthy"),
    failed: count("failed", "refused"),
    away: count("away"),
    waves: Array.from({ length }, (_, wave) => ({
      number: wave + 1,
      name: waveName(strategy, wave),
      begun: wave < rollout.begun || completed === current,
      awaitsApproval: standing.awaitedWave === wave,
    })),
    clusters,
  };
}

function describeMember(member: Member, current: number): PlacedCluster {
  const { id, wave, revision, message } = member;
  return { id, wave: wave + 1, revision, state: stateOf(member, current), message };
}

function stateOf(member: Member, current: number): PlacedCluster["state"] {
  if (!member.selected) return "removing";
  if (member.away && !(member.revision === current && hasFailed(member))) return "away";
  return member.revision === current ? member.health : "pending";
}
