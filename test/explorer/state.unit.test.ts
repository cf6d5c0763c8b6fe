import { expect, test } from "vitest";
import { compareStates } from "../../src/testing/explorer/difference.ts";
import { stateOf } from "../../src/testing/explorer/state.ts";

const between = (expected, actual) => {
  const state = (objects, namespace) => stateOf(objects(namespace), undefined, { namespace, prefixes: new Set() });
  return compareStates(state(expected, "test-1"), state(actual, "test-2"));
};
const pod = (namespace, suffix, fields = {}, metadata = {}) => ({
  kind: "Pod",
  metadata: { namespace, name: `web-${suffix}`, generateName: "web-", uid: crypto.randomUUID(), ...metadata },
  ...fields,
});

test("uids, versions, times, the namespace and generated names do not count, wherever they are mentioned", () => {
  const objects = (suffixes, time, generation) => (namespace) => [
    ...suffixes.map((suffix, i) => pod(namespace, suffix, { spec: { index: i } })),
    {
      kind: "Set",
      metadata: { namespace, name: "web", generation, resourceVersion: String(generation) },
      status: {
        observedGeneration: generation,
        message: `${namespace}/web-${suffixes[0]} (${crypto.randomUUID()}) since ${time}`,
        pods: suffixes
          .map((suffix, index) => ({ name: `web-${suffix}`, index }))
          .sort((a, b) => (a.name < b.name ? -1 : 1)),
        byName: Object.fromEntries(suffixes.map((suffix, i) => [`web-${suffix}`, i])),
      },
    },
  ];
  const first = objects(["bbbbb", "ccccc"], "2026-01-01T00:00:00Z", 2);
  expect(between(first, objects(["zzzzz", "x2x2x"], "2026-02-02T10:00:00.123+01:00", 5))).toEqual([]);
});

test("a status that has not caught up counts", () => {
  const observing = (observedGeneration) => (namespace) => [
    pod(namespace, "bbbbb", { status: { observedGeneration } }, { generation: 3 }),
  ];
  expect(between(observing(3), observing(2))).toEqual([
    'Pod web-<generated>: status.observedGeneration is "<earlier>", and should be "<current>"',
  ]);
});

test("among objects with generated names, only the odd one is reported", () => {
  const pods = (images) => (namespace) => images.map((image) => pod(namespace, "bbbbb", { spec: { image } }));
  expect(between(pods(["a", "b", "c"]), pods(["b", "c", "d"]))).toEqual([
    'Pod web-<generated>: spec.image is "d", and should be "a"',
  ]);
  expect(between(pods(["a"]), pods([]))).toEqual(["Pod web-<generated>: is missing"]);
});

test("order counts in a list, but not among conditions", () => {
  const listing = (items) => (namespace) => [
    pod(namespace, "bbbbb", { spec: { args: items }, status: { conditions: items.map((type) => ({ type })) } }),
  ];
  expect(between(listing(["a", "b"]), listing(["b", "a"]))).toEqual([
    'Pod web-<generated>: spec.args[0] is "b", and should be "a"',
    'Pod web-<generated>: spec.args[1] is "a", and should be "b"',
  ]);
});
