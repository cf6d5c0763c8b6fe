import * as fc from "fast-check";
import { expect, test } from "vitest";
import { decideClaim } from "../../durable-objects/hub/election.ts";
import { TIMING } from "../../src/protocol/timing.ts";

const START = 1_000_000;
const a = { epoch: START, instance: "a" };

test("the first claimant is promoted, and keeps its epoch when it claims again", () => {
  expect(decideClaim(undefined, "a", undefined, START)).toEqual({ holder: a, role: { epoch: START } });
  expect(decideClaim({ ...a, lostAt: START + 1 }, "a", undefined, START + 2)).toEqual({
    holder: a,
    role: { epoch: START },
  });
});

test("a holder that handed over is replaced at once, with a higher epoch even if the clock went back", () => {
  expect(decideClaim({ epoch: START }, "b", undefined, START - 500).role).toEqual({ epoch: START + 1 });
});

test("a holder with no socket keeps its place for one lease", () => {
  const found = decideClaim(a, "b", undefined, START + 100);
  expect(found).toEqual({ holder: { ...a, lostAt: START + 100 }, role: { retryMs: TIMING.lease } });
  const due = START + 100 + TIMING.lease;
  expect(decideClaim(found.holder, "b", undefined, due - 1).role).toEqual({ retryMs: 1 });
  expect(decideClaim(found.holder, "b", undefined, due).role).toEqual({ epoch: due });
});

test("a standby that was just promoted is not evicted for having sent no heartbeat as a standby", () => {
  const connectedAt = START - 60_000;
  expect(decideClaim(a, "b", connectedAt, START + 1)).toEqual({ holder: a, role: { retryMs: TIMING.silence - 1 } });
  expect(decideClaim(a, "b", connectedAt, START + TIMING.silence).holder.lostAt).toBe(START + TIMING.silence);
});

test("whatever relays do, no two hold a lease at once, and one that was lately heard is never deposed", async () => {
  const event = fc.record({
    afterMs: fc.oneof(fc.integer({ min: 0, max: 50 }), fc.integer({ min: 0, max: 7000 })),
    relay: fc.constantFrom("a", "b", "c"),
    act: fc.constantFrom("claim", "claim", "heartbeat", "disconnect"),
  });
  let takeovers = 0;
  await fc.assert(
    fc.property(fc.array(event, { maxLength: 60, size: "max" }), (events) => {
      let now = START;
      let holder;
      /** By relay: when its open socket last showed life, as the hub knows it, and when its lease ends. */
      const heardAt = new Map();
      const leaseEnd = new Map();
      let promotedAt = 0;
      for (const { afterMs, relay, act } of events) {
        now += afterMs;
        if (act === "disconnect") heardAt.delete(relay);
        if (act === "heartbeat" && holder?.instance === relay && heardAt.has(relay)) {
          heardAt.set(relay, now);
          leaseEnd.set(relay, now + TIMING.lease);
        }
        if (act !== "claim") continue;
        if (!heardAt.has(relay)) heardAt.set(relay, now);
        const before = holder;
        const heard = heardAt.get(before?.instance);
        const decision = decideClaim(before, relay, heard, now);
        holder = decision.holder;
        if (before?.instance !== relay && heard && now - Math.max(heard, promotedAt) < TIMING.silence) {
          expect(holder).toEqual(before);
        }
        // The hub closes the socket of a holder that it gives up on.
        if (holder.lostAt !== undefined) heardAt.delete(holder.instance);
        if ("retryMs" in decision.role) {
          expect(decision.role.retryMs).toBeGreaterThan(0);
          continue;
        }
        if (before?.instance !== relay) {
          expect(holder.epoch).toBeGreaterThan(before?.epoch ?? 0);
          promotedAt = now;
          if (before) takeovers++;
        }
        for (const [other, end] of leaseEnd) if (other !== relay) expect(end).toBeLessThanOrEqual(now);
        leaseEnd.set(relay, now + TIMING.lease);
      }
    }),
    { seed: 1, numRuns: 500 },
  );
  expect(takeovers).toBeGreaterThan(100);
});
