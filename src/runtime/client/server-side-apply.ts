// One attempt at a server-side apply, which is not sent if it is known to change nothing.
import { isBuiltIn } from "../../kube/built-in.ts";
import { ApiError, isApiError } from "../../kube/errors.ts";
import { parseJson, stringifyJson } from "../../kube/json.ts";
import { pointerTo, requireVersion } from "../../kube/json-patch.ts";
import type { Kind } from "../../kube/kind.ts";
import { formatKey, type KubeObject, type ObjectKey, type ObjectMeta } from "../../kube/object.ts";
import { controllerOf } from "../../kube/owner.ts";
import { toBase64 } from "../../protocol/signing.ts";
import { affectedPart, isApplied } from "./drift.ts";
import { emptiedBy } from "./emptied.ts";
import { appliedFields, fieldsAt } from "./field-sets.ts";
import { amend, type ClientSession } from "./session.ts";
import { type ApplyIntent, planTakeOver } from "./take-over.ts";

/** An object to write, which may lack what the API server adds. */
export interface Body {
  apiVersion: string;
  kind: string;
  metadata: Partial<ObjectMeta>;
}

export interface ApplyAttempt {
  kind: Kind;
  body: Body;
  /** The object as it was last seen, if it exists. */
  live: KubeObject | undefined;
  precondition: Pick<Partial<ObjectMeta>, "uid" | "resourceVersion">;
  /** Default: the controller's. */
  fieldManager?: string | undefined;
  subresource?: string | undefined;
}

export async function applyUnlessApplied(session: ClientSession, attempt: ApplyAttempt): Promise<KubeObject> {
  const { kind, body, subresource, fieldManager: manager = session.fieldManager.name } = attempt;
  const formerManagers = manager === session.fieldManager.name ? session.fieldManager.formerly : [];
  // Compared as the API server will read it, where a Date is text and an `undefined` field is absent.
  const plain = parseJson(stringifyJson(body)) as Body;
  const intent: ApplyIntent = { kind, body: plain, manager, formerManagers, subresource };
  const owned = (object: KubeObject) => appliedFields(object, manager, subresource);
  let metadata = { ...attempt.precondition, ...plain.metadata };
  let { live } = attempt;

  /** Goes on from a version of the object that this attempt has itself written. */
  function proceedFrom(written: KubeObject): void {
    live = written;
    const { uid, resourceVersion } = written.metadata;
    metadata = { ...metadata, uid: metadata.uid && uid, resourceVersion: metadata.resourceVersion && resourceVersion };
  }
  const send = (): Promise<KubeObject> =>
    session.write({
      verb: "apply",
      kind,
      key: { namespace: metadata.namespace, name: metadata.name },
      body: { ...body, metadata },
      before: live,
      subresource,
      fieldManager: manager,
      conditional: metadata.resourceVersion !== undefined,
    });

  if (live && planTakeOver(intent, live)) {
    proceedFrom(await takeOver(session, intent, await readAgain(session, kind, live, metadata.resourceVersion)));
  } else if (live) {
    if (comparesEqual(intent, live)) return live;
    if (recalls(session, await fingerprint(intent, live))) return live;
  }

  const empties = live && !kind.metadataOnly && emptiedBy(plain, live, owned(live)).length > 0;
  let result = await send().catch(async (error: unknown) => {
    if (!live || !empties || isBuiltIn(kind) || !isApiError(error, "Invalid")) throw error;
    const emptied = await emptyByPatch(session, intent, await readAgain(session, kind, live, metadata.resourceVersion));
    if (!emptied) throw error;
    proceedFrom(emptied);
    return send();
  });
  if (empties && !comparesEqual(intent, result)) {
    // The API server accepted the null, and dropped the field. With no item left to remove, a second apply adds it.
    proceedFrom(result);
    result = await send();
  }
  if (!comparesEqual(intent, result)) session.applied.add(await fingerprint(intent, result));
  return result;
}

/** Whether this run or the last has noted a fingerprint. If so, it is kept for the next. */
export function recalls({ applied, snapshot }: ClientSession, print: string): boolean {
  if (snapshot?.applied.has(print)) applied.add(print);
  return applied.has(print);
}

function comparesEqual({ kind, body, manager, subresource }: ApplyIntent, object: KubeObject): boolean {
  return !kind.metadataOnly && isApplied(body, object, appliedFields(object, manager, subresource), isBuiltIn(kind));
}

/** Stands for the fact that this very body was applied and gave this very result, for where comparing cannot tell. */
async function fingerprint({ kind, body, manager, subresource }: ApplyIntent, object: KubeObject): Promise<string> {
  const { uid, resourceVersion } = object.metadata;
  const result = kind.metadataOnly ? resourceVersion : affectedPart(body, object);
  const text = stringifyJson([manager, subresource, body, uid, appliedFields(object, manager, subresource), result]);
  return shortDigest(text);
}

export async function shortDigest(text: string): Promise<string> {
  return toBase64(new Uint8Array(await crypto.subtle.digest("SHA-256", new TextEncoder().encode(text)), 0, 18));
}

/**
 * Reads the object with every manager's entry, which a cached one lacks. Fails with `Conflict` if it is now another
 * object, has another controller, or is not at `version`.
 */
async function readAgain(
  session: ClientSession,
  kind: Kind,
  cached: KubeObject,
  version: string | undefined,
): Promise<KubeObject> {
  const key = keyOf(cached);
  const [live] = await session.read(kind, key, true);
  const isSame = live?.metadata.uid === cached.metadata.uid && controllerOf(live)?.uid === controllerOf(cached)?.uid;
  if (isSame && (!version || version === live.metadata.resourceVersion)) return live;
  throw new ApiError({ code: 409, reason: "Conflict", message: `${kind.kind} ${formatKey(key)} has changed` });
}

/** Rewrites the object's `managedFields` as the apply needs them. */
async function takeOver(session: ClientSession, intent: ApplyIntent, live: KubeObject): Promise<KubeObject> {
  const managedFields = planTakeOver(intent, live);
  return managedFields ? amend(session, intent.kind, live, { managedFields }, { incidental: true }) : live;
}

/** Empties the maps and lists that the apply cannot, unless another manager has an item there. */
async function emptyByPatch(
  session: ClientSession,
  intent: ApplyIntent,
  live: KubeObject,
): Promise<KubeObject | undefined> {
  const { kind, manager, subresource } = intent;
  const owned = appliedFields(live, manager, subresource);
  const others = (live.metadata.managedFields ?? []).flatMap(({ fieldsV1 = {} }) =>
    fieldsV1 === owned ? [] : [fieldsV1],
  );
  const emptied = emptiedBy(intent.body, live, owned).filter(({ steps }) =>
    others.every((fields) => Object.keys(fieldsAt(fields, steps) ?? {}).every((step) => step === ".")),
  );
  if (emptied.length === 0) return undefined;
  const body = [
    requireVersion(live.metadata.resourceVersion),
    ...emptied.map(({ path, value }) => ({ op: "replace", path: pointerTo(path), value })),
  ];
  return session.write({
    verb: "json",
    kind,
    key: keyOf(live),
    body,
    subresource,
    fieldManager: manager,
    conditional: true,
  });
}

function keyOf({ metadata: { namespace, name } }: KubeObject): ObjectKey {
  return { namespace, name };
}
