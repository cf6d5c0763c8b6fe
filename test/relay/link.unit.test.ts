import { describe, expect, test } from "vitest";
import { cut, encodeFrame, linesOf } from "../../src/protocol/frames.ts";
import { Batches } from "../../src/relay/link/batches.ts";
import { Outbox } from "../../src/relay/link/outbox.ts";
import { Rejection, retryDelay, waitToRetry } from "../../src/relay/link/rejection.ts";
import { Silence } from "../../src/relay/link/silence.ts";
import { Throttle } from "../../src/relay/link/throttle.ts";
import { virtualClock } from "../support/virtual-clock.ts";

const KB = 1024;

describe("batches", () => {
  /** `gateway` sees each post first, and may throw or take its time. `ackOf` gives the Worker's answer to an item. */
  function setUp({ gateway = () => {}, ackOf = () => ({ outcome: "success" }) } = {}) {
    const clock = virtualClock();
    const posts = [];
    const manifest = { code: "c", revision: 1 };
    const poster = {
      async post(post) {
        const bodies = linesOf(post.body)
          .slice(1)
          .map((line) => cut(line, "\t")[1]);
        posts.push({ ...post, bodies });
        await gateway(post);
        post.onArrived();
        for (const [item, body] of bodies.entries()) post.onLine(encodeFrame({ item, ack: ackOf(body) }).trimEnd());
      },
    };
    const batches = new Batches({ poster, clock, log() {}, origins: [], manifest: () => manifest, onOpen() {} });
    async function send(...bodies) {
      const answers = Promise.all(bodies.map((body) => batches.send({ id: body, head: {}, body, timeoutMs: 1000 })));
      await clock.run();
      return (await answers).map(({ ack }) => ack);
    }
    return { clock, posts, batches, send };
  }
  const lostToLink = { outcome: "lost", fault: "link" };
  const success = { outcome: "success" };

  test.for([
    ["refuses", new Rejection(403, "<title>Blocked</title>", { "cf-ray": "8a1" }), /403: "Blocked".*cf-ray: 8a1/],
    ["drops", new Error("socket hang up"), /socket hang up/],
  ])("an item that a gateway %s fails alone, with the gateway's answer", async ([, error, message]) => {
    const { batches, send } = setUp({
      gateway: ({ body }) => (body.includes("DROP TABLE") ? Promise.reject(error) : 0),
    });
    expect(await send("a", "DROP TABLE", "b")).toMatchObject([lostToLink, lostToLink, lostToLink]);
    const refused = { outcome: "lost", fault: "refused", error: expect.stringMatching(message) };
    expect(await send("a", "DROP TABLE", "b")).toMatchObject([success, refused, success]);
    expect(await send("a", "DROP TABLE", "b")).toMatchObject([success, refused, success]);
    expect([batches.open, batches.problem]).toEqual([true, undefined]);
  });

  test("items that have got through share a batch again", async () => {
    let failures = 1;
    const { posts, send } = setUp({ gateway: () => (failures-- > 0 ? Promise.reject(new Error("reset")) : 0) });
    for (let i = 0; i < 3; i++) await send("a", "b");
    expect(posts.map(({ bodies }) => bodies.join(""))).toEqual(["ab", "", "a", "b", "ab"]);
  });

  test("an outage blames no item, costs one empty request at a time, and is over within 10 s of its end", async () => {
    let down = true;
    const { clock, posts, batches, send } = setUp({
      gateway: () => (down ? Promise.reject(new Rejection(403, "no")) : 0),
    });
    for (let i = 0; i < 2; i++) expect(await send("a")).toMatchObject([lostToLink]);
    posts.length = 0;
    await clock.run(600_000);
    expect([batches.open, batches.problem]).toEqual([false, expect.stringContaining("a gateway answered 403")]);
    expect(posts.length).toBeLessThan(70);
    expect(posts.flatMap(({ bodies }) => bodies)).toEqual([]);
    down = false;
    await clock.run(10_000);
    expect([batches.open, batches.problem]).toEqual([true, undefined]);
  });

  test("an acknowledgement that cannot be decoded fails its own item, and no other", async () => {
    const { send } = setUp({ ackOf: (body) => (body === "odd" ? { outcome: "success", reads: [{}] } : success) });
    expect(await send("odd", "plain")).toMatchObject([
      { outcome: "lost", fault: "refused", error: expect.stringContaining("cannot be decoded") },
      success,
    ]);
  });

  test("each silence doubles the patience for that item, in case a gateway only holds the answer back", async () => {
    const { posts, send } = setUp({
      gateway: ({ body }) => (body.includes("slow") ? Promise.reject(new Silence()) : 0),
    });
    for (let i = 0; i < 3; i++) await send("slow");
    expect(posts.filter(({ bodies }) => bodies.length > 0).map(({ silences }) => silences)).toEqual([0, 1, 2]);
  });

  test("large items wait for the link, and small ones pass them", async () => {
    const { clock, posts, batches } = setUp({ gateway: () => new Promise(() => {}) });
    const large = "x".repeat(200 * KB);
    for (let i = 0; i < 5; i++) batches.send({ id: `${i}`, head: {}, body: large, timeoutMs: 1000 });
    await clock.run();
    batches.send({ id: "small", head: {}, body: "small", timeoutMs: 1000 });
    await clock.run();
    expect(posts.flatMap(({ bodies }) => bodies)).toEqual([large, "small"]);
  });
});

