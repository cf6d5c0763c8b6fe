import { refusal } from "../../apiserver/paths.ts";
import type { Reply } from "../../protocol/calls.ts";
import type { Frame } from "../../protocol/frames.ts";
import { LIMITS } from "../../protocol/limits.ts";

const MAX_OPEN_LISTS = 16;

/** The lists that one run is paging through. Each is taken whole at one moment, so its pages are consistent. */
export class ListCursors {
  /** What is left of each list, last object first. */
  readonly #rests = new Map<number, string[]>();
  #count = 0;

  firstPage(texts: string[]): Frame<Reply> {
    if (this.#rests.size >= MAX_OPEN_LISTS) throw refusal(`a run may page through ${MAX_OPEN_LISTS} lists at once`);
    this.#rests.set(++this.#count, texts.reverse());
    return this.nextPage(this.#count);
  }

  nextPage(cursor: number): Frame<Reply> {
    const rest = this.#rests.get(cursor);
    if (!rest) throw refusal("that list has ended");
    const page: string[] = [];
    for (let size = 0; rest.length > 0 && size < LIMITS.pageSize; ) {
      const text = rest.pop() as string;
      size += text.length;
      page.push(text);
    }
    if (rest.length === 0) this.#rests.delete(cursor);
    return { head: rest.length > 0 ? { cursor } : {}, body: page.join("\t") };
  }
}
