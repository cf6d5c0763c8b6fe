// Puts results in docs/performance.md and bench/README.md. Usage: node bench/render.ts <results.json>...
// A figure in a later file replaces the same figure in an earlier one.
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { chart } from "./chart.ts";
import { inOrder, markdownTable, type Results, rowCells } from "./results.ts";

/** The figures that help somebody to decide. The others are for those who work on Outrigger. */
const IN_MANUAL = ["throughput", "latency", "sync", "memory", "crowd", "add-on", "cost", "idle"];

export async function writeDocs(runs: readonly Results[], root = join(import.meta.dirname, "..")): Promise<void> {
  const figures = inOrder(Object.assign({}, ...runs.map((run) => run.figures)));
  const series = Object.values(figures).flatMap((outcome) => outcome.series ?? []);
  const tablesOf = (name: string): string[] =>
    figures[name]?.tables?.map(({ title, cells }) => `${title}:\n\n${markdownTable(cells)}`) ?? [];
  function resultsOf(inManual: boolean): string[] {
    const chosen = Object.entries(figures).filter(([name]) => IN_MANUAL.includes(name) === inManual);
    const cells = rowCells({ figures: Object.fromEntries(chosen) });
    const sources = runs.filter((run) => chosen.some(([name, outcome]) => run.figures[name] === outcome));
    return [
      markdownTable(cells.map(([figure = "", , measured = ""]) => [figure, measured])),
      ...sources.map(provenance),
    ];
  }

  const image = series.length > 0 ? ["![Outrigger beside its peers](images/performance.svg)"] : [];
  await fill(join(root, "docs/performance.md"), { results: [...image, ...resultsOf(true)] });
  await fill(join(root, "bench/README.md"), {
    results: resultsOf(false),
    cpu: [...tablesOf("throughput"), ...tablesOf("plain")],
    cost: tablesOf("cost"),
  });
  if (series.length === 0) return;
  await mkdir(join(root, "docs/images"), { recursive: true });
  await writeFile(join(root, "docs/images/performance.svg"), chart(series));
}

async function fill(page: string, blocks: Record<string, string[]>): Promise<void> {
  let text = await readFile(page, "utf8");
  for (const [name, paragraphs] of Object.entries(blocks)) {
    const [open, close] = [`<!-- ${name} -->`, `<!-- /${name} -->`];
    const [from, to] = [text.indexOf(open), text.indexOf(close)];
    if (from < 0 || to < from) throw new Error(`${page} needs the lines ${open} and ${close}`);
    text = `${text.slice(0, from)}${open}\n${unpadded(paragraphs.join("\n\n")) || "Not measured."}\n${text.slice(to)}`;
  }
  await writeFile(page, text);
}

/** Tables are padded for the terminal. In a file, one wider cell would rewrite every row. */
function unpadded(text: string): string {
  return text.replace(/ +\|/g, " |").replace(/-{4,}/g, "---");
}

function provenance({ date, command, machine, versions, skipped }: Results): string {
  const software = Object.entries(versions).map(([name, version]) => `${name} ${version}`);
  const missing = Object.entries(skipped).map(([name, why]) => ` Skipped ${name}: ${why}.`);
  return `Measured on ${date.slice(0, 10)} with \`${command}\`, on ${machine}: ${software.join(", ")}.${missing.join("")}`;
}

if (import.meta.main) {
  const files = process.argv.length > 2 ? process.argv.slice(2) : ["bench/out/results.json"];
  await writeDocs(await Promise.all(files.map(async (file) => JSON.parse(await readFile(file, "utf8")))));
}
