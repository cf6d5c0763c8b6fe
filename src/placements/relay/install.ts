import type { PolicyRule } from "../../protocol/rbac.ts";

const READ = ["get", "list", "watch"];
const WRITE = ["create", "delete", "get", "list", "patch", "watch"];
const CLAIMS = "persistentvolumeclaims";
const HAVE_PODS = ["deployments.apps", "statefulsets.apps", "daemonsets.apps", "replicasets.apps", "jobs.batch"];

/**
 * What placements may do to the kinds that the owner names. It leaves out `escalate` and `bind`, with which a placed
 * role could reach every other kind, unless the owner names `*`.
 */
export function placementRules(kinds: readonly string[], readOnly: boolean): PolicyRule[] {
  return kinds.map((kind) => {
    const [resource = "", ...group] = kind.split(".");
    const all = kind === "*";
    return {
      apiGroups: [all ? "*" : group.join(".")],
      resources: [resource],
      verbs: readOnly ? READ : all ? ["*"] : WRITE,
    };
  });
}

/**
 * What it takes to say why a placed workload or claim does not work. It leaves out `pods/log`, since RBAC cannot limit
 * that to the Pods of hooks, and the Worker could then read every program's log.
 */
export function explainingRules(kinds: readonly string[], scoped: boolean): PolicyRule[] {
  const has = (wanted: readonly string[]): boolean => wanted.some((kind) => kinds.includes(kind));
  const rule = (resource: string, verbs: string[], group = ""): PolicyRule => ({
    apiGroups: [group],
    resources: [resource],
    verbs,
  });
  return [
    ...(has(HAVE_PODS) ? [rule("pods", READ)] : []),
    ...(has([...HAVE_PODS, "pods", CLAIMS]) ? [rule("events", ["list"])] : []),
    ...(has([CLAIMS]) && !scoped ? [rule("storageclasses", ["get"], "storage.k8s.io")] : []),
  ];
}
