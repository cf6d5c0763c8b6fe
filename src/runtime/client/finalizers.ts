import { ignoring } from "../../kube/errors.ts";
import type { KubeObject } from "../../kube/object.ts";
import { retryOnConflict } from "./retry.ts";
import { amend, type ClientSession } from "./session.ts";

/** Gives the object as it is once it holds the finalizer. */
export async function addFinalizer(
  session: ClientSession,
  object: KubeObject,
  finalizer: string,
  // The finalizer gets a field manager of its own. Under the controller's, the next apply would remove it.
  fieldManager = finalizer.slice(-128),
): Promise<KubeObject> {
  const { namespace, name, uid, finalizers = [] } = object.metadata;
  if (finalizers.includes(finalizer)) return object;
  const kind = session.kindOf(object);
  // An apply merges finalizers as a set, so others' stay. The uid keeps the apply from creating a deleted object again.
  const body = {
    apiVersion: kind.apiVersion,
    kind: kind.kind,
    metadata: { namespace, name, uid, finalizers: [finalizer] },
  };
  return session.write({ verb: "apply", kind, key: { namespace, name }, body, fieldManager, incidental: true });
}

export async function removeFinalizers(
  session: ClientSession,
  object: KubeObject,
  names: readonly string[],
): Promise<void> {
  const kind = { ...session.kindOf(object), metadataOnly: true };
  const { namespace, name, uid } = object.metadata;
  let current: KubeObject | undefined = session.lastSeen(object) ?? object;

  await retryOnConflict(async () => {
    const live = current ?? (await session.read(kind, { namespace, name }, true))[0];
    current = undefined;
    if (live?.metadata.uid !== uid) return;
    const { finalizers = [] } = live.metadata;
    const kept = finalizers.filter((finalizer) => !names.includes(finalizer));
    if (kept.length === finalizers.length) return;
    // The patch replaces the whole list, so it must fail if anybody has changed the object since.
    await amend(session, kind, live, { finalizers: kept }, { incidental: true }).catch(ignoring("NotFound"));
  }, 10);
}
