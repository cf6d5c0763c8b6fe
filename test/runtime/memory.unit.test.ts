import * as fc from "fast-check";
import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { Exchanges } from "../../durable-objects/hub/exchanges.ts";
import { ConfigMap } from "../../src/kinds.ts";
import { encodeFrame } from "../../src/protocol/frames.ts";
import { LIMITS } from "../../src/protocol/limits.ts";
import { refOf } from "../../src/protocol/query.ts";
import { SetView } from "../../src/runtime/apply-set/set-view.ts";
import { readPages } from "../../src/runtime/client/paged-read.ts";
import { createMemoryBudget, LAPSE_MS, POOL_SIZE, UNCOUNTED_SIZE } from "../../src/runtime/run/memory-budget.ts";
import { runAlone } from "./fake-relay.ts";

const MIB = 1024 * 1024;
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

beforeEach(() => void vi.useFakeTimers());
afterEach(() => {
  const left = vi.getTimerCount();
  vi.useRealTimers();
  expect(left, "timers that outlived their run").toBe(0);
});

describe("the isolate's budget", () => {
  test("whatever runs read, all finish, and all but one of them together hold no more than the pool", async () => {
    const page = "x".repeat(MIB);
    const lists = fc.array(fc.oneof(fc.integer({ min: 1, max: 3 }), fc.integer({ min: 1, max: 32 })), { maxLength: 3 });
    const run = fc.record({ lists, together: fc.boolean(), latency: fc.nat(20), workMs: fc.nat(3000) });
    let waitedMs = 0;
    await fc.assert(
      fc.asyncProperty(fc.array(run, { minLength: 2, maxLength: 12 }), async (runs) => {
        const budget = createMemoryBudget();
        const held = runs.map(() => 0);
        const finished = runs.map(async ({ lists, together, latency, workMs }, index) => {
          const share = budget.open();
          async function list(pages) {
            async function call({ cursor = 0 }) {
              await pause(latency);
              return { head: { cursor: cursor + 1 < pages ? cursor + 1 : undefined }, body: page };
            }
            expect((await readPages({ call }, {}, share)).length).toBe(pages);
            held[index] += pages * MIB;
            expect(held.reduce((a, b) => a + b) - Math.max(...held)).toBeLessThanOrEqual(POOL_SIZE);
          }
          if (together) await Promise.all(lists.map(list));
          else for (const pages of lists) await list(pages);
          await pause(workMs);
          held[index] = 0;
          waitedMs += share.waitedMs;
          share.close();
        });
        await Promise.all([...finished, vi.runAllTimersAsync()]);
      }),
      { seed: 1, numRuns: 60 },
    );
    expect(waitedMs).toBeGreaterThan(0);
  });

  test("a small read never waits, and the turn passes in the order of asking", async () => {
    const budget = createMemoryBudget();
    const [large, pooled, small, first, second] = Array.from({ length: 5 }, () => budget.open());
    expect([large.take(32 * MIB), pooled.take(POOL_SIZE), small.take(UNCOUNTED_SIZE)]).toEqual([true, true, true]);
    expect(small.take(1)).toBe(false);
    const served = [];
    for (const share of [first, second]) share.wait().then(() => served.push(share));
    large.close();
    await vi.advanceTimersByTimeAsync(10 * LAPSE_MS);
    expect(served).toEqual([first]);
    for (const share of [pooled, small, first, second]) share.close();
  });

  test("what a Durable Object held when it was reset is freed", async () => {
    const budget = createMemoryBudget();
    budget.open().take(32 * MIB);
    // A reset ends the object's timers, and runs none of its code.
    vi.clearAllTimers();
    const next = budget.open();
    await Promise.all([next.wait(), vi.advanceTimersByTimeAsync(LAPSE_MS + 1000)]);
    expect(next.waitedMs).toBe(LAPSE_MS + 1000);
    next.close();
  });

  test("a run that waits too long, or runs out of time after waiting, is delivered again and does not fail", async () => {
    const body = JSON.stringify({ metadata: { name: "m", uid: "m" }, data: { a: "x".repeat(POOL_SIZE) } });
    const listing = (workMs) =>
      runAlone(
        async (_, { client }) => {
          await client.list(ConfigMap);
          await pause(workMs);
        },
        { answer: () => ({ body }) },
      );
    const runs = Promise.all([listing(20_000), listing(50_000), listing(0)]);
    await vi.runAllTimersAsync();
    const lost = { outcome: "lost", fault: "memory" };
    expect(await runs).toMatchObject([{ outcome: "success" }, lost, lost]);
  });

  test("the lists that an apply set reads are counted, and given back if it only glances at them", async () => {
    const body = JSON.stringify({ metadata: { name: "m" } });
    const changes = [];
    const memory = { take: (size) => changes.push(size) > 0, giveBack: (size) => changes.push(-size) };
    const transport = { call: async () => ({ head: {}, body }) };
    const view = new SetView({ transport, memory, receive: (_, text) => JSON.parse(text) });
    await view.glance(ConfigMap, {}, () => {});
    await view.member(ConfigMap, { name: "m" }, { id: "set" });
    expect(changes).toEqual([body.length, -body.length, body.length]);
  });
});

describe("a hub", () => {
  const PAGES = LIMITS.hubReplySize / LIMITS.pageSize;

  function setUp() {
    const exchanges = new Exchanges();
    const sent = [];
    const socket = { send: (text) => sent.push(JSON.parse(text.split("\t")[0]).id) };
    const read = (name, timeoutMs = 1000) => {
      const call = encodeFrame({ op: "read", query: { resource: refOf(ConfigMap), name } });
      return exchanges.open(socket, (id) => encodeFrame({ id }) + call, timeoutMs);
    };
    return { exchanges, socket, sent, read };
  }

  test("awaits only so many pages at once, and lets other calls pass the lists that wait", async () => {
    const { exchanges, socket, sent, read } = setUp();
    const lists = Array.from({ length: PAGES + 2 }, () => read());
    const get = read("m");
    expect(sent).toHaveLength(PAGES + 1);
    exchanges.answer(socket, sent.at(-1), "object");
    expect([await get, sent.length]).toEqual([{ text: "object" }, PAGES + 1]);
    exchanges.answer(socket, sent[0], "page");
    expect([await lists[0], sent.length]).toEqual([{ text: "page" }, PAGES + 2]);

    exchanges.abandon(socket);
    expect(await Promise.all(lists.slice(-2))).toEqual([{ failure: "unanswered" }, { failure: "away" }]);
  });

  test("starts a list's time only when it is sent, and again with each part of its reply", async () => {
    const { exchanges, socket, sent, read } = setUp();
    const [first] = Array.from({ length: PAGES }, () => read());
    const last = read(undefined, 500);
    await vi.advanceTimersByTimeAsync(1400);
    expect(await first).toEqual({ failure: "unanswered" });
    exchanges.answerInPart(socket, sent.at(-1), "pa");
    await vi.advanceTimersByTimeAsync(400);
    exchanges.answer(socket, sent.at(-1), "ge");
    expect(await last).toEqual({ text: "page" });
  });

  test("refuses calls while the parts of replies fill it", async () => {
    const { exchanges, socket, sent, read } = setUp();
    for (const name of ["a", "b"]) read(name);
    for (const id of sent) exchanges.answerInPart(socket, id, "x".repeat(LIMITS.hubSize / 2));
    expect(await read("c")).toEqual({ failure: "busy" });
    exchanges.answer(socket, sent[0], "");
    read("c");
    expect(sent).toHaveLength(3);
    exchanges.abandon(socket);
  });
});
