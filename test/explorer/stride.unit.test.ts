import { expect, test } from "vitest";
import { planFaults } from "../../src/testing/explorer/plan.ts";
import { FAULT_KINDS } from "../../src/testing/explorer/scenario.ts";
import { everyNth } from "./stride.ts";

/** The faults of two steps, each with one outside call and this many writes to one object. */
function faultsOf(writeCount) {
  const record = {
    edited: new Set(["pods", "secrets"]),
    writes: Array.from({ length: writeCount }, (_, i) => ({
      name: `c:patch:pods:${i + 1}`,
      write: { resource: "pods", name: "a" },
    })),
    calls: [{ name: "c:POST:1" }],
  };
  return planFaults([{}, {}], [record, record]);
}
const picked = (faults, stride) => {
  const only = everyNth(stride);
  return faults.filter(({ id }) => only.test(id));
};

test.each([2, 3, 4, 5, 9, 100])("a stride of %i leaves out no kind of fault, at a write or at a step", (stride) => {
  const sortsOf = (faults) => new Set(faults.map(({ kind, write }) => `${kind} ${!write}`));
  const faults = faultsOf(2);
  expect(new Set(faults.map(({ kind }) => kind))).toEqual(new Set(FAULT_KINDS));
  expect(sortsOf(picked(faults, stride))).toEqual(sortsOf(faults));
});

test("a stride of 5 tries about a fifth of the faults, and still strikes every write", () => {
  const faults = faultsOf(50);
  const tried = picked(faults, 5);
  expect(tried.length / faults.length).toBeCloseTo(0.2, 1);
  expect(new Set(tried.filter(({ write }) => write).map(({ step, write }) => `${step} ${write}`)).size).toBe(100);
});
