import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { TIMING } from "../../src/protocol/timing.ts";
import { MAX_REVIEW_COUNTS } from "../../src/protocol/tunnel.ts";
import { countReview } from "../../src/worker/webhooks/tally.ts";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

function setUp() {
  const calls = [];
  const hub = () => ({
    async ask({ reviews }) {
      calls.push({ reviews });
      return { failure: "away" };
    },
  });
  const count = (cluster, review) =>
    void countReview({ CLUSTER_HUB: { getByName: hub } }, cluster, {
      webhook: "w",
      code: 200,
      durationMs: 0,
      ...review,
    });
  const totals = () => calls.map(({ reviews }) => reviews.reduce((sum, { count }) => sum + count, 0));
  return { calls, count, totals };
}

test("reviews share one hub call for each cluster, and each is counted once", async () => {
  const { calls, count, totals } = setUp();
  for (let i = 0; i < 500; i++) count("a");
  count("a", { code: 500 });
  count("b");
  expect(calls).toEqual([]);
  await vi.advanceTimersByTimeAsync(TIMING.reviewCounts);
  expect(calls[0].reviews).toMatchObject([
    { code: 200, count: 500 },
    { code: 500, count: 1 },
  ]);
  count("a");
  await vi.runAllTimersAsync();
  expect(totals()).toEqual([501, 1, 1]);
});

test("a full tally is sent at once", async () => {
  const { count, totals } = setUp();
  for (let durationMs = 0; durationMs <= MAX_REVIEW_COUNTS; durationMs++) count("a", { durationMs });
  expect(totals()).toEqual([MAX_REVIEW_COUNTS]);
  await vi.runAllTimersAsync();
  expect(totals()).toEqual([MAX_REVIEW_COUNTS, 1]);
});

test("if the request that was to send a tally is cancelled, a later one sends it", async () => {
  const { count, totals } = setUp();
  count("a");
  vi.clearAllTimers();
  vi.setSystemTime(Date.now() + 60_000);
  count("a");
  await vi.runAllTimersAsync();
  expect(totals()).toEqual([2]);
});
