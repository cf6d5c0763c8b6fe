import { type Context, Hono } from "hono";
import * as z from "zod";
import { placementOf } from "../../../durable-objects/placement/binding.ts";
import { Placements, unlessRefused } from "../../../durable-objects/placement/host.ts";
import { ClusterId } from "../../protocol/cluster.ts";
import { allow } from "../../worker/access/allow.ts";
import { body, checked, declared, query } from "../../worker/admin/input.ts";
import { type AppEnv, readBody, refuse } from "../../worker/http.ts";
import type { Command } from "../model/changes.ts";
import type { Claim, Refused } from "../model/host.ts";
import { PlacementName } from "../model/spec.ts";
import { Commit } from "../model/state.ts";
import type { PlacementStatus, UndoneStatus } from "../model/status.ts";
import { PLACEMENT_LIMITS } from "../protocol/names.ts";
import { checkCovered, coverageOf, covered } from "./coverage.ts";
import { atDesk, type Sent } from "./desk.ts";
import { pageOfPlacements } from "./list.ts";
import type { AppliedPlacement } from "./views.ts";

/** A mistyped flag must not turn a dry run into a real one. */
const Flag = z.enum(["true", "false"]).optional();
const Seen = z
  .string()
  .regex(/^\d{1,9}$/, "expected the number of a revision")
  .transform(Number)
  .optional();
const Note = z.string().max(PLACEMENT_LIMITS.note).optional();
const ListQuery = z.object({ after: z.string().optional() });
const MAX_WAIT_MS = 30_000;
const NextQuery = z.strictObject({
  revision: Seen.unwrap(),
  phase: z.string().max(20),
  waitMs: z
    .string()
    .refine((text) => /^\d+$/.test(text) && Number(text) <= MAX_WAIT_MS, `expected a number up to ${MAX_WAIT_MS}`)
    .transform(Number),
});
const ApplyQuery = z.strictObject({
  dryRun: Flag,
  revision: Seen,
  note: Note,
  folder: z.string().min(1).max(PLACEMENT_LIMITS.note).optional(),
  commit: Commit.shape.id.optional(),
  committedAt: z
    .string()
    .regex(/^\d{1,15}$/)
    .transform(Number)
    .optional(),
  branch: Commit.shape.branch,
});
const ValidateQuery = z.strictObject({
  wave: z
    .string()
    .regex(/^[1-9]\d?$/, "expected the number of a wave, from 1")
    .transform(Number),
});
const DiffQuery = z.strictObject({ from: Seen, to: Seen });
const DeleteQuery = z.strictObject({ force: Flag, hooks: Flag, revision: Seen });
const CommandBody = z.strictObject({
  reason: z.string().max(200).optional(),
  revision: z.int().optional(),
  wave: z.int().optional(),
});
const UndoBody = CommandBody.extend({ to: z.int().optional(), note: Note });
const ApproveBody = CommandBody.extend({
  removal: z.boolean().optional(),
  clusters: z.array(ClusterId).min(1).optional(),
  skipWave: z.boolean().optional(),
})
  .refine(({ removal, clusters }) => removal || !clusters, "`clusters` goes with `removal`")
  .refine(({ removal, skipWave, wave }) => [removal, skipWave, wave].filter(Boolean).length < 2, {
    error: "give only one of `removal`, `skipWave` and `wave`",
  });

/** A diff and a dry run show parts of objects, so they need `place`. None of these gives back a Secret's values. */
export function placementRoutes() {
  const place = (verb: string) => allow("place", { audit: `placement ${verb}`, filtered: true });
  const read = allow("read", { filtered: true });
  return new Hono<AppEnv>()
    .get("/v1/placements", read, query(ListQuery, "first"), async (c) =>
      c.json(await pageOfPlacements(c.env, c.req.valid("query").after, coverageOf(c.var.caller))),
    )
    .get("/v1/placements/:name", read, covered, async (c) => c.json(found(c, await stubOf(c).status())))
    .get("/v1/placements/:name/next", read, covered, query(NextQuery, "first"), async (c) => {
      const { waitMs, ...seen } = c.req.valid("query");
      const status = await stubOf(c).statusAfter(seen, waitMs);
      // What ended the wait may be a revision that reaches further.
      await checkCovered(c);
      return c.json(found(c, status));
    })
    .get("/v1/placements/:name/history", read, covered, async (c) => c.json(found(c, await stubOf(c).history())))
    .get("/v1/placements/:name/clusters/:cluster", read, covered, async (c) =>
      c.json(await new Placements(c.env).inspect(nameIn(c), checked(ClusterId, c.req.param("cluster")))),
    )
    .get("/v1/placements/:name/undo", read, covered, async (c) =>
      c.json(unlessRefused(found(c, await new Placements(c.env).previewUndo(nameIn(c))))),
    )
    .get(
      "/v1/placements/:name/diff",
      allow("place", { filtered: true }),
      covered,
      query(DiffQuery, "first"),
      async (c) => {
        const { from, to } = c.req.valid("query");
        return c.json(unlessRefused(found(c, await stubOf(c).diff(from, to))));
      },
    )
    .put("/v1/placements/:name", place("apply"), query(ApplyQuery, "first"), declared<"json", object>(), async (c) =>
      c.json(await apply(c, c.req.valid("query"))),
    )
    .post(
      "/v1/placements/:name/validate",
      place("validate"),
      query(ValidateQuery, "first"),
      declared<"json", object>(),
      async (c) =>
        c.json(await atDesk(c.env, "validate", { ...(await sentTo(c)), wave: c.req.valid("query").wave - 1 })),
    )
    .post("/v1/placements/:name/wants", place("wants"), declared<"json", object>(), async (c) => {
      await atDesk(c.env, "wants", await sentTo(c));
      return c.json({});
    })
    .delete("/v1/placements/:name", place("delete"), covered, query(DeleteQuery, "first"), async (c) =>
      c.json(await remove(c, c.req.valid("query")), 202),
    )
    .post("/v1/placements/:name/pause", place("pause"), covered, body(CommandBody), async (c) => {
      const asked = c.req.valid("json");
      return c.json(await steer(c, { action: "pause", by: c.var.caller.name, reason: asked.reason }, asked));
    })
    .post("/v1/placements/:name/resume", place("resume"), covered, body(CommandBody), async (c) =>
      c.json(await steer(c, { action: "resume" }, c.req.valid("json"))),
    )
    .post("/v1/placements/:name/retry", place("retry"), covered, body(CommandBody), async (c) =>
      c.json(await retry(c, c.req.valid("json"))),
    )
    .post("/v1/placements/:name/approve", place("approve"), covered, body(ApproveBody), async (c) =>
      c.json(await approve(c, c.req.valid("json"))),
    )
    .post("/v1/placements/:name/undo", place("undo"), covered, body(UndoBody), async (c) =>
      c.json(await undo(c, c.req.valid("json"))),
    );
}

