import * as fc from "fast-check";
import { expect, test } from "vitest";
import { readLines } from "../../src/apiserver/lines.ts";
import { pathOf } from "../../src/apiserver/paths.ts";
import { ConfigMap } from "../../src/kinds.ts";
import { Answer, BatchHead, BatchItem } from "../../src/protocol/batch.ts";
import { Call } from "../../src/protocol/calls.ts";
import { decodeFrame, encodeFrame, linesOf, ProtocolError, textsOf } from "../../src/protocol/frames.ts";
import { FromHub, FromRelay } from "../../src/protocol/tunnel.ts";
import { answerMessage } from "../../src/relay/run/messages.ts";
import { nextTimer } from "../../src/runtime/run/schedule.ts";

const seeded = { seed: 20_261_225, numRuns: 500 };
const anyText = fc.string({ unit: "binary" });

test("a watch stream gives the same lines however it is cut into chunks", async () => {
  const property = fc.asyncProperty(
    fc.array(anyText),
    fc.array(fc.integer({ min: 1, max: 9 }), { minLength: 1 }),
    async (values, sizes) => {
      const lines = values.map((value) => JSON.stringify({ value }));
      const bytes = Buffer.from(`${lines.map((line) => `${line}\n`).join("")}{"cut`);
      async function* chunks() {
        for (let at = 0, i = 0; at < bytes.length; at += sizes[i++ % sizes.length])
          yield bytes.subarray(at, at + sizes[i % sizes.length]);
      }
      expect((await Array.fromAsync(readLines(chunks(), 10_000))).flat()).toEqual(lines);
    },
  );
  await fc.assert(property, seeded);
});

test("a line with no end is refused at its limit", async () => {
  async function* endless() {
    for (let i = 0; i < 1000; i++) yield Buffer.from("x".repeat(100));
  }
  await expect(Array.fromAsync(readLines(endless(), 1000))).rejects.toThrow("longer than 1000");
});

test("frames carry any text and any JSON unchanged", async () => {
  const property = fc.property(fc.array(fc.tuple(anyText, fc.array(fc.json()))), (items) => {
    const message = items.map(([reply, texts]) => encodeFrame({ reply }, texts.join("\t"))).join("");
    const frames = linesOf(message).map((line) => decodeFrame(FromRelay, line));
    expect(frames.map(({ head, body }) => [head.reply, textsOf(body)])).toEqual(items);
  });
  await fc.assert(property, seeded);
});

const DECODERS = { Call, FromHub, FromRelay, Answer, BatchHead, BatchItem };

test("a decoder reads a message whole, whatever its body and whatever else its head holds", async () => {
  const examples = [
    [Call, { op: "confirm" }],
    [FromHub, { role: { epoch: 7 } }],
    [FromRelay, { reply: "1" }],
    [Answer, { item: 0, ack: { outcome: "success" } }],
    [BatchHead, { protocol: 2, origins: [] }],
    [BatchItem, { mapping: { controller: "a", source: 1, event: "create" } }],
  ];
  const property = fc.property(
    fc.constantFrom(...examples),
    fc.jsonValue(),
    fc.json(),
    ([schema, head], more, body) => {
      const [line] = linesOf(encodeFrame({ ...head, fromTheFuture: more }, body));
      expect(decodeFrame(schema, line)).toEqual({ head, body });
    },
  );
  await fc.assert(property, seeded);
});

test("any other message is read, or refused with a protocol error", async () => {
  const keys = fc.constantFrom(
    "op",
    "delivery",
    "ack",
    "calls",
    "hello",
    "protocol",
    "query",
    "__proto__",
    "manifest",
    "item",
  );
  const message = fc.oneof(
    anyText,
    fc.anything({ key: keys }).map((value) => String(JSON.stringify(value))),
  );
  const outcomes = new Set();
  const property = fc.property(fc.constantFrom(...Object.values(DECODERS)), message, (schema, line) => {
    let head;
    try {
      ({ head } = decodeFrame(schema, line));
    } catch (error) {
      expect(error).toBeInstanceOf(ProtocolError);
      outcomes.add("refused");
      return;
    }
    expect(Object.getPrototypeOf(head)).toBe(Object.prototype);
    outcomes.add("read");
  });
  await fc.assert(property, { ...seeded, numRuns: 3000 });
  expect(outcomes).toEqual(new Set(["read", "refused"]));
});

test("every line of a message of calls gets one line of reply", async () => {
  const property = fc.asyncProperty(fc.array(anyText, { maxLength: 30 }), async (lines) => {
    const text = lines.join("\n");
    expect(linesOf(await answerMessage(text, async () => ({ head: {}, body: "" })))).toHaveLength(linesOf(text).length);
  });
  await fc.assert(property, seeded);
});

test("a name that could bend a URL is refused, and any other stays one segment that decodes to itself", async () => {
  const name = fc.oneof(
    anyText,
    fc.stringMatching(/^[a-z0-9][a-z0-9.:-]{0,40}$/),
    fc.string({ unit: fc.constantFrom(".", "/", "%", "2", "f", "e", "\\", "?", "#", "\ud800"), maxLength: 4 }),
  );
  const bends = (text) => ["", ".", ".."].includes(text) || /[/%\p{Cc}]/u.test(text) || !text.isWellFormed();
  const outcomes = new Set();
  const property = fc.property(name, name, (namespace, objectName) => {
    const path = () => pathOf({ resource: ConfigMap, namespace, name: objectName });
    const refused = bends(namespace) || bends(objectName);
    outcomes.add(refused);
    if (refused) return void expect(path).toThrow(expect.objectContaining({ reason: "Refused" }));
    const segments = new URL(path(), "https://server").pathname.split("/").map(decodeURIComponent);
    expect(segments).toEqual(["", "api", "v1", "namespaces", namespace, "configmaps", objectName]);
  });
  await fc.assert(property, { ...seeded, numRuns: 3000 });
  expect(outcomes).toEqual(new Set([true, false]));
});

test("backoff doubles from 250 ms to 5 minutes, jittered, and never gives up", async () => {
  const property = fc.property(
    fc.nat(5000),
    fc.double({ min: 0, max: 1, maxExcluded: true, noNaN: true }),
    (failures, random) => {
      const timer = nextTimer({ outcome: "error" }, { due: 0, failures }, undefined, {
        now: 0,
        timerFired: true,
        random,
      });
      const longest = Math.min(300_000, 250 * 2 ** failures);
      expect(timer).toEqual({
        failures: failures + 1,
        due: expect.toSatisfy((due) => due >= 0.8 * longest && due <= longest),
      });
    },
  );
  await fc.assert(property, seeded);
});
