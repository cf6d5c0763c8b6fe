import { expect, test } from "vitest";
import { foldPauses } from "../../src/protocol/pauses.ts";

const partOf = { network: "orc", subnet: "orc" };
const paused = (controller, more = {}) => ({ controller, by: "ops", reason: "upgrade", ...more });

test("the pauses of all of a group's controllers are shown as one", () => {
  const others = [paused("redkey"), paused("network", { namespace: "a", name: "b" })];
  expect(foldPauses([paused("network"), paused("subnet"), ...others], partOf)).toEqual([paused("orc"), ...others]);
});

test.each([[[paused("network")]], [[paused("network"), paused("subnet", { until: 5 })]]])(
  "a part of a group, or parts that differ, stay as they are",
  (given) => expect(foldPauses(given, partOf)).toEqual(given),
);
