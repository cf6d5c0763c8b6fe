import { LABELS, type Name } from "./contenders.ts";
import type { Series } from "./results.ts";
import { figure } from "./stats.ts";

const WIDTH = 720;
const BARS_AT = 230;
const BARS_WIDTH = 420;
const ROW = 24;

/** A panel of bars for each series. A bar is the median, and its whisker runs from the lowest round to the highest. */
export function chart(panels: readonly Series[]): string {
  const parts: string[] = [];
  let y = 4;
  for (const { title, better, values } of panels) {
    y += ROW;
    parts.push(`<text x="16" y="${y}"><tspan font-weight="600">${title}</tspan> (${better} is better)</text>`);
    const scale = BARS_WIDTH / Math.max(...Object.values(values).map(({ max }) => max));
    const x = (value: number): number => Math.round(BARS_AT + value * scale);
    for (const name of Object.keys(LABELS) as Name[]) {
      const bar = values[name];
      if (!bar) continue;
      y += ROW;
      const fill = name === "ours" || name === "delayed" ? "#e8730c" : "#9aa5b1";
      parts.push(
        `<text x="${BARS_AT - 8}" y="${y}" text-anchor="end">${LABELS[name]}</text>`,
        `<rect x="${BARS_AT}" y="${y - 13}" width="${x(bar.median) - BARS_AT}" height="17" fill="${fill}"/>`,
        `<path d="M${x(bar.min)} ${y - 4.5}H${x(bar.max)}" stroke="#1f2933"/>`,
        `<text x="${x(bar.max) + 6}" y="${y}">${figure(bar.median)}</text>`,
      );
    }
    y += ROW / 2;
  }
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${y + 8}" viewBox="0 0 ${WIDTH} ${y + 8}" font-family="system-ui, sans-serif" font-size="13" fill="#1f2933">`,
    "<title>Outrigger beside its peers</title>",
    // Its own background, so that it reads on a dark page too.
    '<rect width="100%" height="100%" fill="#fff"/>',
    ...parts,
    "</svg>\n",
  ].join("\n");
}
