interface Pairable {
  name: string;
  id: number | undefined;
  originName: string | undefined;
  replacementId: number | undefined;
}

/** What counts as one replica: a live target, with its replacement if the two are a pair. */
export interface Slot<M> {
  member: M;
  replacement?: M;
}

export function slotsOf<M extends Pairable>(live: readonly M[]): Slot<M>[] {
  const byOrigin = Map.groupBy(live, (member) => member.originName);
  const replacementOf = (origin: M) =>
    byOrigin
      .get(origin.name)
      ?.find((other) => other !== origin && other.id !== undefined && other.id === origin.replacementId);
  const slots = live.map((member) => ({ member, replacement: replacementOf(member) }));
  const replacements = new Set(slots.map(({ replacement }) => replacement));
  return slots.filter(({ member }) => !replacements.has(member));
}
