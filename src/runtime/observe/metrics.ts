import { own } from "../../kube/object.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Sample } from "../../protocol/run.ts";

interface MetricOptions<Label extends string> {
  /** The name that Prometheus sees. */
  name: string;
  help: string;
  labels?: readonly Label[];
}

export interface MetricDeclaration<
  Type extends string = "counter" | "gauge" | "histogram",
  Label extends string = string,
> extends MetricOptions<Label> {
  type: Type;
  buckets?: readonly number[];
}

export type MetricDeclarations = Readonly<Record<string, MetricDeclaration>>;

/** Declares a count that only rises. It is counted whether or not the run succeeds. */
export function counter<Label extends string = never>(
  options: MetricOptions<Label>,
): MetricDeclaration<"counter", NoInfer<Label>> {
  return { ...options, type: "counter" };
}

/**
 * Declares a value that belongs to the reconciled object. A successful run replaces all of the object's gauges with
 * those it set, and they vanish with the object. Objects that set the same series add up.
 */
export function gauge<Label extends string = never>(
  options: MetricOptions<Label>,
): MetricDeclaration<"gauge", NoInfer<Label>> {
  return { ...options, type: "gauge" };
}

/** Declares a distribution. */
export function histogram<Label extends string = never>(
  options: MetricOptions<Label> & { buckets: readonly number[] },
): MetricDeclaration<"histogram", NoInfer<Label>> {
  return { ...options, type: "histogram" };
}

type Labels<Label extends string> = [Label] extends [never] ? [] : [labels: Readonly<Record<Label, string>>];

/** `metrics.created.add(1, { reason })`, `metrics.phase.set(1, { phase })`, `metrics.wait.observe(seconds)`. */
export type Metrics<M extends MetricDeclarations> = {
  readonly [Name in keyof M]: M[Name] extends MetricDeclaration<"counter", infer Label>
    ? { add(amount: number, ...labels: Labels<Label>): void }
    : M[Name] extends MetricDeclaration<"gauge", infer Label>
      ? { set(value: number, ...labels: Labels<Label>): void }
      : M[Name] extends MetricDeclaration<"histogram", infer Label>
        ? { observe(value: number, ...labels: Labels<Label>): void }
        : unknown;
};

/** The handles of one run, which append to `samples`. */
export function createMetrics(
  declarations: MetricDeclarations,
  samples: Sample[],
  redact: (text: string) => string,
): Metrics<MetricDeclarations> {
  const handles = Object.entries(declarations).map(([handle, { name, type, labels: names = [] }]) => {
    const record = (value: number, given?: Record<string, string>): void => {
      if (!Number.isFinite(value) || (type === "counter" && value < 0)) return;
      const labels = names.map((label) => redact(String(own(given, label) ?? "")).slice(0, LIMITS.labelValueLength));
      const earlier =
        type !== "histogram" && samples.find((s) => s.name === name && s.labels.every((l, i) => l === labels[i]));
      if (earlier) earlier.value = type === "counter" ? earlier.value + value : value;
      else if (samples.length < LIMITS.samplesPerRun) samples.push({ name, labels, value });
    };
    return [handle, { add: record, set: record, observe: record }];
  });
  return Object.fromEntries(handles);
}
