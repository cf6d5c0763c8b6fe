import { chosenBy, type Part } from "../../protocol/groups.ts";
import type { Grant } from "../../protocol/manifest.ts";
import { grantsOf } from "../../runtime/declare/manifest.ts";
import type { Operator } from "../../worker/operator.ts";
import { loadOperator } from "../project/load-operator.ts";

export interface Declared extends Part {
  grants: readonly Grant[];
}

export async function declaredIn(entry: string): Promise<Declared[]> {
  return declarationsOf((await loadOperator(entry)).operator);
}

export function declarationsOf(operator: Operator): Declared[] {
  return operator.controllers.map((one) => ({ name: one.name, partOf: one.options.partOf, grants: grantsOf(one) }));
}

/** The grants of the `chosen` controllers, or of all. */
export function grantsFor(declared: readonly Declared[], chosen: readonly string[] = []): Grant[] {
  return chosenBy(declared, chosen).flatMap(({ grants }) => grants);
}
