import { ApiError, isApiError } from "../kube/errors.ts";
import { stringifyJson } from "../kube/json.ts";
import { isSecret, type Kind, metadataOf } from "../kube/kind.ts";
import { type FieldSet, formatKey, type KubeObject, type ObjectKey, type ObjectMeta } from "../kube/object.ts";
import { controllerOf, groupOf, withOwner } from "../kube/owner.ts";
import { queryId, refOf } from "../protocol/query.ts";
import { toBase64 } from "../protocol/signing.ts";
import type { ApplyOptions } from "./client-types.ts";
import { appliedFields, entriesOf, isApplied, mergeFieldSets, ownedPart } from "./drift.ts";
import { retryOnConflict } from "./retry.ts";
import type { Session } from "./session.ts";

export interface Body {
  apiVersion: string;
  kind: string;
  metadata: Partial<ObjectMeta>;
}

/** A draft made whole: typed, placed in a namespace and linked to its owner. */
export function bodyOf(session: Session, kind: Kind, draft: object, owner?: KubeObject): Body {
  const { managedFields, ...given } = (draft as Partial<Body>).metadata ?? {};
  const metadata = {
    ...given,
    ...session.keyOf(kind, { ...given, namespace: given.namespace ?? owner?.metadata.namespace }),
  };
  return {
    ...draft,
    apiVersion: kind.apiVersion,
    kind: kind.kind,
    metadata: owner ? withOwner(metadata, owner) : metadata,
  };
}

/** No stored object has this version. An apply that names it can create an object, but cannot change one. */
const ONLY_IF_ABSENT = { resourceVersion: "1" };

export async function apply(session: Session, kind: Kind, draft: object, options: ApplyOptions): Promise<KubeObject> {
  const body = bodyOf(session, kind, draft, options.owner);
  const key = { namespace: body.metadata.namespace, name: body.metadata.name ?? "" };
  if (!key.name) throw new TypeError(`applying a ${kind.kind} needs metadata.name`);
  // Comparing a Secret must not fetch its data.
  const seenAs = isSecret(kind) ? metadataOf(kind) : kind;
  let [live] = isNewChild(session, seenAs, key, options.owner) ? [] : await session.read(seenAs, key);

  for (let attempt = 1; ; attempt++) {
    try {
      const adopting = live !== undefined && mustAdopt(kind, live, options);
      const { uid, resourceVersion } = live?.metadata ?? {};
      // The uid keeps a late write from bringing back a deleted object.
      const precondition = live ? { uid, ...(adopting && { resourceVersion }) } : ONLY_IF_ABSENT;
      return await applyUnlessApplied(session, seenAs, body, live, precondition, options.fieldManager);
    } catch (error) {
      const outdated =
        isApiError(error, "Conflict") || (isApiError(error, "Invalid") && /metadata\.uid/.test(error.message));
      if (!outdated || attempt === 3 || body.metadata.resourceVersion || body.metadata.uid) throw error;
      [live] = await session.read(seenAs, key, true);
    }
  }
}

export async function applyStatus(
  session: Session,
  object: KubeObject,
  status: unknown,
  fieldManager: string | undefined,
): Promise<KubeObject> {
  const { namespace, name, uid } = object.metadata;
  const kind = session.kindOf(object);
  const body = { apiVersion: object.apiVersion, kind: object.kind, metadata: { namespace, name }, status };
  let live = session.lastSeen(object);
  let first = true;
  // A custom resource's status ignores the uid. Only a resourceVersion keeps the write off a re-created namesake.
  return retryOnConflict(async () => {
    if (!first) {
      [live] = await session.read(kind, { namespace, name }, true);
      if (live?.metadata.uid !== uid) {
        throw new ApiError({
          code: 404,
          reason: "NotFound",
          message: `${kind.kind} ${formatKey(object.metadata)} has been deleted`,
        });
      }
    }
    first = false;
    const { resourceVersion } = (live ?? object).metadata;
    return applyUnlessApplied(session, kind, body, live, { resourceVersion }, fieldManager, "status");
  }, 10);
}

/** Not among the owner's children, so absent or somebody else's. The write itself finds out which, saving a read. */
function isNewChild(session: Session, kind: Kind, key: ObjectKey, owner: KubeObject | undefined): boolean {
  const query = { resource: refOf(kind), metadataOnly: kind.metadataOnly };
  const { snapshot } = session;
  if (!owner || !snapshot?.answer({ ...query, owner: owner.metadata.uid }) || snapshot.answer({ ...query, ...key })) {
    return false;
  }
  session.reads.set(queryId({ ...query, ...key }), { ...query, ...key });
  return true;
}