async function apply(c: Context<AppEnv>, asked: z.infer<typeof ApplyQuery>): Promise<AppliedPlacement> {
  const dryRun = asked.dryRun === "true";
  const { folder, commit: id, committedAt: at = 0, branch } = asked;
  const synced = folder === undefined ? undefined : { folder, commit: id ? { id, at, branch } : undefined };
  const claim = { ...claimOf(c), seen: asked.revision, synced };
  const sent = await sentTo(c);
  c.set("audit", { detail: dryRun ? `${sent.name}, as a dry run` : sent.name });
  return atDesk(c.env, "apply", { ...sent, claim, dryRun, note: asked.note || undefined });
}

async function remove(c: Context<AppEnv>, asked: z.infer<typeof DeleteQuery>): Promise<PlacementStatus> {
  const force = asked.force === "true";
  const skipsHooks = asked.hooks === "false";
  const detail = [c.req.param("name"), force && "by force", skipsHooks && "without hooks"].filter(Boolean).join(", ");
  c.set("audit", { detail });
  const answer = await new Placements(c.env).delete(
    nameIn(c),
    { ...claimOf(c), seen: asked.revision },
    { force, skipsHooks },
  );
  return unlessRefused(found(c, answer));
}

/** Makes a change, and names in the audit record the revision that it was made to. */
async function recorded(
  c: Context<AppEnv>,
  change: Promise<Refused | PlacementStatus | undefined>,
  reason: string | undefined,
  what?: string,
): Promise<PlacementStatus> {
  c.set("audit", { reason });
  const status = unlessRefused(found(c, await change));
  c.set("audit", { reason, detail: [status.name, `revision ${status.revision}`, what].filter(Boolean).join(", ") });
  return status;
}

function steer(
  c: Context<AppEnv>,
  command: Command,
  { reason, revision }: z.infer<typeof CommandBody>,
  what?: string,
): Promise<PlacementStatus> {
  return recorded(c, stubOf(c).steer(command, revision), reason, what);
}

function retry(c: Context<AppEnv>, { reason, revision }: z.infer<typeof CommandBody>): Promise<PlacementStatus> {
  return recorded(c, new Placements(c.env).retry(nameIn(c), c.get("caller").name, revision), reason);
}

async function approve(c: Context<AppEnv>, asked: z.infer<typeof ApproveBody>): Promise<PlacementStatus> {
  const { removal, clusters, skipWave } = asked;
  if (removal) {
    const from = clusters?.join(", ") ?? "deselected clusters";
    return steer(c, { action: "approve-removal", clusters }, asked, `its removal from ${from}`);
  }
  const { waves } = found(c, await stubOf(c).status());
  const wave = waves.find((one) => (skipWave ? one.lost : one.awaitsApproval));
  if (skipWave) return steer(c, { action: "skip-wave" }, asked, `skipping wave ${wave?.name}`);
  return steer(c, { action: "approve", wave: asked.wave ?? wave?.number }, asked, wave && `wave ${wave.name}`);
}

async function undo(c: Context<AppEnv>, asked: z.infer<typeof UndoBody>): Promise<UndoneStatus> {
  const { reason, revision, to } = asked;
  const by = { author: c.get("caller").name, note: asked.note || reason };
  c.set("audit", { reason });
  const name = nameIn(c);
  const status = unlessRefused(found(c, await new Placements(c.env).undo(name, to, revision, by)));
  c.set("audit", { reason, detail: `${name}, to revision ${status.undo.to}` });
  return status;
}

async function sentTo(c: Context<AppEnv>): Promise<Sent> {
  // The limit on a placement counts characters, and this one counts bytes.
  const text = await readBody(c, 2 * PLACEMENT_LIMITS.size);
  return { name: nameIn(c), text, caller: c.var.caller, claim: claimOf(c) };
}

function claimOf(c: Context<AppEnv>): Claim {
  return { owner: { by: "person" }, coverage: coverageOf(c.var.caller) };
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