describe("the outbox", () => {
  /** A link that carries messages in order at a fixed rate, to a hub that answers pings and joins parts. */
  function setUp({ bitsPerSecond, roundTripMs = 40 }) {
    const clock = virtualClock();
    const seen = { replies: new Map(), longestPingMs: 0, congested: 0, messages: 0 };
    const begun = new Map();
    let freeAt = 0;
    const carry = (length, extraMs, arrive) => {
      freeAt = Math.max(freeAt, clock.now()) + (8000 * length) / bitsPerSecond;
      clock.after(freeAt - clock.now() + extraMs, arrive);
    };
    function ping() {
      const sentAt = clock.now();
      outbox.notePing();
      carry(4, roundTripMs, () => {
        seen.longestPingMs = Math.max(seen.longestPingMs, clock.now() - sentAt);
        outbox.notePong();
      });
    }
    const send = (message) =>
      carry(message.length, roundTripMs / 2, () => {
        const [head, text] = cut(message, "\n");
        const { part, reply } = JSON.parse(head);
        seen.messages++;
        // A WebSocket carries UTF-8, which has no room for half of a character.
        begun.set(part ?? reply, (begun.get(part ?? reply) ?? "") + text.toWellFormed());
        if (reply) seen.replies.set(reply, { text: begun.get(reply), at: clock.now() });
      });
    const outbox = new Outbox({ clock, send, ping, onCongested: () => seen.congested++ });
    return { clock, outbox, seen };
  }
  const large = "x".repeat(900 * KB);

  test.for([500_000, 2_000_000, 20_000_000])(
    "at %i bit/s it fills the link, and no ping waits as long as a lease",
    (bitsPerSecond) => {
      const { clock, outbox, seen } = setUp({ bitsPerSecond });
      for (let rank = 0; rank < 8; rank++) outbox.reply(`${rank}`, { text: large, rank });
      clock.advance(1.1 * ((8000 * 8 * large.length) / bitsPerSecond));
      expect([...seen.replies.keys()].join("")).toBe("01234567");
      expect(seen.longestPingMs).toBeLessThan(bitsPerSecond < 1_000_000 ? 5000 : 2000);
    },
  );

  test("a small reply overtakes large ones, and an older run's overtakes a newer one's that has yet to begin", () => {
    const { clock, outbox, seen } = setUp({ bitsPerSecond: 2_000_000 });
    outbox.reply("begun", { text: large, rank: 5 });
    outbox.reply("newer", { text: large, rank: 9 });
    outbox.reply("older", { text: large, rank: 1 });
    outbox.reply("medium", { text: "x".repeat(20 * KB), rank: 10 });
    outbox.reply("small", { text: "x", rank: 11 });
    clock.advance(60_000);
    expect([...seen.replies.keys()]).toEqual(["small", "medium", "begun", "older", "newer"]);
    expect(seen.replies.get("medium").at).toBeLessThan(2000);
  });

  test.for(["", "a"])("parts never split a character (offset %j)", (offset) => {
    const { clock, outbox, seen } = setUp({ bitsPerSecond: 1e9 });
    const text = offset + "😀".repeat(200 * KB);
    outbox.reply("r", { text, rank: 0 });
    clock.advance(10_000);
    expect([seen.replies.get("r").text === text, seen.messages > 1]).toEqual([true, true]);
  });

  test("replies that would come too late are given up before a byte of them is sent, unless they tell of a write", () => {
    const { clock, outbox, seen } = setUp({ bitsPerSecond: 2_000_000 });
    const expiry = { at: 30_000, giveUp: () => "fenced" };
    for (let rank = 0; rank < 64; rank++) outbox.reply(`${rank}`, { text: large, rank, expiry: rank < 63 && expiry });
    clock.advance(45_000);
    const whole = [...seen.replies].filter(([, { text }]) => text === large).map(([id]) => id);
    const givenUp = [...seen.replies.values()].filter(({ text }) => text === "fenced");
    expect([whole.length + givenUp.length, whole.at(-1), seen.congested > 0]).toEqual([64, "63", true]);
    expect(whole.length).toBeGreaterThan(8);
  });
});

test("the throttle admits no run while the way is full, and then twice as many in each step", () => {
  const clock = virtualClock();
  let full = true;
  const throttle = new Throttle(
    clock,
    () => full,
    () => {},
  );
  const admittedInAStep = () => {
    clock.advance(250);
    let count = 0;
    for (; throttle.hasRoom && count < 2000; count++) throttle.noteRunStarted();
    return count;
  };
  throttle.engage();
  expect([admittedInAStep(), admittedInAStep()]).toEqual([0, 0]);
  full = false;
  expect(Array.from({ length: 11 }, admittedInAStep)).toEqual([1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 2000]);
});

describe("trying again", () => {
  test("a relay whose credential is refused backs off to minutes, and one that does not reach the Worker does not", () => {
    expect(retryDelay(new Rejection(401, '{"error":"revoked"}'), 12, 0)).toBe(300_000);
    expect(retryDelay(new Rejection(403, "Forbidden"), 12, 0)).toBe(10_000);
    expect(retryDelay(new Error("ECONNREFUSED"), 12, 0)).toBe(5000);
  });

  test.for([
    [0, 300_000],
    [-360_000, 41_000],
  ])("after the wall clock is set by %i ms, a long wait ends at %i ms", async ([jumpMs, endsAt]) => {
    const clock = virtualClock();
    const ended = waitToRetry(clock, 300_000, new AbortController().signal).then(clock.now);
    await clock.run(40_500);
    clock.jump(jumpMs);
    await clock.run(300_000);
    expect(await ended).toBe(endsAt);
  });
});
