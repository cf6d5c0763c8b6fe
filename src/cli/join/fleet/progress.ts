import { print, printable } from "../../output.ts";

/** Shows how far the clusters are. A log gets a line for each piece of news, and a terminal a block that is redrawn. */
export interface Progress {
  /** What a cluster is doing. `passing` news is not worth a line in a log. */
  update(id: string, news: string, options?: { passing: boolean }): void;
  /** Prints lines that stay. */
  finish(id: string, lines: readonly string[]): void;
  /** The clusters that have had news, and have not finished. */
  underWay(): string[];
}

export function createProgress(total: number, out: NodeJS.WriteStream = process.stdout): Progress {
  const isLive = out.isTTY && process.env.TERM !== "dumb";
  const busy = new Map<string, string>();
  let finished = 0;
  let drawn = 0;

  function draw(lasting: readonly string[]): void {
    if (drawn > 0) out.write(`\x1b[${drawn}F\x1b[J`);
    print(lasting, out);
    if (!isLive) return;
    const heading = `${finished} of ${total} finished, ${busy.size} under way`;
    // A line that wraps, or a block that scrolls, could not be erased.
    const block = [heading, ...[...busy].map(([id, news]) => `  ${id}: ${news}`)]
      .slice(0, busy.size > 0 ? (out.rows || 24) - 1 : 0)
      .map((line) => printable(line).slice(0, (out.columns || 80) - 1));
    print(block, out);
    drawn = block.length;
  }

  return {
    update(id, news, options) {
      busy.set(id, news);
      draw(isLive || options?.passing ? [] : [`${id}: ${news}`]);
    },
    underWay: () => [...busy.keys()],
    finish(id, [first, ...rest]) {
      busy.delete(id);
      finished++;
      draw([`[${finished}/${total}] ${first}`, ...rest]);
    },
  };
}
