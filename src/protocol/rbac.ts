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
