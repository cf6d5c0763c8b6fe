import { PRIORITIES, type Priority } from "./pending-work.ts";

/** The turns that one line may take in a row while less pressing keys wait. */
const MAX_STREAK = 7;

/** The keys that wait for their turn, in a line for each priority. */
export class Lines {
  readonly #lines = PRIORITIES.map((priority) => ({ priority, keys: new Set<string>(), streak: 0 }));

  get size(): number {
    return this.#lines.reduce((sum, { keys }) => sum + keys.size, 0);
  }

  /** Puts a key in this line and no other, or in none. A key that is in it already keeps its place. */
  place(key: string, wanted: Priority | undefined): void {
    for (const { priority, keys } of this.#lines) {
      if (priority === wanted) keys.add(key);
      else keys.delete(key);
    }
  }

  /** The key whose turn it is, which the caller then takes out. Only a line with a backlog ever gives up a turn. */
  next(): string | undefined {
    let behind = this.size;
    for (const line of this.#lines) {
      behind -= line.keys.size;
      if (line.keys.size > 0 && (behind === 0 || line.streak < MAX_STREAK)) {
        line.streak = behind === 0 ? 0 : line.streak + 1;
        return line.keys.values().next().value;
      }
      line.streak = 0;
    }
    return undefined;
  }
}
