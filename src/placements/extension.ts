// Plugs placements into runs.
import { TerminalError } from "../runtime/declare/result.ts";
import type { Extension } from "../runtime/run/extension.ts";
import { createRunFleet, type Owned } from "./client/run-fleet.ts";
import { type Privileges, placementController } from "./controller/controller.ts";
import type { Claim, PlacementHost } from "./model/host.ts";

function outsideWorker(): never {
  throw new TerminalError("placements live in the Worker: test this controller with startFleet");
}

/** The host that `openHost` gives counts its subrequests with `spend`. */
export function placementsExtension(openHost: (spend?: () => void) => PlacementHost = outsideWorker): Extension {
  return {
    join(run) {
      const { controller, transport, memory } = run;
      const { fleet, dependents } = createRunFleet(run, () => openHost(transport.spend));
      const privileges: Privileges | undefined =
        controller === placementController ? { host: openHost(), confirm: transport.confirm, memory } : undefined;
      return { members: { fleet, ...privileges }, dependents };
    },

    forSuccessor({ placements = [], inherited = [] }: Owned): Owned {
      const names = [...inherited, ...placements];
      return names.length > 0 ? { inherited: names } : {};
    },

    async abandon({ cluster, key, run }, { placements = [] }: Owned) {
      const claim: Claim = { owner: { by: "controller", cluster, key }, run };
      for (const name of placements) await openHost().disown(name, claim);
    },
  };
}
