import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { compile } from "../../src/placements/health/expression.ts";
import { compilePattern } from "../../src/placements/health/pattern.ts";
import { HealthRules, judgeBy } from "../../src/placements/health/rules.ts";

const KIND = { apiVersion: "example.com/v1", kind: "Widget" };
const widget = (status, more?) => ({ ...KIND, metadata: { name: "a", generation: 2 }, spec: {}, status, ...more });
const judged = (rule, status, more?) => judgeBy(HealthRules.parse([{ ...KIND, ...rule }]))(widget(status, more));
const refusals = (...rules) =>
  HealthRules.safeParse(rules.map((rule) => ({ ...KIND, current: "true", ...rule }))).error?.issues.map(
    ({ path, message }) => `${path.join(".")}: ${message}`,
  );
const verdict = (health, message?) => (message ? { health, message: expect.stringContaining(message) } : { health });

describe("a rule in Flux's idiom", () => {
  const synced = (status) => `status.conditions.filter(e, e.type == 'Synced').all(e, e.status == '${status}')`;
  const rule = { inProgress: "has(status.busy)", failed: synced("False"), current: synced("True") };
  const is = (status, more?) => ({
    conditions: [{ type: "Synced", status, reason: "Why", message: "no key" }],
    ...more,
  });

  test.for([
    ["current", is("True"), "healthy"],
    ["failed", is("False"), "failed", "`failed` is true; Synced is False: Why: no key"],
    ["in progress, which comes first", is("False", { busy: 1 }), "progressing", "`inProgress` is true"],
    ["none of them", is("Unknown", { phase: "New" }), "progressing", "`current` is false; Synced is Unknown"],
    ["an older generation", is("False", { observedGeneration: 1 }), "progressing", "not yet 2"],
    ["no status", undefined, "progressing", "since status is not there yet"],
    ["no conditions", {}, "progressing", "`failed` has no answer, since status.conditions is not there yet"],
    ["an empty list of them", { conditions: [] }, "progressing", "has not written its status"],
    ["conditions of another shape", { conditions: 3 }, "progressing", "cannot be evaluated"],
  ])("%s", ([, status, health, message]) => {
    expect(judged(rule, status)).toEqual(verdict(health, message));
  });

  test("`failed` comes before `current`, and a deletion before both", () => {
    expect(judged({ failed: "true", current: "true" }, undefined).health).toBe("failed");
    const metadata = { deletionTimestamp: "2026-01-01T00:00:00Z" };
    expect(judged({ current: "true" }, {}, { metadata })).toEqual(verdict("progressing", "being deleted"));
  });

  test("it is about every version of its kind, and no other group's", () => {
    expect(judged({ current: "true" }, {}, { apiVersion: "example.com/v2" })).toEqual({ health: "healthy" });
    expect(judged({ current: "true" }, {}, { apiVersion: "example.org/v1" })).toBeUndefined();
  });
});

test.for([
  "status.count == 3 && status.count == 3.0 && status.count > 2.5 && status.count - 1 == metadata.generation",
  "status.ratio == 0.5 && status.ratio < 1 && status.count in [3, 4] && double(status.count) / 2.0 == 1.5",
  "status.huge == 9007199254740993 && status.huge != 9007199254740992 && status.huge > status.count",
  "status.nothing == null && status.phase != null && status.phase != 3",
  "status.?missing.orValue([]).size() == 0 && status.?phase.orValue('') == 'Running' && !has(status.missing)",
  "status.phase in ['Running', 'Done'] && status.phase.lowerAscii().startsWith('run')",
  "status.byName.all(name, status.byName[name].up) && 'constructor' in status.byName",
  "status.missing == 1 || self.extra.exists_one(x, x == 1)",
  "self.extra.map(x, x > 1, x * 2) == [4] && {'Running': true}[status.phase]",
  "cel.bind(n, status.count, n * n == 9)",
  "timestamp(status.at) + duration('1h30m') > timestamp('2026-01-01T01:00:00Z')",
  "status.phase.matches('(?i)^run+ing$') && !status.phase.matches('.*error.*failed.*')",
])("%s", (current) => {
  const status = {
    count: 3,
    ratio: 0.5,
    huge: 9007199254740993n,
    nothing: null,
    phase: "Running",
    at: "2026-01-01T00:00:00Z",
    byName: { constructor: { up: true } },
  };
  expect(judged({ current }, status, { extra: [1, 2] })).toEqual({ health: "healthy" });
});

test.for(["bool(status.word)", "status.word", "spec[status.word]", "duration(status.word) > duration('1s')"])(
  "%s has no answer, and its message quotes no value",
  (current) => {
    const { health, message } = judged({ current }, { word: "plum" });
    expect([health, message]).toEqual(["progressing", expect.stringContaining("has no answer")]);
    expect(message).not.toContain("plum");
  },
);

