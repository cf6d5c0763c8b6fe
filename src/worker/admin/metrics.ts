import { Hono } from "hono";
import * as z from "zod";
import { fleetOf } from "../../../durable-objects/bindings.ts";
import type { Registry } from "../../runtime/registry.ts";
import { type AppEnv, refuse } from "../http.ts";
import { createExposition } from "./exposition.ts";
import { GLANCE_MS, tryAsking, viewOf, within } from "./hubs.ts";
import { checked } from "./input.ts";

/** Each takes two of a request's 1,000 subrequests. */
const MAX_CLUSTERS = 400;

const Sharding = z
  .object({ shard: z.coerce.number().int().min(0).default(0), shards: z.coerce.number().int().min(1).default(1) })
  .refine(({ shard, shards }) => shard < shards, "shard counts from 0, and must be below shards");

export function metricsRoutes(registry: Registry): Hono<AppEnv> {
  return new Hono<AppEnv>().get("/metrics", async (c) => {
    const { shard, shards } = checked(Sharding, c.req.query());
    const all = await fleetOf(c.env).list();
    const mine = all.filter(({ id }) => hash(id) % shards === shard);
    if (mine.length > MAX_CLUSTERS) {
      const fix = `scrape ?shards=${Math.max(shards + 1, Math.ceil((2 * all.length) / MAX_CLUSTERS))}&shard=0, 1, and so on`;
      refuse(400, `one scrape can cover ${MAX_CLUSTERS} clusters, and this has ${mine.length}: ${fix}`);
    }

    const exposition = createExposition();
    await Promise.all(
      mine.map(async (listed) => {
        const gauge = (name: string, help: string, value: number): void =>
          exposition.add(listed.id, [{ name, help, type: "gauge", series: [{ suffix: "", labels: {}, value }] }]);
        const cluster = await within(GLANCE_MS, viewOf(c.env, registry, listed)).catch(() => undefined);
        const families = cluster && (await tryAsking(c.env, cluster, { about: "metrics" }, GLANCE_MS)).report;
        gauge("outrigger_cluster_up", "Whether the cluster's relay answered this scrape.", families ? 1 : 0);
        if (!cluster) return;
        gauge("outrigger_cluster_relays", "Connected relays, with those on standby.", cluster.relays.length);
        gauge("outrigger_cluster_pauses", "Pauses in force, of any scope.", cluster.paused.length);
        exposition.add(listed.id, families?.filter(({ name }) => !name.startsWith("outrigger_cluster_")) ?? []);
      }),
    );
    return c.body(exposition.text(), 200, { "content-type": "text/plain; version=0.0.4; charset=utf-8" });
  });
}

/** By id rather than by position, so that enrolling one cluster moves no other's series to another target. */
function hash(id: string): number {
  return [...id].reduce((sum, char) => Math.imul(sum ^ char.charCodeAt(0), 0x01000193), 0x811c9dc5) >>> 8;
}
