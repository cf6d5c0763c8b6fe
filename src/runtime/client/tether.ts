/**
 * Tells whether an owner's deletion orphans. `--cascade=orphan` shows as a finalizer only until the garbage collector
 * has released the owner's children, which may be over before any run sees it. So an owner of dependents outside the
 * cluster gets a child of its own, a Lease, which is left without its owner by an orphaning deletion and by no other.
 */
import { ignoring } from "../../kube/errors.ts";
import { resource } from "../../kube/kind.ts";
import type { KubeObject, ObjectKey } from "../../kube/object.ts";
import type { Client } from "./types.ts";

export const TETHER = resource("coordination.k8s.io", "v1", "Lease", "leases", true);
export const TETHER_VERBS = ["get", "create", "delete"];

export interface Tether {
  tie(): Promise<void>;
  /** For an owner that is being deleted. */
  isOrphaning(): Promise<boolean>;
  /** The garbage collector does not delete it after an orphaning deletion. */
  remove(): Promise<void>;
}

export function tetherOf(client: Client, controller: string, { apiVersion, kind, metadata }: KubeObject): Tether {
  const { namespace = "default", name, uid, finalizers = [] } = metadata;
  const key: ObjectKey = { namespace, name: `outrigger.${controller}.${uid}` };
  return {
    async tie() {
      const metadata = { ...key, ownerReferences: [{ apiVersion, kind, name, uid }] };
      await client.create(TETHER, { metadata }).catch(ignoring("AlreadyExists"));
    },
    async isOrphaning() {
      if (finalizers.includes("orphan")) return true;
      const tether = await client.get(TETHER, key, { live: true });
      return tether !== undefined && !tether.metadata.ownerReferences?.some((owner) => owner.uid === uid);
    },
    remove: async () => void (await client.delete(TETHER, key)),
  };
}
