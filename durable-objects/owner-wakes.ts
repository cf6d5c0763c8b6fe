const SHORTEST_MS = 100;
const LONGEST_MS = 10_000;
const LONGEST_RETRY_MS = 300_000;

/**
 * When a placement may next wake its owner. The gap doubles while news keeps coming, so a rollout over a thousand
 * clusters wakes the owner a few times. This lives in memory: after an eviction the next wake-up is simply at once.
 */
export class OwnerWakes {
  #gapMs = 0;
  #nextAt = 0;

  get nextAt(): number {
    return this.#nextAt;
  }

  woke(now: number): void {
    const quiet = now > this.#nextAt + this.#gapMs;
    this.#gapMs = quiet ? SHORTEST_MS : Math.min(LONGEST_MS, 2 * this.#gapMs);
    this.#nextAt = now + this.#gapMs;
  }

  /** The owner's cluster is away. A relay that merely reconnects runs nothing by itself, so this has to go on trying. */
  failed(now: number): void {
    this.#gapMs = Math.min(LONGEST_RETRY_MS, Math.max(1000, 2 * this.#gapMs));
    this.#nextAt = now + this.#gapMs;
  }

  /** The rollout has ended or halted, which is worth hearing of at once. */
  hurry(): void {
    this.#nextAt = 0;
  }
}
