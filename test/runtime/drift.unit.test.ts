import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { deepEqual, isRecord } from "../../src/kube/object.ts";
import { affectedPart, isApplied } from "../../src/runtime/client/drift.ts";
import { fieldSetOf, hasPath, mergeFieldSets, withoutPath } from "../../src/runtime/client/field-sets.ts";

/** What the API server records for a value whose maps are merged by key and whose lists are atomic. */
const ownedBy = (value) =>
  isRecord(value) ? Object.fromEntries(Object.entries(value).map(([key, field]) => [`f:${key}`, ownedBy(field)])) : {};
const object = (spec) => ({ metadata: {}, spec });

test.for([
  // What is wanted, what is stored, and whether that counts as applied in a built-in kind and in a custom one.
  [{ selector: {} }, {}, false, false],
  [{ selector: {} }, { selector: { a: "1" } }, false, false],
  [{ selector: {} }, { selector: {} }, true, true],
  [{ tolerations: [] }, {}, true, false],
  [{ tolerations: [] }, { tolerations: [{}] }, false, false],
  [{ nodeSelector: {} }, {}, true, false],
  [{ at: null }, {}, true, false],
  [{ at: null }, { at: {} }, false, false],
  [{ metadata: { annotations: {} } }, { metadata: { annotations: { theirs: "1" } } }, true, false],
  [{ limits: { cpu: "0.5" } }, { limits: { cpu: "500m" } }, true, false],
  [{ limits: { memory: "1073741824" } }, { limits: { memory: "1Gi" } }, false, false],
  [{ data: { sizeLimit: "1024Mi" } }, { data: { sizeLimit: "1Gi" } }, false, false],
])("wanting %j and finding %j", ([wanted, live, builtIn, custom]) => {
  const verdict = (is) => isApplied(object(wanted), object(live), ownedBy({ spec: wanted }), is);
  expect([verdict(true), verdict(false)]).toEqual([builtIn, custom]);
});

test("a field that was a map and is now a list differs", () => {
  expect(isApplied(object(["a"]), object(["a"]), ownedBy({ spec: { a: 1 } }), false)).toBe(false);
});

describe("for any custom resource", () => {
  const key = fc.constantFrom("a", "limits", "labels", "constructor");
  const { value: specs } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom(null, "", "1", "1000m", 0, 1, false, [], [{}], {}),
      fc.dictionary(key, tie("value"), { maxKeys: 2, noNullPrototype: true }),
    ),
  }));

  test("what was applied last counts as applied, and nothing else does", async () => {
    let equal = 0;
    await fc.assert(
      fc.property(specs, specs, (last, next) => {
        const applied = (wanted) => isApplied(object(wanted), object(last), ownedBy({ spec: last }), false);
        expect([applied(last), applied(next)]).toEqual([true, deepEqual(last, next)]);
        if (deepEqual(last, next)) equal++;
      }),
      { seed: 1, numRuns: 3000 },
    );
    expect(equal).toBeGreaterThan(10);
  });

  test("a field that others add beside ours is no drift, and the loss of one of ours is", async () => {
    await fc.assert(
      fc.property(specs, specs, (ours, theirs) => {
        const wanted = object({ ours, more: 1 });
        const owned = ownedBy({ spec: wanted.spec });
        const [beside, lost] = [object({ ...wanted.spec, theirs }), object({ more: 1, theirs })];
        expect([isApplied(wanted, beside, owned, false), isApplied(wanted, lost, owned, false)]).toEqual([true, false]);
        expect(affectedPart(wanted, beside)).toEqual(wanted);
        expect(JSON.stringify(affectedPart(wanted, lost))).not.toBe(JSON.stringify(wanted));
      }),
      { seed: 1, numRuns: 500 },
    );
  });
});

test("removing a path from a set of fields leaves the others, and no parent that would then count as owned", () => {
  const [surge, type] = [
    ["f:strategy", "f:rollingUpdate", "f:maxSurge"],
    ["f:strategy", "f:type"],
  ];
  const both = mergeFieldSets(fieldSetOf(surge), fieldSetOf(type));
  expect([hasPath(both, surge), hasPath(both, ["constructor"])]).toEqual([true, false]);
  expect(withoutPath(both, surge.slice(0, 2))).toEqual(fieldSetOf(type));
  expect(withoutPath(fieldSetOf(surge), surge)).toEqual({});
  expect(withoutPath(fieldSetOf(["f:strategy"]), surge)).toEqual(fieldSetOf(["f:strategy"]));
});
