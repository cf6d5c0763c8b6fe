import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { ApiError } from "../../src/kube/errors.ts";
import { TIMING } from "../../src/protocol/timing.ts";
import { unservedStatus } from "../../src/relay/cache/unserved.ts";
import { FIRST_STATE, stepWatch } from "../../src/relay/cache/watch-state.ts";
import { isLeased, stepTunnel } from "../../src/relay/link/tunnel-state.ts";

describe("the watch", () => {
  const failure = (code, more) => ({
    type: "failed",
    healthy: false,
    error: new ApiError({ code, reason: "Unknown", message: "", ...more }),
  });
  const watching = { step: "watch", failures: 0 };

  test.for([
    ["a clean end", { type: "ended", healthy: true }, { step: "verify", waitMs: 0 }],
    ["an end with no event", { type: "ended", healthy: false }, { step: "verify", waitMs: 50 }],
    ["an expired version", failure(410), { step: "list", waitMs: 0 }],
    ["a version from the future", failure(504, { causes: [{ reason: "ResourceVersionTooLarge" }] }), { step: "list" }],
    ["a gateway's timeout", failure(504), { step: "verify", waitMs: 250 }],
    ["a request to slow down", failure(429, { retryAfterMs: 7000 }), { step: "verify", waitMs: 7000 }],
    ["a broken connection", failure(0), { step: "list", waitMs: 250 }],
    ["a 404", failure(404, { reason: "NotServed" }), { step: "list", waitMs: 250 }],
  ])("after %s", ([, event, next]) => {
    expect(stepWatch(watching, event, 0)).toMatchObject(next);
  });

  test("it watches only after a list or a check, never fails in a tight loop, and never waits over 10 s", async () => {
    const outcome = fc.oneof(
      fc.constant("succeeds"),
      fc.constantFrom(0, 401, 403, 410, 500, 503).map((code) => failure(code)),
    );
    const property = fc.property(
      fc.array(outcome, { maxLength: 60 }),
      fc.double({ min: 0, max: 0.99, noNaN: true }),
      (outcomes, random) => {
        const successes = {
          list: { type: "listed" },
          verify: { type: "verified" },
          watch: { type: "ended", healthy: false },
        };
        let state = FIRST_STATE;
        let immediate = 0;
        for (const one of outcomes) {
          const event = one === "succeeds" ? successes[state.step] : one;
          const next = stepWatch(state, event, random);
          if (next.step === "watch") expect(["listed", "verified"]).toContain(event.type);
          else expect(next.waitMs).toBeLessThanOrEqual(10_000);
          if (state.step === "list" && event.type === "failed") expect(next.step).toBe("list");
          if (next.waitMs === 0) immediate++;
          state = next;
        }
        expect(immediate).toBeLessThanOrEqual(1);
      },
    );
    await fc.assert(property, { seed: 3, numRuns: 300 });
  });

  test.for([
    ["uninstalled", true, true, "uninstalled"],
    ["uninstalled", true, false, "interrupted"],
    ["uninstalled", false, false, "unserved"],
    ["installed", false, false, "interrupted"],
    ["other-versions", true, false, "interrupted"],
    ["other-versions", false, false, "unserved"],
    ["unknown", true, false, "interrupted"],
    ["unknown", false, false, "unserved"],
  ])(
    "a 404 for a kind that is %s (objects: %s, CRD seen: %s) leaves it %s",
    ([installation, hasObjects, hadCrd, status]) => {
      expect(unservedStatus({ installation, hasObjects, hadCrd })).toBe(status);
    },
  );
});

