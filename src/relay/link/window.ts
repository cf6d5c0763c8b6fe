const FIRST_SIZE = 256 * 1024;
const MIN_SIZE = 64 * 1024;
const MAX_SIZE = 4 * 1024 * 1024;
/** How much longer than the quickest round trip a message may take before the link counts as full. */
const TARGET_DELAY_MS = 500;

/**
 * Bounds the characters that have been sent and not yet confirmed. Whatever a link cannot carry waits in the buffers
 * of routers, where heartbeats wait behind it. So the bound doubles with each round trip that shows no such wait, and
 * halves with each that does.
 */
export class SendWindow {
  #size = FIRST_SIZE;
  #inFlight = 0;
  #quickestMs = Number.POSITIVE_INFINITY;

  get size(): number {
    return this.#size;
  }

  /** A message that is larger than the whole window fits once nothing else is in flight. */
  fits(length: number): boolean {
    return this.#inFlight === 0 || this.#inFlight + length <= this.#size;
  }

  sent(length: number): void {
    this.#inFlight += length;
  }

  /** The other side has got these characters, `elapsedMs` after they were sent. */
  confirmed(length: number, elapsedMs: number): void {
    // A window that was mostly unused has not been shown to be too small.
    const wasUsed = this.#inFlight > this.#size / 2;
    this.#inFlight -= length;
    // A first message that was slow must not pass for the link's own round trip.
    this.#quickestMs = Math.min(this.#quickestMs, elapsedMs, 2 * TARGET_DELAY_MS);
    if (elapsedMs > this.#quickestMs + TARGET_DELAY_MS) this.#size = Math.max(MIN_SIZE, this.#size - length / 2);
    else if (wasUsed) this.#size = Math.min(MAX_SIZE, this.#size + length);
  }

  /** These characters no longer count as in flight, though nothing has confirmed them. */
  abandoned(length: number): void {
    this.#inFlight -= length;
  }
}
