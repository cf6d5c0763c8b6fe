import { type Entry, matches } from "../../apiserver/entry.ts";
import type { Query } from "../../protocol/query.ts";
import { MultiMap } from "../collections.ts";
import { IndexTerms } from "./terms.ts";

/** The objects of one informer, by `namespace/name` and by index term. */
export class ObjectStore {
  readonly #byKey = new Map<string, Entry>();
  readonly #terms = new IndexTerms();
  #byTerm = new MultiMap<string, Entry>();
  #textSize = 0;

  get size(): number {
    return this.#byKey.size;
  }

  /** The characters in the texts of all the objects. */
  get textSize(): number {
    return this.#textSize;
  }

  get(key: string): Entry | undefined {
    return this.#byKey.get(key);
  }

  all(): Iterable<Entry> {
    return this.#byKey.values();
  }

  /** The objects that match a list, in no particular order. */
  find(query: Query): Entry[] {
    const { generation } = this.#terms;
    const term = this.#terms.termOf(query);
    if (generation !== this.#terms.generation) {
      this.#byTerm = new MultiMap();
      for (const entry of this.all()) this.#index(entry);
    }
    return [...(term === undefined ? this.all() : this.#byTerm.get(term))].filter((entry) => matches(entry, query));
  }

  set(entry: Entry): void {
    this.#unindex(entry.key);
    this.#byKey.set(entry.key, entry);
    this.#textSize += entry.text.length;
    this.#index(entry);
  }

  delete(key: string): void {
    this.#unindex(key);
    this.#byKey.delete(key);
  }

  #index(entry: Entry): void {
    for (const term of this.#terms.termsOf(entry)) this.#byTerm.add(term, entry);
  }

  #unindex(key: string): void {
    const old = this.#byKey.get(key);
    if (!old) return;
    this.#textSize -= old.text.length;
    for (const term of this.#terms.termsOf(old)) this.#byTerm.delete(term, old);
  }
}
