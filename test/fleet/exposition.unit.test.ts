import { expect, test } from "vitest";
import { Exposition } from "../../src/worker/admin/exposition.ts";

test("a relay's metrics can neither pose as another cluster's nor spoil the scrape", () => {
  const series = (labels, suffix = "") => ({ suffix, labels, value: 1 });
  const family = (name, type, ...all) => ({ name, type, help: "one\ntwo", series: all });
  const exposition = new Exposition();
  exposition.add("a", [family("up", "gauge", series({ cluster: "b" }), series({ "a b": "" }), series({}, " 1\nx"))]);
  exposition.add("b", [family("up", "counter", series({})), family("x 1\ny", "gauge"), family("z", "gauge\nw")]);
  expect([...exposition.chunks()].join("")).toBe(
    '# HELP up one\\ntwo\n# TYPE up gauge\nup{cluster="a",exported_cluster="b"} 1\n',
  );
});
