// What the routes under /v1/placements answer. `GET /v1/placements/{name}` and each command give a `PlacementStatus`,
// `undo` gives an `UndoneStatus`, and `GET /v1/placements/{name}/history` gives a `PlacementHistory`.
// `GET /v1/placements/{name}/diff`, which takes `?from=` and `?to=`, gives a `RevisionDiff`.
// `GET /v1/placements/{name}/undo` gives what `undo` would, and `GET /v1/placements/{name}/clusters/{id}` `PlacedObjects`.
// `POST /v1/placements/{name}/validate?wave=` takes a document, as `PUT` does, and gives a `Validation`.
import type { PlacementPreview } from "../model/preview.ts";
import type { ListedPlacement, PlacementStatus } from "../model/status.ts";

/** `GET /v1/placements`, which takes `?after=`. */
export interface PlacementPage {
  placements: ListedPlacement[];
  /** Those that did not answer in time. A token that is limited to some clusters is not told their names. */
  unreadable: { name?: string | undefined; error: string }[];
  /** Pass this as `after` to get the next page. */
  next?: string | undefined;
}

/** Every page, as one. */
export async function allPlacements(read: (after: string) => Promise<PlacementPage>): Promise<PlacementPage> {
  const all: PlacementPage = { placements: [], unreadable: [] };
  for (let after: string | undefined = ""; after !== undefined; ) {
    const page = await read(after);
    all.placements.push(...page.placements);
    all.unreadable.push(...page.unreadable);
    after = page.next;
  }
  return all;
}

export function describeUnreadable({ name, error }: PlacementPage["unreadable"][number]): string {
  return `${name ?? "A placement"} could not be read: ${error}`;
}

/** `PUT /v1/placements/{name}`. With `?dryRun=true` nothing is stored, and there is a `preview`. */
export interface AppliedPlacement {
  changed: boolean;
  status: PlacementStatus;
  preview?: PlacementPreview;
  /** With `?folder=`: nothing was stored, since this revision had the same content and somebody has undone it. */
  undone?: number | undefined;
}
