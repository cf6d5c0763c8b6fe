// What a rollout's buttons will do, and to which clusters, in the words of their dialogs.
import type { PlacedCluster, PlacementStatus, UndoneStatus } from "../../../../placements/model/status.ts";
import { formatNames } from "../format.ts";

const GOING: PlacedCluster["state"][] = ["deselected", "removing", "unremoved"];

const isSelected = ({ state }: PlacedCluster): boolean => !GOING.includes(state);
const namesOf = (clusters: readonly PlacedCluster[]): string => formatNames(clusters.map(({ id }) => id));
const sentences = (...parts: (string | false | undefined)[]): string => parts.filter(Boolean).join(" ");
const about = (clusters: readonly PlacedCluster[], say: (names: string) => string): string | false =>
  clusters.length > 0 && say(namesOf(clusters));

/** The selected clusters that the current revision has yet to reach. */
export function lacking({ clusters, revision }: PlacementStatus): PlacedCluster[] {
  return clusters.filter((cluster) => isSelected(cluster) && cluster.revision !== revision);
}

/** The way that the current revision takes from here. `approved` is the wave that is about to be let through. */
function itinerary(status: PlacementStatus, clusters: readonly PlacedCluster[], approved?: number): string {
  const stops = status.waves.flatMap(({ number, name, begun, needsApproval }) => {
    const own = clusters.filter(({ wave }) => wave === number);
    const gate = needsApproval && !begun && number !== approved ? ", after an approval" : "";
    return own.length > 0 ? `${namesOf(own)} (wave ${name}${gate})` : [];
  });
  const away = clusters.filter(({ state }) => state === "away");
  return sentences(
    stops.length > 0
      ? `Revision ${status.revision} goes to ${stops.join(", then to ")}.`
      : "No cluster lacks the revision.",
    about(away, (names) => `It reaches those that are away when they return: ${names}.`),
  );
}

/** For a resume, an approval of `wave`, or the skipping of a lost one. */
export function ofGoingOn(status: PlacementStatus, wave?: number): string {
  return itinerary(status, lacking(status), wave);
}

export function ofPause(status: PlacementStatus): string {
  return sentences(
    about(lacking(status), (names) => `Revision ${status.revision} is held back from ${names}.`),
    "No objects are removed from a deselected cluster. Drift is still repaired.",
  );
}

export function ofRetry(clusters: readonly PlacedCluster[]): string {
  return `There is a new try, with a new deadline, in ${namesOf(clusters)}. Hooks and Jobs that failed run again.`;
}

export function ofRemoval(name: string, clusters: readonly PlacedCluster[]): string {
  return `${name} is removed from ${namesOf(clusters)}, after any delete hooks. This cannot be undone.`;
}

/** `after` is the status that the undo would leave. */
export function ofUndo(before: PlacementStatus, after: UndoneStatus): string {
  const was = new Map(before.clusters.map((cluster) => [cluster.id, cluster]));
  const { to, atOnce } = after.undo;
  const selected = after.clusters.filter(isSelected);
  const { moving = [], staying = [] } = Object.groupBy(selected, ({ id }) =>
    atOnce && was.get(id)?.revision === to ? "staying" : "moving",
  );
  const dropped = after.clusters.filter((one) => !isSelected(one) && isSelected(was.get(one.id) ?? one));
  return sentences(
    atOnce
      ? about(moving, (names) => `This puts ${names} back on revision ${to}, at once.`)
      : `Revision ${to} is copied as revision ${after.revision}. ${itinerary(after, moving)}`,
    about(staying, (names) => `Revision ${to} stays on ${names}.`),
    about(dropped, (names) => `It was not made for ${names}, where the objects stay until their removal is confirmed.`),
    before.phase === "paused" && "The pause ends.",
  );
}
