import * as z from "zod";
import type { ControllerSpec } from "./manifest.ts";
import { ResourceRef, sameResource } from "./query.ts";

/** A finalizer that a controller removes from objects of one kind. */
export const FinalizerUse = z.object({ controller: z.string(), finalizer: z.string(), resource: ResourceRef });
export type FinalizerUse = z.infer<typeof FinalizerUse>;

export function finalizerUses(specs: readonly ControllerSpec[]): FinalizerUse[] {
  return specs.flatMap(({ name: controller, sources: [primary], finalizers, guards = [] }) =>
    primary
      ? [...finalizers, ...guards].map((finalizer) => ({ controller, finalizer, resource: primary.resource }))
      : [],
  );
}

/** The controller's name does not count, since one that is renamed still releases what it added before. */
export function sameUse(a: FinalizerUse, b: FinalizerUse): boolean {
  return a.finalizer === b.finalizer && sameResource(a.resource, b.resource);
}
