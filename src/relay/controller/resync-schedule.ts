import type { Cancel, Clock } from "../clock.ts";

/** An order to enqueue every object of a controller. */
export interface ResyncOrder {
  /** `start`, `deploy`, `settings` or `resync`. */
  cause: string;
  /** Skip the filter of `for`, because changes were lost before any filter could see them. */
  unfiltered: boolean;
}

/** When one controller is next to enqueue all of its objects. Orders that overlap are merged into one. */
export class ResyncSchedule {
  readonly #clock: Clock;
  readonly #onDue: () => void;
  #pending: (ResyncOrder & { at: number; cancel: Cancel }) | undefined;
  #cancelPeriodic: Cancel | undefined;

  constructor(clock: Clock, onDue: () => void) {
    this.#clock = clock;
    this.#onDue = onDue;
  }

  /** The time until the pending order is due, or `undefined` if there is none. */
  get dueInMs(): number | undefined {
    return this.#pending && this.#pending.at - this.#clock.now();
  }

  order({ cause, unfiltered }: ResyncOrder, delayMs: number): void {
    const earlier = this.#pending;
    earlier?.cancel();
    const wanted = this.#clock.now() + delayMs;
    // One deploy may put off another, since only the newest code matters. No other order is ever put off.
    const stands = earlier && earlier.at <= wanted && !(earlier.cause === "deploy" && cause === "deploy");
    const at = stands ? earlier.at : wanted;
    this.#pending = {
      at,
      cause: stands ? earlier.cause : cause,
      unfiltered: unfiltered || earlier?.unfiltered === true,
      // A timer can fire a little early by the monotonic clock.
      cancel: this.#clock.after(at - this.#clock.now() + 2, this.#onDue),
    };
  }

  /** Gives the pending order if it is due. `periodMs` is the controller's `resync`, which counts from this one. */
  takeDue(periodMs: number | undefined): ResyncOrder | undefined {
    const order = this.#pending;
    if (!order || order.at > this.#clock.now()) return undefined;
    this.cancel();
    if (periodMs !== undefined) {
      const again = (): void => this.order({ cause: "resync", unfiltered: true }, 0);
      this.#cancelPeriodic = this.#clock.after(
        Math.min(periodMs * (1 + this.#clock.random() / 10), MAX_TIMER_MS),
        again,
      );
    }
    return order;
  }

  cancel(): void {
    this.#pending?.cancel();
    this.#pending = undefined;
    this.#cancelPeriodic?.();
  }
}

/** About 24 days. A longer timer would fire at once. */
const MAX_TIMER_MS = 2 ** 31 - 1;
