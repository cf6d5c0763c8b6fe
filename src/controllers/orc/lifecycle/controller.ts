import * as z from "zod";
import {
  type Client,
  type Context,
  type Controller,
  defineController,
  isApiError,
  type Kind,
  messageOf,
  parseDuration,
  type Result,
  requeueAfter,
  retryOnConflict,
  schemas,
  TerminalError,
} from "../../../index.ts";
import type { AnyLifecycleOptions, LifecycleObject, LifecycleOptions, Pass, Targets } from "./contract.ts";
import { declareDependencies, referrerOf, requireDependencies } from "./dependencies.ts";
import { attempt, Blocked, conclude, DONE, merge, type StepOutcome, wait, waitsFor } from "./outcome.ts";
import { deletionPass, type LifecycleRun, normalPass } from "./passes.ts";
import { isAtRest, type Recorded, statusOf } from "./status.ts";

const commonSettings = z.object({ resyncPeriod: schemas.duration().default("0") });

/** The controller of a lifecycle, without its deletion guards. */
export function lifecycleController<T extends LifecycleObject, Resource extends object, Settings, State>(
  options: LifecycleOptions<T, Resource, Settings, State>,
  partOf: string | undefined,
): Controller {
  const { name, system } = options;
  const kind: Kind<LifecycleObject> = options.kind;
  const referrer = referrerOf(options);
  const { finalizer, fieldManager } = referrer;
  const { reads, rbac } = declareDependencies(referrer);
  checkStatus(options);

  function recorded(object: LifecycleObject): Recorded {
    const { id, resource } = object.status ?? {};
    if (!options.idInStatus) return { object, id };
    return { object, id: resource ? options.idInStatus(resource as never) : undefined };
  }

  function begin(object: LifecycleObject, context: Context<Settings, State>) {
    const { client } = context;
    const keys: { forget(): Promise<void> }[] = [];
    const pass: Pass<T, Settings, State> = {
      object: object as T,
      context: {
        ...context,
        async idempotencyKey(keyName) {
          const key = await context.idempotencyKey(keyName);
          keys.push(key);
          return key;
        },
      },
      requireAll: (...wanted) => requireDependencies(referrer, client, recorded(object), wanted),
      require: async (...wanted) =>
        (await pass.requireAll(...wanted)).map(([first]) => first) as Targets<typeof wanted>,
      waiting: (message, delay = 0) => new Blocked(wait(message, parseDuration(delay))),
    };
    const run: LifecycleRun<Resource> = {
      system,
      finalizer,
      ...recorded(object),
      async record(resource) {
        const id = resource ? options.id(resource) : null;
        if (resource && !id) throw new Error(`the ${system} resource has no id`);
        const status = options.idInStatus ? { resource: resource ? options.status(resource) : null } : { id };
        Object.assign(run, recorded(await patchStatus(client, kind, run.object, status)));
        for (const key of keys.splice(0)) await key.forget();
      },
    };
    return { pass, run };
  }

  /** Writes status and ends the run. A write that fails is retried, even after a terminal error. */
  async function end(client: Client, run: LifecycleRun<Resource>, outcome: StepOutcome): Promise<Result> {
    const { object, resource } = run;
    const observed = resource && {
      available: options.available?.(resource, object as T) ?? true,
      resource: options.status(resource),
    };
    const unready = observed && !observed.available && !object.metadata.deletionTimestamp;
    const final = merge(outcome, unready ? waitsFor(system).readiness : DONE);
    try {
      await client.applyStatus(object, statusOf(system, run, observed, final), {
        fieldManager: `${fieldManager}/status`,
      });
    } catch (error) {
      if (!isApiError(error, "NotFound")) throw error;
    }
    return conclude(final);
  }

  return defineController({
    name,
    partOf,
    for: kind,
    reads: [...reads, ...(options.reads ?? [])],
    rbac: [...rbac, ...(options.rbac ?? [])],
    finalizer: { name: finalizer, lazy: true, fieldManager: `${fieldManager}/finalizer` },
    fieldManager,
    settings: withCommonSettings(options.settings) as z.ZodType<Settings & z.output<typeof commonSettings>>,
    store: options.store,

    async reconcile(object, context) {
      const period = resyncPeriod(object.spec.resyncPeriod ?? context.settings.resyncPeriod);
      if (isAtRest(recorded(object))) {
        if (typeof period !== "number" || period <= 0) return;
        const left = Date.parse(object.status?.lastSyncTime ?? "") + period - Date.now();
        if (left > 0) return requeueAfter(left);
      }
      const { pass, run } = begin(object, context);
      const outcome = await attempt(async () => {
        if (typeof period !== "number") throw period;
        const actuator = await options.connect(pass);
        await context.addFinalizer();
        const updated = await normalPass(run, actuator);
        return period > 0 && !updated.delay ? { ...updated, delay: period * (1 + Math.random() * 0.2) } : updated;
      });
      return end(context.client, run, outcome);
    },

    async finalize(object, context) {
      // An object that has only passed out of this controller's scope keeps its resource.
      if (!object.metadata.deletionTimestamp) return;
      const { pass, run } = begin(object, context);
      const connect = options.connectForDelete ?? options.connect;
      const outcome = await attempt(async () => deletionPass(run, await connect(pass)));
      if (outcome !== "release") return end(context.client, run, outcome);
    },
  });
}

