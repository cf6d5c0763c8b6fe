import type { Context, MiddlewareHandler, Next } from "hono";
import { matchedRoutes } from "hono/route";
import { fleetOf } from "../../../durable-objects/bindings.ts";
import type { Action, AuditEntry } from "../../protocol/access.ts";
import type { Caller } from "../../protocol/admin/views.ts";
import { createLogger } from "../../runtime/observe/reporting.ts";
import { type AppEnv, refuse } from "../http.ts";
import { callerOfToken, coversFleet } from "./callers.ts";
import { checkCovered, refuseLimited } from "./coverage.ts";
import { sessionOf } from "./sessions.ts";

const MAX_DETAIL = 1000;

/**
 * An action: any token that may do it. Every token may `read`, so such a route must change nothing and give no secret.
 * `admin`: the admin token alone. `signed`: the route checks a signature or a secret of its own, and takes no token.
 */
type Who = Action | "admin" | "signed" | "anybody";

interface Terms {
  /** The route's name in the audit record. A route that changes nothing has none. */
  audit?: string;
  /**
   * The route itself leaves out the clusters that a limited token does not cover. Otherwise such a token must cover the
   * cluster that the path gives as `:id`, and is refused where there is none.
   */
  filtered?: true;
  /** The requests that this rule is about. The route must hand any other to `requireRule`. */
  only?: (c: Context<AppEnv>) => boolean;
}

/** Declares who may call a route, as its first handler. */
export function allow(who: Who, terms: Terms = {}): MiddlewareHandler<AppEnv> {
  const { audit, filtered, only } = terms;
  async function admit(c: Context<AppEnv>, next: Next): Promise<void> {
    if (who === "anybody" || who === "signed" || only?.(c) === false) return next();
    // A wrong token is refused even beside a good cookie, so that a caller is never somebody it did not mean to be.
    const caller = c.req.header("authorization") === undefined ? (await sessionOf(c))?.caller : await callerOfToken(c);
    if (!caller) refuse(401, "this route needs the admin token, or another that has not expired or been revoked");
    c.set("caller", caller);
    c.header("cache-control", "no-store");

    checkAction(caller, who);
    const { id: cluster, ...parameters } = c.req.param();
    if (cluster !== undefined) await checkCovered(c.env, caller, cluster);
    else if (!filtered && !coversFleet(caller)) refuseLimited(caller, "this concerns the whole fleet");
    if (audit === undefined) return next();
    // Hono gives the parameters in no set order.
    const values = Object.keys(parameters)
      .sort()
      .map((name) => parameters[name]);
    const detail = values.join(" ").slice(0, MAX_DETAIL) || undefined;
    const entry = { at: Date.now(), token: caller.name, action: audit, cluster: cluster?.slice(0, 63), detail };
    return audited(c, entry, next);
  }
  return Object.assign(admit, { rule: { who, ...terms } });
}

/** Passes a request on to the next route that matches it. One that does not begin with `allow` runs for nobody. */
export function requireRule(c: Context<AppEnv>, next: Next): Promise<void> {
  const route = matchedRoutes(c)[c.req.routeIndex + 1];
  if (route && !("rule" in route.handler))
    throw new Error(`${route.method} ${route.path} does not say who may call it`);
  return next();
}

function checkAction({ name, actions }: Caller, needs: Action | "admin"): void {
  if (name === "admin" || (needs !== "admin" && actions.includes(needs))) return;
  if (name === "read") refuse(401, "the read-only token can change nothing and query no cluster: use the admin token");
  if (needs === "admin") refuse(403, "only the admin token may do that");
  refuse(403, `token ${name} may not ${needs}; it may ${actions.join(", ")}`);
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
