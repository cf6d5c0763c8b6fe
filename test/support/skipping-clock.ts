import { systemClock } from "../../src/relay/clock.ts";

/** A real clock for a relay, which a test can also move forward, so that a long delay ends just when the test says. */
export function skippingClock() {
  const timers = new Set();
  let skipped = 0;
  const now = () => systemClock.now() + skipped;

  return {
    ...systemClock,
    now,
    after(ms, callback) {
      const timer = { at: now() + ms, arm, cancel() {} };
      function arm() {
        timer.cancel();
        timer.cancel = systemClock.after(timer.at - now(), () => timers.delete(timer) && callback());
      }
      timers.add(timer);
      arm();
      return () => timers.delete(timer) && timer.cancel();
    },
    skip(ms) {
      skipped += ms;
      for (const timer of timers) timer.arm();
    },
  };
}
