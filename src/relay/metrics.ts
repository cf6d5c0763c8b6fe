import { Counter, exponentialBuckets, Gauge, Histogram, Registry } from "prom-client";
import type { MetricFamilies, RunRecord } from "../protocol/reports.ts";
import type { Sample } from "../protocol/run.ts";
import { createDeclaredMetrics, type DeclaredMetrics } from "./declared-metrics.ts";
import { isSlowed } from "./loops.ts";
import { isReady } from "./queue.ts";
import type { RelayState, Workload } from "./state.ts";

export interface RelayMetrics extends Pick<DeclaredMetrics, "gaugesAmong"> {
  /** Call when the controllers have changed. */
  declare(): void;
  added(controller: string): void;
  ran(record: RunRecord, waitedMs: number, samples: readonly Sample[]): void;
  text(): Promise<string>;
  families(): Promise<MetricFamilies>;
}

/** controller-runtime's, so that its recording rules carry over. */
const RECONCILE_BUCKETS = [
  0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5, 0.6, 0.7, 0.8, 0.9, 1, 1.25, 1.5, 1.75, 2,
  2.5, 3, 3.5, 4, 4.5, 5, 6, 7, 8, 9, 10, 15, 20, 25, 30, 40, 50, 60,
];
const QUEUE_BUCKETS = exponentialBuckets(1e-8, 10, 12).map((bound) => Number(bound.toPrecision(1)));
const RESULTS = ["success", "error", "requeue", "requeue_after"];

