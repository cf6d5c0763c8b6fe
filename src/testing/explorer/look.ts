import { type Entry, objectOf } from "../../apiserver/entry.ts";
import { listAll, type Selection } from "../../apiserver/listing.ts";
import { isApiError } from "../../kube/errors.ts";
import { type Resource, resourceName } from "../../kube/kind.ts";
import type { KubeObject, ObjectKey } from "../../kube/object.ts";
import { meetsAll } from "../../kube/selector.ts";
import type { WatchView } from "../../relay/cache/cache.ts";
import { isServed } from "../../relay/controller/sources.ts";
import type { Environment } from "../environment.ts";

/** A trial's objects at one moment. */
export interface Look {
  objects: KubeObject[];
  /** The relay's watches have shown exactly these. */
  shown: boolean;
  /** The garbage collector has yet to delete some of them. */
  orphans: boolean;
}

/** Reads the objects in a trial's namespaces, and the cluster-scoped ones that are named after the first of them. */
export async function look(
  { api, relay, controlPlane }: Environment,
  resources: readonly Resource[],
  namespaces: readonly string[],
): Promise<Look> {
  const isOurs = ({ namespace, name }: ObjectKey): boolean =>
    namespace === undefined ? name.includes(namespaces[0] ?? "") : namespaces.includes(namespace);

  async function list(selection: Selection): Promise<Entry[]> {
    const places = selection.resource.namespaced ? namespaces : [undefined];
    try {
      const lists = await Promise.all(places.map((namespace) => listAll(api, { ...selection, namespace })));
      return lists.flatMap(({ entries }) => entries.filter(isOurs));
    } catch (error) {
      // A review can be created, and not listed.
      if (isApiError(error, "NotServed", "MethodNotAllowed")) return [];
      throw error;
    }
  }
  const lists = await Promise.all(resources.map((resource) => list({ resource, managers: [] })));

  async function hasShown(watch: WatchView): Promise<boolean> {
    const { selection } = watch;
    if (!isServed(watch) || watch.problem?.type === "forbidden") return true;
    const listed = lists[resources.map(resourceName).indexOf(resourceName(selection.resource))];
    // Only the API server knows what a field selector means.
    const wanted = (!listed || selection.fieldSelector ? await list(selection) : listed).filter(
      ({ namespace, labels }) => (selection.namespace ?? namespace) === namespace && meetsAll(selection.labels, labels),
    );
    return (
      watch.current &&
      wanted.length === [...watch.all()].filter(isOurs).length &&
      wanted.every(({ key, version }) => watch.get(key)?.version === version)
    );
  }
  const shown = (await Promise.all(relay.watches().map(hasShown))).every(Boolean);

  const objects = lists.flat().map(objectOf);
  const uids = new Set(objects.map(({ metadata }) => metadata.uid));
  const kinds = new Set(resources.flatMap(({ kind, namespaced }) => (namespaced ? kind : [])));
  const isOrphan = ({ metadata: { ownerReferences = [], deletionTimestamp } }: KubeObject): boolean =>
    !deletionTimestamp && ownerReferences.some(({ kind, uid }) => kinds.has(kind) && !uids.has(uid));
  return { objects, shown, orphans: controlPlane.hasControllerManager && objects.some(isOrphan) };
}
