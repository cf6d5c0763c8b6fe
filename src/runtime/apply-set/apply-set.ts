/**
 * `client.applySet`. It writes each object into the set's record before it applies that object, and takes it out only
 * once it is gone or let go, so a run that is cut short anywhere leaves nothing that a later run would not find.
 */
import { ApiError, isApiError } from "../../kube/errors.ts";
import { healthOf } from "../../kube/health.ts";
import { type Kind, metadataOf } from "../../kube/kind.ts";
import type { KubeObject } from "../../kube/object.ts";
import { groupOf } from "../../kube/owner.ts";
import { PLACEMENT_LIMITS } from "../../protocol/placements.ts";
import { apply } from "../apply.ts";
import type { ClientSession } from "../session.ts";
import { ClusterView, notServed } from "./cluster-view.ts";
import { describeRef, groupKindOf, identityOf, type ObjectManifest, type ObjectRef, refTo } from "./manifest.ts";
import {
  APPLIED,
  asMember,
  checkClaim,
  identify,
  JOINED,
  mayDelete,
  PART_OF,
  SET_ID,
  type SetIdentity,
} from "./membership.ts";
import { DEFINITION, inStages } from "./order.ts";
import type { RecordObject } from "./record.ts";
import { CONFIG_MAP, StaleRecord, StoredRecord } from "./stored-record.ts";
import { type AppliedObject, type AppliedSet, ApplySetError, type ApplySetOptions } from "./types.ts";

/** How often a set begins again because somebody else has written its record. */
const PASSES = 3;

/** How long to wait, step by step, for the API server to serve a kind whose CRD has just been applied. */
const ESTABLISHING_MS = [20, 50, 100, 200, 400, 800];

/** The API server's answers that trying again does not change, unless somebody mends their cause. */
const LASTING_CODES = new Set([400, 403, 405, 413, 422]);

interface SetRun {
  session: ClientSession;
  view: ClusterView;
  set: SetIdentity;
  options: ApplySetOptions;
}

/** An object whose kind the cluster serves. */
interface Located {
  manifest: ObjectManifest;
  kind: Kind;
  ref: ObjectRef;
}

export async function applySet(
  session: ClientSession,
  name: string,
  manifests: readonly ObjectManifest[],
  given: ApplySetOptions = {},
): Promise<AppliedSet> {
  const options = { ...given, namespace: given.namespace ?? session.namespace };
  const recordNamespace = options.recordNamespace ?? options.namespace;
  if (!recordNamespace)
    throw new TypeError(`the set ${name} needs a \`namespace\` or \`recordNamespace\` for its record`);
  checkArguments(name, manifests, options.namespace);
  const set = await identify(name, recordNamespace);
  const run = { session, view: new ClusterView(session, set.id), set, options };
  let [copy, located] = await Promise.all([
    run.view.find(CONFIG_MAP, set.record, SET_ID) as Promise<RecordObject | undefined>,
    Promise.all(manifests.map((manifest) => locate(run, manifest))),
  ]);
  for (let pass = 1; ; pass++) {
    const record = new StoredRecord(session, set, copy, options.order);
    const write: ClientSession["write"] = (one) => record.confirm().then(() => session.write(one));
    try {
      return await converge({ ...run, session: { ...session, write } }, record, manifests, located);
    } catch (error) {
      if (!(error instanceof StaleRecord)) throw error;
      if (pass === PASSES) throw new ApiError({ code: 409, reason: "Conflict", message: error.message });
      [copy] = await session.read(CONFIG_MAP, { namespace: set.record.namespace, name: set.record.name }, true);
    }
  }
}

async function converge(
  run: SetRun,
  record: StoredRecord,
  manifests: readonly ObjectManifest[],
  given: (Located | AppliedObject)[],
): Promise<AppliedSet> {
  let located = given;
  const recorded = record.objects;
  const wanted = (): ObjectRef[] => located.flatMap((item) => ("ref" in item ? item.ref : []));
  await record.write([...recorded, ...wanted()]);

  const results = new Map<number, AppliedObject>();
  const stages = inStages([...manifests.entries()], ([, manifest]) => manifest);
  for (const [number, stage] of stages.entries()) {
    if (number === 1) located = await locateNewKinds(run, manifests, located, [...results.values()]);
    if (stage.length === 0) continue;
    await record.write([...recorded, ...wanted()]);
    await Promise.all(
      stage.map(async ([index]) => {
        const item = located[index] as Located | AppliedObject;
        results.set(index, "ref" in item ? await attempt(item.ref, () => applyMember(run, item)) : item);
      }),
    );
  }

  const objects = manifests.map((_, index) => results.get(index) as AppliedObject);
  // While something new is missing, what it replaces may still be needed.
  if (objects.every(({ error }) => !error)) {
    const identities = new Set(wanted().map(identityOf));
    const lingering = await prune(
      run,
      recorded.filter((ref) => !identities.has(identityOf(ref))),
    );
    await record.write([...wanted(), ...lingering]);
    objects.push(...lingering);
  }
  return conclude(objects);
}

