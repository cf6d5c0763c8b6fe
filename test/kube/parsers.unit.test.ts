import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { parseDuration } from "../../src/kube/duration.ts";
import { nestsDeeperThan, parseJson, stringifyJson, verbatim } from "../../src/kube/json.ts";
import { parseQuantity } from "../../src/kube/quantity.ts";
import {
  disjoint,
  formatSelector,
  implies,
  matchesSelector,
  meetsAll,
  requirementsOf,
} from "../../src/kube/selector.ts";
import { allLabels, durationLike, quantity, seed, selector } from "./arbitraries.ts";

const forAll = (...args) => fc.assert(fc.property(...args), { seed, numRuns: 500 });

describe("durations", () => {
  test("the parts of a duration add up, and a sign covers them all", async () => {
    await forAll(fc.nat(999), fc.nat(99), fc.nat(99), fc.nat(999), (h, m, s, ms) => {
      const total = ((h * 60 + m) * 60 + s) * 1000 + ms;
      expect(parseDuration(`${h}h${m}m${s}s${ms}ms`)).toBe(total);
      expect(parseDuration(`-${ms}ms${s}s${m}m${h}h`)).toBe(0 - total);
    });
  });

  test("any text gives a finite number or an error that shows how to write one", async () => {
    await forAll(fc.oneof(durationLike, fc.string()), (text) => {
      let result: unknown;
      try {
        result = Number.isFinite(parseDuration(text));
      } catch (error) {
        result = error.message.includes('write it like "500ms"');
      }
      expect(result).toBe(true);
    });
  });

  test.each([Number.NaN, Infinity, "", "5", "1d", "1 s", "2562048h"])("%j is refused", (bad) => {
    expect(() => parseDuration(bad)).toThrow("invalid duration");
  });
});

describe("quantities", () => {
  test("spellings of one amount are equal", async () => {
    await forAll(fc.bigInt(0n, 10n ** 9n), (n) => {
      const spellings = [n * 1024n, `${n}Ki`, `${n * 1024_000n}m`, `${n * 1024n}e0`, `${n * 10240n}E-1`, `+${n}.0Ki`];
      expect(spellings.map(parseQuantity)).toEqual(spellings.map(() => n * 1024n * 10n ** 9n));
    });
  });

  test("rounding is the same on both sides of zero", async () => {
    await forAll(quantity, (text) => {
      const size = text.replace(/^[+-]/, "");
      expect(parseQuantity(`-${size}`)).toBe(-parseQuantity(size));
    });
    expect(parseQuantity("0.1n")).toBe(1n);
  });

  test("no value makes it throw", async () => {
    await forAll(fc.anything(), (value) => void expect(["bigint", "undefined"]).toContain(typeof parseQuantity(value)));
  });
});

describe("selectors", () => {
  const selected = (requirements) => allLabels.filter((labels) => meetsAll(requirements, labels));
  const requirements = selector.map((value) => requirementsOf(value));

  test("the order of requirements and values does not change the spelling", async () => {
    await forAll(selector, ({ matchLabels, matchExpressions = [] }) => {
      const reversed = matchExpressions.map((r) => ({ ...r, values: r.values?.toReversed() })).toReversed();
      expect(formatSelector(requirementsOf({ matchLabels, matchExpressions: reversed }))).toBe(
        formatSelector(requirementsOf({ matchLabels, matchExpressions })),
      );
    });
  });

  test("two selectors are disjoint exactly when no labels match both", async () => {
    await forAll(requirements, requirements, (a, b) => disjoint(a, b) === (selected([...a, ...b]).length === 0));
  });

  test("a selector implies its own parts, and nothing that selects less", async () => {
    await forAll(requirements, requirements, (a, b) => {
      expect(implies([...a, ...b], b)).toBe(true);
      if (implies(a, b)) expect(selected([...a, ...b])).toEqual(selected(a));
    });
  });

  test("plain labels are a selector, even one called matchLabels", () => {
    expect(matchesSelector({ matchLabels: "x" }, { matchLabels: "x" })).toBe(true);
    expect(matchesSelector({ matchLabels: "x" }, undefined)).toBe(false);
  });

  test.each([
    [{ key: "a", operator: "In" }, "In needs a value"],
    [{ key: "a", operator: "Exists", values: ["x"] }, "Exists takes no values"],
    [{ key: "a", operator: "Gt", values: ["1"] }, 'unknown operator "Gt"'],
    [{ key: "a", operator: "In", values: ["x,b=y"] }, "not a valid label value"],
    [{ key: "a=b", operator: "Exists" }, "not a valid label key"],
  ])("%j is malformed", (requirement, message) => {
    expect(() => requirementsOf({ matchExpressions: [requirement] })).toThrow(message);
  });
});

describe("JSON", () => {
  const large = fc.oneof(fc.bigInt(2n ** 53n, 2n ** 64n), fc.bigInt(-(2n ** 63n), -(2n ** 53n)));
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 4 },
      fc.oneof(large, fc.maxSafeInteger(), fc.string({ unit: "binary" }), fc.constantFrom(null, true, 0.5)),
      fc.constantFrom(":12345678901234567890", '"[{\\'),
      fc.array(tie("value"), { maxLength: 4 }),
      fc.dictionary(fc.oneof(fc.string(), fc.constantFrom("__proto__", "toJSON")), tie("value"), { maxKeys: 4 }),
    ),
  }));
  const depth = (v) => (typeof v === "object" && v !== null ? 1 + Math.max(0, ...Object.values(v).map(depth)) : 0);

  test("values survive a round trip, 64-bit integers included", async () => {
    await forAll(value, (v) => void expect(parseJson(stringifyJson(v))).toEqual(v));
  });

  test("a bigint changes nothing about how the rest is written", async () => {
    await forAll(fc.anything({ withDate: true, withSparseArray: true }), (v) => {
      expect(stringifyJson([1n, v, { v }])).toBe(JSON.stringify([1, v, { v }]));
    });
  });

  test("depth is counted without looking inside strings", async () => {
    await forAll(value, fc.nat(5), (v, limit) => nestsDeeperThan(stringifyJson(v), limit) === depth(v) > limit);
  });

  test("verbatim text is written byte for byte, and must be compact JSON", () => {
    expect(stringifyJson({ a: verbatim('{"z":1.0,"a":"\\u003c"}') })).toBe('{"a":{"z":1.0,"a":"\\u003c"}}');
    expect(() => verbatim("{\n}")).toThrow("compact");
    expect(() => verbatim("{")).toThrow(SyntaxError);
  });

  test("a cycle is an error, with or without a bigint before it", () => {
    for (const first of [1, 1n]) {
      const cycle = { first };
      cycle.self = cycle;
      expect(() => stringifyJson(cycle)).toThrow(/circular/i);
    }
  });
});
