import { ApiError } from "../../kube/errors.ts";
import { requireVersion } from "../../kube/json-patch.ts";
import { keepsStatusInline } from "../../kube/kind.ts";
import { deepEqual, formatKey, type KubeObject } from "../../kube/object.ts";
import { retryOnConflict } from "./retry.ts";
import { applyUnlessApplied } from "./server-side-apply.ts";
import type { ClientSession } from "./session.ts";

export async function applyStatus(
  session: ClientSession,
  object: KubeObject,
  status: unknown,
  fieldManager = session.fieldManager.name,
): Promise<KubeObject> {
  const { namespace, name, uid } = object.metadata;
  const kind = session.kindOf(object);
  const body = { apiVersion: object.apiVersion, kind: object.kind, metadata: { namespace, name }, status };
  // Without a subresource the status needs a manager of its own, or this apply and `client.apply` of the same object
  // would each remove the other's fields.
  const inline = keepsStatusInline(kind);
  const route = inline
    ? { fieldManager: `${fieldManager}-status`.slice(-128) }
    : { fieldManager, subresource: "status" };
  let live = session.lastSeen(object);
  let first = true;
  return retryOnConflict(async () => {
    if (!first || (!live && !kind.metadataOnly)) {
      [live] = await session.read(kind, { namespace, name }, true);
      if (live?.metadata.uid !== uid) {
        const message = `${kind.kind} ${formatKey(object.metadata)} has been deleted`;
        throw new ApiError({ code: 404, reason: "NotFound", message });
      }
    }
    first = false;
    // The status subresource of a custom resource ignores the uid, so only a resourceVersion keeps the write off a
    // re-created namesake. Without the subresource, only the uid keeps it from creating the object again.
    const precondition = { resourceVersion: (live ?? object).metadata.resourceVersion, ...(inline && { uid }) };
    return applyUnlessApplied(session, { kind, body, live, precondition, ...route });
  }, 10);
}

/** The object as it was last seen, if its status is exactly this one. */
export function withSameStatus(session: ClientSession, object: KubeObject, status: unknown): KubeObject | undefined {
  const last: (KubeObject & { status?: unknown }) | undefined = session.lastSeen(object);
  return last && deepEqual(last.status, status) ? last : undefined;
}

/** Replaces the status of a kind that has no status subresource, and nothing else of the object. */
export function replaceInlineStatus(
  session: ClientSession,
  object: KubeObject,
  status: unknown,
  fieldManager: string | undefined,
): Promise<KubeObject> {
  const { namespace, name, resourceVersion } = object.metadata;
  const body = [requireVersion(resourceVersion), { op: "add", path: "/status", value: status }];
  const kind = session.kindOf(object);
  return session.write({ verb: "json", kind, key: { namespace, name }, body, fieldManager, conditional: true });
}
