import * as z from "zod";
import { parseJson } from "../../kube/json.ts";
import type { Kind } from "../../kube/kind.ts";
import { groupOf } from "../../kube/owner.ts";
import { requirementsOf } from "../../kube/selector.ts";
import { isVirtual } from "../../kube/virtual.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { SecretValues } from "../../protocol/secret-values.ts";
import { groupKindOf } from "../../runtime/apply-set/manifest.ts";
import { tetherOf } from "../../runtime/client/tether.ts";
import { TerminalError } from "../../runtime/declare/result.ts";
import type { Dependents, RunParts } from "../../runtime/run/extension.ts";
import { type CheckedPlacement, checkPlacement, InvalidPlacement } from "../model/check.ts";
import type { Claim, Observation, PlacementHost, ReportedStatus } from "../model/host.ts";
import type { PlacementSpec } from "../model/spec.ts";
import { ADMIN_SOURCE } from "../protocol/names.ts";
import type { FleetClient, Placed, PlacementScope } from "./types.ts";

/** What placements keep in the row of a key. */
export const Owned = z.object({
  /** The placements that the object owns. */
  placements: z.array(z.string()).optional(),
  /** The object has the child that shows whether its deletion orphans them. */
  tethered: z.boolean().optional(),
  /** The placements of an earlier object with this key, until they have been told that it is gone. */
  inherited: z.array(z.string()).optional(),
});
export type Owned = z.infer<typeof Owned>;

/** What is left of an object's row for another object that has taken its name. */
export function forSuccessor({ placements = [], inherited = [] }: Owned = {}): Owned {
  const names = [...inherited, ...placements];
  return names.length > 0 ? { inherited: names } : {};
}

/**
 * An owner may have more placements than one run has calls for. So it removes or disowns them in groups of this size,
 * and the next run goes on with those that are left.
 */
const AT_ONCE = 25;
/** A confirmation from the relay, two calls to the placement and one to Fleet. */
const CALLS_PER_REMOVAL = 4;

export function createRunFleet(
  run: RunParts,
  host: () => PlacementHost,
): { fleet: FleetClient; dependents: Dependents } {
  const { delivery, object, transport } = run;
  const { client, dryRun, log } = run.context;
  const cluster = run.context.cluster.id;
  const kept: { get(): Owned; set(change: Owned): Promise<void> } = run.kept;
  const owned = (): readonly string[] => kept.get().placements ?? [];
  const setOwned = (names: readonly string[]): Promise<void> =>
    kept.set(names.length > 0 ? { placements: [...names] } : { placements: undefined, tethered: undefined });
  const isStored = object && !isVirtual({ group: groupOf(object.apiVersion) });
  const tether = isStored ? tetherOf(client, delivery.key.controller, object) : undefined;
  const claim: Claim = { owner: { by: "controller", cluster, key: delivery.key }, run: delivery.run };

  /** An earlier call's answer is not enough here: a write to a placement passes no relay that could still refuse it. */
  const confirm = async (): Promise<void> => void (await transport.call({ op: "confirm" }));

  /** The owner must be able to find a placement again before that exists. */
  async function remember(name: string): Promise<void> {
    await run.context.addFinalizer();
    const ties = tether && !kept.get().tethered && !object?.metadata.deletionTimestamp;
    if (ties) await tether.tie();
    if (ties || !owned().includes(name)) {
      await kept.set({ placements: [...new Set([...owned(), name])], ...(ties && { tethered: true }) });
    }
  }

  async function remove(name: string): Promise<boolean> {
    if (dryRun) {
      log.info("a dry run would delete a placement", { placement: name });
      return true;
    }
    await confirm();
    const gone = await host().remove(name, claim);
    if (gone && owned().includes(name)) await setOwned(owned().filter((other) => other !== name));
    return gone;
  }

  async function disown(names: readonly string[], storeRest: (rest: string[]) => Promise<void>): Promise<void> {
    for (let done = 0; done < names.length; done += AT_ONCE) {
      if (!dryRun) {
        await confirm();
        await Promise.all(names.slice(done, done + AT_ONCE).map((name) => host().disown(name, claim)));
      }
      await storeRest(names.slice(done + AT_ONCE));
    }
  }

  async function disownAll(): Promise<void> {
    if (owned().length === 0) return;
    log.warn("the placements of this object are left as they are, with no owner", { placements: owned() });
    await disown(owned(), setOwned);
  }

  async function removeAll(): Promise<boolean> {
    const names = owned();
    const gone: boolean[] = [];
    while (gone.length < names.length) {
      if (transport.spent > LIMITS.callsPerRun - CALLS_PER_REMOVAL * AT_ONCE) return false;
      gone.push(...(await Promise.all(names.slice(gone.length, gone.length + AT_ONCE).map(remove))));
    }
    return gone.every(Boolean);
  }

  async function followDeletion(): Promise<boolean> {
    if (owned().length === 0) return true;
    if (!(await tether?.isOrphaning())) return removeAll();
    await disownAll();
    await tether?.remove();
    return true;
  }

  function disownInherited(): Promise<void> | undefined {
    const { inherited } = kept.get();
    return inherited && disown(inherited, (rest) => kept.set({ inherited: rest.length > 0 ? rest : undefined }));
  }

  const fleet: FleetClient = {
    async place(given, { owner, statuses = [] } = {}) {
      learnSecrets(given, run.secrets);
      const scope = run.controller.options.places;
      if (!scope) throw new TerminalError("to use `fleet.place`, declare `places` on the controller");
      if (cluster === ADMIN_SOURCE) {
        throw new TerminalError(
          `a cluster whose id is ${ADMIN_SOURCE} cannot place: relays would take it for a person`,
        );
      }
      if (!object || (owner && owner.metadata.uid !== object.metadata.uid)) {
        throw new TerminalError("a placement's owner must be the object being reconciled, and must exist");
      }
      const placement = withinScope(given, statuses, scope);
      if (dryRun) {
        const rehearsed = await host().rehearse(placement, claim);
        if (rehearsed.changed) log.info("a dry run would change a placement", { placement: placement.name });
        return placedOf(rehearsed, statuses);
      }
      const observation = await host().submit(placement, claim, async () => {
        await remember(placement.name);
        await confirm();
      });
      await remember(placement.name);
      return placedOf(observation, statuses);
    },
    remove,
  };
  return { fleet, dependents: { followDeletion, disownAll, disownInherited } };
}

