import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { KeyStorage } from "../../durable-objects/reconciler/key-storage.ts";

const DAY = 86_400_000;
let rows;
let alarm;

beforeEach(() => {
  vi.useFakeTimers({ now: 0 });
  [rows, alarm] = [new Map(), null];
});
afterEach(() => vi.useRealTimers());

/** Each call stands for an instance that has just been woken. */
const open = () =>
  new KeyStorage({
    kv: { get: (key) => rows.get(key), put: (key, value) => rows.set(key, value) },
    getAlarm: async () => alarm,
    setAlarm: async (time) => {
      alarm = time;
    },
  });

async function rowsFor(timer) {
  const storage = open();
  await storage.write({ run: { epoch: 1, count: 1 }, kept: {}, timer });
  return storage.rowsWritten;
}

/** Lets the alarm fire with no relay there, and gives the wait until the next. */
async function miss() {
  vi.setSystemTime(alarm);
  alarm = null;
  await open().askAgain(Date.now());
  return alarm - Date.now();
}

test("a backup has the time of a timer that has moved without its row", async () => {
  expect(await rowsFor({ due: DAY, failures: 0 })).toBe(2);
  expect(await rowsFor({ due: 9 * DAY, failures: 0 })).toBe(1);
  expect((await open().whole()).timer).toEqual({ due: 9 * DAY, failures: 0 });
});

test("a backoff's time is always in the row", async () => {
  await rowsFor({ due: 1000, failures: 1 });
  expect(await rowsFor({ due: 2000, failures: 1 })).toBe(2);
  expect(open().record.timer.due).toBe(2000);
});

test("each outage is counted from the timer that it made late, however old the row is", async () => {
  await rowsFor({ due: DAY, failures: 0 });
  for (const due of [9 * DAY, 20 * DAY]) {
    await rowsFor({ due, failures: 0 });
    expect([await miss(), await miss(), await miss(), await miss()]).toEqual([2000, 2000, 2000, 3000]);
    expect((await open().whole()).timer.due).toBe(due);
  }
});