function mustAdopt(kind: Kind, live: KubeObject, { owner, adopt }: ApplyOptions): boolean {
  const current = controllerOf(live);
  if (!owner || current?.uid === owner.metadata.uid) return false;
  // Across namespaces nothing collects the children of a deleted owner, so its successor may take them.
  const predecessor =
    current?.group === groupOf(owner.apiVersion) &&
    current.kind === owner.kind &&
    current.namespace !== live.metadata.namespace &&
    formatKey(current) === formatKey(owner.metadata);
  if (adopt && (!current || predecessor)) return true;
  const whose =
    current && !predecessor
      ? `belongs to ${current.kind} ${current.name} (uid ${current.uid})`
      : `is not owned by this ${owner.kind}; pass adopt: true to take it over`;
  throw new ApiError({
    code: 409,
    reason: "NotOwned",
    message: `${kind.kind} ${formatKey(live.metadata)} exists and ${whose}`,
  });
}

async function applyUnlessApplied(
  session: Session,
  kind: Kind,
  body: Body,
  live: KubeObject | undefined,
  precondition: Partial<ObjectMeta>,
  fieldManager = session.fieldManager.name,
  subresource?: string,
): Promise<KubeObject> {
  const key = { namespace: body.metadata.namespace, name: body.metadata.name };
  const owned = (object: KubeObject) => appliedFields(object, fieldManager, subresource);

  // Where comparing cannot tell, remember that this very body was applied and gave this very result.
  const fingerprint = async (object: KubeObject): Promise<string> => {
    const { uid, resourceVersion } = object.metadata;
    const result = kind.metadataOnly ? resourceVersion : ownedPart(object, owned(object));
    const text = stringifyJson([fieldManager, subresource, body, uid, owned(object), result]);
    return toBase64(new Uint8Array(await crypto.subtle.digest("SHA-256", new TextEncoder().encode(text)), 0, 18));
  };

  if (live && fieldManager === session.fieldManager.name && formerEntries(session, live, subresource).length > 0) {
    const { resourceVersion } = (await takeOver(session, kind, live, subresource)).metadata;
    if (precondition.resourceVersion) precondition = { ...precondition, resourceVersion };
  } else if (live) {
    if (!kind.metadataOnly && isApplied(body, live, owned(live))) return live;
    const print = await fingerprint(live);
    if (session.applied.has(print) || session.snapshot?.applied.has(print)) {
      session.applied.add(print);
      return live;
    }
  }

  const metadata = { ...precondition, ...body.metadata };
  const conditional = metadata.resourceVersion !== undefined;
  const write = { verb: "apply", kind, key, subresource, fieldManager, conditional } as const;
  const result = await session.write({ ...write, body: { ...body, metadata } });
  if (kind.metadataOnly || !isApplied(body, result, owned(result))) session.applied.add(await fingerprint(result));
  return result;
}

function formerEntries(session: Session, object: KubeObject, subresource: string | undefined) {
  return entriesOf(object, subresource).filter(({ manager = "" }) => session.fieldManager.formerly.includes(manager));
}

/** Makes the fields of earlier managers ours, so that the next apply removes those no longer wanted. */
async function takeOver(session: Session, kind: Kind, cached: KubeObject, subresource?: string): Promise<KubeObject> {
  const key = { namespace: cached.metadata.namespace, name: cached.metadata.name };
  const [live] = await session.read(kind, key, true);
  if (live?.metadata.uid !== cached.metadata.uid || controllerOf(live)?.uid !== controllerOf(cached)?.uid) {
    throw new ApiError({ code: 409, reason: "Conflict", message: `${kind.kind} ${formatKey(key)} was replaced` });
  }
  const manager = session.fieldManager.name;
  const ours = entriesOf(live, subresource).filter((entry) => entry.manager === manager && entry.operation === "Apply");
  const merged = [...ours, ...formerEntries(session, live, subresource)];
  const fieldsV1 = merged.reduce<FieldSet>((all, entry) => mergeFieldSets(all, entry.fieldsV1 ?? {}), {});
  const managedFields = [
    ...(live.metadata.managedFields ?? []).filter((entry) => !merged.includes(entry)),
    { manager, operation: "Apply", apiVersion: kind.apiVersion, subresource, fieldsType: "FieldsV1", fieldsV1 },
  ];
  const body = { metadata: { resourceVersion: live.metadata.resourceVersion, managedFields } };
  return session.write({ verb: "merge", kind, key, body, conditional: true, incidental: true });
}
