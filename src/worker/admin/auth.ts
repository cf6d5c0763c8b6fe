import type { MiddlewareHandler } from "hono";
import { sameSecret } from "../../protocol/signing.ts";
import { type AppEnv, refuse } from "../http.ts";

export const requireToken: MiddlewareHandler<AppEnv> = async (c, next) => {
  if (!sameSecret(c.req.header("authorization") ?? "", `Bearer ${c.env.OUTRIGGER_ADMIN_TOKEN}`)) {
    refuse(401, "this route needs the admin token");
  }
  await next();
};