function withCommonSettings(own: z.ZodType | undefined): z.ZodType {
  if (!own) return commonSettings;
  // An intersection takes a name that either side takes, so a strict object would no longer refuse misspelt ones.
  const strict = own instanceof z.ZodObject && own.def.catchall instanceof z.ZodNever;
  return strict ? own.safeExtend(commonSettings.shape) : commonSettings.and(own);
}

function resyncPeriod(text: string): number | TerminalError {
  try {
    return parseDuration(text);
  } catch (error) {
    return new TerminalError(`spec.resyncPeriod: ${messageOf(error)}`);
  }
}

/**
 * Merges fields into status, where later applies of status leave them alone. The status subresource ignores a uid, so
 * only the resourceVersion keeps them off a namesake.
 */
export function patchStatus(
  client: Client,
  kind: Kind<LifecycleObject>,
  object: LifecycleObject,
  status: object,
): Promise<LifecycleObject> {
  return retryOnConflict(async () => {
    const current = await client.get(kind, object);
    if (current?.metadata.uid !== object.metadata.uid) throw new Error(`the ${kind.kind} was deleted meanwhile`);
    const { resourceVersion } = current.metadata;
    const patch = { metadata: { resourceVersion }, status };
    const patched = await client.patch(kind, current, patch, { subresource: "status" });
    // The rest stays as this pass saw it: status must not claim a generation that the pass has not acted on.
    return { ...patched, spec: object.spec, metadata: { ...patched.metadata, generation: object.metadata.generation } };
  });
}

/** The API server drops undeclared fields, and a lost `status.id` would mean a resource that is never recognised. */
function checkStatus({ name, kind, idInStatus }: AnyLifecycleOptions): void {
  const declared = fieldsOf(kind.fields?.status);
  const hasResource = idInStatus || fieldsOf(kind.fields?.spec).includes("resource");
  const needed = [...(idInStatus ? [] : ["id"]), ...(hasResource ? ["resource"] : []), "conditions", "lastSyncTime"];
  const missing = needed.filter((field) => !declared.includes(field));
  if (missing.length > 0) {
    throw new TypeError(`lifecycle "${name}": the status of ${kind.kind} must declare ${missing.join(", ")}`);
  }
}

function fieldsOf(schema: unknown): string[] {
  if (schema instanceof z.ZodOptional) return fieldsOf(schema.unwrap());
  return schema instanceof z.ZodObject ? Object.keys(schema.shape) : [];
}
