import { validate } from "../../kube/kind.ts";
import type { KubeObject } from "../../kube/object.ts";
import { addFinalizer, removeFinalizers } from "../client/finalizers.ts";
import { OwnerDeletedError } from "../client/owner-guard.ts";
import type { ClientSession } from "../client/session.ts";
import type { Context } from "../declare/context.ts";
import type { Controller } from "../declare/controller.ts";
import { type Result, requeueAfter } from "../declare/result.ts";
import type { Dependents } from "./extension.ts";

/** Calls `reconcile`, `finalize` or `gone`, as the object's state requires, and adds or removes the finalizer. */
export async function handle(
  { kind, finalizer, options }: Controller,
  session: ClientSession,
  object: KubeObject | undefined,
  context: Context,
  dependents: Dependents,
): Promise<Result | undefined> {
  await dependents.disownInherited();
  if (!object) {
    // The cluster may have been rebuilt, and the object be about to be restored.
    await dependents.disownAll();
    await options.gone?.(context.key, context);
    return undefined;
  }

  const selected = session.snapshot?.subject === "present";
  // Narrowing a controller's namespaces is no order to clean up, and another operator may have taken the object over.
  const outside = session.snapshot?.subject === "outside";
  if (finalizer && !outside && (object.metadata.deletionTimestamp || !selected)) {
    const names = [finalizer.name, ...(finalizer.formerly ?? [])];
    if (!object.metadata.finalizers?.some((name) => names.includes(name))) return void (await dependents.disownAll());
    try {
      validate(kind, object);
    } catch (error) {
      // An object must be deletable even if it never fitted its schema.
      context.log.warn("finalizing an object that fails its schema", { error });
    }
    const result = await options.finalize?.(object, context);
    if (result) return result;
    if (!object.metadata.deletionTimestamp) await dependents.disownAll();
    // A dependent wakes its owner when it has gone. The timer is for a wake-up that is lost.
    else if (!(await dependents.followDeletion())) return requeueAfter("30s");
    await removeFinalizers(session, object, names);
    return undefined;
  }
  if (!selected) return void (await dependents.disownAll());

  let current = validate(kind, object);
  if (finalizer && !finalizer.lazy) {
    current = validate(kind, await addFinalizer(session, current, finalizer.name, finalizer.fieldManager));
  }
  const { uid } = object.metadata;
  try {
    return (await options.reconcile(current, context)) ?? undefined;
  } catch (error) {
    if (!(error instanceof OwnerDeletedError) || error.ownerUid !== uid || error.awaitsCleanup) throw error;
    // An object that is on its way out needs no more children, so there is nothing to retry.
    context.log.info(`the run ends here: ${error.message}`);
    return undefined;
  }
}
