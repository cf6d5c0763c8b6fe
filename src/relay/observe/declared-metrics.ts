import { Counter, Gauge, Histogram, type Registry } from "prom-client";
import { deepEqual } from "../../kube/object.ts";
import type { MetricSpec } from "../../protocol/manifest.ts";
import type { Sample } from "../../protocol/run.ts";
import type { ControllerView } from "./parts.ts";

/** The metrics that controllers declare. */
export interface DeclaredMetrics {
  declare(): void;
  /** Counts the samples of counters and histograms. Those of gauges are kept by their key. */
  record(samples: readonly Sample[]): void;
}

/** Series of one metric. A gauge has some for each object, and a histogram has many lines for each series. */
const MAX_SERIES = { counter: 1000, histogram: 200, gauge: 20_000 };

export function createDeclaredMetrics(registry: Registry, controllers: () => ControllerView[]): DeclaredMetrics {
  const metrics = new Map<string, { spec: MetricSpec; series: Set<string>; metric: Counter | Gauge | Histogram }>();
  const help = "Samples dropped because their metric has too many series.";
  const dropped = new Counter({
    name: "outrigger_dropped_samples_total",
    help,
    labelNames: ["metric"],
    registers: [registry],
  });

  function fits(spec: MetricSpec, series: Set<string>, { labels }: Sample): boolean {
    const id = JSON.stringify(labels);
    if (labels.length === spec.labels.length && (series.has(id) || series.size < MAX_SERIES[spec.type]))
      return Boolean(series.add(id));
    dropped.inc({ metric: spec.name });
    return false;
  }

  function create(spec: MetricSpec): Counter | Gauge | Histogram {
    const common = { name: spec.name, help: spec.help || spec.name, labelNames: spec.labels, registers: [registry] };
    if (spec.type === "counter") return new Counter(common);
    if (spec.type === "histogram") return new Histogram({ ...common, buckets: [...(spec.buckets ?? [])] });
    return new Gauge({
      ...common,
      collect() {
        this.reset();
        const series = new Set<string>();
        for (const controller of controllers()) {
          for (const [, { gauges }] of controller.keys.all()) {
            for (const sample of gauges) {
              if (sample.name === spec.name && fits(spec, series, sample))
                this.labels(...sample.labels).inc(sample.value);
            }
          }
        }
      },
    });
  }

  return {
    declare() {
      const wanted = new Map(
        controllers().flatMap(({ spec }) => spec.metrics.map((metric) => [metric.name, metric] as const)),
      );
      for (const [name, { spec }] of metrics) {
        if (deepEqual(spec, wanted.get(name))) continue;
        metrics.delete(name);
        registry.removeSingleMetric(name);
      }
      for (const [name, spec] of wanted)
        if (!registry.getSingleMetric(name)) metrics.set(name, { spec, series: new Set(), metric: create(spec) });
    },

    record(samples) {
      for (const sample of samples) {
        const { spec, series, metric } = metrics.get(sample.name) ?? {};
        if (!spec || !series || spec.type === "gauge" || !fits(spec, series, sample)) continue;
        if (metric instanceof Histogram) metric.labels(...sample.labels).observe(sample.value);
        else metric?.labels(...sample.labels).inc(Math.max(0, sample.value));
      }
    },
  };
}
