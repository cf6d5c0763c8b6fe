import { type Context, parseDuration, TerminalError } from "../index.ts";
import type { DeleteActuator, LifecycleObject, LifecycleOptions, Pass, Targets } from "./contract.ts";
import { referrerOf, requireDependencies } from "./dependencies.ts";
import { Blocked, wait } from "./outcome.ts";
import { ADOPTED_ID, CREATING, type CreateNote, createNoteOf, reportsAdoption, withAdoption } from "./ownership.ts";
import type { LifecycleRun } from "./passes.ts";
import { patchObject } from "./patch.ts";
import type { Recorded } from "./status.ts";

export function recordedIn(
  { idInStatus }: { idInStatus?(resource: never): string },
  object: LifecycleObject,
): Recorded {
  const { id, resource } = object.status ?? {};
  if (!idInStatus) return { object, id };
  return { object, id: resource ? idInStatus(resource as never) : undefined };
}

/** What the actuator and the passes work with in one run. */
export function beginRun<T extends LifecycleObject, Resource, Settings, State>(
  options: LifecycleOptions<T, Resource, Settings, State>,
  object: LifecycleObject,
  context: Context<Settings, State>,
): { pass: Pass<T, Settings, State>; run: LifecycleRun<Resource> } {
  const { system } = options;
  const { client } = context;
  const referrer = referrerOf(options);
  const keys = new Map<string, { key: string; forget(): Promise<void> }>();

  async function patch(patchOf: Parameters<typeof patchObject>[3]): Promise<void> {
    Object.assign(run, recordedIn(options, await patchObject(client, options.kind, run.object, patchOf)));
  }

  /** The note also holds the keys, which must lead to the same resource if the Durable Object's storage is lost. */
  async function idempotencyKey(name: string): ReturnType<Context["idempotencyKey"]> {
    const stored = await context.idempotencyKey(name);
    const note = createNoteOf(run.object);
    const noted = new Map(Object.entries(note?.idempotencyKeys ?? {})).get(name);
    const key = noted ?? stored.key;
    keys.set(name, { ...stored, key });
    if (note && !noted) await writeNote(note);
    return {
      key,
      async forget() {
        keys.delete(name);
        const { idempotencyKeys: { [name]: held, ...others } = {}, ...rest } = createNoteOf(run.object) ?? {};
        if (held) await writeNote({ ...rest, idempotencyKeys: others });
        await stored.forget();
      },
    };
  }

  function writeNote({ resource, idempotencyKeys: noted }: Omit<CreateNote, "uid">): Promise<void> {
    return patch(({ metadata: { uid, deletionTimestamp } }) => {
      // So every version of the object that a deletion can be run on has the note.
      if (deletionTimestamp) throw new Error(`the ${object.kind} is being deleted`);
      const all = [...Object.entries(noted ?? {}), ...[...keys].map(([name, { key }]) => [name, key])];
      const idempotencyKeys = all.length > 0 ? Object.fromEntries(all) : undefined;
      return { annotations: { [CREATING]: JSON.stringify({ uid, resource, idempotencyKeys }) } };
    });
  }

  function passFor(subject: LifecycleObject, findsOnly: boolean): Pass<T, Settings, State> {
    const pass: Pass<T, Settings, State> = {
      object: subject as T,
      findsOnly,
      context: { ...context, idempotencyKey },
      requireAll: (...wanted) => requireDependencies(referrer, client, recordedIn(options, subject), wanted),
      require: async (...wanted) =>
        (await pass.requireAll(...wanted)).map(([first]) => first) as Targets<typeof wanted>,
      waiting: (message, delay = 0) => new Blocked(wait(message, parseDuration(delay))),
    };
    return pass;
  }

  const run: LifecycleRun<Resource> = {
    system,
    finalizer: referrer.finalizer,
    ...recordedIn(options, object),

    async record(resource, adopted = false) {
      const id = resource ? options.id(resource) : null;
      if (resource && !id) throw new Error(`the ${system} resource has no id`);
      const status = options.idInStatus ? { resource: resource ? options.status(resource) : null } : { id };
      const reported = adopted && !options.adoptsQuietly;
      if (adopted && !reported) await patch(() => ({ annotations: { [ADOPTED_ID]: id } }));
      await patch((current) => {
        if (adopted && (recordedIn(options, current).id || createNoteOf(current)))
          throw new Error(`the ${object.kind} changed while its resource was being adopted`);
        const conditions = reported === reportsAdoption(current) ? undefined : withAdoption(current, reported);
        return { status: { ...status, conditions } };
      });
      for (const key of keys.values()) await key.forget();
      keys.clear();
    },

    noteCreate: () => writeNote({ resource: object.spec.resource }),

    async dropNote() {
      if (run.object.metadata.annotations?.[CREATING] !== undefined)
        await patch(() => ({ annotations: { [CREATING]: null } }));
    },

    createdNothing: (error) =>
      error instanceof Blocked || error instanceof TerminalError || (options.isRefusal?.(error) ?? false),

    async connectAsNoted({ resource }): Promise<DeleteActuator<Resource>> {
      const connect = options.connectForDelete ?? options.connect;
      return connect(passFor({ ...object, spec: { ...object.spec, resource } }, true));
    },
  };
  return { pass: passFor(object, Boolean(object.metadata.deletionTimestamp)), run };
}
