import { type Context, type Handler, Hono } from "hono";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import * as z from "zod";
import { placementOf } from "../../../durable-objects/placement/binding.ts";
import { Placements, unlessRefused } from "../../../durable-objects/placement/host.ts";
import { isApiError } from "../../kube/errors.ts";
import { nestsDeeperThan, parseJson } from "../../kube/json.ts";
import { ClusterId } from "../../protocol/cluster.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { checked, jsonBody } from "../../worker/admin/input.ts";
import { type AppEnv, readBody, refuse } from "../../worker/http.ts";
import type { Command } from "../model/changes.ts";
import { checkDocument, InvalidPlacement } from "../model/check.ts";
import type { Claim } from "../model/host.ts";
import { PlacementName } from "../model/spec.ts";
import { PLACEMENT_LIMITS } from "../protocol/names.ts";
import { pageOfPlacements } from "./list.ts";
import type { AppliedPlacement } from "./views.ts";

const PERSON: Claim = { owner: { by: "person" } };

/** A mistyped flag must not turn a dry run into a real one. */
const Flag = z.enum(["true", "false"]).optional();
const Seen = z
  .string()
  .regex(/^\d{1,9}$/, "expected the number of a revision")
  .transform(Number)
  .optional();
const ApplyQuery = z.strictObject({ dryRun: Flag, revision: Seen });
const DeleteQuery = z.strictObject({ force: Flag, revision: Seen });
const CommandBody = z.strictObject({
  reason: z.string().max(200).optional(),
  revision: z.int().optional(),
  wave: z.int().optional(),
});
const UndoBody = CommandBody.extend({ to: z.int().optional() });
const ApproveBody = CommandBody.extend({
  removal: z.boolean().optional(),
  clusters: z.array(ClusterId).min(1).optional(),
  skipWave: z.boolean().optional(),
})
  .refine(({ removal, clusters }) => removal || !clusters, "`clusters` goes with `removal`")
  .refine(({ removal, skipWave, wave }) => [removal, skipWave, wave].filter(Boolean).length < 2, {
    error: "give only one of `removal`, `skipWave` and `wave`",
  });

/** None of these gives back an object or a patch, so no Secret can be read through them. */
export function placementRoutes(): Hono<AppEnv> {
  const routes = new Hono<AppEnv>();
  routes.get("/v1/placements", async (c) => c.json(await pageOfPlacements(c.env, c.req.query("after"))));
  routes.get("/v1/placements/:name", answeringRefusals(status));
  routes.get("/v1/placements/:name/history", answeringRefusals(history));
  routes.put("/v1/placements/:name", answeringRefusals(apply));
  routes.delete("/v1/placements/:name", answeringRefusals(remove));
  routes.post("/v1/placements/:name/pause", steer("pause"));
  routes.post("/v1/placements/:name/resume", steer("resume"));
  routes.post("/v1/placements/:name/retry", steer("retry"));
  routes.post("/v1/placements/:name/approve", answeringRefusals(approve));
  routes.post("/v1/placements/:name/undo", answeringRefusals(undo));
  return routes;
}

async function status(c: Context<AppEnv>): Promise<Response> {
  return c.json(found(c, await stubOf(c).status()));
}

async function history(c: Context<AppEnv>): Promise<Response> {
  return c.json(found(c, await stubOf(c).history()));
}

async function apply(c: Context<AppEnv>): Promise<Response> {
  const query = checked(ApplyQuery, c.req.query());
  const dryRun = query.dryRun === "true";
  const claim = { ...PERSON, seen: query.revision };
  // The limit on a placement counts characters, and this one counts bytes.
  const placement = checkDocument(documentOf(await readBody(c, 2 * PLACEMENT_LIMITS.size)));
  if (placement.name !== c.req.param("name")) refuse(400, `metadata.name is ${placement.name}, unlike the path`);
  const placements = new Placements(c.env);
  c.set("audit", { detail: dryRun ? `${placement.name}, as a dry run` : placement.name });
  const { statuses, ...applied } = await (dryRun
    ? placements.rehearse(placement, claim)
    : placements.submit(placement, claim));
  return c.json(applied satisfies AppliedPlacement);
}

async function remove(c: Context<AppEnv>): Promise<Response> {
  const query = checked(DeleteQuery, c.req.query());
  const force = query.force === "true";
  c.set("audit", { detail: `${c.req.param("name")}${force ? ", by force" : ""}` });
  const answer = await new Placements(c.env).delete(nameIn(c), { ...PERSON, seen: query.revision }, force);
  return c.json(unlessRefused(found(c, answer)), 202);
}

function steer(action: "pause" | "resume" | "retry"): Handler<AppEnv> {
  return answeringRefusals(async (c) => {
    const { reason, revision } = await jsonBody(c, CommandBody);
    c.set("audit", { reason });
    return c.json(unlessRefused(found(c, await stubOf(c).steer({ action }, revision))));
  });
}

async function approve(c: Context<AppEnv>): Promise<Response> {
  const { reason, revision, wave, removal, clusters, skipWave } = await jsonBody(c, ApproveBody);
  const command: Command = removal
    ? { action: "approve-removal", clusters }
    : skipWave
      ? { action: "skip-wave" }
      : { action: "approve", wave };
  const what = removal ? ", its removal from deselected clusters" : skipWave ? ", skipping a wave" : "";
  c.set("audit", { reason, detail: `${c.req.param("name")}${what}` });
  return c.json(unlessRefused(found(c, await stubOf(c).steer(command, revision))));
}

async function undo(c: Context<AppEnv>): Promise<Response> {
  const { reason, revision, to } = await jsonBody(c, UndoBody);
  c.set("audit", { reason });
  const name = nameIn(c);
  const status = unlessRefused(found(c, await new Placements(c.env).undo(name, to, revision)));
  c.set("audit", { reason, detail: `${name}, to revision ${status.undo.to}` });
  return c.json(status);
}

/** Turns a placement's own refusals into the route's answer. */
function answeringRefusals(handler: (c: Context<AppEnv>) => Promise<Response>): Handler<AppEnv> {
  return async (c) => {
    try {
      return await handler(c);
    } catch (error) {
      if (error instanceof InvalidPlacement) refuse(400, error.message);
      if (isApiError(error)) refuse(error.code as ContentfulStatusCode, error.message);
      throw error;
    }
  };
}

function nameIn(c: Context<AppEnv>): string {
  return checked(PlacementName, c.req.param("name"));
}

function stubOf(c: Context<AppEnv>): ReturnType<typeof placementOf> {
  return placementOf(c.env, nameIn(c));
}

function found<T>(c: Context<AppEnv>, answer: T | undefined): T {
  return answer ?? refuse(404, `there is no placement named ${c.req.param("name")}`);
}

function documentOf(text: string): unknown {
  if (nestsDeeperThan(text, LIMITS.jsonDepth)) refuse(400, `the body nests deeper than ${LIMITS.jsonDepth} levels`);
  try {
    return parseJson(text);
  } catch {
    // The parser's own message quotes the text, which may be a Secret's.
    refuse(400, "the body is not JSON");
  }
}
