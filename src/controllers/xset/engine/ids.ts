// Decides which instance IDs a set owns. `id-pool.ts` stores them.

/** What is remembered about an ID, which outlives the targets that hold it. */
export interface Entry {
  readonly id: number;
  /** The revision to build the ID's next target from. */
  revision?: string;
  decorations?: string;
  /** True until a create for it succeeds. */
  justCreate?: boolean;
  /** True while its target is being recreated for an update. */
  recreateUpdate?: boolean;
  /** True once its target's scale-in has begun. */
  scaleIn?: boolean;
  /** On an origin's entry. */
  replacementId?: number;
  /** On a replacement's entry. */
  originId?: number;
}

export interface Holder {
  id: number | undefined;
  revision: string | undefined;
  terminating: boolean;
  inScaleIn: boolean;
  originName: string | undefined;
}

/** What decides the revision that a new ID starts at. */
export interface RevisionSplit {
  replicas: number;
  partition: number;
  byLabel: boolean;
  current: string;
  updated: string;
}

export function idsOf(holders: readonly { id: number | undefined }[]): Set<number> {
  return new Set(holders.flatMap(({ id }) => id ?? []));
}

/**
 * The entries beyond what the set can use: those of scaled-in targets first, and then the highest. None is held by a
 * listed target.
 */
export function surplusEntries(entries: readonly Entry[], listed: readonly Holder[], replicas: number): Entry[] {
  const held = idsOf(listed);
  // A target that is leaving takes its ID along, so it must not crowd out the ID of one that is being recreated.
  const leaving = listed.filter(({ inScaleIn }) => inScaleIn).length;
  const surplus = Math.max(0, entries.length - Math.max(replicas + leaving, listed.length));
  const unheld = entries.filter(({ id }) => !held.has(id));
  return unheld.sort((a, b) => Number(!a.scaleIn) - Number(!b.scaleIn) || b.id - a.id).slice(0, surplus);
}

/** Entries for targets whose IDs have none, as after the loss of the context. */
export function restoredEntries(entries: readonly Entry[], listed: readonly Holder[], current: string): Entry[] {
  const known = idsOf(entries);
  const restored = new Map<number, Entry>();
  for (const { id, revision = current, terminating, originName } of listed) {
    if (id === undefined || known.has(id) || terminating || originName !== undefined) continue;
    restored.set(id, { id, revision, justCreate: true });
  }
  return [...restored.values()];
}

/** Entries for the `count` lowest IDs that are neither owned already nor `taken`. */
export function newEntries(
  entries: readonly Entry[],
  taken: ReadonlySet<number>,
  count: number,
  { replicas, partition, byLabel, current, updated }: RevisionSplit,
): Entry[] {
  const owned = idsOf(entries);
  const ids: number[] = [];
  for (let id = 0; ids.length < count; id++) if (!owned.has(id) && !taken.has(id)) ids.push(id);

  const alreadyUpdated = entries.filter((entry) => entry.revision === updated && entry.originId === undefined).length;
  const toUpdate = byLabel ? 0 : partition === 0 ? count : replicas - partition - alreadyUpdated;
  return ids.map((id, i) => ({ id, revision: i >= count - toUpdate ? updated : current, justCreate: true }));
}

/** The entries whose IDs are not `busy` and not on their way out, lowest first. */
export function freeEntries(entries: readonly Entry[], busy: ReadonlySet<number>): Entry[] {
  return entries.filter(({ id, scaleIn }) => !busy.has(id) && !scaleIn).sort((a, b) => a.id - b.id);
}
