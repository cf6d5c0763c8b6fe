import { join } from "node:path";
import type { Kind } from "../kube/kind.ts";
import type { ObjectKey } from "../kube/object.ts";
import type { RunRecord } from "../protocol/reports.ts";
import { type ApiServer, connect } from "../relay/api-server.ts";
import type { RelayOptions } from "../relay/options.ts";
import { type Relay, startRelay } from "../relay/relay.ts";
import { trigger } from "../relay/reports.ts";
import type { Client } from "../runtime/client-types.ts";
import { startCluster } from "./cluster.ts";
import type { ControlPlane, ControlPlaneOptions } from "./control-plane.ts";
import { createFaults, type Faults } from "./faults.ts";
import type { Manifests } from "./manifests.ts";
import { catchUp, settle } from "./settle.ts";
import { waitFor } from "./wait.ts";
import { type LocalWorker, type LogLine, startWorker, WORKER_NAME } from "./worker.ts";

type RelayChoices = Partial<Omit<RelayOptions, "log" | "hooks">>;

export interface EnvironmentOptions {
  /** The module that exports the operator, or the wrangler.toml that names it. */
  worker: string;
  /** Kinds to generate CRDs from, and files or folders of CRDs. */
  crds?: readonly (Kind | string | object)[];
  /** Each controller's settings, by its name. */
  settings?: Record<string, Record<string, unknown>>;
  /** More variables and secrets for the Worker. */
  vars?: Record<string, unknown>;
  /** The cluster's labels. */
  labels?: Record<string, string>;
  relay?: RelayChoices;
  controlPlane?: ControlPlaneOptions;
  /** Runs once the CRDs are installed and the Worker is up. What it returns is added to the relay's options. */
  beforeRelay?(parts: Pick<Environment, "controlPlane" | "worker" | "apply">): Promise<RelayChoices | undefined>;
}

export interface RunFilter extends Partial<ObjectKey> {
  controller?: string;
}

/** A real control plane, the operator in workerd, and a relay between them. */
export interface Environment {
  /** The controllers' own client, as an administrator and with no cache. */
  readonly client: Client;
  readonly faults: Faults;
  /** Every line that the Worker and the relay have logged. */
  readonly logs: readonly LogLine[];
  readonly controlPlane: ControlPlane;
  readonly worker: LocalWorker;
  /** @internal */
  readonly relay: Relay;
  /** @internal What the relay was started with, for starting another. */
  readonly relayOptions: RelayOptions;
  /** @internal */
  readonly api: ApiServer;

  /** Creates a fresh namespace, and gives its name. */
  namespace(): Promise<string>;
  /** Server-side applies YAML files or objects, status included. */
  apply(manifests: Manifests): Promise<void>;
  installCrds(crds: readonly (Kind | string | object)[]): Promise<void>;
  kubectl(...args: string[]): Promise<string>;

  /** The runs so far, oldest first. */
  runs(filter?: RunFilter): RunRecord[];
  /**
   * Runs a key now, as its timer would, and gives the record of that run. The run sees every change made before this
   * call, unless `faults.delayWatches` is in force.
   */
  reconcile(controller: string, key: ObjectKey): Promise<RunRecord>;
  /** Waits until every change has been seen and no key is waiting or running. Timers do not count. */
  settle(scope?: { namespace?: string }): Promise<void>;
  /** Prometheus text, as the relay serves it. */
  metrics(): Promise<string>;

  /** Drops a key's Durable Object from memory. Its storage and its alarm stay. */
  evict(controller: string, key: ObjectKey): Promise<void>;
  /** What a key's Durable Object stores, as text, or `undefined` if it stores nothing. */
  storage(controller: string, key: ObjectKey): Promise<string | undefined>;
  restartRelay(changes?: RelayChoices): Promise<void>;
  stop(): Promise<void>;
}

export const CLUSTER = "test";

export async function startEnvironment(options: EnvironmentOptions): Promise<Environment> {
  const cleanUps: (() => Promise<unknown>)[] = [];
  async function stop(): Promise<void> {
    for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp().catch(() => {});
  }
  try {
    return await assemble(options, cleanUps, stop);
  } catch (error) {
    await stop();
    throw error;
  }
}