describe("what is refused", () => {
  test.for([
    ["status.ready ==", "at character 16"],
    ["", "Unexpected"],
    ["stauts.ready", "Unknown variable: stauts, at character 1; the variables are apiVersion,"],
    ["status.conditions.any(c, true)", "Unknown variable: c"],
    ["status.phase.isFine()", "isFine"],
    ["metered(1)", "no function"],
    ["size(status.items)", "it gives int, and must give true or false"],
    ["status.conditions.filter(c, c.ok)", "it gives list"],
    ["status.a.matches(spec.b)", "must be written out"],
    ["status.a.matches('(a')", "not closed"],
    ["status.a.matches('(?=a)')", "is not valid"],
    ["status.a.matches('[[:alpha:]]')", "is not valid"],
    [`[1]${".map(a, {a: a})".repeat(40)} == []`, "keys of a map"],
    [`1${"+1".repeat(600)} == 1`, "maxAstNodes"],
    [" ".repeat(5000), "4096 characters"],
    [false, "in quotes"],
  ])("expression %#", ([failed, message]) => {
    expect(refusals({ failed })).toEqual([expect.stringMatching(/^0\.failed: /)]);
    expect(refusals({ failed })[0]).toContain(message);
  });

  test("two rules for a kind, one for Secrets, and too much in all", () => {
    expect(refusals({}, { apiVersion: "example.com/v2" })).toEqual([expect.stringMatching(/^1.kind: .* already/)]);
    expect(refusals({ apiVersion: "v1", kind: "Secret" })).toEqual([expect.stringMatching(/^0.kind: .* Secrets/)]);
    const long = Array.from({ length: 9 }, (_, n) => ({ kind: `K${n}`, current: "true".padEnd(4000) }));
    expect(refusals(...long)).toEqual([expect.stringContaining("32768 in all")]);
  });
});

describe("cost", () => {
  const items = Array.from({ length: 1000 }, (_, n) => ({ n, up: true }));
  const status = { items, text: "a".repeat(100_000), digits: "1".repeat(5000), at: "2026-01-01T00:00:00Z" };
  const doubled = (start, step) => `[${start}]${`.map(x, ${step})`.repeat(60)}`;

  test.for([
    ["nested loops", "status.items.all(a, status.items.all(b, status.items.all(c, true)))"],
    ["loops whose errors are passed over", "status.items.exists(a, status.items.exists(b, b.no)) || true"],
    ["a string that doubles", `${doubled("'ab'", "x + x")}.size() > 0`],
    ["a list that doubles", `${doubled("[1]", "x + x")}.size() > 0`],
    ["a list that holds itself twice", `${doubled("1", "[x, x]")} == ${doubled("1", "[x, x]")}`],
    ["a long separator", "status.items.map(i, '').join(status.text) != ''"],
    ["comparisons of large values", "status.items.all(i, status.items == status.items)"],
    ["a slow search", "status.text.lastIndexOf(status.text.substring(50000) + 'b') < 0"],
    ["a long duration", "duration(status.digits) > duration('1s')"],
    ["time zones", "status.items.all(i, timestamp(status.at).getHours('Asia/Tokyo') > 0)"],
    ["a pattern on a long text", "status.text.matches('(a+)+b')"],
    ["a pattern that counts far", "''.matches('((){99999}){99999}')"],
  ])("%s is stopped", ([, current]) => {
    expect(judged({ current }, status)).toEqual(verdict("failed", "`current` takes more than 50000 steps"));
  });

  test("a loop over a thousand items is within the bound, and so is a pattern that would backtrack", () => {
    const current = "status.items.filter(i, i.n >= 0).all(i, i.up) && !status.text.substring(0, 60).matches('^(a+)+b')";
    expect(judged({ current }, status)).toEqual({ health: "healthy" });
  });

  test("an object past the bound fails alone, until the reconcile's own bound is passed", () => {
    const rules = [{ ...KIND, current: "status.items.all(a, status.items.all(b, true))" }];
    const judge = judgeBy(rules);
    const small = widget({ items: [1] });
    expect([judge(widget(status)).health, judge(small).health]).toEqual(["failed", "healthy"]);
    const last = Array.from({ length: 12 }, () => judge(widget(status))).at(-1);
    expect(last).toEqual(verdict("failed", "500000 steps for all"));
    expect(judgeBy(rules)(small).health).toBe("healthy");
  });

  test("an expression is parsed once", () => {
    expect(compile("status.ready")).toBe(compile("status.ready"));
  });
});

test("a pattern finds what JavaScript's own would", () => {
  const { pattern } = fc.letrec((tie) => ({
    atom: fc.oneof(
      { maxDepth: 2 },
      fc.constantFrom("a", "b", ".", "[ab]", "[^a]", "\\d", "\\."),
      tie("pattern").map((inner) => `(${inner})`),
    ),
    piece: fc.oneof(
      { arbitrary: fc.constantFrom("^", "$", "\\b", "|"), weight: 1 },
      {
        arbitrary: fc
          .tuple(tie("atom"), fc.constantFrom("", "", "*", "+?", "?", "{2}", "{0,2}", "{2,}"))
          .map((parts) => parts.join("")),
        weight: 4,
      },
    ),
    pattern: fc.array(tie("piece"), { maxLength: 4 }).map((pieces) => pieces.join("")),
  }));
  const texts = fc.string({ unit: fc.constantFrom("a", "b", "1", "."), maxLength: 5 });
  fc.assert(
    fc.property(pattern, texts, (source: string, text) => {
      expect(compilePattern(source)({ text, charge() {} })).toBe(new RegExp(source).test(text));
    }),
    { numRuns: 2000, seed: 1 },
  );
});
