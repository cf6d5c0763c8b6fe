import { Hono } from "hono";
import * as z from "zod";
import { fleetOf, hubOf } from "../../../durable-objects/bindings.ts";
import { parseDuration } from "../../kube/duration.ts";
import { ADMIN_SOURCE } from "../../placements/protocol/names.ts";
import { announceLabels } from "../../placements/routes/labels.ts";
import type { IssuedCredential } from "../../protocol/admin/views.ts";
import { acceptsGeneration, ClusterId, LocationHint, SettingsByController } from "../../protocol/cluster.ts";
import { GivenValues } from "../../protocol/cluster-values.ts";
import { deriveCredential } from "../../protocol/signing.ts";
import type { Registry } from "../../runtime/declare/registry.ts";
import { allow } from "../access/allow.ts";
import { checkMayActAsRelay, checkMayConfigure } from "../access/coverage.ts";
import { type AppEnv, refuse } from "../http.ts";
import { askFinalizers } from "./finalizers.ts";
import { findCluster, updateCluster } from "./hubs.ts";
import { body, Milliseconds, query } from "./input.ts";
import { ConfigurationPatch, checkChange, formatPatch, Labels, patched } from "./overrides.ts";

const Enrolment = z.strictObject({
  id: ClusterId.refine(
    (id) => id !== ADMIN_SOURCE,
    `${ADMIN_SOURCE} stands for people as the source of a placement, so no cluster may be called so`,
  ),
  labels: Labels.default({}),
  values: GivenValues.default({}),
  settings: SettingsByController.default({}),
  locationHint: LocationHint.optional(),
});

const Overlap = z.number().min(0, "expected 0 or more").max(parseDuration("720h"), "expected at most 720h");
const Rotation = z.strictObject({
  overlap: Milliseconds.pipe(Overlap).prefault("24h"),
  force: z.boolean().default(false),
});

const Rebinding = z.strictObject({ uid: z.guid("expected the uid of the namespace kube-system").optional() });
const Forgetting = z.strictObject({ controller: z.string() });
const Removal = z.object({ force: z.string().optional() });

