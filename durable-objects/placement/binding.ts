import type { Placement } from "./placement.ts";

export type PlacementBinding = { PLACEMENT: DurableObjectNamespace<Placement> };

export function placementOf(env: PlacementBinding, name: string): DurableObjectStub<Placement> {
  return env.PLACEMENT.getByName(name);
}
