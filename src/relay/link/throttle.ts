import { type Cancel, type Clock, every } from "../clock.ts";

const STEP_MS = 250;
/** Once this many runs may start in one step, the throttle no longer limits anything. */
const UNLIMITED = 1024;

/**
 * Admits fewer runs after the link or the hub has shown that it is full. It admits none while that lasts. Then it
 * admits one run in a step of 250 ms, and twice as many in each further step that finds the way clear.
 */
export class Throttle {
  readonly #clock: Clock;
  readonly #isFull: () => boolean;
  readonly #onRoom: () => void;
  #limit: { perStep: number; left: number; cancel: Cancel } | undefined;

  constructor(clock: Clock, isFull: () => boolean, onRoom: () => void) {
    this.#clock = clock;
    this.#isFull = isFull;
    this.#onRoom = onRoom;
  }

  get hasRoom(): boolean {
    return !this.#limit || this.#limit.left > 0;
  }

  noteRunStarted(): void {
    if (this.#limit) this.#limit.left--;
  }

  engage(): void {
    const cancel = this.#limit?.cancel ?? every(this.#clock, STEP_MS, () => this.#step());
    this.#limit = { perStep: 1, left: 0, cancel };
  }

  close(): void {
    this.#limit?.cancel();
    this.#limit = undefined;
  }

  #step(): void {
    const limit = this.#limit;
    if (!limit) return;
    if (this.#isFull()) {
      limit.left = 0;
      limit.perStep = Math.ceil(limit.perStep / 2);
      return;
    }
    limit.left = limit.perStep;
    limit.perStep *= 2;
    if (limit.left >= UNLIMITED) this.close();
    this.#onRoom();
  }
}
