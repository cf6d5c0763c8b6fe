import { isRecord } from "../../kube/object.ts";
import type { Grant } from "../../protocol/manifest.ts";
import { rulesOf } from "../../protocol/rbac.ts";
import type { Controller } from "../../runtime/controller.ts";
import { grantsOf } from "../../runtime/manifest.ts";
import { loadModules } from "../load-module.ts";

export interface Declared {
  name: string;
  grants: readonly Grant[];
}

export async function declaredIn(module: string): Promise<Declared[]> {
  const [exports] = await loadModules([module]);
  const operator = exports?.default;
  if (!isRecord(operator) || !Array.isArray(operator.controllers))
    throw new Error(`${module} exports no operator: its default export should be what createOperator returns`);
  return (operator.controllers as Controller[]).map((one) => ({ name: one.name, grants: grantsOf(one) }));
}

/** The grants of the `chosen` controllers, or of all, one for each resource. Definitions that share a name are joined. */
export function grantsByController(declared: readonly Declared[], chosen: readonly string[]): Record<string, Grant[]> {
  const names = [...new Set(declared.map(({ name }) => name))].sort();
  const unknown = chosen.find((name) => !names.includes(name));
  if (unknown) throw new Error(`no controller is named "${unknown}"; there are: ${names.join(", ") || "none"}`);
  const joined = (name: string): Grant[] => {
    const grants = declared.filter((one) => one.name === name).flatMap(({ grants }) => grants);
    return [false, true].flatMap((clusterScoped) =>
      rulesOf(grants.filter((grant) => grant.clusterScoped === clusterScoped)).map(
        ({ apiGroups: [group = ""], resources: [resource = ""], verbs }) => ({ group, resource, verbs, clusterScoped }),
      ),
    );
  };
  return Object.fromEntries((chosen.length > 0 ? chosen : names).map((name) => [name, joined(name)]));
}
