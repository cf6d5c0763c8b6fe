import { expect, test } from "vitest";
import { checkPlacement } from "../../src/placements/model/check.ts";
import { keepingAfter, keepingFor } from "../../src/placements/model/keeping.ts";

const KEEP = { annotations: { "helm.sh/resource-policy": "keep" } };
const map = (name, more) => ({ apiVersion: "v1", kind: "ConfigMap", metadata: { name, ...more } });
const contentOf = (objects, more) =>
  checkPlacement("web", { clusters: {}, namespace: "shop", objects, ...more }).content;
const away = { id: "away", labels: {}, taken: 1, settledAt: 0 };

function after(...contents) {
  return contents.reduce((keeping, content, i) => keepingAfter(keeping, [away], content, [], i + 1), { kept: [] });
}

test("a cluster is told what the last revision to have an object said, unless it has seen that itself", () => {
  const keeping = after(contentOf([map("a", KEEP), map("b", KEEP)]), contentOf([map("b")]), contentOf([]));
  expect(keepingFor(keeping, away).keep).toEqual(["ConfigMap shop/a"]);
  expect(keepingFor(keeping, { ...away, settledAt: 2 }).keep).toEqual([]);
});

test.for([[{ metadata: KEEP, data: {} }], [[{ op: "add", path: "/metadata/annotations", value: KEEP.annotations }]]])(
  "what a patch keeps is kept only in that patch's clusters",
  ([patch]) => {
    const patches = [{ clusters: { ids: ["away"] }, target: { kind: "ConfigMap" }, patch }];
    const keeping = after(contentOf([map("a")], { patches }), contentOf([]));
    expect(keepingFor(keeping, away).keep).toEqual(["ConfigMap shop/a"]);
    expect(keepingFor(keeping, { ...away, id: "other" }).keep).toEqual([]);
  },
);

test("a cluster that has missed more than the list can hold keeps everything", () => {
  const many = (prefix) => contentOf(Array.from({ length: 500 }, (_, i) => map(`${prefix}${i}`, KEEP)));
  const keeping = after(...["a", "b", "c", "d", "e"].map(many), contentOf([]));
  expect(keeping.kept).toHaveLength(1);
  expect(keepingFor(keeping, away).prune).toBe("none");
  expect(keepingFor(keeping, { ...away, settledAt: 6 }).prune).toBeUndefined();
});
