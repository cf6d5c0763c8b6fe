import { tmpdir } from "node:os";
import type { PlacementSpec } from "../placements/model/spec.ts";
import type { PlacementStatus } from "../placements/model/status.ts";
import { ADMIN_SOURCE } from "../placements/protocol/names.ts";
import { type Environment, type EnvironmentOptions, startEnvironment, startOperator } from "./environment.ts";
import { createSandbox } from "./processes.ts";
import { withTeardown } from "./teardown.ts";
import { waitFor } from "./wait.ts";
import type { LocalWorker, LogLine } from "./worker.ts";

type PerCluster = Pick<EnvironmentOptions, "labels" | "crds" | "relay" | "controlPlane" | "workloads" | "beforeRelay">;

export interface FleetOptions<Id extends string>
  extends Pick<EnvironmentOptions, "worker" | "settings" | "vars" | "crds" | "relay" | "controlPlane" | "workloads"> {
  /** Each cluster by its id, with what sets it apart. Relays accept placements from `admin` unless told otherwise. */
  clusters: Record<Id, PerCluster>;
  /** @internal */
  timing?: EnvironmentOptions["timing"];
  /** @internal */
  port?: number | undefined;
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
export function startFleet<Id extends string>(options: FleetOptions<Id>): Promise<TestFleet<Id>> {
  return withTeardown(async ({ defer, stop }) => {
    const { clusters: wanted, ...common } = options;
    const sandbox = createSandbox(tmpdir());
    defer(sandbox.close);
    const logs: LogLine[] = [];
    const worker = await startOperator(options, sandbox.directory, logs);
    defer(worker.stop);
    const starting = Object.entries<PerCluster>(wanted).map(async ([id, own]) => {
      const relay = { acceptPlacementsFrom: [ADMIN_SOURCE], ...common.relay, ...own.relay };
      return [id, await startEnvironment({ ...common, ...own, relay, joins: { id, worker, logs } })] as const;
    });
    // If one fails, the others must finish starting before they can be stopped.
    defer(() => Promise.allSettled(starting.map((one) => one.then(([, cluster]) => cluster.stop()))));
    const clusters = Object.fromEntries(await Promise.all(starting)) as Record<Id, Environment>;
    return { clusters, worker, stop, disconnect: (id) => clusters[id].relay.stop(), ...placementMethods(worker) };
  });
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
