import type { PolicyRule } from "../../protocol/rbac.ts";

/** The owner's consent to placements, as an installation carries it. deploy/chart has the same under `placements`. */
export interface PlacementConsent {
  acceptFrom: readonly string[];
  /** Resources as kubectl names them, such as `deployments.apps`, or `*` for all. */
  kinds: readonly string[];
  namespace: string | undefined;
}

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

export function placementArguments({ acceptFrom, kinds, namespace }: PlacementConsent): string[] {
  if (acceptFrom.length === 0) return [];
  return [
    `--accept-placements-from=${acceptFrom.join(",")}`,
    ...(kinds.includes("*") ? [] : [`--placement-kind=${kinds.join(",")}`]),
    ...(namespace ? [`--placement-namespace=${namespace}`] : []),
  ];
}
