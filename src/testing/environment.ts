import { join } from "node:path";
import { reconcilerName } from "../../durable-objects/reconciler/name.ts";
import { type ApiServer, connect } from "../apiserver/api-server.ts";
import type { ObjectKey } from "../kube/object.ts";
import type { RunRecord } from "../protocol/reports.ts";
import type { WorkerTiming } from "../protocol/timing.ts";
import type { RelayOptions } from "../relay/options.ts";
import { type Relay, startRelay } from "../relay/relay.ts";
import { type Cluster, type ClusterOptions, startCluster } from "./cluster.ts";
import { startEdge } from "./edge.ts";
import { createFaults, type Faults } from "./faults.ts";
import { catchUp, settle } from "./settle.ts";
import { type Teardown, withTeardown } from "./teardown.ts";
import { waitFor } from "./wait.ts";
import { registerWebhooks } from "./webhooks.ts";
import { type LocalWorker, type LogLine, PATIENT, startWorker, WORKER_NAME } from "./worker.ts";

type RelayChoices = Partial<Omit<RelayOptions, "log" | "hooks">>;

export interface EnvironmentOptions extends ClusterOptions {
  /** The module that exports the operator, or the wrangler.toml that names it. */
  worker: string;
  /** Each controller's settings, by its name. */
  settings?: Record<string, Record<string, unknown>>;
  /** More variables and secrets for the Worker. */
  vars?: Record<string, unknown>;
  /** The cluster's labels. */
  labels?: Record<string, string>;
  /** Whether to register the operator's webhooks in the cluster. Default: true. */
  webhooks?: boolean;
  relay?: RelayChoices;
  /** @internal Replaces some of the Worker's delays, and the relay's copy of those that the two share. */
  timing?: Partial<WorkerTiming>;
  /** Runs once the CRDs are installed and the Worker is up. What it returns is added to the relay's options. */
  beforeRelay?(parts: Pick<Environment, "controlPlane" | "worker" | "apply">): Promise<RelayChoices | undefined>;
  /** @internal Enrols with a Worker that is running already, as one cluster of a fleet. */
  joins?: { id: string; worker: LocalWorker; logs: LogLine[] };
}

export interface RunFilter extends Partial<ObjectKey> {
  controller?: string;
}

/** A real control plane, the operator in workerd, and a relay between them. */
export interface Environment extends Omit<Cluster, "reconcileOnce"> {
  readonly faults: Faults;
  /** Every line that the Worker and the relay have logged. */
  readonly logs: readonly LogLine[];
  readonly worker: LocalWorker;
  /** @internal */
  readonly relay: Relay;
  /** @internal What the relay was started with, for starting another. */
  readonly relayOptions: RelayOptions;
  /** @internal */
  readonly api: ApiServer;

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
}

export const CLUSTER = "test";

export function startEnvironment(options: EnvironmentOptions): Promise<Environment> {
  return withTeardown((teardown) => assemble(options, teardown));
}

/** @internal The Worker of an environment or a fleet. */
export function startOperator(
  {
    worker,
    settings,
    vars,
    timing,
    port,
  }: Pick<EnvironmentOptions, "worker" | "settings" | "vars" | "timing"> & { port?: number | undefined },
  stateDirectory: string,
  logs: LogLine[],
): Promise<LocalWorker> {
  return startWorker({
    mapStacks: true,
    entry: worker,
    port,
    vars: { OUTRIGGER_SETTINGS: settings, ...vars },
    timing: { ...PATIENT, ...timing },
    stateDirectory,
    onLog: (line) => keep(logs, line),
  });
}

function keep(logs: LogLine[], line: LogLine): void {
  logs.push(line);
  if (process.env.OUTRIGGER_TEST_LOGS) process.stderr.write(`${JSON.stringify(line)}\n`);
}

async function assemble(options: EnvironmentOptions, { defer, stop }: Teardown): Promise<Environment> {
  const { id = CLUSTER, logs = [] } = options.joins ?? {};
  const records: RunRecord[] = [];

  const { reconcileOnce, ...cluster } = await startCluster(options);
  const { controlPlane, apply } = cluster;
  defer(cluster.stop);
  const api = await connect(controlPlane);
  defer(api.close);

  const worker = options.joins?.worker ?? (await startOperator(options, join(controlPlane.directory, "worker"), logs));
  if (!options.joins) defer(worker.stop);
  const { credential } = await worker.admin<{ credential: string }>("POST", "/v1/clusters", {
    id,
    labels: options.labels,
  });

  if (options.webhooks !== false && (await worker.hasWebhooks())) {
    const edge = await startEdge(controlPlane, worker.url);
    defer(edge.stop);
    await registerWebhooks(cluster, worker, edge, id);
  }

  const { faults, hooks } = createFaults();
  let relayOptions: RelayOptions = {
    workerUrl: worker.url,
    cluster: id,
    credential: () => credential,
    kubeconfig: controlPlane.kubeconfig,
    ...options.relay,
    ...(await options.beforeRelay?.({ controlPlane, worker, apply })),
    timing: { stagger: 0, ...options.timing, ...options.relay?.timing },
    log: (level, message, fields) => keep(logs, { level, message, ...fields }),
    hooks: { ...hooks, onRun: (record) => records.push(record) },
  };
  let relay = await startRelay(relayOptions);
  defer(() => relay.abandon());

  async function connected(): Promise<void> {
    const lastWords = (): string =>
      logs
        .filter(({ level }) => level !== "info")
        .slice(-3)
        .map(({ message }) => message)
        .join("; ");
    await waitFor(
      () => `the relay to connect: ${lastWords()}`,
      () => relay.isActive(),
    );
    await catchUp(api, relay);
  }
  await connected();

  const runs = ({ controller, namespace, name }: RunFilter = {}): RunRecord[] =>
    records.filter(
      (run) =>
        (controller ?? run.controller) === run.controller &&
        (namespace ?? run.namespace) === run.namespace &&
        (name ?? run.name) === run.name,
    );

  return {
    ...cluster,
    faults,
    logs,
    worker,
    api,
    runs,
    stop,
    get relay() {
      return relay;
    },
    get relayOptions() {
      return relayOptions;
    },
    metrics: () => relay.metrics(),

    async reconcile(controller, { namespace, name }) {
      // A test that makes the cache lag wants a run on that stale cache.
      if (!faults.lagging()) await catchUp(api, relay);
      const before = await waitFor(`${controller} to know of ${name}`, () => {
        const { lastRun } = relay;
        return relay.trigger({ controller, namespace, name }, "timer") && lastRun;
      });
      const isLater = ({ run, outcome }: RunRecord): boolean =>
        run.startsWith(`${before.epoch}.`) && Number(run.split(".")[1]) > before.count && outcome !== "lost";
      return waitFor(`${controller} to run ${name}`, () => runs({ controller, namespace, name }).find(isLater));
    },

    settle: ({ namespace } = {}) =>
      settle(api, relay, () => runs({ namespace }).filter(({ writeCount }) => writeCount > 0).length, namespace),

    async evict(controller, key) {
      await worker.miniflare
        .unsafeEvictDurableObject(WORKER_NAME, "Reconciler", { name: reconcilerName(id, { ...key, controller }) })
        .catch((error: Error) => {
          if (!/not (currently )?running/i.test(error.message)) throw error;
        });
    },

    storage: (controller, key) => worker.inspect(reconcilerName(id, { ...key, controller })),

    async restartRelay(changes) {
      await relay.stop();
      relayOptions = { ...relayOptions, ...changes };
      relay = await startRelay(relayOptions);
      await connected();
    },
  };
}
