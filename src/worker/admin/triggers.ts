import { Hono } from "hono";
import * as z from "zod";
import { type Bindings, fleetOf } from "../../../durable-objects/bindings.ts";
import type { IssuedTrigger } from "../../protocol/admin/views.ts";
import { deriveSecret, parseCredential, signatureProblem } from "../../protocol/signing.ts";
import type { Registry } from "../../runtime/declare/registry.ts";
import { allow } from "../access/allow.ts";
import { type AppEnv, readBody, refuse } from "../http.ts";
import { updateCluster, viewOf } from "./hubs.ts";
import { checked, MAX_BODY, Name, parseBody } from "./input.ts";
import { queue, resolveScope } from "./steering.ts";

const MAX_SECRETS = 100;
const Subject = z.object({ namespace: Name.optional(), name: Name });

async function secretFor(env: Bindings, cluster: string, controller: string, generation: number): Promise<string> {
  return `whsec_${await deriveSecret(env.OUTRIGGER_SECRET, "trigger", cluster, controller, generation)}`;
}

/** Lets an outside system run one controller's keys in one cluster, and do nothing else. */
export function triggerRoutes(registry: Registry) {
  // The generation is in the path because a standard sender can add no header.
  return new Hono<AppEnv>()
    .post("/v1/triggers/:id/:controller/:generation{\\d{1,15}}", allow("signed"), async (c) => {
      const { id, controller } = c.req.param();
      const generation = Number(c.req.param("generation"));
      const { key } = await parseCredential(`${generation}.${await secretFor(c.env, id, controller, generation)}`);
      const problem = await signatureProblem(key, c.req.raw.headers, () => readBody(c, MAX_BODY));
      if (problem) refuse(401, problem.replace("credential is not this cluster's", "secret is not this route's"));

      // A valid signature shows that the cluster was once enrolled, so its hub has been placed.
      const cluster = await viewOf(c.env, registry, { id, finalizers: [] });
      if (!cluster?.triggers?.some((one) => one.controller === controller && one.generation === generation))
        refuse(401, "this secret has been revoked");
      const subject = checked(
        Subject,
        c.req.query("name") === undefined ? parseBody(await c.req.text()) : c.req.query(),
      );
      return c.json(await queue(c.env, registry, cluster, { ...subject, controller }), 202);
    })

    .post("/v1/clusters/:id/triggers/:controller", allow("enrol", { audit: "trigger add" }), async (c) => {
      const generation = await fleetOf(c.env).nextGeneration();
      let controller = c.req.param("controller");
      const { id } = await updateCluster(c.env, registry, c.req.param("id"), (cluster) => {
        const { triggers = [] } = cluster;
        if (triggers.length >= MAX_SECRETS)
          refuse(409, `a cluster may have ${MAX_SECRETS} trigger secrets; revoke one`);
        controller = resolveScope(c.env, registry, cluster, { controller }).controller ?? controller;
        return { triggers: [...triggers, { controller, generation }] };
      });
      const secret = await secretFor(c.env, id, controller, generation);
      const path = `/v1/triggers/${id}/${controller}/${generation}`;
      return c.json({ path, secret, generation } satisfies IssuedTrigger, 201);
    })

    .delete(
      "/v1/clusters/:id/triggers/:controller/:generation?",
      allow("enrol", { audit: "trigger revoke" }),
      async (c) => {
        const { id, controller, generation } = c.req.param();
        const cluster = await updateCluster(c.env, registry, id, ({ triggers = [] }) => {
          const kept = triggers.filter(
            (one) =>
              one.controller !== controller || (generation !== undefined && generation !== String(one.generation)),
          );
          if (kept.length === triggers.length) refuse(404, `${id} has no such trigger secret for ${controller}`);
          return { triggers: kept };
        });
        return c.json(cluster);
      },
    );
}
