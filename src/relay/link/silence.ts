import { KEEPALIVE_MS } from "../../protocol/batch.ts";
import type { Cancel, Clock } from "../clock.ts";

/** A connection that carried nothing for so long that it is taken for dead. */
export class Silence extends Error {}

/** The time for two keepalives to go missing, and a little more. */
export const SILENCE_MS = 2.5 * KEEPALIVE_MS;

/** Times the gaps between the signs of life on one connection. */
export class SilenceWatch {
  /** A gap was longer than keepalives allow for. */
  overdue = false;
  /** The time from the first sign of life to the last, without the allowances. */
  listenedMs = 0;
  readonly #clock: Clock;
  readonly #patienceMs: number | undefined;
  readonly #onSilent: () => void;
  #since: number | undefined;
  #cancel: Cancel | undefined;

  constructor(clock: Clock, patienceMs: number | undefined, onSilent: () => void) {
    this.#clock = clock;
    this.#patienceMs = patienceMs;
    this.#onSilent = onSilent;
  }

  /** Starts a new gap. The first `allowanceMs` of it do not count. */
  heard(allowanceMs = 0): void {
    const now = this.#clock.now();
    const gap = Math.max(0, now - (this.#since ?? now));
    this.overdue ||= gap > SILENCE_MS;
    this.listenedMs += gap;
    this.#since = now + allowanceMs;
    this.stop();
    if (this.#patienceMs !== undefined)
      this.#cancel = this.#clock.after(this.#patienceMs + allowanceMs, this.#onSilent);
  }

  stop(): void {
    this.#cancel?.();
  }
}
