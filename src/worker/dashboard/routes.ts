import { Hono } from "hono";
import type { AppEnv } from "../http.ts";

export function dashboardRoutes(): Hono<AppEnv> {
  return new Hono<AppEnv>();
}
