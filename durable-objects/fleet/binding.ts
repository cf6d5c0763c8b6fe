import type { Fleet } from "./fleet.ts";

export type FleetBinding = { FLEET: DurableObjectNamespace<Fleet> };

export function fleetOf(env: FleetBinding): DurableObjectStub<Fleet> {
  return env.FLEET.getByName("fleet");
}
