// Gives a pool's free IDs to the targets that a pass is about to create or include.
import { type Entry, freeEntries, idsOf, newEntries, type RevisionSplit } from "./ids.ts";
import type { SyncedPass } from "./synced-pass.ts";

export function revisionSplitOf({ spec, revisions }: SyncedPass): RevisionSplit {
  return { ...spec, current: revisions.current.metadata.name, updated: revisions.updated.metadata.name };
}

/** The entries that no live target holds and that this pass has not handed out. */
export function freeIds({ pool, live }: SyncedPass): Entry[] {
  return freeEntries(pool.entries, idsOf(live).union(pool.handedOut));
}

/** Hands out a free ID to each taker, lowest first, and allocates more if there are too few. */
export async function handOutIds<T>(pass: SyncedPass, takers: readonly T[]): Promise<[T, Entry][]> {
  const { pool, live } = pass;
  const short = takers.length - freeIds(pass).length;
  if (short > 0)
    await pool.save((foreign) => newEntries(pool.entries, foreign.union(idsOf(live)), short, revisionSplitOf(pass)));
  const entries = freeIds(pass).slice(0, takers.length);
  for (const entry of entries) {
    pool.handedOut.add(entry.id);
    // Whatever pair the ID was once part of, its next target is not.
    entry.originId = entry.replacementId = undefined;
  }
  return entries.map((entry, i) => [takers[i] as T, entry]);
}
