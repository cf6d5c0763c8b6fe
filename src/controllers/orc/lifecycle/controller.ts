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
import type { LifecycleObject, LifecycleOptions, Pass } from "./contract.ts";
import { declareDependencies, requireDependencies } from "./dependencies.ts";
import { attempt, Blocked, conclude, DONE, merge, type Outcome, wait, waitsFor } from "./outcome.ts";
import { deletionPass, normalPass, type Run } from "./passes.ts";
import { isAtRest, statusOf } from "./status.ts";

const commonSettings = z.object({ resyncPeriod: schemas.duration().default("0") });

/**
 * Binds a kind to a resource in an outside API: created, adopted after a crash, imported, updated, resynced and
 * deleted as OpenStack Resource Controller does it. Gives the controller, followed by its deletion guards.
 */
export function defineLifecycle<T extends LifecycleObject, Resource extends object, Settings = unknown, State = never>(
  options: LifecycleOptions<T, Resource, Settings, State>,
): Controller[] {
  const { name, system, dependencies = [] } = options;
  const kind: Kind<LifecycleObject> = options.kind;
  const finalizer = `${kind.group}/${name}`;
  const fieldManager = `${finalizer}controller`;
  const referrer = { name, kind, finalizer, fieldManager, dependencies };
  const { reads, rbac, guards } = declareDependencies(referrer);
  checkStatus(name, kind);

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
      require: (...wanted) => requireDependencies(referrer, client, object, wanted),
      waiting: (message, delay = 0) => new Blocked(wait(message, parseDuration(delay))),
    };
    const run: Run<Resource> & { object: LifecycleObject } = {
      system,
      finalizer,
      object,
      async record(resource) {
        const id = resource ? options.id(resource) : null;
        if (resource && !id) throw new Error(`the ${system} resource has no id`);
        run.object = await patchId(client, kind, run.object, id);
        for (const key of keys.splice(0)) await key.forget();
      },
    };
    return { pass, run };
  }

  /** Writes status and ends the run. A write that fails is retried, even after a terminal error. */
  async function end(client: Client, { object, resource }: Run<Resource>, outcome: Outcome): Promise<Result> {
    const observed = resource && {
      available: options.available?.(resource) ?? true,
      resource: options.status(resource),
    };
    const unready = observed && !observed.available && !object.metadata.deletionTimestamp;
    const final = merge(outcome, unready ? waitsFor(system).readiness : DONE);
    try {
      await client.applyStatus(object, statusOf(system, object, observed, final), {
        fieldManager: `${fieldManager}/status`,
      });
    } catch (error) {
      if (!isApiError(error, "NotFound")) throw error;
    }
    return conclude(final);
  }

  const controller = defineController({
    name,
    for: kind,
    reads: [...reads, ...(options.reads ?? [])],
    rbac: [...rbac, ...(options.rbac ?? [])],
    finalizer: { name: finalizer, lazy: true, fieldManager: `${fieldManager}/finalizer` },
    fieldManager,
    settings: (options.settings ? commonSettings.and(options.settings) : commonSettings) as z.ZodType<
      Settings & z.output<typeof commonSettings>
    >,
    store: options.store,

    async reconcile(object, context) {
      const period = resyncPeriod(object.spec.resyncPeriod ?? context.settings.resyncPeriod);
      if (isAtRest(object)) {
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
  return [controller, ...guards];
}

function resyncPeriod(text: string): number | TerminalError {
  try {
    return parseDuration(text);
  } catch (error) {
    return new TerminalError(`spec.resyncPeriod: ${messageOf(error)}`);
  }
}

/** The status subresource ignores a uid, so only the resourceVersion keeps the id off a namesake. */
function patchId(client: Client, kind: Kind<LifecycleObject>, object: LifecycleObject, id: string | null) {
  return retryOnConflict(async () => {
    const current = await client.get(kind, object);
    if (current?.metadata.uid !== object.metadata.uid) throw new Error(`the ${kind.kind} was deleted meanwhile`);
    const { resourceVersion } = current.metadata;
    const patch = { metadata: { resourceVersion }, status: { id } };
    const patched = await client.patch(kind, current, patch, { subresource: "status" });
    // The rest stays as this pass saw it: status must not claim a generation that the pass has not acted on.
    return { ...patched, spec: object.spec, metadata: { ...patched.metadata, generation: object.metadata.generation } };
  });
}

/** The API server drops undeclared fields, and a lost `status.id` would mean a resource that is never recognised. */
function checkStatus(name: string, kind: Kind): void {
  let status: unknown = kind.fields?.status;
  while (status instanceof z.ZodOptional) status = status.unwrap();
  const declared = status instanceof z.ZodObject ? Object.keys(status.shape) : [];
  const missing = ["id", "resource", "conditions", "lastSyncTime"].filter((field) => !declared.includes(field));
  if (missing.length > 0) {
    throw new TypeError(`lifecycle "${name}": the status of ${kind.kind} must declare ${missing.join(", ")}`);
  }
}
