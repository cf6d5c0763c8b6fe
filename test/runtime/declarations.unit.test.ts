import { expect, test } from "vitest";
import { counter, createOperator, defineController, metadataOf, watch } from "../../src/index.ts";
import { ConfigMap, Secret } from "../../src/kinds.ts";
import { describeController } from "../../src/runtime/declare/manifest.ts";
import { Widget } from "../fixtures/kinds.ts";

const define = (options) => defineController({ name: "a", for: Widget, reconcile() {}, ...options });

test.for([
  [{ name: "Not Valid" }, "a name is up to 63"],
  [{ for: undefined }, "`for` must be a kind"],
  [{ finalizer: "example.com/a" }, "`finalizer` and `finalize` go together"],
  [{ finalizer: "plain", finalize() {} }, "domain/name"],
  [{ timeout: "1d" }, 'invalid duration "1d"'],
  [{ timeout: "11m" }, "at most 10m"],
  [{ concurrency: 0 }, "positive whole number"],
  [{ watches: [watch(ConfigMap, {})] }, "`watches` needs a `map`"],
  [{ owns: [watch(ConfigMap, { labels: { "a b": "c" } })] }, "not a valid label key"],
  [{ reads: [watch(Secret, { index: ["data.key"] })] }, "only name paths under metadata"],
  [{ reads: [watch(metadataOf(Widget), { filter: () => true })] }, "no `filter`"],
  [{ metrics: { a: counter({ name: "workqueue_depth", help: "" }) } }, "is reserved"],
])("a mistake in a declaration fails the deploy, naming the controller and the cause: %j", ([options, cause]) => {
  expect(() => define(options)).toThrow(/^controller ".+": /);
  expect(() => define(options)).toThrow(cause);
});

test("two controllers share a name only if no cluster can match both", () => {
  const pair = (a, b) => () => createOperator({ controllers: [define({ clusters: a }), define({ clusters: b })] });
  expect(
    pair({ env: "staging" }, { matchExpressions: [{ key: "env", operator: "NotIn", values: ["staging"] }] }),
  ).not.toThrow();
  expect(pair({ env: "staging" }, { region: "eu" })).toThrow('two controllers are named "a"');
});

test.for([
  [undefined, ["a"], ["a"]],
  [["a", "b"], undefined, ["a", "b"]],
  [["a", "b"], ["b", "kube-system"], ["b"]],
  [
    ["a", "b"],
    ["kube-system"],
    [],
    "wrong settings for a: namespaces: it can only narrow those of `for`, which are a, b",
  ],
])("`for` in the namespaces %j, with the setting %j, watches %j", ([declared, namespaces, watched, problem]) => {
  const spec = describeController(define({ for: watch(Widget, { namespaces: declared }) }), { namespaces }, "");
  expect([spec.sources[0].namespaces, spec.problem]).toEqual([watched, problem]);
});