describe("the tunnel", () => {
  const at = (ms, wall = ms) => ({ monotonic: ms, wall });
  const tick = { type: "tick", receiving: false, busy: false };

  function tunnel(role = { epoch: 7 }) {
    const self = {
      state: { is: "down" },
      step(ms, event) {
        const { state, actions } = stepTunnel(self.state, event, at(ms));
        self.state = state;
        return actions.map((action) => action.do);
      },
    };
    self.step(0, { type: "opened" });
    self.step(0, { type: "challenged", nonce: "n" });
    self.actions = self.step(100, { type: "role", ...role });
    return self;
  }

  test("a lease counts from the sending of the hello or a ping, however late its answer is", () => {
    const one = tunnel();
    expect([isLeased(one.state, at(4999)), isLeased(one.state, at(5000))]).toEqual([true, false]);
    one.step(2000, tick);
    one.step(4000, { type: "pong" });
    one.step(6000, { type: "pong" });
    expect([isLeased(one.state, at(6999)), isLeased(one.state, at(7000))]).toEqual([true, false]);
  });

  test("a lease ends when either clock says so", () => {
    const { state } = tunnel();
    expect([isLeased(state, at(200, 60_000)), isLeased(state, at(6000, -60_000))]).toEqual([false, false]);
  });

  test("a standby has no lease, sends no heartbeat, and claims again", () => {
    const one = tunnel({ retryMs: 300 });
    expect([one.actions, isLeased(one.state, at(100))]).toEqual([["announce", "claim-later"], false]);
    expect([one.step(200, tick), one.step(400, { type: "claim-due" })]).toEqual([[], ["claim"]]);
  });

  test("a connection is dropped after 10 s of silence, and not while part of a message is arriving", () => {
    const one = tunnel();
    expect(one.step(12_000, { ...tick, receiving: true })).toEqual(["ping"]);
    expect([one.step(22_000, tick), one.step(24_000, tick)]).toEqual([["ping"], ["drop"]]);
  });

  test("a hub that answers heartbeats and nothing else is probed while runs are in flight, and then dropped", () => {
    const one = tunnel();
    const seen = [];
    for (let ms = 2000; ms <= 20_000 && !seen.includes("drop"); ms += 2000) {
      one.step(ms - 1990, { type: "pong" });
      seen.push(...one.step(ms, { ...tick, busy: true }).filter((action) => action !== "ping"));
    }
    expect(seen).toEqual(["claim", "drop"]);
  });

  test("no lease ever outlasts the hub's wait for the last message that it has answered", async () => {
    const operation = fc.record({
      do: fc.constantFrom("tick", "tick", "part", "answer", "answer", "answer", "depose", "claim-due"),
      afterMs: fc.nat(3000),
      promote: fc.boolean(),
    });
    const property = fc.property(fc.array(operation, { minLength: 10, maxLength: 80 }), (operations) => {
      let state = stepTunnel({ is: "down" }, { type: "opened" }, at(0)).state;
      let now = 0;
      let active = false;
      let lastAnswered = Number.NEGATIVE_INFINITY;
      const unanswered = [];
      const step = (event) => {
        const next = stepTunnel(state, event, at(now));
        state = next.state;
        for (const action of next.actions)
          if (["hello", "claim", "ping"].includes(action.do)) unanswered.push([action.do, now]);
      };
      step({ type: "challenged", nonce: "n" });
      for (const { do: what, afterMs, promote } of operations) {
        now += afterMs;
        if (what === "tick") step({ ...tick, busy: true });
        if (what === "part") step({ type: "ping-wanted" });
        if (what === "claim-due") step({ type: "claim-due" });
        if (what === "depose") active = false;
        if (what === "depose") step({ type: "role", retryMs: 0 });
        if (what === "answer" && unanswered.length > 0) {
          const [sent, sentAt] = unanswered.shift();
          lastAnswered = sentAt;
          if (sent !== "ping") active = promote;
          step(sent === "ping" ? { type: "pong" } : { type: "role", epoch: promote ? 1 : undefined });
        }
        if (isLeased(state, at(now))) expect([active, now < lastAnswered + TIMING.lease]).toEqual([true, true]);
      }
    });
    await fc.assert(property, { seed: 4, numRuns: 1000 });
  });
});
