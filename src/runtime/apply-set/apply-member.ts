import { ApiError } from "../../kube/errors.ts";
import { healthOf } from "../../kube/health.ts";
import { isSecret, type Kind } from "../../kube/kind.ts";
import { type KubeObject, type ObjectMeta, own } from "../../kube/object.ts";
import { groupOf } from "../../kube/owner.ts";
import { apply } from "../client/apply.ts";
import { retryOnConflict } from "../client/retry.ts";
import { amend, type ClientSession } from "../client/session.ts";
import { planAdoption } from "./adoption.ts";
import { ignoredPaths } from "./fields/ignore.ts";
import { sendWithNulls } from "./fields/nulls.ts";
import { tailor } from "./fields/tailor.ts";
import { wishesBeside, wishFor } from "./hand-over.ts";
import type { LocatedManifest } from "./manifest.ts";
import { groupKindOf, type ObjectManifest, type ObjectRef, refTo } from "./manifest.ts";
import { asMember, checkClaim, JOINED, listIn, PART_OF, SET, WANTED } from "./membership.ts";
import { ifReadable } from "./results.ts";
import type { SetRun } from "./run.ts";
import type { AppliedObject } from "./types.ts";

/** An object whose labels keep being removed joins again and again. */
const MAX_JOININGS = 20;

export async function applyMember(run: SetRun, located: LocatedManifest): Promise<AppliedObject> {
  const { manifest, kind, ref } = located;
  const { session, view, set, options } = run;
  let member = await view.member(kind, ref, set);
  // A Namespace that is given by its name alone only has to exist, so any number of sets can ask for it.
  if (!member && groupKindOf(ref) === "Namespace" && isBare(manifest)) {
    const [existing] = await session.read(kind, { name: ref.name }, true);
    if (existing?.metadata.deletionTimestamp) throw stillLeaving();
    if (existing) return { ...ref, ...healthOf(existing), live: existing };
  }
  const body = asMember(await withoutAbsentOwners(run, manifest, ref, member), ref, set, options.prune);

  let joined: string | undefined;
  // `apply` starts from what the set's list showed. If that proves stale, what it reads must be the set's to take.
  const read: ClientSession["read"] = async (seenAs, query, live) => {
    if (!live && (!member || hasJoined(run, member))) return member ? [member] : [];
    return retryOnConflict(async () => {
      const [found] = await session.read(seenAs, query, true);
      if (!found || hasJoined(run, found) || found.metadata.uid === joined) return found ? [found] : [];
      const taken = await join(run, seenAs, ref, found, body);
      joined = found.metadata.uid;
      return [taken];
    });
  };
  const send = (draft: ObjectManifest): Promise<KubeObject> =>
    apply({ ...session, read }, kind, draft, {}, (given, stored) => tailor(run, located, given, stored));
  const isNew = !member;
  member = await sendWithNulls(body, member, send);
  // A Secret's ignored values can be set aside only once they are stored. Left to a later run, that would be a write
  // to an object that had settled.
  if (isNew && isSecret(kind) && ignoredPaths(options.ignore ?? [], refTo(manifest, options.namespace)).length > 0) {
    member = await sendWithNulls(body, member, send);
  }
  return { ...ref, ...healthOf(member), live: member };
}

/** No watch of the set shows when such an object has gone. An error that does not last has the set try again. */
function stillLeaving(): ApiError {
  return new ApiError({ code: 409, reason: "AlreadyExists", message: "an earlier one is still being deleted" });
}

function isBare({ metadata }: ObjectManifest): boolean {
  return Object.keys({ ...metadata.labels, ...metadata.annotations }).length === 0;
}

/** An object that was handed over has the set's label, and its last holder's name until it is applied. */
function hasJoined({ set }: SetRun, { metadata }: KubeObject): boolean {
  return own(metadata.labels, PART_OF) === set.id && (own(metadata.annotations, SET) ?? set.fullName) === set.fullName;
}

/** Prepares an object that exists for its first apply as a member, or throws `NotOwned`. */
async function join(
  run: SetRun,
  kind: Kind,
  ref: ObjectRef,
  live: KubeObject,
  body: ObjectManifest,
): Promise<KubeObject> {
  const { session, set, options } = run;
  const holder = own(live.metadata.labels, PART_OF);
  if (live.metadata.deletionTimestamp && !options.adopt && holder !== set.id) throw stillLeaving();
  if (options.adopt && holder !== undefined && holder !== set.id) await wishFor(run, kind, live);
  checkClaim(live, ref, set, options.adopt === true);

  const wasOurs = holder === set.id || own(live.metadata.annotations, SET) === set.fullName;
  const revisions = new Set(wasOurs ? listIn(live, JOINED) : []);
  if (options.order?.revision !== undefined) revisions.add(String(options.order.revision));
  return amend(session, kind, live, {
    annotations: {
      [JOINED]: [...revisions].slice(-MAX_JOININGS).join() || null,
      [WANTED]: wishesBeside(live, set).join() || null,
    },
    managedFields: planAdoption(live, body, set, session.fieldManager.name),
  });
}

/**
 * A manifest that was copied from another cluster can name owners that this one lacks. The garbage collector would
 * delete the object as often as it was made.
 */
async function withoutAbsentOwners(
  { session, view, options }: SetRun,
  manifest: ObjectManifest,
  { namespace }: ObjectRef,
  member: KubeObject | undefined,
): Promise<ObjectManifest> {
  const { ownerReferences, ...metadata } = manifest.metadata;
  if (!Array.isArray(ownerReferences)) return manifest;
  async function isPresent(owner: NonNullable<ObjectMeta["ownerReferences"]>[number]): Promise<boolean> {
    // The API server says what is wrong with a malformed one.
    if (![owner?.apiVersion, owner?.kind, owner?.name].every((part) => typeof part === "string" && part)) return true;
    // A controller's own links are checked as those of any write are.
    if (!options.order && session.findKind({ group: groupOf(owner.apiVersion), kind: owner.kind })) return true;
    if (member?.metadata.ownerReferences?.some(({ uid }) => uid === owner.uid)) return true;
    const kind = await view.kindInAnyVersion(owner);
    if (!kind || (kind.namespaced && !namespace)) return false;
    const key = { namespace: kind.namespaced ? namespace : undefined, name: owner.name };
    const exists = session.peek(kind, key).then((found) => found !== undefined && found.metadata.uid === owner.uid);
    return (await ifReadable(exists)) ?? !options.order;
  }
  const present = await Promise.all(ownerReferences.map(isPresent));
  const kept = ownerReferences.filter((_, index) => present[index]);
  return { ...manifest, metadata: kept.length > 0 ? { ...metadata, ownerReferences: kept } : metadata };
}
