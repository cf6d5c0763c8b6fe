import { cut } from "../../protocol/frames.ts";
import type { MetricFamilies } from "../../protocol/reports.ts";

const METRIC_NAME = /^[a-zA-Z_:][a-zA-Z0-9_:]*$/;
const LABEL_NAME = /^(?!__)[a-zA-Z_][a-zA-Z0-9_]*$/;
const SUFFIXES = new Map([
  ["counter", [""]],
  ["gauge", [""]],
  ["histogram", ["_bucket", "_sum", "_count"]],
]);
const CHUNK_LENGTH = 64 * 1024;

/** One cluster's series of one family: for each, its place in the family's `shapes`, and its value. */
interface Block {
  cluster: string | undefined;
  shapes: Uint32Array;
  values: Float64Array;
}

interface Family {
  help: string;
  type: string;
  /** Each distinct suffix and set of labels, as `suffix{labels`, with its place. Most clusters have the same ones. */
  shapes: Map<string, number>;
  blocks: Block[];
}

/**
 * Prometheus text for many clusters. One malformed line fails a whole scrape, so whatever a relay sends that is not
 * well formed is left out. prom-client cannot do this job, as it needs Node.
 *
 * The format wants a family's series together, so nothing can be sent until every cluster has answered. Until then a
 * series is held in 12 bytes, and its line is made only when the reader wants it.
 */
export class Exposition {
  readonly #families = new Map<string, Family>();

  /** Without a cluster, the series are the Worker's own. */
  add(cluster: string | undefined, families: MetricFamilies): void {
    for (const { name, help, type, series } of families) {
      const suffixes = SUFFIXES.get(type);
      const family: Family = this.#families.get(name) ?? { help, type, shapes: new Map(), blocks: [] };
      if (!suffixes || !METRIC_NAME.test(name) || family.type !== type) continue;
      this.#families.set(name, family);
      const valid = series.filter(
        ({ suffix, labels }) => suffixes.includes(suffix) && Object.keys(labels).every((key) => LABEL_NAME.test(key)),
      );
      const shapes = Uint32Array.from(valid, ({ suffix, labels }) => {
        const shape = `${suffix}{${formatLabels(labels)}`;
        if (!family.shapes.has(shape)) family.shapes.set(shape, family.shapes.size);
        return family.shapes.get(shape) ?? 0;
      });
      family.blocks.push({ cluster, shapes, values: Float64Array.from(valid, ({ value }) => value) });
    }
  }

  /** The text, in pieces of about 64 KB. */
  *chunks(): Generator<string> {
    let text = "";
    for (const [name, { help, type, shapes, blocks }] of this.#families) {
      text += `# HELP ${name} ${escaped(help)}\n# TYPE ${name} ${type}\n`;
      const parts = [...shapes.keys()].map((shape) => cut(shape, "{"));
      for (const block of blocks) {
        const own = block.cluster === undefined ? "" : `cluster="${block.cluster}"`;
        for (const [i, place] of block.shapes.entries()) {
          const [suffix, labels] = parts[place] ?? [];
          text += `${name}${suffix}{${own}${own && labels ? "," : ""}${labels}} ${block.values[i]}\n`;
        }
        if (text.length < CHUNK_LENGTH) continue;
        yield text;
        text = "";
      }
    }
    if (text) yield text;
  }
}

export type Reading = [value: number, labels?: Record<string, string>];

export function gauge(name: string, help: string, ...readings: Reading[]): MetricFamilies[number] {
  return { name, help, type: "gauge", series: readings.map(([value, labels = {}]) => ({ suffix: "", labels, value })) };
}

/** A series' own `cluster` label is renamed as Prometheus would, so that no cluster can speak for another. */
function formatLabels({ cluster, ...rest }: Record<string, string>): string {
  return Object.entries(cluster === undefined ? rest : { ...rest, exported_cluster: cluster })
    .map(([key, value]) => `${key}="${escaped(value).replaceAll('"', '\\"')}"`)
    .join(",");
}

function escaped(text: string): string {
  return text.replaceAll("\\", "\\\\").replaceAll("\n", "\\n");
}
