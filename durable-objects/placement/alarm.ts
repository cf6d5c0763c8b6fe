const NEVER = Number.POSITIVE_INFINITY;

/** A placement's alarm. Each change is billed as a row, so it is never moved later: it fires early and is set again. */
export class Alarm {
  readonly #storage: DurableObjectStorage;
  /** When this instance has set it for. It knows nothing of an alarm that an earlier instance set. */
  #at = NEVER;
  #ringing = false;

  constructor(storage: DurableObjectStorage) {
    this.#storage = storage;
  }

  /** Infinity means that there is nothing to wait for. */
  setFor(at: number): void {
    if (this.#ringing || (at === NEVER ? this.#at === NEVER : this.#at <= at)) return;
    this.#at = at;
    void (at === NEVER ? this.#storage.deleteAlarm() : this.#storage.setAlarm(at));
  }

  /** Does the alarm's work, during which `setFor` is ignored. The caller sets the next alarm afterwards. */
  async ring(work: () => Promise<void>): Promise<void> {
    this.#ringing = true;
    this.#at = NEVER;
    await work().finally(() => {
      this.#ringing = false;
    });
  }
}
