import { Hono } from "hono";
import * as z from "zod";
import { fleetOf } from "../../../durable-objects/bindings.ts";
import { MAX_TOKENS } from "../../../durable-objects/fleet/token-store.ts";
import { ACTIONS, type NamedToken } from "../../protocol/access.ts";
import type { AuditPage, IssuedToken, TokenList } from "../../protocol/admin/views.ts";
import { formatCoverage } from "../../protocol/admin/wording.ts";
import { ClusterId } from "../../protocol/cluster.ts";
import { body, DnsLabel, PositiveDuration, query, SelectorText } from "../admin/input.ts";
import { type AppEnv, refuse } from "../http.ts";
import { allow } from "./allow.ts";
import { BUILT_IN_TOKENS, mintToken } from "./callers.ts";
import { coveredIds } from "./coverage.ts";

const TokenRequest = z.strictObject({
  name: DnsLabel.refine((name) => !BUILT_IN_TOKENS.some((taken) => taken === name), "that is a built-in token's name"),
  actions: z.array(z.enum(ACTIONS)).default([]),
  clusters: SelectorText.optional(),
  ids: z.array(ClusterId).min(1).max(1000).optional(),
  for: PositiveDuration.optional(),
});

const AuditQuery = z.object({
  before: z.coerce.number<number>().int().positive().optional(),
  since: z.coerce.number<number>().optional(),
  cluster: z.string().optional(),
  token: z.string().optional(),
  limit: z.coerce.number<number>().int().min(1).max(400).default(100),
});

/** Who may do what, and who did what. */
export function accessRoutes() {
  return new Hono<AppEnv>()
    .post("/v1/tokens", allow("admin", { audit: "token add" }), body(TokenRequest), async (c) => {
      const { name, actions, clusters, ids, for: lifetime } = c.req.valid("json");
      if (actions.includes("deploy") && (clusters || ids))
        refuse(400, "deploy concerns the whole fleet, so a token that has it cannot be limited to some clusters");
      const fleet = fleetOf(c.env);
      const token: NamedToken = {
        name,
        generation: await fleet.nextGeneration(),
        actions: [...new Set(["read", ...actions])],
        clusters,
        ids,
        createdAt: Date.now(),
        expiresAt: lifetime && Date.now() + lifetime,
      };
      c.set("audit", { detail: `${name}: ${token.actions.join(",")} in ${formatCoverage(token)}` });
      const { text, digest } = await mintToken(c.env, name);
      const result = await fleet.addToken({ ...token, digest });
      if (result === "taken") refuse(409, `a token is already named ${name}; revoke it first, or choose another name`);
      if (result === "full") refuse(409, `there may be ${MAX_TOKENS} named tokens; revoke one`);
      return c.json({ ...token, token: text } satisfies IssuedToken, 201);
    })

    .get("/v1/tokens", allow("admin"), async (c) =>
      c.json({ now: Date.now(), tokens: await fleetOf(c.env).listTokens() } satisfies TokenList),
    )

    .delete("/v1/tokens/:name", allow("admin", { audit: "token revoke" }), async (c) => {
      const name = c.req.param("name");
      if (!(await fleetOf(c.env).revokeToken(name))) refuse(404, `no token is named ${name}`);
      return c.json({ name });
    })

    .get("/v1/audit", allow("read", { filtered: true }), query(AuditQuery), async (c) => {
      const filter = c.req.valid("query");
      const entries = await fleetOf(c.env).listAudit({ ...filter, among: await coveredIds(c.env, c.var.caller) });
      const next = entries.length === filter.limit ? entries.at(-1)?.id : undefined;
      return c.json({ entries, next } satisfies AuditPage);
    });
}
