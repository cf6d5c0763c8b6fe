// Plugs placements into runs.
import { TerminalError } from "../runtime/declare/result.ts";
import type { Extension } from "../runtime/run/extension.ts";
import { createRunFleet } from "./client/run-fleet.ts";
import { type Privileges, placementController } from "./controller/controller.ts";
import type { PlacementHost } from "./model/host.ts";

function outsideWorker(): never {
  throw new TerminalError("placements live in the Worker: test this controller with startFleet");
}

/** The host that `openHost` gives counts its subrequests with `spend`. */
export function placementsExtension(openHost: (spend?: () => void) => PlacementHost = outsideWorker): Extension {
  return (run) => {
    const { controller, delivery, context, transport, memory } = run;
    const { fleet, dependents } = createRunFleet(run, () => openHost(transport.spend));
    if (controller !== placementController) return { members: { fleet }, dependents };
    const host = openHost().assignment(delivery.key.name, context.cluster.id);
    const privileges: Privileges = { host, confirm: transport.confirm, memory };
    return { members: { fleet, ...privileges }, dependents };
  };
}
