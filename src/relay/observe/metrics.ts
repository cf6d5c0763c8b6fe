import { Counter, exponentialBuckets, Gauge, Histogram, Registry } from "prom-client";
import type { MetricFamilies } from "../../protocol/reports.ts";
import type { ReviewCount } from "../../protocol/tunnel.ts";
import type { EndedRun } from "../run/dispatcher.ts";
import { createDeclaredMetrics } from "./declared-metrics.ts";
import type { ControllerView, RelayParts } from "./parts.ts";
import { keyCounts, waitingKeys } from "./reports.ts";

export interface RelayMetrics {
  /** Call when the controllers have changed. */
  declare(): void;
  added(controller: string): void;
  ran(run: EndedRun): void;
  /** The Worker has answered webhooks of this cluster. */
  served(reviews: ReviewCount): void;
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
export function createRelayMetrics({ cache, clock, controllers, fence, link }: RelayParts): RelayMetrics {
  const registry = new Registry();
  const registers = [registry];
  const labelNames = (name: string): string[] =>
    name.startsWith("workqueue") ? ["name", "controller"] : ["controller"];
  const counter = (name: string, help: string, ...more: string[]) =>
    new Counter({ name, help, labelNames: [...labelNames(name), ...more], registers });
  const histogram = (name: string, help: string, buckets: number[]) =>
    new Histogram({ name, help, buckets, labelNames: labelNames(name), registers });
  const gauge = (name: string, help: string, value: (controller: ControllerView) => number): Gauge =>
    new Gauge({
      name,
      help,
      labelNames: labelNames(name),
      registers,
      collect() {
        this.reset();
        for (const controller of controllers.all()) {
          this.labels(...labelNames(name).map(() => controller.spec.name)).set(value(controller));
        }
      },
    });
  const single = (name: string, help: string, value: () => number): Gauge =>
    new Gauge({
      name,
      help,
      registers,
      collect() {
        this.set(value());
      },
    });
  const ages = (controller: ControllerView): number[] =>
    fence.runs().flatMap((run) => (run.controller === controller ? (clock.now() - run.startedAt) / 1000 : []));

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
  const adds = counter("workqueue_adds_total", "Keys that were added to the queue.");
  const retries = counter("workqueue_retries_total", "Runs that ended in a backoff or a timer.");
  const waited = histogram("workqueue_queue_duration_seconds", "Time that a key waited before its run.", QUEUE_BUCKETS);
  const worked = histogram("workqueue_work_duration_seconds", "Time that a run took.", QUEUE_BUCKETS);
  gauge("controller_runtime_max_concurrent_reconciles", "The most runs at a time.", ({ spec }) => spec.concurrency);
  gauge("controller_runtime_active_workers", "Runs in progress.", ({ queue }) => queue.running);
  gauge("workqueue_depth", "Keys waiting to run.", (controller) => keyCounts(controller).queued);
  gauge("workqueue_unfinished_work_seconds", "The summed age of the runs in progress.", (controller) =>
    ages(controller).reduce((a, b) => a + b, 0),
  );
  gauge("workqueue_longest_running_processor_seconds", "The age of the oldest run in progress.", (controller) =>
    Math.max(0, ...ages(controller)),
  );
  gauge("outrigger_controller_ready", "Whether the controller's kinds have synced.", ({ synced, ready, problems }) =>
    // A controller for an optional kind that is not installed has nothing to wait for.
    Number(synced || (ready && problems.length === 0)),
  );
  gauge("outrigger_failing_keys", "Keys whose last run failed.", (controller) => keyCounts(controller).failing.length);
  gauge(
    "outrigger_slowed_keys",
    "Keys that are being slowed because they loop.",
    (controller) => keyCounts(controller).slowed.length,
  );
  gauge(
    "outrigger_waiting_objects",
    "Objects whose Ready or Available condition is false, and whose runs do not fail.",
    (controller) => waitingKeys(controller).length,
  );
  const webhookRequests = new Counter({
    name: "controller_runtime_webhook_requests_total",
    help: "Webhook requests, by the HTTP status of the answer.",
    labelNames: ["webhook", "code"],
    registers,
  });
  const webhookTime = new Histogram({
    name: "controller_runtime_webhook_latency_seconds",
    help: "Time that the Worker took to answer a webhook.",
    labelNames: ["webhook"],
    registers,
  });
  single("outrigger_relay_active", "Whether this relay is connected and the active one.", () => Number(link.leased()));
  single("outrigger_cached_objects", "Objects in the relay's cache.", () =>
    cache.watches().reduce((sum, { size }) => sum + size, 0),
  );
  single("process_resident_memory_bytes", "The relay's resident memory.", () => process.memoryUsage.rss());
  const declared = createDeclaredMetrics(registry, () => controllers.all());

  return {
    declare() {
      declared.declare();
      // A counter that first appears at 1 shows no increase.
      for (const { spec } of controllers.all()) {
        for (const result of RESULTS) total.labels(spec.name, result).inc(0);
        for (const metric of [errors, terminal, timeouts, lost]) metric.labels(spec.name).inc(0);
        for (const metric of [adds, retries]) metric.labels(spec.name, spec.name).inc(0);
      }
    },

    added: (controller) => adds.inc({ name: controller, controller }),

    ran({ record: { controller, outcome, requeueAfterMs, durationMs }, ack, waitedMs }) {
      declared.record(ack.samples ?? []);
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
      if (ack.timedOut) timeouts.inc({ controller });
      if (requeueAfterMs !== undefined) retries.inc(queue);
      time.observe({ controller }, durationMs / 1000);
      worked.observe(queue, durationMs / 1000);
      waited.observe(queue, waitedMs / 1000);
    },

    served({ webhook, code, durationMs, count }) {
      for (const known of [200, 500]) webhookRequests.inc({ webhook, code: known }, 0);
      webhookRequests.inc({ webhook, code }, count);
      for (let i = 0; i < count; i++) webhookTime.observe({ webhook }, durationMs / 1000);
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
