// Holds a token that is limited to some clusters to the placements that lie within those.
import type { Context, MiddlewareHandler } from "hono";
import type { Bindings } from "../../../durable-objects/bindings.ts";
import { placementOf } from "../../../durable-objects/placement/binding.ts";
import type { Caller } from "../../protocol/admin/views.ts";
import { formatCoverage } from "../../protocol/admin/wording.ts";
import { coversFleet } from "../../worker/access/callers.ts";
import { coveredIds } from "../../worker/access/coverage.ts";
import { checked } from "../../worker/admin/input.ts";
import { type AppEnv, refuse } from "../../worker/http.ts";
import type { CheckedPlacement } from "../model/check.ts";
import { beyondCoverage, staysWithin } from "../model/coverage.ts";
import { type ClusterMatch, PlacementName } from "../model/spec.ts";

/** Gives `undefined` for a caller that covers the whole fleet. */
export function coverageOf(caller: Caller): ClusterMatch | undefined {
  return coversFleet(caller) ? undefined : { labels: caller.clusters ?? [], ids: caller.ids };
}

/** For a route that names a placement. */
export const covered: MiddlewareHandler<AppEnv> = async (c, next) => {
  await checkCovered(c);
  await next();
};

export async function checkCovered(c: Context<AppEnv>): Promise<void> {
  const coverage = coverageOf(c.var.caller);
  const name = checked(PlacementName, c.req.param("name"));
  if (coverage && (await placementOf(c.env, name).exceeds(coverage))) refuse(403, beyondCoverage(name));
}

/**
 * Refuses a selector that could reach other clusters. It is not narrowed, because the same file would then go to the
 * whole fleet when somebody else applied it. One that names covered clusters by id only has to stop at a relabelling.
 */
export async function withinCoverage(
  env: Bindings,
  caller: Caller,
  placement: CheckedPlacement,
): Promise<CheckedPlacement> {
  const coverage = coverageOf(caller);
  const { settings } = placement;
  if (!coverage || staysWithin(settings.clusters, coverage)) return placement;
  const { labels, ids } = settings.clusters;
  const allowed = new Set(ids && (await coveredIds(env, caller)));
  if (!ids?.every((id) => allowed.has(id))) {
    refuse(
      403,
      `token ${caller.name} covers only ${formatCoverage(caller)}, so spec.clusters of ${placement.name} must select nothing else`,
    );
  }
  return { ...placement, settings: { ...settings, clusters: { labels: [...labels, ...coverage.labels], ids } } };
}
