import { Hono } from "hono";
import { placementRoutes } from "../../placements/routes/routes.ts";
import type { Registry } from "../../runtime/declare/registry.ts";
import { requireToken } from "../access/auth.ts";
import { accessRoutes } from "../access/routes.ts";
import type { AppEnv } from "../http.ts";
import { clusterRoutes } from "./clusters.ts";
import { lookupRoutes } from "./lookups.ts";
import { metricsRoutes } from "./metrics.ts";
import { sourceMapRoutes } from "./source-map.ts";
import { statusRoutes } from "./status.ts";
import { steeringRoutes } from "./steering.ts";
import { signedTriggerRoutes, triggerSecretRoutes } from "./triggers.ts";

/** route-rules.ts says who may call each. Any token may GET by default, so a GET must change nothing and give no secret. */
export function adminRoutes(registry: Registry): Hono<AppEnv> {
  const routes = new Hono<AppEnv>();
  // These carry a signature instead of a token.
  routes.route("/", signedTriggerRoutes(registry));
  for (const path of ["/v1/*", "/metrics"]) routes.use(path, requireToken);
  routes.route("/", accessRoutes());
  routes.route("/", placementRoutes());
  for (const group of [
    statusRoutes,
    lookupRoutes,
    sourceMapRoutes,
    clusterRoutes,
    steeringRoutes,
    triggerSecretRoutes,
    metricsRoutes,
  ])
    routes.route("/", group(registry));
  return routes;
}
