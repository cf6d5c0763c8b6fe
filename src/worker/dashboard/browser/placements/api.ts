import { allPlacements, type PlacementPage } from "../../../../placements/routes/views.ts";
import { read } from "../api.ts";
import { linkTo } from "../place.ts";

export function placementPath(name: string, rest = ""): string {
  return `/v1/placements/${encodeURIComponent(name)}${rest}`;
}

export function readPlacements(): Promise<PlacementPage> {
  return allPlacements((after) => read("/v1/placements", { after }));
}

/** With `cluster`, the page opens on that cluster's objects. */
export function placementLink(placement: string, cluster?: string): string {
  return linkTo({ page: "placements", placement, cluster });
}
