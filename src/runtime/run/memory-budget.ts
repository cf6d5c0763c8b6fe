// Cloudflare gives each isolate 128 MB, and the Durable Objects of many keys share one isolate. So the runs in an isolate
// share one budget for what they read. Sizes count characters of JSON.
//
// Runs draw on a common pool. A run that does not fit there needs the *turn*, which one run has at a time, and keeps
// until it ends. The run with the turn never waits, so it can read any list that is allowed and there is no deadlock.

/** A read costs two to three times its size, as text and as objects. This leaves room for a 32 MiB list beside it. */
export const POOL_SIZE = 8 * 1024 * 1024;
/** A run that has read no more than this is not counted, and never waits. */
export const UNCOUNTED_SIZE = 64 * 1024;

/** A Durable Object can be reset with no chance to clean up. So a share lapses unless its run keeps renewing it. */
const RENEW_MS = 1000;
export const LAPSE_MS = 15_000;

/** One run's part of the budget. */
export interface MemoryShare {
  /** Counts `size` against the run and gives `true`, unless there is no room and another run has the turn. */
  take(size: number): boolean;
  giveBack(size: number): void;
  /** Resolves once `size` has been taken. Without a size it waits for the turn, after which `take` always succeeds. */
  wait(size?: number): Promise<void>;
  /** How long the run has waited in all. */
  readonly waitedMs: number;
  /** Frees all that the run holds. Waits that are still open resolve, so that the handler can return. */
  close(): void;
}

export interface MemoryBudget {
  /** `onWaiting` is called each second while the run waits. */
  open(onWaiting?: () => void): MemoryShare;
}

interface Holder {
  size: number;
  renewedAt: number;
}

export function createMemoryBudget(): MemoryBudget {
  const counted = new Set<Holder>();
  let turn: Holder | undefined;
  /** In the order of arrival. */
  let waiting: { holder: Holder; size: number | undefined; resolve(): void }[] = [];

  function admit(holder: Holder, size: number | undefined): boolean {
    const pooled = [...counted].reduce((sum, other) => sum + (other === turn ? 0 : other.size), 0);
    if (size === undefined || pooled + size > POOL_SIZE) {
      turn ??= holder;
      if (turn !== holder) return false;
    }
    holder.size += size ?? 0;
    return true;
  }

  function admitWaiting(): void {
    waiting = waiting.filter(({ holder, size, resolve }) => {
      if (!admit(holder, size)) return true;
      resolve();
      return false;
    });
  }

  function remove(holder: Holder): void {
    counted.delete(holder);
    if (turn === holder) turn = undefined;
    for (const entry of waiting) if (entry.holder === holder) entry.resolve();
    waiting = waiting.filter((entry) => entry.holder !== holder);
  }

  function open(onWaiting?: () => void): MemoryShare {
    const holder: Holder = { size: 0, renewedAt: 0 };
    let renewal: ReturnType<typeof setInterval> | undefined;
    let closed = false;
    let waits = 0;
    let waitingSince = 0;
    let waitedBefore = 0;

    function renew(): void {
      const now = Date.now();
      holder.renewedAt = now;
      counted.add(holder);
      for (const other of counted) if (now - other.renewedAt > LAPSE_MS) remove(other);
      admitWaiting();
      renewal ??= setInterval(() => {
        renew();
        if (waits > 0) onWaiting?.();
      }, RENEW_MS);
    }

    return {
      take(size) {
        if (closed || (renewal === undefined && holder.size + size <= UNCOUNTED_SIZE)) {
          holder.size += size;
          return true;
        }
        renew();
        return admit(holder, size);
      },

      giveBack(size) {
        holder.size -= size;
        admitWaiting();
      },

      async wait(size) {
        if (closed) return;
        if (waits++ === 0) waitingSince = Date.now();
        await new Promise<void>((resolve) => {
          waiting.push({ holder, size, resolve });
          renew();
        });
        if (--waits === 0) waitedBefore += Date.now() - waitingSince;
      },

      get waitedMs() {
        return waitedBefore + (waits > 0 ? Date.now() - waitingSince : 0);
      },

      close() {
        closed = true;
        if (renewal === undefined) return;
        clearInterval(renewal);
        remove(holder);
        admitWaiting();
      },
    };
  }

  return { open };
}
