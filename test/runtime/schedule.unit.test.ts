import * as fc from "fast-check";
import { expect, test } from "vitest";
import { nextTimer } from "../../src/runtime/run/schedule.ts";

const NOW = 1_000_000;
const at = (now, timerFired = false, random = 0) => ({ now, timerFired, random });
const pending = { due: NOW + 1000, failures: 3 };

test.for([
  ["success ends the timer", { outcome: "success" }, undefined],
  ["a requested delay resets the failures", { outcome: "success", delayMs: 500 }, { due: NOW + 500, failures: 0 }],
  ["a tiny delay is raised to the floor", { outcome: "success", delayMs: 1 }, { due: NOW + 50, failures: 0 }],
  ["a terminal error waits for an event", { outcome: "terminal" }, undefined],
  ["continuing needs no timer", { outcome: "continue" }, undefined],
  ["a lost run changes nothing", { outcome: "lost" }, pending],
  ["a failure on an event leaves the backoff alone", { outcome: "error" }, pending],
  ["an error's own delay is honoured", { outcome: "error", delayMs: 9000 }, { due: NOW + 9000, failures: 3 }],
])("during a backoff, %s", ([, ending, expected]) => {
  expect(nextTimer(ending, pending, undefined, at(NOW))).toEqual(expected);
});

test("backoff doubles from 250 ms to 5 minutes, and stays there", () => {
  let timer;
  const delays = Array.from({ length: 2000 }, () => {
    const now = timer?.due ?? NOW;
    timer = nextTimer({ outcome: "error" }, timer, undefined, at(now, true));
    return timer.due - now;
  });
  expect(delays.slice(0, 4)).toEqual([250, 500, 1000, 2000]);
  expect(new Set(delays.slice(11))).toEqual(new Set([300_000]));
});

test("events between failing timers change neither the times of the retries nor their count", async () => {
  const round = fc.record({
    outcome: fc.constantFrom("error", "requeue"),
    random: fc.double({ min: 0, max: 1, maxExcluded: true, noNaN: true }),
    events: fc.array(fc.tuple(fc.integer({ min: 0, max: 99 }), fc.constantFrom("error", "requeue", "lost"))),
  });
  const backoffs = fc.record({ base: fc.integer({ min: 100, max: 5000 }), max: fc.integer({ min: 100, max: 60_000 }) });
  await fc.assert(
    fc.property(fc.array(round, { minLength: 1 }), backoffs, (rounds, backoff) => {
      let timer;
      for (const [count, { outcome, random, events }] of rounds.entries()) {
        const now = timer?.due ?? NOW;
        const set = nextTimer({ outcome }, timer, backoff, at(now, true, random));
        const full = Math.min(backoff.max, backoff.base * 2 ** count);
        expect(set.failures).toBe(count + 1);
        expect(set.due - now).toBeLessThanOrEqual(full);
        expect(set.due - now).toBeGreaterThanOrEqual(Math.floor(0.8 * full));
        timer = set;
        for (const [percent, ending] of events) {
          timer = nextTimer({ outcome: ending }, timer, backoff, at(now + ((set.due - now) * percent) / 100));
        }
        expect(timer).toEqual(set);
      }
    }),
    { seed: 1, numRuns: 300 },
  );
});
