/** Stops a timer. Calling it after the timer has fired does nothing. */
export type Cancel = () => void;

/** Time and chance. The parts of the relay take them as an argument, so that tests can run on a virtual clock. */
export interface Clock {
  /** Milliseconds on a clock that is never set. Every duration is measured with this. */
  now(): number;
  /** Milliseconds since 1970. This can jump either way, so it is for times that people read. */
  wall(): number;
  after(ms: number, callback: () => void): Cancel;
  /** A number in [0, 1), for jitter. */
  random(): number;
}

export const systemClock: Clock = {
  now: () => performance.now(),
  wall: () => Date.now(),
  random: Math.random,
  after(ms, callback) {
    // A timer that is left over from a relay that has stopped must not keep the process alive.
    const timer = setTimeout(callback, Math.max(0, ms)).unref();
    return () => clearTimeout(timer);
  },
};

/** Calls back every `ms` until it is cancelled. */
export function every(clock: Clock, ms: number, callback: () => void): Cancel {
  let cancel = clock.after(ms, function tick(): void {
    cancel = clock.after(ms, tick);
    callback();
  });
  return () => cancel();
}

/** Waits for a time, or until the signal is aborted. */
export function sleep(clock: Clock, ms: number, signal?: AbortSignal): Promise<void> {
  if (signal?.aborted) return Promise.resolve();
  return new Promise((resolve) => {
    const cancel = clock.after(ms, end);
    signal?.addEventListener("abort", end);
    function end(): void {
      cancel();
      signal?.removeEventListener("abort", end);
      resolve();
    }
  });
}

/** The wait after `failures` failures in a row. It doubles from `base` to `max`, and `random` takes off up to a quarter. */
export function backoff(failures: number, base: number, max: number, random: number): number {
  return Math.min(max, base * 2 ** Math.max(0, failures - 1)) * (1 - 0.25 * random);
}

/** Converts a moment on the monotonic clock to milliseconds since 1970. */
export function wallTimeOf(clock: Clock, moment: number): number {
  return Math.round(clock.wall() + moment - clock.now());
}