/** A cluster's life: enrolment, configuration, rotation, rebinding and removal. */
export function clusterRoutes(registry: Registry) {
  return new Hono<AppEnv>()
    .post("/v1/clusters", allow("enrol", { audit: "cluster add" }), body(Enrolment), async (c) => {
      const enrolment = c.req.valid("json");
      const { id, labels } = enrolment;
      c.set("audit", { cluster: id, detail: formatPatch(enrolment) });
      checkChange(c.env, registry, { labels, settings: {} }, enrolment);
      const hub = hubOf(c.env, enrolment);
      // This places the hub by its hint, before the list lets anybody else reach it.
      await hub.describe();
      const generation = await fleetOf(c.env).add(id);
      const record = await hub.put({ ...enrolment, generation, paused: [] }, 0);
      if (!record)
        refuse(409, `cluster ${id} is already enrolled; \`outrigger cluster rotate ${id}\` gives it a new credential`);
      await announceLabels(c.env, record);
      const credential = await deriveCredential(c.env.OUTRIGGER_SECRET, id, generation);
      return c.json({ id, credential } satisfies IssuedCredential, 201);
    })

    .get("/v1/clusters/:id", allow("read"), async (c) => c.json(await findCluster(c.env, registry, c.req.param("id"))))

    .patch("/v1/clusters/:id", allow("configure", { audit: "cluster set" }), body(ConfigurationPatch), async (c) => {
      const patch = c.req.valid("json");
      c.set("audit", { detail: formatPatch(patch) });
      const cluster = await updateCluster(c.env, registry, c.req.param("id"), (before) => {
        const after = patched(before, patch);
        checkMayConfigure(registry, c.var.caller, before, after);
        checkChange(c.env, registry, before, after);
        return after;
      });
      await announceLabels(c.env, cluster);
      return c.json(cluster);
    })

    .post("/v1/clusters/:id/rotate", allow("enrol", { audit: "cluster rotate" }), body(Rotation), async (c) => {
      const { overlap, force } = c.req.valid("json");
      c.set("audit", { detail: `overlap of ${overlap / 1000}s${force ? ", forced" : ""}` });
      const generation = await fleetOf(c.env).nextGeneration();
      const { id, previous } = await updateCluster(c.env, registry, c.req.param("id"), (cluster) => {
        checkMayActAsRelay(registry, c.var.caller, cluster);
        if (overlap === 0) return { generation, previous: undefined };
        // Only two credentials are valid at a time, so a second rotation has to drop one.
        const behind = cluster.relays.find(
          (relay) =>
            relay.generation !== cluster.generation && acceptsGeneration(cluster, relay.generation, Date.now()),
        );
        if (behind && !force) {
          const fix = "finish that one, or use --force to revoke the credential that it issued";
          refuse(409, `a relay still uses the credential from before the last rotation: ${fix}`);
        }
        return { generation, previous: { generation: (behind ?? cluster).generation, until: Date.now() + overlap } };
      });
      const credential = await deriveCredential(c.env.OUTRIGGER_SECRET, id, generation);
      return c.json({ id, credential, previousUntil: previous?.until } satisfies IssuedCredential);
    })

    .post("/v1/clusters/:id/rebind", allow("enrol", { audit: "cluster rebind" }), body(Rebinding), async (c) => {
      const { uid } = c.req.valid("json");
      c.set("audit", { detail: uid });
      const rebound = await updateCluster(c.env, registry, c.req.param("id"), (cluster) => {
        checkMayActAsRelay(registry, c.var.caller, cluster);
        return { uid };
      });
      return c.json(rebound);
    })

    .post("/v1/clusters/:id/forget", allow("configure", { audit: "cluster forget" }), body(Forgetting), async (c) => {
      const { controller } = c.req.valid("json");
      c.set("audit", { detail: controller });
      const { id, retired } = await findCluster(c.env, registry, c.req.param("id"));
      const uses = retired.filter((use) => use.controller === controller);
      if (uses.length === 0) refuse(404, `${id} remembers no finalizer of a former controller named ${controller}`);
      await fleetOf(c.env).forgetFinalizers(id, uses);
      return c.json(await findCluster(c.env, registry, id));
    })

    .post("/v1/clusters/:id/tidy", allow("admin", { audit: "cluster tidy" }), async (c) => {
      const cluster = await findCluster(c.env, registry, c.req.param("id"));
      const { failure } = await askFinalizers(c.env, registry, cluster, { tidy: true });
      if (failure !== undefined) refuse(503, `cannot ask ${cluster.id}: ${failure}`);
      return c.json(await findCluster(c.env, registry, cluster.id));
    })

    .delete("/v1/clusters/:id", allow("enrol", { audit: "cluster remove" }), query(Removal, "first"), async (c) => {
      const id = c.req.param("id");
      const fleet = fleetOf(c.env);
      if (c.req.valid("query").force === "true") {
        c.set("audit", { detail: "forced" });
        // The record may be gone already, if an earlier removal was cut short.
        if (!(await fleet.find(id))) refuse(404, `cluster ${id} is not enrolled`);
      } else {
        const cluster = await findCluster(c.env, registry, id);
        const untouched = cluster.connection === "new" && (await fleet.find(id))?.finalizers.length === 0;
        const { report: finalizers, failure } = untouched
          ? { report: [] }
          : await askFinalizers(c.env, registry, cluster, { tidy: true });
        if (!finalizers) refuse(409, `cannot tell which finalizers are held in ${id}: ${failure}`);
        if (finalizers.length > 0)
          return c.json({ error: `objects in ${id} may still hold finalizers`, finalizers }, 409);
      }
      await hubOf(c.env, { id }).remove();
      await fleet.remove(id);
      return c.json({ id });
    });
}
