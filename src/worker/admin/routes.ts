import { Hono } from "hono";
import { z } from "zod";
import { fleetOf, hubOf } from "../../../durable-objects/bindings.ts";
import { ClusterId, LocationHint } from "../../protocol/cluster.ts";
import { deriveCredential } from "../../protocol/signing.ts";
import { describeController } from "../../runtime/manifest.ts";
import type { Registry } from "../../runtime/registry.ts";
import { type AppEnv, refuse } from "../http.ts";
import { requireToken } from "./auth.ts";

const Enrolment = z.strictObject({
  id: ClusterId,
  labels: z.record(z.string(), z.string()).default({}),
  locationHint: LocationHint.optional(),
});

export function adminRoutes(registry: Registry): Hono<AppEnv> {
  const routes = new Hono<AppEnv>();

  routes.use("/v1/*", requireToken);

  routes.get("/v1/controllers", (c) =>
    c.json({
      controllers: registry.controllers.flatMap((one) => describeController(one, {}, registry.code(c.env)) ?? []),
    }),
  );

  routes.get("/v1/clusters", async (c) => {
    const ids = await fleetOf(c.env).list();
    const described = await Promise.all(ids.map((id) => hubOf(c.env, { id }).describe()));
    return c.json({ clusters: described.flatMap((one) => (one ? [{ ...one.record, relays: one.relays }] : [])) });
  });

  routes.post("/v1/clusters", async (c) => {
    const parsed = Enrolment.safeParse(await c.req.json().catch(() => undefined));
    if (!parsed.success) refuse(400, z.prettifyError(parsed.error));
    const { id } = parsed.data;
    const generation = await fleetOf(c.env).add(id);
    const record = await hubOf(c.env, parsed.data).put({ ...parsed.data, generation, settings: {}, paused: [] }, 0);
    if (!record) refuse(409, `cluster ${id} is already enrolled`);
    return c.json({ id, credential: await deriveCredential(c.env.OUTRIGGER_SECRET, id, generation) }, 201);
  });

  return routes;
}
