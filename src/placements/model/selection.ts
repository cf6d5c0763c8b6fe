/** Which clusters are a placement's members. Nothing here removes an object, or forgives a failure. */
import { deepEqual } from "../../kube/object.ts";
import type { RelabelTest } from "./inputs.ts";
import { type EnrolledCluster, hasFailed, isUntaken, type Member, newMember, ordered, takenBack } from "./members.ts";
import { hasCurrent, isFinished, type Progress, type Rollout, wavesInUse } from "./rollout.ts";
import { Roster } from "./roster.ts";
import { anySelects, type LabelledCluster, selects } from "./spec.ts";

/** Suspects are stored in the placement's main row. With a `maxFailures` this high, they alone cannot keep it halted. */
const MAX_SUSPECTS = 1000;

function isSelected({ clusters, scope, deleting }: Progress, cluster: LabelledCluster): boolean {
  return !deleting && selects(clusters, cluster) && (!scope || anySelects(scope, cluster));
}

/**
 * Brings the members in line with the fleet. One that has left the fleet is forgotten, and keeps its objects.
 * `before` is the rollout as it was, if its selector has just been edited. Without `matters`, every label counts as used.
 */
export function withClusters(
  rollout: Rollout,
  fleet: readonly EnrolledCluster[],
  now: number,
  before: Progress = rollout,
  matters: RelabelTest = () => true,
): Rollout {
  const waves = rollout.strategy?.waves ?? [];
  let widened = false;
  const members = fleet.flatMap((cluster): Member | [] => {
    const known = rollout.members.get(cluster.id);
    const member = known?.enrolledAt === cluster.enrolledAt ? known : undefined;
    if (!isSelected(rollout, cluster)) return (member && deselected(member, cluster, rollout, now)) ?? [];
    const listed = waves.findIndex(({ clusters }) => selects(clusters, cluster));
    const wave = listed < 0 ? waves.length : listed;
    if (member?.selected) return stillSelected(member, cluster, wave, now, matters);

    const next = member ? reselected(member, cluster, wave, now) : newMember(cluster, wave, now);
    if (next.revision === rollout.current) return next;
    const byEdit = !isSelected(before, cluster);
    widened ||= byEdit;
    if (rollout.completed === undefined) return next;
    const added = (byEdit && !member) || !anySelects(rollout.proven, cluster);
    return { ...next, added: added || undefined, untried: member ? member.untried : true };
  });

  const finished = isFinished(rollout);
  const next = {
    ...rollout,
    members: Roster.of(members),
    staffed: [...new Set([...rollout.staffed, ...wavesInUse(members)])],
    suspects: finished ? rollout.suspects : suspectsAmong(rollout, members),
  };
  // Waves that have begun, and their approvals, were for other clusters than these.
  return widened || (finished && !isFinished(next)) ? { ...next, begun: 0, approved: [] } : next;
}

/** Gives `undefined` for one that has never had anything from the placement. */
function deselected(member: Member, { labels }: LabelledCluster, progress: Progress, now: number): Member | undefined {
  if (progress.deleting) return member;
  if (!member.selected) return deepEqual(member.labels, labels) ? member : { ...member, labels };
  if (member.taken === undefined) return undefined;
  const idle = { ...takenBack(member, now), send: undefined, added: undefined, held: undefined };
  return { ...idle, labels, selected: false };
}

/** Its objects have not been looked after meanwhile, and a removal may have taken some, so it applies them again. */
function reselected(member: Member, { labels }: LabelledCluster, wave: number, now: number): Member {
  const next = { ...member, labels, wave, selected: true, removeAt: undefined };
  return ordered(next, { revision: member.taken, leaving: false }, now);
}

function stillSelected(
  given: Member,
  cluster: LabelledCluster,
  wave: number,
  now: number,
  matters: RelabelTest,
): Member {
  const { labels } = cluster;
  const relabelled = !deepEqual(given.labels, labels);
  if (!relabelled && given.wave === wave) return given;
  // An order that it has not fetched was meant for what it was before.
  const member = { ...(isUntaken(given) ? takenBack(given, now) : given), wave, labels };
  if (!relabelled || member.revision === undefined) return member;
  // One whose order was taken back has a new ticket, and must report on that.
  return isUntaken(given) || matters(member.revision, given, cluster) ? ordered(member, {}, now) : member;
}

/** The suspects, and the clusters that had failed with the current revision until this change reset or dropped them. */
function suspectsAmong(rollout: Rollout, after: readonly Member[]): string[] {
  const failing = (members: readonly Member[]): string[] =>
    members.flatMap((member) => (hasCurrent(member, rollout) && hasFailed(member) ? member.id : []));
  const still = new Set(failing(after));
  const hidden = failing(rollout.members.all()).filter((id) => !still.has(id));
  return [...new Set([...rollout.suspects, ...hidden])].slice(0, MAX_SUSPECTS);
}
