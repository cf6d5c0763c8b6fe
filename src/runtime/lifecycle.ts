import { validate } from "../kube/kind.ts";
import type { KubeObject } from "../kube/object.ts";
import type { Context } from "./context.ts";
import type { Controller } from "./controller.ts";
import { addFinalizer, removeFinalizers } from "./finalizers.ts";
import type { Result } from "./result.ts";
import type { Session } from "./session.ts";

/** Picks the handler that an object's state calls for, and keeps its finalizer. */
export async function handle(
  { kind, finalizer, options }: Controller,
  session: Session,
  object: KubeObject | undefined,
  context: Context,
): Promise<Result | undefined> {
  if (!object) {
    await options.gone?.(context.key, context);
    return undefined;
  }

  const selected = session.snapshot?.subject === "present";
  if (finalizer && (object.metadata.deletionTimestamp || !selected)) {
    const names = [finalizer.name, ...(finalizer.formerly ?? [])];
    if (!object.metadata.finalizers?.some((name) => names.includes(name))) return undefined;
    try {
      validate(kind, object);
    } catch (error) {
      // An object must be deletable even if it never fitted its schema.
      context.log.warn("finalizing an object that fails its schema", { error });
    }
    const result = await options.finalize?.(object, context);
    if (!result) await removeFinalizers(session, object, names);
    return result ?? undefined;
  }
  if (!selected) return undefined;

  let current = validate(kind, object);
  if (finalizer && !finalizer.lazy) {
    current = validate(kind, await addFinalizer(session, current, finalizer.name, finalizer.fieldManager));
  }
  return (await options.reconcile(current, context)) ?? undefined;
}
