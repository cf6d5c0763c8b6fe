// Which dropped objects keep a wanted one from being made, or from working. To wait for its health would be to wait for ever.
import { valuesAt } from "../../kube/object.ts";
import { groupKindOf, type ObjectManifest, type ObjectRef } from "./manifest.ts";
import { WORKLOADS } from "./order.ts";
import type { AppliedObject } from "./types.ts";

const RUN_CONTAINERS = [...WORKLOADS, "Pod"];
/** To make room for a successor is no reason to destroy data before that successor has been seen to work. */
const NEVER = ["PersistentVolumeClaim", "PersistentVolume", "Namespace"];

/** Whether `dropped` stands in the way of an object that is not healthy. `read` gives it whole, if that is needed. */
export async function blocks(
  dropped: ObjectRef,
  read: () => Promise<object | undefined>,
  stuck: AppliedObject,
  manifest: ObjectManifest,
): Promise<boolean> {
  const { message = "", error } = stuck;
  const [kind, stuckKind] = [groupKindOf(dropped), groupKindOf(stuck)];
  if (NEVER.includes(kind) || error?.reason === "NotOwned") return false;
  const isNear = dropped.namespace === stuck.namespace;
  const areWorkloads = RUN_CONTAINERS.includes(kind) && RUN_CONTAINERS.includes(stuckKind);
  const isNamed = message.split(/[^\w.-]+/).some((word) => word.replace(/\.$/, "") === dropped.name);
  async function shares(...paths: string[]): Promise<boolean> {
    const valuesOf = (object: object): string[] => paths.flatMap((path) => valuesAt(object, path));
    const wanted = valuesOf(stuck.live && !error ? stuck.live : manifest).filter(
      (value) => !["", "0", "None"].includes(value),
    );
    return wanted.length > 0 && valuesOf((await read()) ?? {}).some((value) => wanted.includes(value));
  }

  if (kind === "ResourceQuota") return isNear && isNamed && /(exceeded|failed) quota/.test(message);
  if (kind === "LimitRange") return isNear && /(usage|ratio) per (Container|Pod|PersistentVolumeClaim)/.test(message);
  if (message.includes("exceeded quota")) return isNear && (error ? kind === stuckKind : areWorkloads);
  if (kind === "Service" && stuckKind === "Service" && message.includes("already allocated")) {
    return shares("spec.ports.nodePort", "spec.healthCheckNodePort", "spec.clusterIP", "spec.clusterIPs");
  }
  // As when an Ingress has the same host, or a PriorityClass is the default.
  if (error) return kind === stuckKind && isNamed && dropped.name !== stuck.name && /already|conflict/i.test(message);
  if (!areWorkloads) return false;
  // A DaemonSet wants each node, so its clash is certain even where its Pods may not be read.
  if (message.includes("free ports") || (kind === "DaemonSet.apps" && kind === stuckKind)) {
    return shares("spec.template.spec.containers.ports.hostPort", "spec.containers.ports.hostPort");
  }
  return (
    isNear &&
    message.includes("ReadWriteOncePod") &&
    shares("spec.template.spec.volumes.persistentVolumeClaim.claimName")
  );
}

/** Whether objects of this kind do harm by what they forbid, which no status shows. */
export function restricts({ kind }: ObjectRef): boolean {
  return /(Policy|Quota|LimitRange)$/.test(kind);
}
