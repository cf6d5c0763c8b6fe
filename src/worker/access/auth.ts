import type { Context, MiddlewareHandler, Next } from "hono";
import { matchedRoutes } from "hono/route";
import { fleetOf } from "../../../durable-objects/bindings.ts";
import type { AuditEntry } from "../../protocol/access.ts";
import type { Caller } from "../../protocol/admin/views.ts";
import { createLogger } from "../../runtime/observe/reporting.ts";
import { type AppEnv, refuse } from "../http.ts";
import { callerOfToken, coversFleet } from "./callers.ts";
import { checkCovered, refuseLimited } from "./coverage.ts";
import { type RouteRule, ruleFor } from "./route-rules.ts";
import { sessionOf } from "./sessions.ts";

const MAX_DETAIL = 1000;

/** Admits a token or its session as the route's rule says, and puts every change in the audit record. */
export const requireToken: MiddlewareHandler<AppEnv> = async (c, next) => {
  // A wrong token is refused even beside a good cookie, so that a caller is never somebody it did not mean to be.
  const caller = c.req.header("authorization") === undefined ? (await sessionOf(c))?.caller : await callerOfToken(c);
  if (!caller) refuse(401, "this route needs the admin token, or another that has not expired or been revoked");
  c.set("caller", caller);
  c.header("cache-control", "no-store");

  // Middleware is registered for all methods, so the first route that is not will answer.
  const route = matchedRoutes(c).find(({ method }) => method !== "ALL");
  if (!route) return next();
  const rule = ruleFor(c.req.method, route.path);
  // Hono gives a route's parameters only to that route's own handlers.
  const pattern = route.path.split("/");
  const parameters = c.req.path.split("/").filter((_, i) => pattern[i]?.startsWith(":"));
  const cluster = route.path.startsWith("/v1/clusters/:id") ? parameters.shift() : undefined;
  checkAction(caller, rule);
  if (!coversFleet(caller)) {
    if (!rule.limit) refuseLimited(caller, "this concerns the whole fleet");
    if (rule.limit === "path") await checkCovered(c.env, caller, cluster ?? "");
  }
  if (rule.audit === undefined) return next();
  const detail = parameters.join(" ").slice(0, MAX_DETAIL) || undefined;
  return audited(
    c,
    { at: Date.now(), token: caller.name, action: rule.audit, cluster: cluster?.slice(0, 63), detail },
    next,
  );
};

function checkAction({ name, actions }: Caller, { needs }: RouteRule): void {
  if (name === "admin" || (needs && actions.includes(needs))) return;
  if (name === "read") refuse(401, "the read-only token can change nothing and query no cluster: use the admin token");
  refuse(
    403,
    needs ? `token ${name} may not ${needs}; it may ${actions.join(", ")}` : "only the admin token may do that",
  );
}

async function audited(c: Context<AppEnv>, entry: Omit<AuditEntry, "id">, next: Next): Promise<void> {
  const id = await fleetOf(c.env).beginAudit(entry);
  await next();
  const noted = c.get("audit");
  const result = {
    cluster: noted?.cluster ?? entry.cluster,
    detail: noted?.detail?.slice(0, MAX_DETAIL) ?? entry.detail,
    reason: noted?.reason,
    status: c.res.status,
  };
  const log = createLogger({ ...entry, ...result });
  log.info("audit");
  // The action is done, and its answer may hold a credential that must not be lost with this call.
  await fleetOf(c.env)
    .finishAudit(id, result)
    .catch((error: unknown) => log.warn("the audit record lacks this action's result", { error }));
}
