import { someOf, table } from "../../cli/output.ts";
import { timestamp } from "../../kube/object.ts";
import { pauseNotes } from "../../protocol/admin/wording.ts";
import type {
  PlacedCluster,
  PlacementHistory,
  PlacementStatus,
  PlacementSummary,
  UndoneStatus,
} from "../model/status.ts";

const BAR_WIDTH = 20;

export function headline(summary: PlacementSummary): string {
  const { name, revision, phase, healthy, total, failed, away, deselected } = summary;
  const trouble = Object.entries({ failed, away, deselected }).flatMap(([word, n]) => (n > 0 ? `${n} ${word}` : []));
  const counts = phase === "deleting" ? "" : `, ${[`${healthy} of ${total} healthy`, ...trouble].join(", ")}`;
  return `${name}: revision ${revision}, ${phase === "approval" ? "awaiting approval" : phase}${counts}`;
}

/** Whether only a person, or a change to the clusters, can make the rollout go on. */
export function isStuck({ phase, waves, deselected }: PlacementStatus): boolean {
  return phase === "halted" || (phase === "deleting" && deselected > 0) || waves.some(({ lost }) => lost);
}

/** What a person can do about the phase that a rollout is in. */
export function advice({
  name,
  phase,
  revision,
  completedRevision = revision,
  waves,
  clusters,
  pause,
}: PlacementStatus): string[] {
  if (phase === "approval") return [`To go on: outrigger placement approve ${name}`];
  if (phase === "paused") return [`To end the pause${pauseNotes(pause ?? {})}: outrigger placement resume ${name}`];
  if (waves.some(({ lost }) => lost)) {
    return [`Label a cluster into the wave, or go on without it: outrigger placement approve ${name} --skip-wave`];
  }
  if (phase !== "halted" || clusters.some(({ state }) => state === "ahead")) return [];
  const back = completedRevision === revision ? "" : `, or go back with \`outrigger placement undo ${name}\``;
  return [`Apply a fix, or try the failed clusters again with \`outrigger placement retry ${name}\`${back}.`];
}

/** What needs a person whatever the phase, with what to do about each. */
export function concerns({ name, owner, ownerless, setback, phase, clusters }: PlacementStatus): string[] {
  const about = (state: PlacedCluster["state"], lines: (ids: string) => string[]): string[] => {
    const ids = clusters.flatMap((cluster) => (cluster.state === state ? cluster.id : []));
    return ids.length > 0 ? lines(someOf(ids)) : [];
  };
  if (phase === "deleting") {
    return about("unremoved", (ids) => [
      `${name} cannot be removed from ${ids}. If a delete hook has failed, try it again: outrigger placement retry ${name}`,
      `To go on without the hooks: outrigger placement delete ${name} --no-hooks`,
    ]);
  }
  return [
    ...(setback
      ? [
          `Revision ${setback.revision} of ${name} was undone, because ${setback.reason}`,
          `Applying it again changes nothing. Apply a fix, or roll it out once more: outrigger placement retry ${name}`,
        ]
      : []),
    ...about("deselected", (ids) => [
      `No longer selected, and still holding its objects: ${ids}.`,
      `Select them again, or remove the objects there: outrigger placement approve ${name} --removal`,
    ]),
    ...about("unremoved", (ids) => [
      `The removal from ${ids} has failed. To try again: outrigger placement retry ${name}`,
    ]),
    ...(ownerless
      ? [
          `It is ownerless: ${owner} is gone or out of its controller's scope.`,
          `Bring that object back, or delete the placement: outrigger placement delete ${name}`,
        ]
      : []),
  ];
}

export function undoLine({ name, revision }: PlacementStatus, { to, atOnce }: UndoneStatus["undo"]): string {
  return `${name} goes back to revision ${to}, ${atOnce ? "in every cluster at once" : `in waves, as revision ${revision}`}.`;
}

export function placedTable({ waves }: PlacementStatus, clusters: readonly PlacedCluster[]): string[] {
  const rows = clusters.map(({ id, wave, revision, state, message }) => [
    id,
    waves[wave - 1]?.name ?? wave,
    revision ?? "-",
    state,
    message?.split("\n")[0] ?? "",
  ]);
  if (rows.length === 0) return [];
  const [heading = "", ...lines] = table(["CLUSTER", "WAVE", "REVISION", "STATE", "MESSAGE"], rows);
  // A hook's log follows its cluster's row, marked so that it cannot pass for one.
  const restOf = (index: number): string[] => clusters[index]?.message?.split("\n").slice(1) ?? [];
  return [heading, ...lines.flatMap((line, index) => [line, ...restOf(index).map((text) => `    | ${text}`)])];
}

export function statusLines(status: PlacementStatus): string[] {
  const clusters = placedTable(status, status.clusters);
  return [
    headline(status),
    status.message,
    `It belongs to ${status.owner}${status.folder ? `, and is synced from ${status.folder}` : ""}.`,
    ...advice(status),
    ...concerns(status),
    ...(clusters.length > 0 ? ["", ...clusters] : []),
  ];
}

/** What the first of the clusters that are underway is waiting for. */
export function waitLine({ clusters }: PlacementStatus): string[] {
  const first = clusters.find(({ state, message }) => message && (state === "progressing" || state === "removing"));
  return first ? [`  ${first.id}: ${first.message?.split("\n")[0]}`] : [];
}

/** A line for each wave that has clusters. */
export function waveBars({ waves, clusters }: PlacementStatus): string[] {
  const width = Math.max(...waves.map(({ name }) => name.length));
  return waves.flatMap(({ number, name }) => {
    const states = clusters.filter(({ wave }) => wave === number).map(({ state }) => state);
    if (states.length === 0) return [];
    const tally = Map.groupBy(states, (state) => state);
    const filled = Math.floor((BAR_WIDTH * (tally.get("healthy")?.length ?? 0)) / states.length);
    const counts = [...tally].map(([state, { length }]) => `${length} ${state}`).join(", ");
    return `  wave ${name.padEnd(width)} [${"#".repeat(filled).padEnd(BAR_WIDTH, ".")}] ${counts}`;
  });
}

export function listLines(placements: readonly PlacementSummary[]): string[] {
  if (placements.length === 0) return ["There are no placements. `outrigger placement apply -f FILE` makes one."];
  return table(
    ["NAME", "REVISION", "PHASE", "HEALTHY", "FAILED", "AWAY", "DESELECTED", "OWNER"],
    placements.map((one) => [
      one.name,
      one.revision,
      one.phase,
      `${one.healthy}/${one.total}`,
      one.failed,
      one.away,
      one.deselected,
      one.ownerless ? `none (was ${one.owner})` : one.owner,
    ]),
  );
}

export function historyLines({ current, revisions }: PlacementHistory): string[] {
  return table(
    ["REVISION", "CREATED", "OBJECTS", "AUTHOR", "NOTES"],
    revisions.map(({ revision, createdAt, objects, healthy, undone, undoneBy, restores, author = "-", note }) => {
      const why = undoneBy?.note ? ` (${undoneBy.note})` : "";
      const notes = [
        revision === current && "current",
        healthy && "was healthy everywhere",
        undone && (undoneBy?.author ? `undone by ${undoneBy.author}${why}` : "undone"),
        restores && `restores ${restores}`,
      ];
      const said = [notes.filter(Boolean).join(", "), note].filter(Boolean).join("; ");
      return [revision, timestamp(createdAt), objects, author, said];
    }),
  );
}
