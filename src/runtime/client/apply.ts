import { ApiError, isApiError } from "../../kube/errors.ts";
import { isSecret, type Kind, metadataOf } from "../../kube/kind.ts";
import { formatKey, type KubeObject, type ObjectKey } from "../../kube/object.ts";
import { controllerOf, groupOf, ownersOf, withOwner } from "../../kube/owner.ts";
import { queryId, refOf } from "../../protocol/query.ts";
import { toBase64 } from "../../protocol/signing.ts";
import { need } from "../declare/declaration.ts";
import { OwnerDeletedError } from "./owner-guard.ts";
import { applyUnlessApplied, type Body } from "./server-side-apply.ts";
import { type ClientSession, NO_SUCH_VERSION } from "./session.ts";
import type { ApplyOptions } from "./types.ts";

const ATTEMPTS = 4;

/** A draft with its type, its namespace and the link to its owner filled in. */
export function bodyOf(session: ClientSession, kind: Kind, draft: object, owner?: KubeObject): Body {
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

/** What to apply to one version of an object. */
export interface Tailored {
  body: Body;
  live: KubeObject | undefined;
  /** The body repeats values of `live`, so it must reach no other version. */
  repeatsStored: boolean;
}

/** `tailor` is for a body that depends on the stored object. It is called for each attempt. */
export async function apply(
  session: ClientSession,
  kind: Kind,
  draft: object,
  options: ApplyOptions,
  tailor?: (body: Body, live: KubeObject | undefined) => Promise<Tailored>,
): Promise<KubeObject> {
  if (isSecret(kind)) session.secrets?.learn(draft);
  const body = bodyOf(session, kind, isSecret(kind) ? withoutStringData(draft) : draft, options.owner);
  const key = { namespace: body.metadata.namespace, name: body.metadata.name ?? "" };
  need(key.name, `applying a ${kind.kind} needs metadata.name`);
  // Comparing a Secret must not fetch its data.
  const seenAs = isSecret(kind) ? metadataOf(kind) : kind;
  const { fieldManager } = options;
  let [live] = isNewChild(session, seenAs, key, options.owner) ? [] : await session.read(seenAs, key);

  for (let attempt = 1; ; attempt++) {
    const adopting = live !== undefined && mustAdopt(kind, live, options);
    // The body names its owners, so it would undo an orphaning that the cache has not seen. The version prevents that.
    // For an object that changes faster than we can read it, the later attempts rely on the owner guard instead.
    // A tailored body would likewise undo what somebody has filled in since.
    const pinned =
      adopting || (attempt <= ATTEMPTS / 2 && (tailor !== undefined || ownersOf(body.metadata).length > 0));
    const uid = live?.metadata.uid;
    try {
      const { repeatsStored, ...tailored } = tailor ? await tailor(body, live) : { body, live, repeatsStored: false };
      // The uid keeps a late write from bringing back a deleted object.
      const precondition = tailored.live
        ? { uid, resourceVersion: pinned || repeatsStored ? tailored.live.metadata.resourceVersion : undefined }
        : { resourceVersion: NO_SUCH_VERSION };
      return await applyUnlessApplied(session, { ...tailored, kind: seenAs, precondition, fieldManager });
    } catch (error) {
      // A handler that applies its children before it looks at `deletionTimestamp` must still reach its cleanup.
      if (error instanceof OwnerDeletedError && error.awaitsCleanup && live) return live;
      // A namesake that replaced the object makes the uid Invalid. Only a read tells that from an invalid body.
      const maybeReplaced = live && isApiError(error, "Invalid") && mayConcernUid(error);
      const callersPrecondition = body.metadata.resourceVersion || body.metadata.uid;
      if (!(maybeReplaced || isApiError(error, "Conflict")) || attempt === ATTEMPTS || callersPrecondition) throw error;
      [live] = await session.read(seenAs, key, true);
      if (maybeReplaced && live?.metadata.uid === uid) throw error;
    }
  }
}

function mayConcernUid({ causes }: ApiError): boolean {
  return causes?.some(({ field }) => field === "metadata.uid") ?? true;
}

/**
 * The API server moves `stringData` into `data` only after it has recorded who owns what. Nobody would own the stored
 * keys, and no later apply could remove one. So they are sent as `data`.
 */
function withoutStringData({ stringData, ...draft }: { stringData?: object; data?: object }): object {
  const encoded = Object.entries(stringData ?? {}).flatMap(([name, text]: [string, unknown]) => {
    if (text === undefined) return [];
    need(text === null || typeof text === "string", `stringData.${name} must be a string, not ${typeof text}`);
    return [[name, toBase64(new TextEncoder().encode(String(text ?? "")))]];
  });
  return encoded.length > 0 ? { ...draft, data: { ...draft.data, ...Object.fromEntries(encoded) } } : draft;
}

/**
 * Whether the snapshot shows that an object is not among the owner's children. It is then absent or somebody else's,
 * and the write itself finds out which, which saves a read.
 */
function isNewChild(session: ClientSession, kind: Kind, key: ObjectKey, owner: KubeObject | undefined): boolean {
  const query = { resource: refOf(kind), metadataOnly: kind.metadataOnly };
  const { snapshot } = session;
  const get = { ...query, ...key };
  if (!owner || !snapshot?.answer({ ...query, owner: owner.metadata.uid })) return false;
  if (snapshot.answer(get) || session.written.concerns(get)) return false;
  session.reads.set(queryId(get), get);
  return true;
}

/** Whether `live` has yet to get its owner. Throws if it may not be taken. */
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
