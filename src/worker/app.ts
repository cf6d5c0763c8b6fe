import { Hono } from "hono";
import { HTTPException } from "hono/http-exception";
import { routePath } from "hono/route";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import type { Bindings } from "../../durable-objects/bindings.ts";
import { backupRoutes } from "../backup/routes/backup.ts";
import { restoreRoutes } from "../backup/routes/restore.ts";
import { isApiError, messageOf } from "../kube/errors.ts";
import { InvalidPlacement } from "../placements/model/check.ts";
import { placementRoutes } from "../placements/routes/routes.ts";
import { ProtocolError } from "../protocol/frames.ts";
import { OWN_VERSIONS, VERSION, VERSIONS_HEADER } from "../protocol/versions.ts";
import type { Registry } from "../runtime/declare/registry.ts";
import { createLogger } from "../runtime/observe/reporting.ts";
import type { Webhook } from "../runtime/webhooks/webhook.ts";
import { allow, requireRule } from "./access/allow.ts";
import { accessRoutes } from "./access/routes.ts";
import { clusterRoutes } from "./admin/clusters.ts";
import { lookupRoutes } from "./admin/lookups.ts";
import { metricsRoutes } from "./admin/metrics.ts";
import { probeRoutes } from "./admin/probes.ts";
import { sourceMapRoutes } from "./admin/source-map.ts";
import { statusRoutes } from "./admin/status.ts";
import { steeringRoutes } from "./admin/steering.ts";
import { triggerRoutes } from "./admin/triggers.ts";
import { missingClass } from "./classes.ts";
import { dashboardRoutes } from "./dashboard/routes.ts";
import { type AppEnv, refuse } from "./http.ts";
import { relayRoutes } from "./relays/routes.ts";
import { webhookRoutes } from "./webhooks/routes.ts";

/** The CLI's calls are checked against this. */
export type App = ReturnType<typeof createApp>;

export function createApp(registry: Registry, webhooks: ReadonlyMap<string, Webhook>) {
  const app = new Hono<AppEnv>()
    .use((c, next) => {
      c.header(VERSIONS_HEADER, JSON.stringify(OWN_VERSIONS));
      const problem = configurationProblem(c.env, registry);
      if (problem) refuse(503, `this Worker is not set up: ${problem}`);
      return requireRule(c, next);
    })
    .get("/healthz", allow("anybody"), (c) => c.json({ status: "ok" }))
    .route("/", probeRoutes(registry))
    .route("/", relayRoutes(registry))
    .route("/", webhookRoutes(registry, webhooks))
    .route("/", dashboardRoutes())
    .route("/", triggerRoutes(registry))
    .route("/", accessRoutes())
    .route("/", placementRoutes())
    .route("/", backupRoutes(registry))
    .route("/", restoreRoutes())
    .route("/", statusRoutes(registry))
    .route("/", lookupRoutes(registry))
    .route("/", sourceMapRoutes(registry))
    .route("/", clusterRoutes(registry))
    .route("/", steeringRoutes(registry))
    .route("/", metricsRoutes(registry));
  // Under these paths, a caller without a token gets 401 and not 404, and so cannot tell which routes exist.
  for (const path of ["/v1/*", "/metrics"]) app.all(path, allow("read", { filtered: true }), (c) => c.notFound());
  app.notFound((c) => c.json({ error: `no such route in Outrigger ${VERSION}` }, 404));
  app.onError((error, c) => {
    if (error instanceof HTTPException) return c.json({ error: error.message }, error.status);
    if (isApiError(error)) return c.json({ error: error.message }, error.code as ContentfulStatusCode);
    if (error instanceof ProtocolError || error instanceof InvalidPlacement)
      return c.json({ error: error.message }, 400);
    // The route and not the path, which for a webhook holds its secret.
    createLogger({ route: routePath(c), cluster: c.req.param("id") }).error("request failed", {
      error,
      stack: error.stack,
    });
    return c.json({ error: "the request failed inside the Worker, whose log has the cause" }, 500);
  });
  return app;
}

function configurationProblem(env: Bindings, registry: Registry): string | undefined {
  for (const [name, length] of [
    ["OUTRIGGER_SECRET", 32],
    ["OUTRIGGER_ADMIN_TOKEN", 1],
  ] as const) {
    const fix = `set it to 32 or more random characters with \`wrangler secret put ${name}\``;
    if (typeof env[name] !== "string" || env[name] === "") return `${name} is missing; ${fix}`;
    if (env[name].length < length) return `${name} is too short; ${fix}`;
  }
  if (env.OUTRIGGER_READ_TOKEN === env.OUTRIGGER_ADMIN_TOKEN) {
    return "OUTRIGGER_READ_TOKEN is the same as the admin token, so it would not be read-only; give it its own value";
  }
  const missing = missingClass((binding) => binding in env);
  if (missing) return missing;
  try {
    registry.settings(env);
    return undefined;
  } catch (error) {
    return messageOf(error);
  }
}
