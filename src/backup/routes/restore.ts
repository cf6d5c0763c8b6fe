import { Hono } from "hono";
import * as z from "zod";
import { type Bindings, fleetOf, hubOf, reconcilerOf } from "../../../durable-objects/bindings.ts";
import { placementOf } from "../../../durable-objects/placement/binding.ts";
import { timestamp } from "../../kube/object.ts";
import { allow } from "../../worker/access/allow.ts";
import { body, declared } from "../../worker/admin/input.ts";
import { type AppEnv, refuse } from "../../worker/http.ts";
import { BACKUP_LIMITS, Head, type Part, type Remark, RestoreStep, type StepAnswers } from "../protocol/parts.ts";
import { answerStep, fingerprintOf, Greeting, keyFor } from "./session.ts";

const Beginning = Greeting.extend({ head: Head, merge: z.boolean() });

export function restoreRoutes() {
  return new Hono<AppEnv>()
    .post("/v1/restore", allow("admin", { audit: "restore" }), body(Beginning), async (c) => {
      const { publicKey, head, merge } = c.req.valid("json");
      c.set("audit", { detail: `the backup of ${timestamp(head.at)}${merge ? ", merged" : ""}` });
      const greeting = await keyFor(c.env, "restore", publicKey);
      const begun = await fleetOf(c.env).beginRestore(head, greeting.session, merge);
      if ("refusal" in begun) refuse(409, begun.refusal);
      const isWritten = begun.stage === "opening";
      return c.json({ ...greeting, isWritten, sameSecret: head.secret === (await fingerprintOf(c.env)) });
    })

    .post("/v1/restore/:session", allow("admin"), declared<"json", string>(), async (c) =>
      c.json(
        await answerStep(c, "restore", RestoreStep, async (step) => {
          const { stage, head } =
            (await fleetOf(c.env).findRestore(c.req.param("session"))) ??
            refuse(409, "another command has begun to restore this Worker");
          // The answer to the last step may have been lost.
          if (step.do === "open") return stage === "done" ? {} : openHubs(c.env, step.after);
          if (stage === "opening" || stage === "done")
            refuse(409, "this restore has let relays in, and can write no more");
          return write(c.env, head.id, step);
        }),
      ),
    );
}

/** The parts of one step are of one class, and each of another object. */
async function write(
  env: Bindings,
  backup: string,
  { parts, kept = [] }: z.infer<typeof RestoreStep> & { do: "write" },
): Promise<Remark[]> {
  const endsPlacement = parts.some(({ of, last }) => of === "placement" && last);
  const survey = endsPlacement ? await fleetOf(env).survey() : undefined;
  if (endsPlacement && !survey) refuse(503, "the clusters' labels are still being read");
  const remarks = parts.map(async (part): Promise<Remark[]> => {
    const { of, name, near, rows } = part;
    if (of === "fleet") return fleetOf(env).restore(rows);
    if (of === "hub") return writeHub(env, part);
    if (of === "placement") return placementOf(env, name).restore(backup, part, survey && { survey, kept });
    await reconcilerOf(env, { id: "", locationHint: near }, name).restore(rows);
    return [];
  });
  return (await Promise.all(remarks)).flat();
}

async function writeHub(env: Bindings, { name: id, near, rows }: Part): Promise<Remark[]> {
  const fleet = fleetOf(env);
  if (!(await fleet.find(id))) return [{ about: "revoked cluster", name: id }];
  const { record, remarks } = await hubOf(env, { id, locationHint: near }).restore(id, rows);
  // Fleet was backed up first, so the hub may have newer labels.
  if (record) await fleet.noteLabels(record);
  return remarks;
}

async function openHubs(env: Bindings, after: string | undefined): Promise<StepAnswers["open"]> {
  const fleet = fleetOf(env);
  await fleet.advanceRestore("opening");
  const listed = await fleet.list({ after, limit: BACKUP_LIMITS.objects });
  await Promise.all(
    listed.map(async ({ id }) => {
      // It was enrolled or removed while the backup was being made.
      if (!(await hubOf(env, { id }).open())) await fleet.unlist(id);
    }),
  );
  if (listed.length === BACKUP_LIMITS.objects) return { next: listed.at(-1)?.id };
  await fleet.advanceRestore("done");
  return {};
}
