import type { PolicyRule } from "../../protocol/rbac.ts";

const READ = ["get", "list", "watch"];
const WRITE = ["create", "delete", "get", "list", "patch", "watch"];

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
