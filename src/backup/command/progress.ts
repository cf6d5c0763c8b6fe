/** What the Durable Objects of each class count as. */
export const COUNTED = { placement: "placements", hub: "clusters", key: "keys" } as const;

export type Counts = Record<(typeof COUNTED)[keyof typeof COUNTED], number>;

/** One line that is rewritten on a terminal, and elsewhere a line every few seconds. */
export class Progress {
  readonly #stream = process.stderr;
  #totals: Partial<Counts> = {};
  #shownAt = Date.now();

  expect(totals: Partial<Counts>): void {
    this.#totals = totals;
  }

  show(counts: Counts): void {
    const { isTTY } = this.#stream;
    if (Date.now() - this.#shownAt < (isTTY ? 100 : 5000)) return;
    this.#shownAt = Date.now();
    const figures = Object.values(COUNTED).map((what) => {
      const total = this.#totals[what];
      return `${what}: ${counts[what]}${total === undefined ? "" : ` of ${total}`}`;
    });
    this.clear();
    this.#stream.write(figures.join(", ") + (isTTY ? "" : "\n"));
  }

  clear(): void {
    if (this.#stream.isTTY) this.#stream.write("\r\x1b[K");
  }
}
