import type { Context } from "hono";
import { bodyLimit } from "hono/body-limit";
import { HTTPException } from "hono/http-exception";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import type { Bindings } from "../../durable-objects/bindings.ts";
import type { AuditEntry } from "../protocol/access.ts";
import type { Caller } from "../protocol/admin/views.ts";

export type AppEnv = {
  Bindings: Bindings;
  Variables: {
    /** Set on every route that needs a token. */
    caller: Caller;
    /** What a route adds to its entry in the audit record. It must hold no secret. */
    audit: Pick<AuditEntry, "cluster" | "detail" | "reason"> | undefined;
  };
};

/** Ends a request with `{"error": message}`. */
export function refuse(status: ContentfulStatusCode, message: string): never {
  throw new HTTPException(status, { message });
}

/**
 * The body as text, refused as soon as it passes the limit. The limit is applied here and not ahead of the route, so
 * that a request which fails its first checks is never buffered.
 */
export async function readBody(c: Context, maxSize: number): Promise<string> {
  await bodyLimit({ maxSize, onError: () => refuse(413, `the body is over ${maxSize} bytes`) })(c, async () => {});
  return c.req.text();
}
