/** A relay's `Clock` that moves only when a test says so. It has no jitter unless `random` is given. */
export function virtualClock(random = () => 0) {
  const timers = new Set();
  let now = 0;
  let wallOffset = Date.UTC(2030, 0, 1);

  function nextTimer(until) {
    let next;
    for (const timer of timers) if (timer.at <= until && (!next || timer.at < next.at)) next = timer;
    if (next) {
      timers.delete(next);
      now = Math.max(now, next.at);
    }
    return next;
  }

  return {
    now: () => now,
    wall: () => now + wallOffset,
    random,
    after(ms, callback) {
      const timer = { at: now + Math.max(0, ms), callback };
      timers.add(timer);
      return () => void timers.delete(timer);
    },
    /** Sets the wall clock, as NTP or an administrator would. */
    jump(ms) {
      wallOffset += ms;
    },
    advance(ms) {
      const until = now + ms;
      for (let timer = nextTimer(until); timer; timer = nextTimer(until)) timer.callback();
      now = until;
    },
    /** Like `advance`, and lets the promises that each timer settles run before the next one fires. */
    async run(ms = 0) {
      const until = now + ms;
      await turn();
      for (let timer = nextTimer(until); timer; timer = nextTimer(until)) {
        timer.callback();
        await turn();
      }
      now = until;
    },
  };
}

const turn = () => new Promise((resolve) => setImmediate(resolve));
