import type { Grant } from "./manifest.ts";

export interface PolicyRule {
  apiGroups: string[];
  resources: string[];
  verbs: string[];
  resourceNames?: string[];
}

/** What every relay needs, whatever its controllers are. */
export const BASE_RULES: readonly PolicyRule[] = [
  // The uid of this one object identifies the cluster.
  { apiGroups: [""], resources: ["namespaces"], resourceNames: ["kube-system"], verbs: ["get"] },
  // Only its CRD tells a kind that was deleted from one that is not served for a while.
  { apiGroups: ["apiextensions.k8s.io"], resources: ["customresourcedefinitions"], verbs: ["get"] },
];

/** One rule for each resource, in a stable order. */
export function rulesOf(grants: readonly Grant[]): PolicyRule[] {
  const byResource = Map.groupBy(grants, ({ group, resource }) => `${group} ${resource}`);
  return [...byResource.keys()].sort().map((id) => {
    const [group = "", resource = ""] = id.split(" ");
    return {
      apiGroups: [group],
      resources: [resource],
      verbs: [...new Set(byResource.get(id)?.flatMap(({ verbs }) => verbs))].sort(),
    };
  });
}

const READ_VERBS = ["get", "list", "watch"];

/** The rules of a relay's ClusterRole, and of its Role in each namespace if it is limited to some. */
export function relayRules(
  grants: readonly Grant[],
  { scoped, readOnly }: { scoped: boolean; readOnly: boolean },
): { cluster: PolicyRule[]; namespace: PolicyRule[] } {
  const kept = grants.flatMap((grant) => {
    // A relay that is limited to namespaces writes nothing outside them.
    const onlyReads = readOnly || (scoped && grant.clusterScoped);
    const verbs = onlyReads
      ? READ_VERBS.filter((verb) => grant.verbs.some((one) => one === verb || one === "*"))
      : grant.verbs;
    return verbs.length > 0 ? [{ ...grant, verbs }] : [];
  });
  const inRole = ({ clusterScoped }: Grant): boolean => scoped && !clusterScoped;
  return {
    cluster: [...BASE_RULES, ...rulesOf(kept.filter((grant) => !inRole(grant)))],
    namespace: rulesOf(kept.filter(inRole)),
  };
}
