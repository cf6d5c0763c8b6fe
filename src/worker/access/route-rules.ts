import type { Action } from "../../protocol/access.ts";

export interface RouteRule {
  /** What a named token must be allowed. Without it, only the admin token may call the route. */
  needs?: Action;
  /** Its name in the audit record. A route that only reads has none. */
  audit?: string;
  /**
   * How a token that is limited to some clusters is treated. `path`: it must cover the cluster in the path.
   * `route`: the route itself leaves out other clusters. Without this, such a token is refused.
   */
  limit?: "path" | "route";
}

const CLUSTER = "/v1/clusters/:id";
const fleetView: RouteRule = { needs: "read", limit: "route" };
const change = (needs: Action, audit: string): RouteRule => ({ needs, audit, limit: "path" });

const RULES: Record<string, RouteRule> = {
  "GET /metrics": fleetView,
  "GET /v1/audit": fleetView,
  "GET /v1/clusters": fleetView,
  "GET /v1/controllers": fleetView,
  "GET /v1/objects": fleetView,
  "GET /v1/status": fleetView,
  "GET /v1/summary": fleetView,
  "GET /v1/webhooks": fleetView,
  [`GET ${CLUSTER}/query`]: { needs: "query", limit: "path" },
  // A probe changes nothing, but costs as much as a batch of runs.
  [`POST ${CLUSTER}/events`]: { needs: "reconcile", limit: "path" },

  // Enrolling chooses labels, and its answer tells whether an id is taken, so it is not for a limited token.
  "POST /v1/clusters": { needs: "enrol", audit: "cluster add" },
  [`DELETE ${CLUSTER}`]: change("enrol", "cluster remove"),
  [`POST ${CLUSTER}/rotate`]: change("enrol", "cluster rotate"),
  [`POST ${CLUSTER}/rebind`]: change("enrol", "cluster rebind"),
  [`POST ${CLUSTER}/webhooks`]: change("enrol", "webhooks"),
  [`POST ${CLUSTER}/triggers/:controller`]: change("enrol", "trigger add"),
  [`DELETE ${CLUSTER}/triggers/:controller/:generation?`]: change("enrol", "trigger revoke"),
  [`PATCH ${CLUSTER}`]: change("configure", "cluster set"),
  [`POST ${CLUSTER}/forget`]: change("configure", "cluster forget"),
  [`POST ${CLUSTER}/pause`]: change("pause", "pause"),
  [`POST ${CLUSTER}/resume`]: change("pause", "resume"),
  [`POST ${CLUSTER}/reconcile`]: change("reconcile", "reconcile"),
  "PUT /v1/source-map": { needs: "deploy", audit: "source-map" },

  "GET /v1/tokens": {},
  "POST /v1/tokens": { audit: "token add" },
  "DELETE /v1/tokens/:name": { audit: "token revoke" },
};

/** Who may call a route, given as Hono's pattern. A change that is not listed is audited, and is the admin's alone. */
export function ruleFor(method: string, pattern: string): RouteRule {
  const reads = method === "GET" || method === "HEAD";
  const listed = RULES[`${reads ? "GET" : method} ${pattern}`];
  if (listed) return listed;
  if (reads) return pattern.startsWith(CLUSTER) ? { needs: "read", limit: "path" } : { needs: "read" };
  if (!pattern.startsWith("/v1/placements")) return { audit: `${method} ${pattern}` };
  const verb = /^\/v1\/placements\/:\w+\/(\w+)$/.exec(pattern)?.[1] ?? (method === "DELETE" ? "delete" : "apply");
  return { needs: "place", audit: `placement ${verb}` };
}
