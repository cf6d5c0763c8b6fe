import { tmpdir } from "node:os";
import type { PlacementSpec } from "../placements/model/spec.ts";
import type { PlacementStatus } from "../placements/model/status.ts";
import { ADMIN_SOURCE } from "../placements/protocol/names.ts";
import { type Environment, type EnvironmentOptions, startEnvironment, startOperator } from "./environment.ts";
import { createSandbox } from "./processes.ts";
import { waitFor } from "./wait.ts";
import type { LocalWorker, LogLine } from "./worker.ts";

type PerCluster = Pick<EnvironmentOptions, "labels" | "crds" | "relay" | "controlPlane" | "beforeRelay">;

export interface FleetOptions<Id extends string>
  extends Pick<EnvironmentOptions, "worker" | "settings" | "vars" | "crds" | "relay" | "controlPlane"> {
  /** Each cluster by its id, with what sets it apart. Relays accept placements from `admin` unless told otherwise. */
  clusters: Record<Id, PerCluster>;
  /** @internal */
  timing?: EnvironmentOptions["timing"];
}

/** One Worker, and for each cluster a real control plane and a relay. */
export interface TestFleet<Id extends string = string> {
  readonly clusters: Readonly<Record<Id, Environment>>;
  readonly worker: LocalWorker;
  /** Applies a placement, as `outrigger placement apply` would, and gives its status at that moment. */
  place(name: string, spec: PlacementSpec): Promise<PlacementStatus>;
  /** Gives `undefined` if there is no such placement. */
  placement(name: string): Promise<PlacementStatus | undefined>;
  /** Waits until a placement's rollout is in this phase, and gives its status. */
  reaches(name: string, phase: PlacementStatus["phase"]): Promise<PlacementStatus>;
  /** Stops a cluster's relay. `restartRelay` on that cluster brings it back. */
  disconnect(id: Id): Promise<void>;
  stop(): Promise<void>;
}

/**
 * Starts several clusters on one Worker.
 *
 * @example
 * const fleet = await startFleet({ worker: "wrangler.toml", clusters: { hub: { labels: { role: "hub" } }, "prod-1": {} } });
 */
export async function startFleet<Id extends string>(options: FleetOptions<Id>): Promise<TestFleet<Id>> {
  const { clusters: wanted, ...common } = options;
  const sandbox = createSandbox(tmpdir());
  const logs: LogLine[] = [];
  const started: Environment[] = [];
  let running: LocalWorker | undefined;
  async function stop(): Promise<void> {
    await Promise.all(started.splice(0).map((cluster) => cluster.stop()));
    await running?.stop().catch(() => {});
    await sandbox.close();
  }

  try {
    const worker = await startOperator(options, sandbox.directory, logs);
    running = worker;
    const starting = Object.entries<PerCluster>(wanted).map(async ([id, own]) => {
      const relay = { acceptPlacementsFrom: [ADMIN_SOURCE], ...common.relay, ...own.relay };
      const cluster = await startEnvironment({ ...common, ...own, relay, joins: { id, worker, logs } });
      started.push(cluster);
      return [id, cluster];
    });
    // If one fails, the others must finish starting before they can be stopped.
    await Promise.allSettled(starting);
    const clusters: Record<Id, Environment> = Object.fromEntries(await Promise.all(starting));
    return { clusters, worker, stop, disconnect: (id) => clusters[id].relay.stop(), ...placementMethods(worker) };
  } catch (error) {
    await stop();
    throw error;
  }
}

/** @internal */
export function placementMethods(worker: LocalWorker): Pick<TestFleet, "place" | "placement" | "reaches"> {
  async function placement(name: string): Promise<PlacementStatus | undefined> {
    const headers = { authorization: `Bearer ${worker.adminToken}` };
    const response = await fetch(`${worker.url}/v1/placements/${name}`, { headers });
    const text = await response.text();
    if (!response.ok && response.status !== 404)
      throw new Error(`placement ${name} answered ${response.status}: ${text}`);
    return response.ok ? JSON.parse(text) : undefined;
  }
  return {
    placement,
    async place(name, spec) {
      const document = { apiVersion: "outrigger.dev/v1", kind: "Placement", metadata: { name }, spec };
      return (await worker.admin<{ status: PlacementStatus }>("PUT", `/v1/placements/${name}`, document)).status;
    },
    reaches(name, phase) {
      let last: PlacementStatus | undefined;
      return waitFor(
        () => `placement ${name} to be ${phase}; it is ${JSON.stringify(last)}`,
        async () => {
          last = await placement(name);
          return last?.phase === phase ? last : undefined;
        },
      );
    },
  };
}
