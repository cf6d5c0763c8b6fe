import { Hono } from "hono";
import { stream } from "hono/streaming";
import pMap from "p-map";
import * as z from "zod";
import { type Bindings, fleetOf } from "../../../durable-objects/bindings.ts";
import { placementFamilies } from "../../placements/routes/metrics.ts";
import type { ClusterView } from "../../protocol/admin/views.ts";
import type { MetricFamilies } from "../../protocol/reports.ts";
import { timingOf } from "../../protocol/timing.ts";
import type { Registry } from "../../runtime/declare/registry.ts";
import { allow } from "../access/allow.ts";
import { coversCluster, coversFleet } from "../access/callers.ts";
import { coveredIds } from "../access/coverage.ts";
import { type AppEnv, refuse } from "../http.ts";
import { Exposition, gauge } from "./exposition.ts";
import { storedFailures } from "./failures.ts";
import { fromHub, tryAsking, viewOf } from "./hubs.ts";
import { query } from "./input.ts";

/** Each takes two of a request's 1,000 subrequests. */
const MAX_CLUSTERS = 400;
/** What is left of those 1,000 once the token and the lists have been read. */
const SUBREQUESTS = 990;
/** Bounds the answers that are in memory as text. If every relay is slow, a full scrape takes four waits. */
const AT_ONCE = 100;

const Sharding = z
  .object({ shard: z.coerce.number().int().min(0).default(0), shards: z.coerce.number().int().min(1).default(1) })
  .refine(({ shard, shards }) => shard < shards, "shard counts from 0, and must be below shards");

export function metricsRoutes(registry: Registry) {
  return new Hono<AppEnv>().get("/metrics", allow("read", { filtered: true }), query(Sharding), async (c) => {
    const { shard, shards } = c.req.valid("query");
    const { caller } = c.var;
    const all = await fleetOf(c.env).list({ among: await coveredIds(c.env, caller) });
    const mine = all.filter(({ id }) => hash(id) % shards === shard);
    if (mine.length > MAX_CLUSTERS) {
      const fix = `scrape ?shards=${Math.max(shards + 1, Math.ceil((2 * all.length) / MAX_CLUSTERS))}&shard=0, 1, and so on`;
      refuse(400, `one scrape can cover ${MAX_CLUSTERS} clusters, and this has ${mine.length}: ${fix}`);
    }

    const exposition = new Exposition();
    await pMap(
      mine,
      async (listed) => {
        const cluster = await fromHub(timingOf(c.env).glance, viewOf(c.env, registry, listed)).catch(() => undefined);
        if (cluster && !coversCluster(caller, cluster)) return;
        const families = cluster && (await tryAsking(c.env, cluster, { about: "metrics" })).report;
        exposition.add(listed.id, [
          gauge("outrigger_cluster_up", "Whether the cluster's relay answered this scrape.", [families ? 1 : 0]),
          ...(cluster ? recordMetrics(cluster) : []),
          ...(cluster && cluster.connection !== "connected" ? await storedMetrics(c.env, registry, cluster) : []),
          ...(families?.filter(({ name }) => !name.startsWith("outrigger_cluster_")) ?? []),
        ]);
      },
      { concurrency: AT_ONCE },
    );
    if (coversFleet(caller)) {
      const inShard = (name: string): boolean => hash(name) % shards === shard;
      exposition.add(undefined, await placementFamilies(c.env, inShard, SUBREQUESTS - 2 * mine.length));
    }
    c.header("content-type", "text/plain; version=0.0.4; charset=utf-8");
    return stream(c, async (body) => {
      for (const chunk of exposition.chunks()) if (!body.aborted) await body.write(chunk);
    });
  });
}

function recordMetrics({ relays, paused, labels }: ClusterView): MetricFamilies {
  // Named as kube-state-metrics names the labels of an object.
  const exported = Object.entries(labels).map(([key, value]) => [`label_${key.replace(/\W/g, "_")}`, value]);
  return [
    gauge("outrigger_cluster_relays", "Connected relays, with those on standby.", [relays.length]),
    gauge("outrigger_cluster_pauses", "Pauses in force, of any scope.", [paused.length]),
    gauge("outrigger_cluster_info", "Always 1. It carries the cluster's labels.", [1, Object.fromEntries(exported)]),
  ];
}

/** A key does not stop failing because its relay has gone, and an alert on it should not clear. */
async function storedMetrics(env: Bindings, registry: Registry, cluster: ClusterView): Promise<MetricFamilies> {
  const stored = await storedFailures(env, registry, cluster).catch(() => undefined);
  return (stored?.controllers ?? []).map(({ name, failingCount }) =>
    gauge("outrigger_failing_keys", "Keys whose last run failed.", [failingCount, { controller: name }]),
  );
}

/** By id rather than by position, so that enrolling one cluster moves no other's series to another target. */
function hash(id: string): number {
  return [...id].reduce((sum, char) => Math.imul(sum ^ char.charCodeAt(0), 0x01000193), 0x811c9dc5) >>> 8;
}
