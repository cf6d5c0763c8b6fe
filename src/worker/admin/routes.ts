import { Hono } from "hono";
import type { Registry } from "../../runtime/registry.ts";
import type { AppEnv } from "../http.ts";
import { requireToken } from "./auth.ts";
import { clusterRoutes } from "./clusters.ts";
import { metricsRoutes } from "./metrics.ts";
import { statusRoutes } from "./status.ts";
import { steeringRoutes } from "./steering.ts";
import { signedTriggerRoutes, triggerSecretRoutes } from "./triggers.ts";

/** The read-only token goes by method, so a GET must change nothing and give away no secret. */
export function adminRoutes(registry: Registry): Hono<AppEnv> {
  const routes = new Hono<AppEnv>();
  // These carry a signature instead of a token.
  routes.route("/", signedTriggerRoutes(registry));
  for (const path of ["/v1/*", "/metrics"]) {
    routes.use(path, requireToken, (c, next) => {
      c.header("cache-control", "no-store");
      return next();
    });
  }
  for (const group of [statusRoutes, clusterRoutes, steeringRoutes, triggerSecretRoutes, metricsRoutes])
    routes.route("/", group(registry));
  return routes;
}
