// Decides which targets a scale-in removes.
import { first, type Rank, sortBy } from "./order.ts";
import type { Slot } from "./slots.ts";

export interface Removable extends Rank {
  namedToDelete: boolean;
  excludePending: boolean;
  inScaleIn: boolean;
  available: boolean;
}

export function chooseVictims<M extends Removable>(
  slots: readonly Slot<M>[],
  surplus: number,
  isAllowed: (member: M) => boolean,
): M[] {
  const sorted = sortBy(slots, ({ member }) => member, [
    first(({ member }) => member.namedToDelete),
    first(({ member }) => member.excludePending),
    first(({ member }) => member.inScaleIn),
    first(({ member }) => !member.ready),
  ]);
  return (
    sorted
      // A scale-in is never cancelled: once allowed, a target goes even if `replicas` has risen again.
      .filter(({ member }, place) => place < surplus || isAllowed(member))
      // These two will leave by other means when their replacement ends, so nothing is chosen in their stead.
      .filter(({ member }) => !member.excludePending)
      .filter(({ member, replacement }) => member.namedToDelete || !replacement?.namedToDelete)
      .flatMap(({ member, replacement }) => (replacement && !replacement.available ? [member, replacement] : [member]))
  );
}