async function assemble(
  options: EnvironmentOptions,
  cleanUps: (() => Promise<unknown>)[],
  stop: () => Promise<void>,
): Promise<Environment> {
  const logs: LogLine[] = [];
  const records: RunRecord[] = [];
  const onLog = (line: LogLine): void => {
    logs.push(line);
    if (process.env.OUTRIGGER_TEST_LOGS) process.stderr.write(`${JSON.stringify(line)}\n`);
  };

  const { reconcileOnce, ...cluster } = await startCluster(options);
  const { controlPlane, apply } = cluster;
  cleanUps.push(cluster.stop);
  const api = await connect(controlPlane);
  cleanUps.push(api.close);

  const vars = { OUTRIGGER_SETTINGS: options.settings, ...options.vars };
  const worker = await startWorker({
    entry: options.worker,
    vars,
    stateDirectory: join(controlPlane.directory, "worker"),
    onLog,
  });
  cleanUps.push(worker.stop);
  const { credential } = await worker.admin<{ credential: string }>("POST", "/v1/clusters", {
    id: CLUSTER,
    labels: options.labels,
  });

  const { faults, hooks } = createFaults();
  let relayOptions: RelayOptions = {
    ...{ workerUrl: worker.url, cluster: CLUSTER, credential: () => credential, kubeconfig: controlPlane.kubeconfig },
    ...options.relay,
    ...(await options.beforeRelay?.({ controlPlane, worker, apply })),
    timing: { stagger: 0, ...options.relay?.timing },
    log: (level, message, fields) => onLog({ level, message, ...fields }),
    hooks: { ...hooks, onRun: (record) => records.push(record) },
  };
  let relay = await startRelay(relayOptions);
  cleanUps.push(() => relay.abandon());

  async function connected(): Promise<void> {
    const lastWords = (): string =>
      logs
        .filter(({ level }) => level !== "info")
        .slice(-3)
        .map(({ message }) => message)
        .join("; ");
    await waitFor(
      () => `the relay to connect: ${lastWords()}`,
      () => relay.state.tunnel.leased() && relay.state.manifest,
    );
    await catchUp(api, relay.state);
  }
  await connected();

  const runs = ({ controller, namespace, name }: RunFilter = {}): RunRecord[] =>
    records.filter(
      (run) =>
        (controller ?? run.controller) === run.controller &&
        (namespace ?? run.namespace) === run.namespace &&
        (name ?? run.name) === run.name,
    );
  const objectName = (controller: string, { namespace = "", name }: ObjectKey) => ({
    name: `${CLUSTER}/${controller}/${namespace}/${name}`,
  });

  return {
    ...cluster,
    ...{ faults, logs, worker, api, runs, stop },
    get relay() {
      return relay;
    },
    get relayOptions() {
      return relayOptions;
    },
    metrics: () => relay.state.metrics.text(),

    async reconcile(controller, { namespace, name }) {
      // A test that makes the cache lag wants a run on that stale cache.
      if (!faults.lagging()) await catchUp(api, relay.state);
      const known = (): boolean => trigger(relay.state, { controller, namespace, name }, "timer");
      let after = 0;
      await waitFor(`${controller} to know of ${name}`, () => {
        after = relay.state.runCount;
        return known();
      });
      const { epoch } = relay.state;
      const isLater = ({ run, outcome }: RunRecord): boolean =>
        run.startsWith(`${epoch}.`) && Number(run.split(".")[1]) > after && outcome !== "lost";
      return waitFor(`${controller} to run ${name}`, () => runs({ controller, namespace, name }).find(isLater));
    },

    settle: ({ namespace } = {}) =>
      settle(api, relay.state, () => runs({ namespace }).filter(({ writeCount }) => writeCount > 0).length, namespace),

    async evict(controller, key) {
      await worker.miniflare
        .unsafeEvictDurableObject(WORKER_NAME, "Reconciler", objectName(controller, key))
        .catch((error: Error) => {
          if (!/not (currently )?running/i.test(error.message)) throw error;
        });
    },

    storage: (controller, key) => worker.inspect(objectName(controller, key).name),

    async restartRelay(changes) {
      await relay.stop();
      relayOptions = { ...relayOptions, ...changes };
      relay = await startRelay(relayOptions);
      await connected();
    },
  };
}
