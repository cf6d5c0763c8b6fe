import { Hono } from "hono";
import * as z from "zod";
import type { Bindings } from "../../../durable-objects/bindings.ts";
import { resourceName } from "../../kube/kind.ts";
import { formatKey } from "../../kube/object.ts";
import type { ClusterView, Queued, Steered } from "../../protocol/admin/views.ts";
import { pauseNotes } from "../../protocol/admin/wording.ts";
import type { Configuration, PauseRecord } from "../../protocol/cluster.ts";
import type { Pause } from "../../protocol/manifest.ts";
import { covers, formatPause, sameScope } from "../../protocol/pauses.ts";
import type { Controller } from "../../runtime/declare/controller.ts";
import { controllersFor } from "../../runtime/declare/manifest.ts";
import type { Registry } from "../../runtime/declare/registry.ts";
import { allow } from "../access/allow.ts";
import { type AppEnv, refuse } from "../http.ts";
import { ask, findCluster, tryAsking, updateCluster } from "./hubs.ts";
import { body, Name, PositiveDuration } from "./input.ts";
import { noSuchController } from "./overrides.ts";
import { endedBy, withPause } from "./pause-rules.ts";

const MAX_PAUSES = 1000;

const Scope = z.strictObject({ controller: Name.optional(), namespace: Name.optional(), name: Name.optional() });
const Target = Scope.required({ controller: true, name: true });
const Reason = z.string().trim().min(1, "expected some text").max(200, "expected at most 200 characters");
const Suspension = Scope.extend({ reason: Reason.optional(), for: PositiveDuration.optional() });
const Resumption = Scope.extend({
  all: z.boolean().default(false),
  force: z.boolean().default(false),
  only: z.strictObject({ by: z.string().optional(), reason: z.string().optional() }).optional(),
  reason: Reason.optional(),
});

export function steeringRoutes(registry: Registry) {
  return new Hono<AppEnv>()
    .post("/v1/clusters/:id/pause", allow("pause", { audit: "pause" }), body(Suspension), async (c) => {
      const { reason, for: lasting, ...given } = c.req.valid("json");
      const at = Date.now();
      const until = lasting && at + lasting;
      const detail = formatPause(given) + (until ? `, until ${new Date(until).toISOString()}` : "");
      c.set("audit", { detail, reason });
      const cluster = await updateCluster(c.env, registry, c.req.param("id"), (before) => {
        const paused = scopesOf(c.env, registry, before, given)
          .map((scope): PauseRecord => ({ ...scope, by: c.var.caller.name, at, reason, until }))
          .reduce(withPause, before.paused);
        if (paused.length > MAX_PAUSES) refuse(409, `a cluster may have ${MAX_PAUSES} pauses; pause the controller`);
        return { paused };
      });
      // An object may be paused before it is created, so an unknown one is reported and not refused.
      const { controller, namespace, name } = given.name ? resolveScope(c.env, registry, cluster, given) : given;
      if (!controller || !name) return c.json(cluster);
      const keys = [{ controller, namespace, name }];
      const { report } = await tryAsking(c.env, cluster, { about: "why", keys });
      return c.json({ ...cluster, unknownObject: report?.every(({ exists }) => !exists) } satisfies Steered);
    })

    .post("/v1/clusters/:id/resume", allow("pause", { audit: "resume" }), body(Resumption), async (c) => {
      const { all, force, only, reason, ...given } = c.req.valid("json");
      const notes = [all && "with all within it", force && "forced", only?.by && `as paused by ${only.by}`];
      c.set("audit", { detail: [formatPause(given), ...notes].filter(Boolean).join(", "), reason });
      let scopes: Pause[] = [given];
      const holds = (pause: Pause): boolean => scopes.some((scope) => covers(pause, scope));
      const cluster = await updateCluster(c.env, registry, c.req.param("id"), (before) => {
        // A pause can outlive its controller, and must still be removable.
        const exact = before.paused.some((pause) => (all ? covers(given, pause) : sameScope(pause, given)));
        scopes = exact ? [given] : scopesOf(c.env, registry, before, given);
        const named = before.paused.filter((pause) => scopes.some((scope) => (all ? covers : sameScope)(scope, pause)));
        const wider = named.length === 0 && before.paused.find(holds);
        if (wider) refuse(409, `all of ${wider.controller ?? `cluster ${before.id}`} is paused; resume that instead`);
        const ended = endedBy(named, { by: c.var.caller.name, reason, only, force });
        if (ended.length === 0 && named.length > 0) refuse(409, notTheCallers(named));
        return { paused: before.paused.filter((pause) => !ended.includes(pause)) };
      });
      return c.json({ ...cluster, stillHeldBy: cluster.paused.find(holds) } satisfies Steered);
    })

    .post("/v1/clusters/:id/reconcile", allow("reconcile", { audit: "reconcile" }), body(Target), async (c) => {
      const target = c.req.valid("json");
      c.set("audit", { detail: formatPause(target) });
      const cluster = await findCluster(c.env, registry, c.req.param("id"));
      return c.json(await queue(c.env, registry, cluster, target), 202);
    });
}

function notTheCallers(pauses: readonly PauseRecord[]): string {
  const shown = pauses.slice(0, 5).map((pause) => formatPause(pause) + pauseNotes(pause));
  const fix = "To end one that your token set, give its reason; to end them whoever set them, add --force";
  return `nothing was resumed, since these pauses may be somebody else's: ${shown.join(", ")}. ${fix}`;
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

/** The controller of that name, or else those whose kind is called so, the operator's own before the built-in. */
export function controllersCalled(registry: Registry, labels: Record<string, string>, word: string): Controller[] {
  const here = controllersFor(registry.controllers, labels);
  const wanted = word.toLowerCase();
  const isFor = ({ kind }: Controller): boolean =>
    [kind.kind.toLowerCase(), kind.plural, resourceName(kind)].includes(wanted);
  const { builtIn } = registry;
  const readings = [
    [...here, ...builtIn].filter(({ name }) => name === word),
    here.filter(isFor),
    builtIn.filter(isFor),
  ];
  return readings.find(({ length }) => length > 0) ?? [];
}

/** A name that controllers are part of stands for each of them. */
function scopesOf(env: Bindings, registry: Registry, cluster: Configuration, given: Pause): Pause[] {
  const { controller: word, namespace, name } = given;
  const parts = word && namespace === undefined && name === undefined ? registry.partsOf(word) : [];
  return parts.length > 0 ? parts.map((controller) => ({ controller })) : [resolveScope(env, registry, cluster, given)];
}

/** A pause that matched nothing would look as if it worked, so every part is checked. */
export function resolveScope(
  env: Bindings,
  registry: Registry,
  cluster: Configuration,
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
