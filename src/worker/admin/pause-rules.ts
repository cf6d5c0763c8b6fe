// How pauses add up. One thing may have several, and it runs again only once all of them have ended. People may share
// a token, so two pauses are the same only if both their token and their reason are.
import type { PauseRecord } from "../../protocol/cluster.ts";
import { sameScope } from "../../protocol/pauses.ts";

export type PauseAuthor = Pick<PauseRecord, "by" | "reason">;

/** Adds a pause. Repeating one can make it last longer, but never shorter. */
export function withPause(paused: readonly PauseRecord[], added: PauseRecord): PauseRecord[] {
  const same = paused.find((pause) => sameScope(pause, added) && sameAuthor(pause, added));
  if (!same) return [...paused, added];
  const until = same.until && added.until && Math.max(same.until, added.until);
  return paused.map((pause) => (pause === same ? { ...pause, until } : pause));
}

/**
 * Those of the `named` pauses that a resume ends: its own token's. Where that token has paused one thing for several
 * reasons, it must give the reason too. `only` picks a pause whoever set it, and `force` ends them all.
 */
export function endedBy(
  named: readonly PauseRecord[],
  resume: PauseAuthor & { only?: PauseAuthor | undefined; force?: boolean },
): PauseRecord[] {
  const { only, force, by } = resume;
  if (only) return named.filter((pause) => sameAuthor(pause, only));
  if (force) return [...named];
  const own = named.filter((pause) => tokenOf(pause) === by);
  return own.filter(
    (pause) => sameAuthor(pause, resume) || !own.some((other) => other !== pause && sameScope(other, pause)),
  );
}

function sameAuthor(a: PauseAuthor, b: PauseAuthor): boolean {
  return tokenOf(a) === tokenOf(b) && a.reason === b.reason;
}

/** A stored pause may name no token. It was then set while the admin token was the only one that could. */
function tokenOf({ by = "admin" }: PauseAuthor): string {
  return by;
}
