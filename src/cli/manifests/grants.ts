import type { Grant } from "../../protocol/manifest.ts";
import { rulesOf } from "../../protocol/rbac.ts";
import { grantsOf } from "../../runtime/declare/manifest.ts";
import type { Operator } from "../../worker/operator.ts";
import { loadOperator } from "../project/load-operator.ts";

export interface Declared {
  name: string;
  partOf?: string | undefined;
  grants: readonly Grant[];
}

export async function declaredIn(entry: string): Promise<Declared[]> {
  return declarationsOf((await loadOperator(entry)).operator);
}

export function declarationsOf(operator: Operator): Declared[] {
  return operator.controllers.map((one) => ({ name: one.name, partOf: one.options.partOf, grants: grantsOf(one) }));
}

/**
 * The grants of the `chosen` controllers, or of all, one for each resource. Definitions that share a name are joined,
 * as are those that are part of one.
 */
export function grantsByController(declared: readonly Declared[], chosen: readonly string[]): Record<string, Grant[]> {
  const names = [...new Set(declared.flatMap(({ name, partOf }) => [name, partOf ?? name]))].sort();
  const unknown = chosen.find((name) => !names.includes(name));
  if (unknown) throw new Error(`no controller is named "${unknown}"; there are: ${names.join(", ") || "none"}`);
  const joined = (name: string): Grant[] => {
    const grants = declared.filter((one) => one.name === name || one.partOf === name).flatMap(({ grants }) => grants);
    return [false, true].flatMap((clusterScoped) =>
      rulesOf(grants.filter((grant) => grant.clusterScoped === clusterScoped)).map(
        ({ apiGroups: [group = ""], resources: [resource = ""], verbs }) => ({ group, resource, verbs, clusterScoped }),
      ),
    );
  };
  return Object.fromEntries((chosen.length > 0 ? chosen : names).map((name) => [name, joined(name)]));
}
