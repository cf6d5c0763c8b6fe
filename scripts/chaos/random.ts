import { hash } from "node:crypto";

/** Numbers in [0, 1). */
export type Random = () => number;

/** Each purpose has a sequence of its own, so that timing in one cannot shift the choices of another. */
export function seeded(seed: number, purpose: string): Random {
  let count = 0;
  return () => hash("sha1", `${seed} ${purpose} ${count++}`, "buffer").readUInt32BE() / 2 ** 32;
}

export function pick<T>(random: Random, items: readonly T[]): T | undefined {
  return items[Math.floor(random() * items.length)];
}
