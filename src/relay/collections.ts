/** Any number of values for each key. Most keys have one, and then no set is made for it, which saves most of the memory. */
export class MultiMap<K, V extends string | { readonly key: string }> {
  readonly #values = new Map<K, V | Set<V>>();

  /** The number of keys that have a value. */
  get size(): number {
    return this.#values.size;
  }

  get(key: K): Iterable<V> {
    const held = this.#values.get(key);
    return held instanceof Set ? held : held === undefined ? [] : [held];
  }

  add(key: K, value: V): void {
    const held = this.#values.get(key);
    if (held instanceof Set) held.add(value);
    else this.#values.set(key, held === undefined || held === value ? value : new Set([held, value]));
  }

  delete(key: K, value: V): void {
    const held = this.#values.get(key);
    if (held instanceof Set) held.delete(value);
    if (held instanceof Set ? held.size === 0 : held === value) this.#values.delete(key);
  }
}
