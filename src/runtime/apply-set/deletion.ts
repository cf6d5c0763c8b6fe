import { ignoring } from "../../kube/errors.ts";
import { type Kind, metadataOf } from "../../kube/kind.ts";
import type { KubeObject } from "../../kube/object.ts";
import type { SetRun } from "./run.ts";

export const DELETING = "it is being deleted";

/** Deletes this very object, and gives whether it has gone. If `pinned`, it fails with `Conflict` after any change. */
export async function deleteObject(
  { session, view }: SetRun,
  kind: Kind,
  { metadata }: KubeObject,
  pinned = false,
): Promise<boolean> {
  const { namespace, name, uid, resourceVersion } = metadata;
  const preconditions = { uid, resourceVersion: pinned ? resourceVersion : undefined };
  const body = { preconditions, propagationPolicy: "Background" };
  const write = { verb: "delete", kind: metadataOf(kind), key: { namespace, name }, body } as const;
  const reply: Partial<KubeObject> | undefined = await session.write(write).catch(ignoring("NotFound"));
  await view.forget(metadata);
  // A Pod that needs no time to end is given back as it was when it went.
  const { deletionTimestamp, deletionGracePeriodSeconds, finalizers = [] } = reply?.metadata ?? {};
  return !deletionTimestamp || (deletionGracePeriodSeconds === 0 && finalizers.length === 0 && kind.kind === "Pod");
}
