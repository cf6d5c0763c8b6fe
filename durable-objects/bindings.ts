import type { ClusterRecord } from "../src/protocol/cluster.ts";
import type { TimingBinding } from "../src/protocol/timing.ts";
import type { FleetBinding } from "./fleet/binding.ts";
import type { HubBinding } from "./hub/binding.ts";
import type { PlacementBinding } from "./placement/binding.ts";
import type { Reconciler } from "./reconciler/reconciler.ts";

export { fleetOf } from "./fleet/binding.ts";
export { hubOf } from "./hub/binding.ts";
export { parseReconcilerName, reconcilerName } from "./reconciler/name.ts";

/**
 * What wrangler.toml and the Worker's secrets provide. Only the Worker sees all of it: each Durable Object declares
 * the bindings that it uses, so its type shows which objects it can call.
 */
export type Bindings = HubBinding &
  FleetBinding &
  PlacementBinding &
  TimingBinding & {
    RECONCILER: DurableObjectNamespace<Reconciler>;
    CF_VERSION_METADATA?: { id: string };
    OUTRIGGER_SECRET: string;
    OUTRIGGER_ADMIN_TOKEN: string;
    OUTRIGGER_READ_TOKEN?: string;
    OUTRIGGER_SETTINGS?: unknown;
  };

type Placed = Pick<ClusterRecord, "id" | "locationHint">;

export function reconcilerOf(env: Bindings, { locationHint }: Placed, name: string): DurableObjectStub<Reconciler> {
  return env.RECONCILER.getByName(name, { locationHint });
}
