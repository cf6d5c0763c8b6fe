import { ApiError } from "../../src/kube/errors.ts";
import { MISSING_BINDING } from "../../src/placements/model/host.ts";
import type { Placement } from "./placement.ts";

/** A Worker that was set up before placements existed has no such binding, and works without it. */
export type PlacementBinding = { PLACEMENT?: DurableObjectNamespace<Placement> };

export function placementOf(env: PlacementBinding, name: string): DurableObjectStub<Placement> {
  if (!env.PLACEMENT) throw new ApiError({ code: 501, reason: "NotServed", message: MISSING_BINDING });
  return env.PLACEMENT.getByName(name);
}
