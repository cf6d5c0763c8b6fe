import { type Bindings, fleetOf } from "../../../durable-objects/bindings.ts";
import { placementOf } from "../../../durable-objects/placement/binding.ts";
import type { ClusterMatch } from "../model/spec.ts";
import type { PlacementPage } from "./views.ts";

/** Each placement takes one of the request's 1,000 subrequests. */
const PAGE = 200;

/** A page of placements, in the order of their names. */
export async function pageOfPlacements(
  env: Bindings,
  after: string | undefined,
  coverage: ClusterMatch | undefined,
): Promise<PlacementPage> {
  const names = await fleetOf(env).listPlacements({ after, limit: PAGE + 1 });
  const summaries = await Promise.all(names.slice(0, PAGE).map((name) => placementOf(env, name).summary(coverage)));
  return {
    placements: summaries.filter((summary) => summary !== undefined),
    next: names.length > PAGE ? names[PAGE - 1] : undefined,
  };
}
