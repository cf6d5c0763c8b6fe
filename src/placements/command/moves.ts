// Objects that one sync takes out of a placement and puts into another. They must be handed over, and never deleted.
import { type AdminClient, v1 } from "../../cli/admin/client.ts";
import { describeRef, type ObjectRef } from "../../runtime/apply-set/manifest.ts";
import { checkDocument } from "../model/check.ts";
import { chainBetween } from "../model/dependencies.ts";
import { sharedIdentitiesIn, sharedIdentityOf } from "../model/heirs.ts";
import type { PlacementPreview } from "../model/preview.ts";
import type { Finding } from "../model/validation.ts";
import type { AppliedPlacement } from "../routes/views.ts";
import { dependenciesOf } from "./dependencies.ts";
import type { LocatedPlacement, PlacementDocument } from "./read.ts";

export interface Move {
  object: ObjectRef;
  from: string;
  to: string;
}

export type Rehearsed = LocatedPlacement & { rehearsal: AppliedPlacement };

interface Dropped {
  from: string;
  objects: ObjectRef[];
  clusters: Set<string>;
}

const placement = v1.placements[":name"];

/** `leaving` are about to be deleted. */
export async function findMoves(
  client: AdminClient,
  placements: readonly Rehearsed[],
  leaving: readonly string[],
): Promise<Move[]> {
  const dropped = placements.flatMap(({ rehearsal }) => droppedBy(rehearsal));
  for (const name of leaving) dropped.push(await everythingOf(client, name));
  if (dropped.length === 0) return [];
  return placements.flatMap(({ document, rehearsal: { status } }) => {
    const wanted = new Set(sharedIdentitiesIn(checkDocument(document).content));
    const selected = status.clusters.filter(({ state }) => !["deselected", "removing", "unremoved"].includes(state));
    return dropped
      .filter(({ from, clusters }) => from !== status.name && selected.some(({ id }) => clusters.has(id)))
      .flatMap(({ from, objects }) =>
        objects.filter((one) => wanted.has(sharedIdentityOf(one))).map((object) => ({ object, from, to: status.name })),
      );
  });
}

function droppedBy({ status, preview, changed, undone }: AppliedPlacement): Dropped[] {
  return (changed && undone === undefined ? (preview?.groups ?? []) : []).flatMap(({ clusters, changes }) => {
    const objects = changes.filter(({ change, hook }) => !hook && (change === "remove" || change === "keep"));
    return objects.length > 0 ? { from: status.name, objects, clusters: new Set(clusters) } : [];
  });
}

async function everythingOf(client: AdminClient, name: string): Promise<Dropped> {
  const [{ objects }, { clusters }] = await Promise.all([
    client.call(placement.diff.$get, { param: { name }, query: { from: "0" } }),
    client.call(placement.$get, { param: { name } }),
  ]);
  return { from: name, objects: objects.filter(({ hook }) => !hook), clusters: new Set(clusters.map(({ id }) => id)) };
}

/** A placement lets go of an object once it is healthy, and the one that takes the object is not healthy before that. */
export function moveMistakes(moves: readonly Move[], placements: readonly LocatedPlacement[]): string[] {
  const documents = new Map(placements.map(({ document }) => [document.metadata.name, document]));
  const arriving = Map.groupBy(moves, ({ to }) => to);
  const awaits = (name: string): string[] => {
    const document = documents.get(name);
    return [...(document ? dependenciesOf(document) : []), ...(arriving.get(name) ?? []).map(({ from }) => from)];
  };
  return placements.flatMap(({ document, locate }) => {
    const { name } = document.metadata;
    const firsts = new Map((arriving.get(name) ?? []).toReversed().map(({ from, object }) => [from, object]));
    return [...firsts].flatMap(([from, object]) => {
      const start = `${locate([])}: ${describeRef(object)} moves here from ${from}`;
      if (!adopts(document)) return `${start}, and would be deleted on the way. To hand it over, set \`adopt: true\``;
      const cycle = chainBetween(from, name, awaits);
      if (!cycle) return [];
      return `${start}, so these would wait for each other: ${[name, ...cycle].join(" -> ")}. Sync the move by itself first`;
    });
  });
}

export function adopts({ spec }: PlacementDocument): boolean {
  return (spec as { adopt?: boolean }).adopt === true;
}

/** Comes before any of them is applied, so that a placement which drops one of their objects knows to hand it over. */
export async function announceWants(client: AdminClient, documents: readonly PlacementDocument[]): Promise<void> {
  for (const json of documents) await client.call(placement.wants.$post, { param: { name: json.metadata.name }, json });
}

/** The Worker tries out one placement at a time, so it takes a move for a deletion in one and a conflict in the other. */
export function movesOf(name: string, moves: readonly Move[]) {
  const ours = moves.filter(({ from, to }) => from === name || to === name);
  const byObject = new Map(ours.map((move) => [sharedIdentityOf(move.object), move]));
  const moveOf = (ref: ObjectRef): Move | undefined => byObject.get(sharedIdentityOf(ref));
  return {
    inPreview: (preview: PlacementPreview): PlacementPreview => ({
      ...preview,
      groups: preview.groups.map((group) => ({
        ...group,
        changes: group.changes.map((one) =>
          one.change === "remove" && moveOf(one) ? { ...one, change: "keep" } : one,
        ),
      })),
    }),
    inFinding(finding: Finding): Finding {
      const move = moveOf(finding);
      if (!move) return finding;
      return move.from === name
        ? { ...finding, outcome: "handed over", message: `it moves to ${move.to}` }
        : { ...finding, outcome: "unchecked", message: `it moves here from ${move.from}` };
    },
  };
}
