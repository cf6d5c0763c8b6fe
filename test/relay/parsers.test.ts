import * as fc from "fast-check";
import { expect, test } from "vitest";
import { isApiError } from "../../src/index.ts";
import { ConfigMap } from "../../src/kinds.ts";
import { Call } from "../../src/protocol/calls.ts";
import { decodeFrame, encodeFrame, linesOf, ProtocolError, textsOf } from "../../src/protocol/frames.ts";
import { FromHub, FromRelay } from "../../src/protocol/tunnel.ts";
import { Answer, BatchHead, BatchItem } from "../../src/protocol/webhook.ts";
import { answerCalls } from "../../src/relay/calls.ts";
import { readLines } from "../../src/relay/lines.ts";
import { pathOf } from "../../src/relay/paths.ts";
import { nextTimer } from "../../src/runtime/schedule.ts";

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

test("frames carry any text and any JSON unchanged", () => {
  const property = fc.property(fc.array(fc.tuple(anyText, fc.array(fc.json()))), (items) => {
    const message = items.map(([reply, texts]) => encodeFrame({ reply }, texts.join("\t"))).join("");
    const frames = linesOf(message).map((line) => decodeFrame(FromRelay, line));
    expect(frames.map(({ head, body }) => [head.reply, textsOf(body)])).toEqual(items);
  });
  fc.assert(property, seeded);
});

test("no message makes a decoder throw anything but a protocol error", () => {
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
  const property = fc.property(
    fc.constantFrom(Call, FromHub, FromRelay, Answer, BatchHead, BatchItem),
    message,
    (schema, line) => {
      try {
        expect(Object.getPrototypeOf(decodeFrame(schema, line).head)).toBe(Object.prototype);
      } catch (error) {
        expect(error).toBeInstanceOf(ProtocolError);
      }
    },
  );
  fc.assert(property, { ...seeded, numRuns: 3000 });
});

test("every line of a message of calls gets one line of reply", async () => {
  const property = fc.asyncProperty(fc.array(anyText, { maxLength: 30 }), async (lines) => {
    const text = lines.join("\n");
    expect(linesOf(await answerCalls(text, async () => ({ head: {}, body: "" })))).toHaveLength(linesOf(text).length);
  });
  await fc.assert(property, seeded);
});

test("a name is refused, or stays one segment of the URL that decodes to itself", () => {
  const name = fc.oneof(
    anyText,
    fc.string({ unit: fc.constantFrom(".", "/", "%", "2", "f", "e", "\\", "?", "#", "\ud800") }),
  );
  const property = fc.property(name, name, (namespace, objectName) => {
    try {
      const { pathname } = new URL(pathOf({ resource: ConfigMap, namespace, name: objectName }), "https://server");
      expect(pathname.split("/").map(decodeURIComponent)).toEqual([
        "",
        "api",
        "v1",
        "namespaces",
        namespace,
        "configmaps",
        objectName,
      ]);
    } catch (error) {
      if (!isApiError(error, "Refused")) throw error;
    }
  });
  fc.assert(property, { ...seeded, numRuns: 3000 });
});

test("backoff doubles from 250 ms to 5 minutes, jittered, and never gives up", () => {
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
  fc.assert(property, seeded);
});
