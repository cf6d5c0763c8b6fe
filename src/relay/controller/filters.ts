// The filters and mappings that are data, and so run in the relay.
import { type Entry, objectOf } from "../../apiserver/entry.ts";
import type { Resource } from "../../kube/kind.ts";
import { deepEqual, type ObjectKey } from "../../kube/object.ts";
import { meetsAll } from "../../kube/selector.ts";
import type { ControllerSpec, SourceSpec } from "../../protocol/manifest.ts";
import type { Change } from "../cache/informer.ts";

/** Whether a change gets past a source's `changes` and `terminating`. */
export function passes({ changes, terminating }: SourceSpec, { type, entry, old }: Change): boolean {
  if (terminating && !entry.terminating) return false;
  if (type !== "update" || !old || !changes || entry.terminating !== old.terminating) return true;
  return changes.some((what) => !deepEqual(aspect(entry, what), aspect(old, what)));
}

/** Only the API server knows what a field selector means. */
export function isSurelySelected({ labels, fieldSelector }: SourceSpec, entry: Entry): boolean {
  return !fieldSelector && meetsAll(labels, entry.labels);
}

function aspect(entry: Entry, what: NonNullable<SourceSpec["changes"]>[number]): unknown {
  return what === "annotations" ? objectOf(entry).metadata.annotations : entry[what];
}

/** The key of an object's controlling owner, if that is of the given kind. */
export function ownerKey({ group, kind, namespaced }: Resource, { owner }: Entry): ObjectKey | undefined {
  if (!owner || owner.kind !== kind || owner.group !== group) return undefined;
  return { namespace: namespaced ? owner.namespace || undefined : undefined, name: owner.name };
}

export function holdsFinalizer({ finalizers }: ControllerSpec, entry: Entry | undefined): boolean {
  return entry?.finalizers?.some((name) => finalizers.includes(name)) === true;
}
