import { chosenBy, type Part } from "../../protocol/groups.ts";
import type { Grant } from "../../protocol/manifest.ts";
import { grantsOf } from "../../runtime/declare/manifest.ts";
import type { Operator } from "../../worker/operator.ts";
import { type AdminClient, v1 } from "../admin/client.ts";

export interface Declared extends Part {
  grants: readonly Grant[];
}

/** What the deployed Worker declares, for a relay that is installed without the operator's source. */
export async function declaredByWorker(admin: AdminClient): Promise<Declared[]> {
  const { controllers } = await admin.call(v1.controllers.$get, { query: {} });
  if (!admin.awaitsDeploy()) return controllers;
  throw new Error(
    "the Worker is older than this relay, and may need fewer permissions: name your source with --operator",
  );
}

export function declarationsOf(operator: Operator): Declared[] {
  return operator.controllers.map((one) => ({ name: one.name, partOf: one.options.partOf, grants: grantsOf(one) }));
}

/** The grants of the `chosen` controllers, or of all. */
export function grantsFor(declared: readonly Declared[], chosen: readonly string[] = []): Grant[] {
  return chosenBy(declared, chosen).flatMap(({ grants }) => grants);
}
