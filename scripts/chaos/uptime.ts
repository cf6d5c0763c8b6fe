/** A clock that stands still during an outage. */
export interface Uptime {
  ms(): number;
  /** Outages must take turns. */
  without(outage: () => Promise<unknown>): Promise<void>;
}

export function startUptime(now: () => number = Date.now): Uptime {
  let origin = now();
  let stoppedAt: number | undefined;
  return {
    ms: () => (stoppedAt ?? now()) - origin,
    async without(outage) {
      stoppedAt = now();
      await outage();
      origin += now() - stoppedAt;
      stoppedAt = undefined;
    },
  };
}
