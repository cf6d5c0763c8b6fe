import type { Grant } from "./manifest.ts";

export interface PolicyRule {
  apiGroups: string[];
  resources: string[];
  verbs: string[];
  resourceNames?: string[];
}

/** Every relay reads this one object, whose uid identifies the cluster. */
export const IDENTITY_RULE: PolicyRule = {
  apiGroups: [""],
  resources: ["namespaces"],
  resourceNames: ["kube-system"],
  verbs: ["get"],
};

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

/**
 * The rules of a relay's ClusterRole, and of its Role in each namespace if it is limited to some.
 * deploy/chart/templates/rbac.yaml does the same.
 */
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
    cluster: [IDENTITY_RULE, ...rulesOf(kept.filter((grant) => !inRole(grant)))],
    namespace: rulesOf(kept.filter(inRole)),
  };
}
