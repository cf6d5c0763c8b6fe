import { Hono } from "hono";
import * as z from "zod";
import type { Bindings } from "../../../durable-objects/bindings.ts";
import { resourceName } from "../../kube/kind.ts";
import { formatKey } from "../../kube/object.ts";
import type { Pause } from "../../protocol/manifest.ts";
import { isPathSegment } from "../../protocol/query.ts";
import type { Controller } from "../../runtime/controller.ts";
import { controllersFor } from "../../runtime/manifest.ts";
import type { Registry } from "../../runtime/registry.ts";
import { type AppEnv, refuse } from "../http.ts";
import { ask, findCluster, updateCluster } from "./hubs.ts";
import { jsonBody } from "./input.ts";
import { noSuchController } from "./overrides.ts";
import type { ClusterView, Queued } from "./views.ts";

const MAX_PAUSES = 1000;

export const Name = z.string().refine(isPathSegment, "not a valid name");
const Scope = z.strictObject({ controller: Name.optional(), namespace: Name.optional(), name: Name.optional() });
const Target = Scope.required({ controller: true, name: true });
const Resumption = Scope.extend({ all: z.boolean().default(false) });

export function steeringRoutes(registry: Registry): Hono<AppEnv> {
  const routes = new Hono<AppEnv>();

  routes.post("/v1/clusters/:id/pause", async (c) => {
    const given = await jsonBody(c.req.raw, Scope);
    const cluster = await updateCluster(c.env, registry, c.req.param("id"), (before) => {
      const scope = resolveScope(c.env, registry, before, given);
      const others = before.paused.filter((pause) => !sameScope(pause, scope));
      if (others.length >= MAX_PAUSES) refuse(409, `a cluster may have ${MAX_PAUSES} pauses; pause the controller`);
      return { paused: [...others, scope] };
    });
    return c.json(cluster);
  });

  routes.post("/v1/clusters/:id/resume", async (c) => {
    const { all, ...given } = await jsonBody(c.req.raw, Resumption);
    const cluster = await updateCluster(c.env, registry, c.req.param("id"), (before) => {
      // A pause can outlive its controller, and must still be removable.
      const exact = before.paused.some((pause) => (all ? covers(given, pause) : sameScope(pause, given)));
      const scope = exact ? given : resolveScope(c.env, registry, before, given);
      const paused = before.paused.filter((pause) => !(all ? covers(scope, pause) : sameScope(pause, scope)));
      const wider = paused.length === before.paused.length && paused.find((pause) => covers(pause, scope));
      if (wider) refuse(409, `all of ${wider.controller ?? `cluster ${before.id}`} is paused; resume that instead`);
      return { paused };
    });
    return c.json(cluster);
  });

  routes.post("/v1/clusters/:id/reconcile", async (c) => {
    const target = await jsonBody(c.req.raw, Target);
    const cluster = await findCluster(c.env, registry, c.req.param("id"));
    return c.json(await queue(c.env, registry, cluster, target), 202);
  });

  return routes;
}

/** Has the relay run one key as soon as it can. */
export async function queue(
  env: Bindings,
  registry: Registry,
  cluster: ClusterView,
  target: z.infer<typeof Target>,
): Promise<Queued> {
  const key = { ...target, ...resolveScope(env, registry, cluster, target) } as Queued["key"];
  if (!(await ask(env, cluster, { about: "trigger", key })))
    refuse(404, `${key.controller} knows of no object ${formatKey(key)} in ${cluster.id}`);
  return { key, paused: cluster.paused.some((pause) => covers(pause, key)) };
}

/** The controller of that name, or else those whose kind is called so. */
export function controllersCalled(registry: Registry, labels: Record<string, string>, word: string): Controller[] {
  const here = controllersFor(registry.controllers, labels);
  const wanted = word.toLowerCase();
  const named = here.filter(({ name }) => name === word);
  if (named.length > 0) return named;
  return here.filter(({ kind }) => [kind.kind.toLowerCase(), kind.plural, resourceName(kind)].includes(wanted));
}

/** A pause that matched nothing would look as if it worked, so every part is checked. */
export function resolveScope(
  env: Bindings,
  registry: Registry,
  cluster: Pick<ClusterView, "labels" | "settings">,
  { controller: word, namespace, name }: Pause,
): Pause {
  if (namespace !== undefined && name === undefined) refuse(400, "a namespace needs the name of an object");
  if (word === undefined) return name === undefined ? {} : refuse(400, "an object needs the name of its controller");
  const [controller, ...more] = controllersCalled(registry, cluster.labels, word);
  if (!controller) refuse(404, noSuchController(env, registry, cluster, word));
  if (more.length > 0)
    refuse(
      400,
      `several controllers are for ${word}; name one of ${[controller, ...more].map((one) => one.name).join(", ")}`,
    );
  if (name === undefined) return { controller: controller.name };
  checkNamespace(controller, namespace);
  return { controller: controller.name, namespace, name };
}

export function checkNamespace({ kind }: Controller, namespace: string | undefined): void {
  if (kind.namespaced && namespace === undefined) refuse(400, `a ${kind.kind} needs a namespace as well as a name`);
  if (!kind.namespaced && namespace !== undefined) refuse(400, `a ${kind.kind} has no namespace; give only its name`);
}

function sameScope(a: Pause, b: Pause): boolean {
  return a.controller === b.controller && a.namespace === b.namespace && a.name === b.name;
}

function covers(wide: Pause, narrow: Pause): boolean {
  if (wide.name !== undefined || wide.namespace !== undefined) return sameScope(wide, narrow);
  return wide.controller === undefined || wide.controller === narrow.controller;
}
