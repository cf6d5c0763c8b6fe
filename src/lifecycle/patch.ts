import { type Client, type Kind, retryOnConflict } from "../index.ts";
import type { LifecycleObject } from "./contract.ts";

type Patch = { status: object } | { annotations: Record<string, string | null> };

/**
 * Merges fields into status, where later applies of status leave them alone, or into the annotations. `patchOf` is
 * given the version that its patch will land on. The status subresource ignores a uid, so only the resourceVersion
 * keeps a patch off a namesake.
 */
export function patchObject(
  client: Client,
  kind: Kind<LifecycleObject>,
  object: LifecycleObject,
  patchOf: (current: LifecycleObject) => Patch,
): Promise<LifecycleObject> {
  return retryOnConflict(async () => {
    const current = await client.get(kind, object);
    if (current?.metadata.uid !== object.metadata.uid) throw new Error(`the ${kind.kind} was deleted meanwhile`);
    const { resourceVersion } = current.metadata;
    const patch = patchOf(current);
    const patched = await ("status" in patch
      ? client.patch(kind, current, { metadata: { resourceVersion }, ...patch }, { subresource: "status" })
      : client.patch(kind, current, { metadata: { resourceVersion, ...patch } }));
    // The rest stays as this pass saw it: status must not claim a generation that the pass has not acted on.
    return { ...patched, spec: object.spec, metadata: { ...patched.metadata, generation: object.metadata.generation } };
  });
}
