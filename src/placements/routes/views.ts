// What the routes under /v1/placements answer. `GET /v1/placements/{name}` and each command give a `PlacementStatus`,
// `undo` gives an `UndoneStatus`, and `GET /v1/placements/{name}/history` gives a `PlacementHistory`.
// `GET /v1/placements/{name}/diff`, which takes `?from=` and `?to=`, gives a `RevisionDiff`.
// `POST /v1/placements/{name}/validate?wave=` takes a document, as `PUT` does, and gives a `Validation`.
import type { PlacementPreview } from "../model/preview.ts";
import type { PlacementStatus, PlacementSummary } from "../model/status.ts";

/** `GET /v1/placements`, which takes `?after=`. */
export interface PlacementPage {
  placements: PlacementSummary[];
  /** Pass this as `after` to get the next page. */
  next?: string | undefined;
}

/** `PUT /v1/placements/{name}`. With `?dryRun=true` nothing is stored, and there is a `preview`. */
export interface AppliedPlacement {
  changed: boolean;
  status: PlacementStatus;
  preview?: PlacementPreview;
  /** With `?folder=`: nothing was stored, since this revision had the same content and somebody has undone it. */
  undone?: number | undefined;
}
