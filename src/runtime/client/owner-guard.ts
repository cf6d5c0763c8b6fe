// Keeps a run from giving a child to an owner that is being deleted. A new child would hold up a foreground deletion.
// A child that an orphaning deletion has just let go would, if it were adopted again, be collected after all.
//
// Each kind has its own watch, so a run can see a child go before it sees its owner's deletion. The guard therefore
// asks the API server about the owner, just before each write that would add a link. For a create the relay does that,
// which saves a round trip, and hands the question back unless the owner is plainly alive.
import { ApiError, isApiError } from "../../kube/errors.ts";
import { referencesAddedBy } from "../../kube/json-patch.ts";
import type { Kind } from "../../kube/kind.ts";
import { formatKey, type KubeObject, type ObjectKey, type ObjectMeta } from "../../kube/object.ts";
import { type Owner, ownersOf } from "../../kube/owner.ts";
import type { NamedOwner } from "../../protocol/calls.ts";
import { refOf } from "../../protocol/query.ts";
import type { Controller } from "../declare/controller.ts";
import { hasPath } from "./field-sets.ts";
import { type ClientSession, type ClientSessionOptions, NO_SUCH_VERSION, type Write } from "./session.ts";

/** The finalizers with which the garbage collector holds an owner while it deletes or releases the children. */
const COLLECTOR_FINALIZERS = ["foregroundDeletion", "orphan"];

export class OwnerDeletedError extends ApiError {
  readonly ownerUid: string;
  /** Whether the owner is waiting for this controller to remove a finalizer. */
  readonly awaitsCleanup: boolean;

  constructor(write: Write, owner: Owner, awaitsCleanup: boolean) {
    const child = `${write.kind.kind} ${write.key.name ?? "with a generated name"}`;
    const message = `${owner.kind} ${formatKey(owner)} is being deleted or is gone, so ${child} cannot become its child`;
    super({ code: 409, reason: "OwnerDeleted", message });
    this.ownerUid = owner.uid;
    this.awaitsCleanup = awaitsCleanup;
  }
}

/** `beforeWrite` rejects if a write must not be sent. `subject` is the object being reconciled, as it was delivered. */
export function createOwnerGuard(
  session: ClientSession,
  controller: Controller,
  subject: ObjectMeta | undefined,
  dryRun: boolean,
): Required<Pick<ClientSessionOptions, "beforeWrite" | "ownersOf">> {
  /** The uids of the owners that the relay may not read. */
  const unreadable = new Set<string>();

  function locate(link: Owner): { kind: Kind; key: ObjectKey } | undefined {
    const isSubject = link.uid === subject?.uid;
    // Without the kind, there is no plural to ask the API server with.
    const kind = isSubject ? controller.kind : session.findKind(link);
    if (!kind || unreadable.has(link.uid)) return undefined;
    const namespace = kind.namespaced ? (isSubject ? subject : link).namespace : undefined;
    return { kind, key: { namespace, name: link.name } };
  }

  async function check(write: Write, link: Owner): Promise<void> {
    const isSubject = link.uid === subject?.uid;
    const place = locate(link);
    if (!place) return;
    const version = metadataIn(write).resourceVersion;
    let found: KubeObject | undefined;
    try {
      found = await session.peek(place.kind, place.key);
    } catch (error) {
      if (isSubject || !isApiError(error, "Forbidden", "Refused")) throw error;
      unreadable.add(link.uid);
      return;
    }
    const owner = found?.metadata.uid === link.uid ? found.metadata : undefined;
    // In a dry run, an owner that the run has just created does not exist.
    if (owner ? !owner.deletionTimestamp : dryRun && !isSubject) return;

    const finalizers = owner?.finalizers ?? [];
    const child = write.verb === "create" ? undefined : await session.peek(write.kind, write.key);
    const isChildAlready = ownersOf(child?.metadata).some(({ uid }) => uid === link.uid);
    // Restating a link is harmless, unless the collector may remove it before an unconditional write arrives.
    if (isChildAlready && (version || !finalizers.includes("orphan"))) return;

    // A handler that cleans up after its object may need a child for that, such as a Job.
    const awaitsCleanup = Boolean(isSubject && subject.deletionTimestamp && owner && isHeldBy(controller, owner));
    if (awaitsCleanup && !child && !finalizers.some((name) => COLLECTOR_FINALIZERS.includes(name))) return;
    throw new OwnerDeletedError(write, link, awaitsCleanup);
  }

  const checkAll = (write: Write, links: Owner[]): Promise<unknown> =>
    Promise.all(links.map((link) => check(write, link)));
  const creates = (write: Write): boolean =>
    write.verb === "create" || metadataIn(write).resourceVersion === NO_SUCH_VERSION;

  return {
    beforeWrite(write) {
      // An adoption gets a read of its own, which surely follows the read that found the child without an owner.
      const links = creates(write) ? [] : addedOwners(write);
      return links.length > 0 ? checkAll(write, links) : undefined;
    },

    ownersOf(write) {
      const links = creates(write) ? addedOwners(write) : [];
      const owners = links.flatMap((link): NamedOwner[] => {
        const place = locate(link);
        return place
          ? [{ uid: link.uid, query: { resource: refOf(place.kind), metadataOnly: true, ...place.key } }]
          : [];
      });
      return owners.length > 0 ? { owners, checkHere: () => checkAll(write, links) } : undefined;
    },
  };
}

/** The owners that a write names, less those that the object surely has already. */
function addedOwners(write: Write): Owner[] {
  if (write.subresource || write.verb === "delete") return [];
  const metadata = metadataIn(write);
  const before = write.before?.metadata;
  const kept = before && before.resourceVersion === metadata.resourceVersion ? ownersOf(before) : [];
  const named = ownersOf({ ...metadata, namespace: write.key.namespace });
  return named.filter(({ uid }) => !kept.some((owner) => owner.uid === uid));
}

function metadataIn({ body }: Write): Partial<ObjectMeta> {
  return Array.isArray(body) ? { ownerReferences: referencesAddedBy(body) } : ((body as KubeObject).metadata ?? {});
}

/** Whether an object has a finalizer that the controller declares, or that it added by hand. */
function isHeldBy({ finalizer, options, fieldManager }: Controller, { finalizers = [], managedFields }: ObjectMeta) {
  const declared = [finalizer?.name, ...(finalizer?.formerly ?? []), ...(options.releases ?? [])];
  return finalizers.some((name) => {
    // `client.addFinalizer` uses the finalizer's name as its field manager.
    const managers = [name.slice(-128), fieldManager.name, ...fieldManager.formerly];
    const path = ["f:metadata", "f:finalizers", `v:${JSON.stringify(name)}`];
    return (
      declared.includes(name) ||
      managedFields?.some(({ manager = "", fieldsV1 = {} }) => managers.includes(manager) && hasPath(fieldsV1, path))
    );
  });
}
