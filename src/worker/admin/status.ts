import { type Context, Hono } from "hono";
import * as z from "zod";
import { type Bindings, fleetOf } from "../../../durable-objects/bindings.ts";
import { messageOf } from "../../kube/errors.ts";
import { describeController } from "../../runtime/manifest.ts";
import type { Registry } from "../../runtime/registry.ts";
import { type AppEnv, refuse } from "../http.ts";
import { heldFinalizers } from "./finalizers.ts";
import { ask, findCluster, GLANCE_MS, tryAsking, viewOf, within } from "./hubs.ts";
import { checked } from "./input.ts";
import { noSuchController } from "./overrides.ts";
import { checkNamespace, controllersCalled, Name } from "./steering.ts";
import type {
  ClusterPage,
  ClusterStatus,
  ClusterView,
  ControllerList,
  FinalizerList,
  PermissionList,
  Why,
} from "./views.ts";

/** A request may make 1,000 subrequests. A record takes one; a status takes two, and about 100 KB of memory. */
const PAGE = { records: 500, statuses: 100 };

const Paging = z.object({ after: z.string().optional(), limit: z.coerce.number().int().positive().optional() });
const WhyQuery = z.object({ kind: Name, namespace: Name.optional(), name: Name });

/** The routes that only look. */
export function statusRoutes(registry: Registry): Hono<AppEnv> {
  const routes = new Hono<AppEnv>();

  routes.get("/v1/controllers", async (c) => {
    const id = c.req.query("cluster");
    const controllers = id
      ? registry.manifest(c.env, await findCluster(c.env, registry, id)).controllers
      : registry.controllers.flatMap((one) => describeController(one, {}, registry.code(c.env)) ?? []);
    return c.json({ controllers } satisfies ControllerList);
  });

  routes.get("/v1/clusters", async (c) => c.json(await page(c, registry, PAGE.records, async (cluster) => cluster)));

  routes.get("/v1/status", async (c) =>
    c.json(await page(c, registry, PAGE.statuses, (cluster) => withStatus(c.env, cluster, GLANCE_MS))),
  );

  routes.get("/v1/clusters/:id/status", async (c) =>
    c.json(await withStatus(c.env, await findCluster(c.env, registry, c.req.param("id")), 10_000)),
  );

  routes.get("/v1/clusters/:id/why", async (c) => {
    const query = checked(WhyQuery, { ...c.req.query(), namespace: c.req.query("namespace") || undefined });
    const cluster = await findCluster(c.env, registry, c.req.param("id"));
    const [controller] = controllersCalled(registry, cluster.labels, query.kind);
    if (!controller) refuse(404, noSuchController(c.env, registry, cluster, query.kind));
    checkNamespace(controller, query.namespace);
    const keys = await ask(c.env, cluster, { about: "why", ...query });
    if (keys.length === 0) refuse(404, `${controller.name} is not running in ${cluster.id}; is it disabled there?`);
    return c.json({ now: Date.now(), keys } satisfies Why);
  });

  routes.get("/v1/clusters/:id/finalizers", async (c) => {
    const cluster = await findCluster(c.env, registry, c.req.param("id"));
    const { report: finalizers, failure } = await heldFinalizers(c.env, registry, cluster);
    if (!finalizers) refuse(503, `cannot ask ${cluster.id}: ${failure}`);
    return c.json({ finalizers } satisfies FinalizerList);
  });

  routes.get("/v1/clusters/:id/permissions", async (c) => {
    const cluster = await findCluster(c.env, registry, c.req.param("id"));
    return c.json({ missing: await ask(c.env, cluster, { about: "permissions" }, 40_000) } satisfies PermissionList);
  });

  return routes;
}

async function withStatus(env: Bindings, cluster: ClusterView, timeoutMs: number): Promise<ClusterStatus> {
  const { report, failure } = await tryAsking(env, cluster, { about: "status" }, timeoutMs);
  return { ...cluster, status: report, unavailable: failure };
}

async function page<T>(
  c: Context<AppEnv>,
  registry: Registry,
  most: number,
  complete: (cluster: ClusterView) => Promise<T>,
): Promise<ClusterPage<T>> {
  const paging = checked(Paging, c.req.query());
  const limit = Math.min(paging.limit ?? most, most);
  const listed = await fleetOf(c.env).list({ after: paging.after || undefined, limit: limit + 1 });
  const unreadable: ClusterPage["unreadable"] = [];
  const clusters = await Promise.all(
    listed.slice(0, limit).map(async (one): Promise<T[]> => {
      try {
        const view = await within(2 * GLANCE_MS, viewOf(c.env, registry, one));
        return view ? [await complete(view)] : [];
      } catch (error) {
        unreadable.push({ id: one.id, error: messageOf(error) });
        return [];
      }
    }),
  );
  const next = listed.length > limit ? listed[limit - 1]?.id : undefined;
  return { now: Date.now(), clusters: clusters.flat(), unreadable, next };
}
