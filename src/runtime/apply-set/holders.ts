// Deleting a Namespace or a CRD deletes all that it holds.
import { type Kind, metadataOf, resource } from "../../kube/kind.ts";
import { type KubeObject, own } from "../../kube/object.ts";
import { markOf } from "./hooks/annotations.ts";
import { groupKindOf, type ObjectRef } from "./manifest.ts";
import { isKept, SET, SET_ID } from "./membership.ts";
import { DEFINITION } from "./order.ts";
import { ifReadable } from "./results.ts";
import type { SetRun } from "./run.ts";

const LISTS_AT_ONCE = 8;

interface Definition extends KubeObject {
  spec: {
    group: string;
    scope: string;
    names: { kind: string; plural: string };
    versions: { name: string; served: boolean; storage: boolean }[];
  };
}

/**
 * Whether an object holds one that must stay: one that any set has, or has kept, or that the policy would keep.
 * `isLast`: the set's own record is about to go, and does not count.
 */
export async function holdsKept(run: SetRun, kind: Kind, ref: ObjectRef, isLast: boolean): Promise<boolean> {
  const { view, set, options } = run;
  function mustStay(object: KubeObject): boolean {
    const { labels, annotations, ownerReferences = [], deletionTimestamp } = object.metadata;
    if (markOf(object) !== undefined && !deletionTimestamp) return isKept(object, options.prune);
    if (deletionTimestamp || (isLast && own(labels, SET_ID) === set.id)) return false;
    // A controller may copy annotations to its children, as a Deployment's does.
    const isChild = ownerReferences.some(({ controller }) => controller);
    const wasApplied = own(annotations, SET) !== undefined && (!isChild || isApplied(object));
    return wasApplied || isKept(isChild ? { ...object, metadata: {} } : object, options.prune);
  }
  // A relay cannot have placed what it may not list.
  const anyIn = (held: Kind, namespace?: string): Promise<boolean | undefined> =>
    ifReadable(view.glance(metadataOf(held), { namespace }, (objects) => objects.some(mustStay)));

  if (groupKindOf(ref) === DEFINITION) {
    const spec = await view.glance(kind, { name: ref.name }, ([one]) => (one as Definition | undefined)?.spec);
    if (!spec) return false;
    const served = spec.versions.filter((version) => version.served);
    // The stored version needs no conversion webhook, whose server may have gone.
    const version = served.find(({ storage }) => storage) ?? served[0];
    if (!version) return true;
    const defined = resource(spec.group, version.name, spec.names.kind, spec.names.plural, spec.scope === "Namespaced");
    return (await anyIn(defined)) === true;
  }
  if (groupKindOf(ref) !== "Namespace") return false;
  const kinds = (await view.namespacedKinds()).filter((one) => one.kind !== "Event");
  for (let from = 0; from < kinds.length; from += LISTS_AT_ONCE) {
    const found = await Promise.all(kinds.slice(from, from + LISTS_AT_ONCE).map((held) => anyIn(held, ref.name)));
    if (found.includes(true)) return true;
  }
  return false;
}

function isApplied({ metadata }: KubeObject): boolean {
  return (metadata.managedFields ?? []).some(({ operation, subresource }) => operation === "Apply" && !subresource);
}
