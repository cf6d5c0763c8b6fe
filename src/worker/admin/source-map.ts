import { Hono } from "hono";
import { fleetOf } from "../../../durable-objects/bindings.ts";
import type { Registry } from "../../runtime/declare/registry.ts";
import { allow } from "../access/allow.ts";
import { type AppEnv, readBody, refuse } from "../http.ts";
import { declared } from "./input.ts";

/** A row may have 8 MB. */
const MAX_BYTES = 6 * 1024 * 1024;

/** A Worker cannot read the source map of its own bundle, so the map is handed to it after each deploy. */
export function sourceMapRoutes(registry: Registry) {
  // This runs within the entry module's call of createOperator, so the stack reaches the very end of the bundle.
  const probe = new Error().stack ?? "";
  return new Hono<AppEnv>().put(
    "/v1/source-map",
    allow("deploy", { audit: "source-map" }),
    declared<"json", object>(),
    async (c) => {
      const code = registry.code(c.env);
      c.set("audit", { detail: `for version ${code}` });
      const result = await fleetOf(c.env).putSourceMap(code, await readBody(c, MAX_BYTES), probe);
      if (result === "malformed") refuse(400, "the body is not a source map");
      if (result === "other-bundle")
        refuse(409, "this map is not of the bundle that is deployed; take it from that deploy's `--outdir`");
      return c.json({ code });
    },
  );
}
