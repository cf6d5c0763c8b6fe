// What a Reconciler does for `outrigger doctor --platform`. The objects that do it belong to no key, and keep nothing.
import { withDeadline } from "../../src/common/deadline.ts";

export interface Probe {
  /** Waits as a slow run would, and says whether the call arrived before that time. */
  holdUntil(time: number): Promise<boolean>;
  /** Sets an alarm, and gives how late it fired, or `undefined` if it is more than `patienceMs` late. */
  timeAlarm(patienceMs: number): Promise<number | undefined>;
  alarmFired(): void;
}

const ALARM_DELAY_MS = 500;

export function createProbe(storage: DurableObjectStorage): Probe {
  let onAlarm: (() => void) | undefined;
  return {
    async holdUntil(time) {
      const ms = time - Date.now();
      if (ms > 0) await scheduler.wait(ms);
      return ms > 0;
    },

    async timeAlarm(patienceMs) {
      const due = Date.now() + ALARM_DELAY_MS;
      const { promise, resolve } = Promise.withResolvers<number>();
      onAlarm = () => resolve(Math.max(0, Date.now() - due));
      await storage.setAlarm(due);
      return withDeadline(promise, ALARM_DELAY_MS + patienceMs, "the alarm").catch(() => undefined);
    },

    alarmFired: () => onAlarm?.(),
  };
}