/** The built-in metrics, under controller-runtime's names where it has one. */
export function createMetrics(relay: () => RelayState): RelayMetrics {
  const registry = new Registry();
  const registers = [registry];
  const workloads = (): Workload[] => [...relay().workloads.values()];
  const labelNames = (name: string): string[] =>
    name.startsWith("workqueue") ? ["name", "controller"] : ["controller"];
  const counter = (name: string, help: string, ...more: string[]) =>
    new Counter({ name, help, labelNames: [...labelNames(name), ...more], registers });
  const histogram = (name: string, help: string, buckets: number[]) =>
    new Histogram({ name, help, buckets, labelNames: labelNames(name), registers });
  const gauge = (name: string, help: string, value: (workload: Workload) => number): Gauge =>
    new Gauge({
      ...{ name, help, labelNames: labelNames(name), registers },
      collect() {
        this.reset();
        for (const workload of workloads())
          this.labels(...labelNames(name).map(() => workload.spec.name)).set(value(workload));
      },
    });
  const single = (name: string, help: string, value: () => number): Gauge =>
    new Gauge({
      ...{ name, help, registers },
      collect() {
        this.set(value());
      },
    });
  const ages = (workload: Workload): number[] =>
    [...relay().runs.values()]
      .filter(({ key }) => key.workload === workload)
      .map(({ startedAt }) => (Date.now() - startedAt) / 1000);
  const keysWhere = (test: (key: Parameters<typeof isSlowed>[0]) => unknown) => (workload: Workload) =>
    [...workload.keys.values()].filter(test).length;

  const total = counter("controller_runtime_reconcile_total", "Reconciles, by result.", "result");
  const errors = counter("controller_runtime_reconcile_errors_total", "Reconciles that failed.");
  const terminal = counter(
    "controller_runtime_terminal_reconcile_errors_total",
    "Reconciles that failed and will not be retried.",
  );
  const timeouts = counter("controller_runtime_reconcile_timeouts_total", "Reconciles that timed out.");
  const lost = counter(
    "outrigger_lost_runs_total",
    "Runs that the link or a Durable Object failed under, and that were delivered again.",
  );
  const time = histogram(
    "controller_runtime_reconcile_time_seconds",
    "Time from delivery to acknowledgement.",
    RECONCILE_BUCKETS,
  );
  const adds = counter("workqueue_adds_total", "Keys that became dirty.");
  const retries = counter("workqueue_retries_total", "Runs that ended in a backoff or a timer.");
  const waited = histogram("workqueue_queue_duration_seconds", "Time that a key waited before its run.", QUEUE_BUCKETS);
  const worked = histogram("workqueue_work_duration_seconds", "Time that a run took.", QUEUE_BUCKETS);
  gauge("controller_runtime_max_concurrent_reconciles", "The most runs at a time.", ({ spec }) => spec.concurrency);
  gauge("controller_runtime_active_workers", "Runs in progress.", ({ running }) => running);
  gauge(
    "workqueue_depth",
    "Keys waiting to run.",
    keysWhere(({ dirt, run }) => dirt && !run),
  );
  gauge("workqueue_unfinished_work_seconds", "The summed age of the runs in progress.", (w) =>
    ages(w).reduce((a, b) => a + b, 0),
  );
  gauge("workqueue_longest_running_processor_seconds", "The age of the oldest run in progress.", (w) =>
    Math.max(0, ...ages(w)),
  );
  gauge("outrigger_controller_ready", "Whether the controller's kinds have synced.", (w) =>
    Number(isReady(w) && w.sources[0]?.informers[0]?.state !== "unserved"),
  );
  gauge(
    "outrigger_failing_keys",
    "Keys whose last run failed.",
    keysWhere(({ failure }) => failure),
  );
  gauge(
    "outrigger_slowed_keys",
    "Keys that are being slowed because they loop.",
    keysWhere((key) => isSlowed(key, Date.now())),
  );
  single("outrigger_relay_active", "Whether this relay is connected and the active one.", () =>
    Number(relay().tunnel.leased()),
  );
  single("outrigger_cached_objects", "Objects in the relay's cache.", () =>
    [...relay().informers.values()].reduce((n, i) => n + i.entries.size, 0),
  );
  single("process_resident_memory_bytes", "The relay's resident memory.", () => process.memoryUsage.rss());
  const declared = createDeclaredMetrics(registry, workloads);

  return {
    gaugesAmong: declared.gaugesAmong,

    declare() {
      declared.declare();
      // A counter that first appears at 1 shows no increase.
      for (const { spec } of workloads()) {
        for (const result of RESULTS) total.labels(spec.name, result).inc(0);
        for (const metric of [errors, terminal, timeouts, lost]) metric.labels(spec.name).inc(0);
        for (const metric of [adds, retries]) metric.labels(spec.name, spec.name).inc(0);
      }
    },

    added: (controller) => adds.inc({ name: controller, controller }),

    ran({ controller, outcome, error, requeueAfterMs, durationMs }, waitedMs, samples) {
      declared.record(samples);
      if (outcome === "lost") return lost.inc({ controller });
      const failed = outcome === "error" || outcome === "terminal";
      const result = failed
        ? "error"
        : outcome !== "success"
          ? "requeue"
          : requeueAfterMs === undefined
            ? "success"
            : "requeue_after";
      const queue = { name: controller, controller };
      total.inc({ controller, result });
      if (failed) errors.inc({ controller });
      if (outcome === "terminal") terminal.inc({ controller });
      if (error?.startsWith("timed out after")) timeouts.inc({ controller });
      if (requeueAfterMs !== undefined) retries.inc(queue);
      time.observe({ controller }, durationMs / 1000);
      worked.observe(queue, durationMs / 1000);
      waited.observe(queue, waitedMs / 1000);
    },

    text: () => registry.metrics(),

    families: async () =>
      (await registry.getMetricsAsJSON()).map(({ name, help, type, values }) => ({
        name,
        help,
        type: String(type),
        series: values.map((series) => ({
          suffix: (series as { metricName?: string }).metricName?.slice(name.length) ?? "",
          labels: Object.fromEntries(Object.entries(series.labels).map(([label, value]) => [label, String(value)])),
          value: series.value,
        })),
      })),
  };
}