/** A Secret that a run places passes no relay, so it is learnt here. */
function learnSecrets({ objects, patches }: PlacementSpec, secrets: SecretValues): void {
  // The placement has yet to be checked, and that check words its mistakes better than a TypeError would.
  if (Array.isArray(objects)) secrets.learnAmong(objects);
  if (Array.isArray(patches)) for (const one of patches) if (one?.target?.kind === "Secret") secrets.learn(one.patch);
}

function withinScope(
  given: PlacementSpec & { name: string },
  statuses: readonly Kind[],
  scope: PlacementScope,
): CheckedPlacement {
  const { name, ...spec } = given;
  let placement: CheckedPlacement;
  try {
    placement = checkPlacement(name, spec, statuses.map(groupKindOf));
  } catch (error) {
    throw error instanceof InvalidPlacement ? new TerminalError(`placement ${name}: ${error.message}`) : error;
  }
  const allowed = new Set(scope.kinds.map(groupKindOf));
  const stray = placement.content.objects.map(groupKindOf).find((kind) => !allowed.has(kind));
  if (stray) throw new TerminalError(`placement ${name} holds a ${stray}, which is not among the kinds in \`places\``);
  const { settings } = placement;
  const labels = [...settings.clusters.labels, ...requirementsOf(scope.clusters)];
  return { ...placement, settings: { ...settings, clusters: { ...settings.clusters, labels } } };
}

export function placedOf({ status, statuses }: Observation, asked: readonly Kind[]): Placed {
  return {
    ...status,
    statuses(kind) {
      const wanted = groupKindOf(kind);
      if (!asked.some((other) => groupKindOf(other) === wanted)) {
        throw new TypeError(`to hear the statuses of ${kind.kind}, pass it to \`place\` in \`statuses\``);
      }
      return Object.entries(statuses).flatMap(([cluster, text]) =>
        (parseJson(text) as ReportedStatus[])
          .filter(({ groupKind }) => groupKind === wanted)
          .map(({ namespace, name, status }) => ({ cluster, namespace, name, status: status as never })),
      );
    },
  };
}