function checkArguments(name: string, manifests: readonly ObjectManifest[], namespace: string | undefined): void {
  if (!/^(?=.{1,200}$)[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*$/.test(name)) {
    throw new TypeError(`"${name}" cannot name a set: use up to 200 lower-case letters, digits, - and .`);
  }
  if (manifests.length > PLACEMENT_LIMITS.objects) {
    throw new RangeError(`a set may hold ${PLACEMENT_LIMITS.objects} objects, and ${name} has ${manifests.length}`);
  }
  const seen = new Set<string>();
  const pairs = new Set<string>();
  for (const [index, manifest] of manifests.entries()) {
    if (![manifest?.apiVersion, manifest?.kind, manifest?.metadata?.name].every((part) => typeof part === "string")) {
      throw new TypeError(`object ${index} of the set ${name} needs an apiVersion, a kind and a metadata.name`);
    }
    const ref = refTo(manifest, namespace);
    if (seen.has(identityOf(ref))) throw new TypeError(`the set ${name} has ${describeRef(ref)} twice`);
    seen.add(identityOf(ref));
    pairs.add(`${groupKindOf(ref)} ${ref.namespace}`);
  }
  if (pairs.size > PLACEMENT_LIMITS.watches) {
    const limit = `${PLACEMENT_LIMITS.watches} pairs of a kind and a namespace`;
    throw new RangeError(`a set may have ${limit}, and ${name} has ${pairs.size}`);
  }
}

/** Finds out where an object lives, or gives its result if that cannot be known. */
async function locate({ view, options }: SetRun, manifest: ObjectManifest): Promise<Located | AppliedObject> {
  const ref = refTo(manifest, options.namespace);
  return attempt(ref, async () => {
    const kind = await view.kind(manifest);
    if (!kind) throw notServed(manifest);
    if (kind.namespaced && !ref.namespace) {
      const message = "it names no namespace, and no default `namespace` is given";
      throw new ApiError({ code: 400, reason: "BadRequest", message });
    }
    const located = { manifest, kind, ref: kind.namespaced ? ref : { ...ref, namespace: undefined } };
    // What cannot be listed must stay out of the record, since nothing could ever show that it is gone.
    await view.find(kind, located.ref, PART_OF);
    return located;
  });
}

/** Looks again for the kinds that the set's own CRDs define. */
async function locateNewKinds(
  run: SetRun,
  manifests: readonly ObjectManifest[],
  given: (Located | AppliedObject)[],
  applied: readonly AppliedObject[],
): Promise<(Located | AppliedObject)[]> {
  const definitions = applied.flatMap(({ live }) => (live && groupKindOf(live) === DEFINITION ? live : []));
  const defined = new Set(
    (definitions as { spec?: { group: string; names: { kind: string } } }[]).map(
      ({ spec }) => `${spec?.group} ${spec?.names.kind}`,
    ),
  );
  const isAwaited = (item: Located | AppliedObject): boolean =>
    !("ref" in item) && isApiError(item.error, "NotServed") && defined.has(`${groupOf(item.apiVersion)} ${item.kind}`);
  let located = given;
  for (const waitMs of ESTABLISHING_MS) {
    if (!located.some(isAwaited)) break;
    await new Promise((resolve) => setTimeout(resolve, waitMs));
    located = await Promise.all(
      located.map((item, index) => (isAwaited(item) ? locate(run, manifests[index] as ObjectManifest) : item)),
    );
  }
  return located;
}

async function applyMember(run: SetRun, { manifest, kind, ref }: Located): Promise<AppliedObject> {
  const member = await run.view.find(kind, ref, PART_OF);
  const adopt = run.options.adopt === true;
  // A Namespace that is given by its name alone only has to exist, so any number of sets can ask for it.
  if (!member && groupKindOf(ref) === "Namespace" && isBare(manifest)) {
    const [existing] = await run.session.read(kind, { name: ref.name }, true);
    if (existing) return { ...ref, ...healthOf(existing), live: existing };
  }
  const live = await applyOwn(run, kind, ref, asMember(manifest, ref, run.set, run.options.prune), member, adopt);
  return { ...ref, ...healthOf(live), live };
}

function isBare({ metadata }: ObjectManifest): boolean {
  return Object.keys({ ...metadata.labels, ...metadata.annotations }).length === 0;
}

/** `apply`, starting from what the set's list showed. If that proves stale, what `apply` reads must be ours to take. */
function applyOwn(
  { session, set, options }: SetRun,
  kind: Kind,
  ref: ObjectRef,
  body: ObjectManifest,
  listed: KubeObject | undefined,
  adopt: boolean,
): Promise<KubeObject> {
  const read: ClientSession["read"] = async (seenAs, query, live) => {
    if (!live) return listed ? [listed] : [];
    const found = await session.read(seenAs, query, live);
    for (const object of found) checkClaim(object, ref, set, adopt);
    const [joining] = found.filter(({ metadata }) => metadata.labels?.[PART_OF] !== set.id);
    const revision = options.order?.revision;
    if (!joining || revision === undefined) return found;
    const { namespace, name, resourceVersion } = joining.metadata;
    const body = { metadata: { resourceVersion, annotations: { [JOINED]: String(revision) } } };
    return [await session.write({ verb: "merge", kind: seenAs, key: { namespace, name }, body, conditional: true })];
  };
  return apply({ ...session, read }, kind, body, {});
}

/** Removes objects, last stage first, and gives those that are still there. */
async function prune(run: SetRun, unwanted: readonly ObjectRef[]): Promise<AppliedObject[]> {
  const lingering: AppliedObject[] = [];
  for (const stage of inStages(unwanted, (ref) => ref).reverse()) {
    // What is still being deleted may need its ServiceAccount, its CRD or its Namespace in order to finish.
    const mustWait = lingering.length > 0;
    const results = await Promise.all(
      stage.map((ref) =>
        mustWait
          ? { ...ref, health: "progressing" as const, message: "it is deleted once other objects have gone" }
          : attempt(ref, () => pruneOne(run, ref)),
      ),
    );
    lingering.push(...results.filter((result) => result !== undefined));
  }
  return lingering;
}

async function pruneOne(run: SetRun, ref: ObjectRef): Promise<AppliedObject | undefined> {
  const kind = await run.view.kindInAnyVersion(ref);
  const listed = kind && (await run.view.find(kind, ref, PART_OF));
  if (!kind || !listed) return undefined;
  const done = await letGo(run, kind, listed, listed.metadata.resourceVersion).catch(async (error: unknown) => {
    if (!isApiError(error, "Conflict")) throw error;
    // The object has changed since the cache saw it, perhaps by an annotation that says to keep it.
    const { metadata } = (await run.session.peek(kind, ref)) ?? {};
    if (!metadata || metadata.labels?.[PART_OF] !== run.set.id) return true;
    // This copy is fresh. To insist on its version too could put off the deletion of a busy object for ever.
    return letGo(run, kind, { ...listed, metadata }, undefined);
  });
  return done ? undefined : { ...ref, health: "progressing", message: "it is being deleted" };
}

/** Deletes a member, or takes it out of the set if it is to be kept. Gives whether nothing is left to wait for. */
async function letGo(run: SetRun, kind: Kind, member: KubeObject, ifVersion: string | undefined): Promise<boolean> {
  const { namespace, name, resourceVersion, deletionTimestamp } = member.metadata;
  if (mayDelete(member, run.options)) return !deletionTimestamp && remove(run, kind, member, ifVersion);
  const body = {
    metadata: { resourceVersion, labels: { [PART_OF]: null, [APPLIED]: null }, annotations: { [JOINED]: null } },
  };
  await run.session.write({ verb: "merge", kind: metadataOf(kind), key: { namespace, name }, body, conditional: true });
  return true;
}

/** Deletes an object, and gives whether it went at once. Throws `Conflict` if it is no longer at `ifVersion`. */
async function remove({ session }: SetRun, kind: Kind, { metadata }: KubeObject, ifVersion?: string): Promise<boolean> {
  const { namespace, name, uid } = metadata;
  const body = { preconditions: { uid, resourceVersion: ifVersion }, propagationPolicy: "Background" };
  try {
    const reply: Partial<KubeObject> = await session.write({ verb: "delete", kind, key: { namespace, name }, body });
    return !reply.metadata?.deletionTimestamp;
  } catch (error) {
    // With the uid as the only condition, a conflict means that a namesake has taken the object's place.
    if (isApiError(error, "NotFound") || (ifVersion === undefined && isApiError(error, "Conflict"))) return true;
    throw error;
  }
}

/** Turns the cluster's refusal into that object's result. A failure of the link says nothing about it, and is thrown. */
async function attempt<T>(ref: ObjectRef, work: () => Promise<T>): Promise<T | AppliedObject> {
  try {
    return await work();
  } catch (error) {
    if (!isApiError(error) || error.reason === "Unavailable" || error.reason === "UnknownOutcome") throw error;
    return { ...ref, health: isLasting(error) ? "failed" : "progressing", message: error.message, error };
  }
}

export function isLasting({ code, reason }: ApiError): boolean {
  // An apply that does not fit its kind's schema is answered with a 500 that gives no reason.
  return LASTING_CODES.has(code) || reason === "NotOwned" || (code === 500 && reason === "Unknown");
}

function conclude(objects: AppliedObject[]): AppliedSet {
  const describe = (object: AppliedObject, others: number): string => {
    const named = object.error?.reason === "NotOwned" ? object.message : `${describeRef(object)}: ${object.message}`;
    return `${named}${others > 0 ? ` (and ${others} more)` : ""}`;
  };
  const refused = objects.filter(({ error }) => error);
  const failed = objects.filter(({ health }) => health === "failed");
  const unhealthy = [failed, refused, objects.filter(({ health }) => health !== "healthy")].find(([first]) => first);
  const [worst] = unhealthy ?? [];
  const set = {
    health: worst?.health ?? "healthy",
    message: worst && describe(worst, (unhealthy?.length ?? 1) - 1),
    objects,
  };
  const [first] = refused;
  if (first?.error) throw new ApplySetError(set, first.error, describe(first, refused.length - 1));
  return set;
}
