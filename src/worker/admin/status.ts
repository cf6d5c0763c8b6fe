import { Hono } from "hono";
import * as z from "zod";
import type { Bindings } from "../../../durable-objects/bindings.ts";
import { behindOf } from "../../protocol/admin/behind.ts";
import type {
  ClusterStatus,
  ClusterView,
  ControllerList,
  ExplainedKey,
  FinalizerList,
  PermissionList,
  Why,
} from "../../protocol/admin/views.ts";
import { covers } from "../../protocol/pauses.ts";
import type { Key } from "../../protocol/run.ts";
import { describeController } from "../../runtime/declare/manifest.ts";
import type { Registry } from "../../runtime/declare/registry.ts";
import { allow } from "../access/allow.ts";
import { checkCovered } from "../access/coverage.ts";
import { type AppEnv, refuse } from "../http.ts";
import { lastFailure, storedFailures, unreachedKey } from "./failures.ts";
import { askFinalizers } from "./finalizers.ts";
import { ask, findCluster, tryAsking } from "./hubs.ts";
import { Name, query } from "./input.ts";
import { noSuchController } from "./overrides.ts";
import { Paging, pageOfClusters } from "./paging.ts";
import { checkNamespace, controllersCalled } from "./steering.ts";
import { summarise } from "./summary.ts";

/** A request may make 1,000 subrequests. A record takes one; a status takes up to three, and about 100 KB of memory. */
const PAGE = { records: 500, statuses: 100 };
const STORED_KEYS = 25;

const OneCluster = z.object({ cluster: z.string().optional() });
const WhyQuery = z.object({
  kind: Name,
  namespace: z.preprocess((given: string | undefined) => given || undefined, Name.optional()),
  name: Name,
});

/** The routes that only look. */
export function statusRoutes(registry: Registry) {
  return new Hono<AppEnv>()
    .get("/v1/controllers", allow("read", { filtered: true }), query(OneCluster, "first"), async (c) => {
      const id = c.req.valid("query").cluster;
      if (id) await checkCovered(c.env, c.var.caller, id);
      const controllers = id
        ? registry.specs(c.env, await findCluster(c.env, registry, id))
        : registry.controllers.flatMap((one) => describeController(one, {}, registry.code(c.env)) ?? []);
      return c.json({ controllers } satisfies ControllerList);
    })

    .get("/v1/clusters", allow("read", { filtered: true }), query(Paging), async (c) => {
      const paging = { ...c.req.valid("query"), most: PAGE.records };
      return c.json(await pageOfClusters(c, registry, paging, async (cluster) => cluster));
    })

    .get("/v1/status", allow("read", { filtered: true }), query(Paging), async (c) => {
      const paging = { ...c.req.valid("query"), most: PAGE.statuses };
      return c.json(await pageOfClusters(c, registry, paging, (cluster) => withStatus(c.env, registry, cluster)));
    })

    .get("/v1/summary", allow("read", { filtered: true }), query(Paging), async (c) => {
      const paging = { ...c.req.valid("query"), most: PAGE.statuses };
      const glance = (cluster: ClusterView) => withStatus(c.env, registry, cluster, { brief: true });
      return c.json(summarise(await pageOfClusters(c, registry, paging, glance)));
    })

    .get("/v1/clusters/:id/status", allow("read"), async (c) =>
      c.json(
        await withStatus(c.env, registry, await findCluster(c.env, registry, c.req.param("id")), { timeoutMs: 10_000 }),
      ),
    )

    .get("/v1/clusters/:id/why", allow("read"), query(WhyQuery), async (c) => {
      const asked = c.req.valid("query");
      const cluster = await findCluster(c.env, registry, c.req.param("id"));
      const controllers = controllersCalled(registry, cluster.labels, asked.kind);
      const [controller] = controllers;
      if (!controller) refuse(404, noSuchController(c.env, registry, cluster, asked.kind));
      checkNamespace(controller, asked.namespace);
      const keyOf = (controller: string): Key => ({ controller, namespace: asked.namespace, name: asked.name });
      const question = { about: "why", keys: controllers.map(({ name }) => keyOf(name)) } as const;
      const { report, failure: unavailable } = await tryAsking(c.env, cluster, question, 10_000);
      const explained = await Promise.all(
        controllers.map(async ({ name, kind }): Promise<ExplainedKey[]> => {
          const key = keyOf(name);
          const failure = await lastFailure(c.env, cluster, key);
          const known =
            report?.find((one) => one.controller === name) ?? (failure && unreachedKey(key, kind.kind, failure.error));
          return known ? [{ ...known, failure }] : [];
        }),
      );
      const keys = explained.flat();
      if (keys.length === 0 && unavailable)
        refuse(503, `cannot ask ${cluster.id}: ${unavailable}; no failure of it is stored`);
      if (keys.length === 0) refuse(404, `${controller.name} is not running in ${cluster.id}; is it disabled there?`);
      const paused = cluster.paused.filter((pause) => keys.some((key) => covers(pause, key)));
      return c.json({ now: Date.now(), keys, paused, unavailable } satisfies Why);
    })

    .get("/v1/clusters/:id/finalizers", allow("read"), async (c) => {
      const cluster = await findCluster(c.env, registry, c.req.param("id"));
      const { report: finalizers, failure } = await askFinalizers(c.env, registry, cluster, { tidy: false });
      if (!finalizers) refuse(503, `cannot ask ${cluster.id}: ${failure}`);
      return c.json({ finalizers } satisfies FinalizerList);
    })

    .get("/v1/clusters/:id/permissions", allow("read"), async (c) => {
      const cluster = await findCluster(c.env, registry, c.req.param("id"));
      return c.json({ missing: await ask(c.env, cluster, { about: "permissions" }, 40_000) } satisfies PermissionList);
    });
}

async function withStatus(
  env: Bindings,
  registry: Registry,
  cluster: ClusterView,
  { timeoutMs, brief }: { timeoutMs?: number; brief?: boolean } = {},
): Promise<ClusterStatus> {
  const { report, failure } = await tryAsking(env, cluster, { about: "status", brief }, timeoutMs);
  const named = new Set([
    ...Object.keys(cluster.settings),
    ...cluster.paused.flatMap(({ controller }) => controller ?? []),
  ]);
  const unknownNames = [...named].filter((name) => !registry.knows(name));
  const behind = behindOf(cluster);
  if (report) return { ...cluster, behind, status: report, partOf: registry.partOf, unknownNames };
  const stored = await storedFailures(env, registry, cluster).catch(() => undefined);
  return {
    ...cluster,
    behind,
    partOf: registry.partOf,
    unavailable: failure,
    stored: stored && { ...stored, troubled: stored.troubled.slice(0, STORED_KEYS) },
  };
}
