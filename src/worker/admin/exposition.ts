import type { MetricFamilies } from "../../protocol/reports.ts";

const METRIC_NAME = /^[a-zA-Z_:][a-zA-Z0-9_:]*$/;
const LABEL_NAME = /^(?!__)[a-zA-Z_][a-zA-Z0-9_]*$/;
const SUFFIXES = new Map([
  ["counter", [""]],
  ["gauge", [""]],
  ["histogram", ["_bucket", "_sum", "_count"]],
]);

export interface Exposition {
  add(cluster: string, families: MetricFamilies): void;
  text(): string;
}

/**
 * Prometheus text for many clusters. One malformed line fails a whole scrape, so whatever a relay sends that is not
 * well formed is left out. prom-client cannot do this job, as it needs Node.
 */
export function createExposition(): Exposition {
  const merged = new Map<string, { help: string; type: string; blocks: string[] }>();
  return {
    add(cluster, families) {
      for (const { name, help, type, series } of families) {
        const suffixes = SUFFIXES.get(type);
        const family = merged.get(name) ?? { help, type, blocks: [] };
        if (!suffixes || !METRIC_NAME.test(name) || family.type !== type) continue;
        merged.set(name, family);
        const lines = series
          .filter(
            ({ suffix, labels }) =>
              suffixes.includes(suffix) && Object.keys(labels).every((key) => LABEL_NAME.test(key)),
          )
          .map(({ suffix, labels, value }) => `${name}${suffix}{${formatLabels(cluster, labels)}} ${value}\n`);
        family.blocks.push(lines.join(""));
      }
    },

    text: () =>
      [...merged]
        .map(
          ([name, { help, type, blocks }]) =>
            `# HELP ${name} ${escaped(help)}\n# TYPE ${name} ${type}\n${blocks.join("")}`,
        )
        .join(""),
  };
}

/** A series' own `cluster` label is renamed as Prometheus would, so that no cluster can speak for another. */
function formatLabels(cluster: string, { cluster: theirs, ...rest }: Record<string, string>): string {
  const labels = { cluster, ...rest, ...(theirs !== undefined && { exported_cluster: theirs }) };
  return Object.entries(labels)
    .map(([key, value]) => `${key}="${escaped(value).replaceAll('"', '\\"')}"`)
    .join(",");
}

function escaped(text: string): string {
  return text.replaceAll("\\", "\\\\").replaceAll("\n", "\\n");
}
