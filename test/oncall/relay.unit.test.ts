import { expect, test } from "vitest";
import { SecretValues } from "../../src/protocol/secret-values.ts";
import { problemsOf } from "../../src/relay/controller/sources.ts";
import { LogBuffer, MAX_LOG_LINES } from "../../src/relay/observe/log-buffer.ts";
import { queryObjects } from "../../src/relay/observe/query.ts";
import { waitingOf } from "../../src/relay/observe/waiting.ts";
import { answerQuestion } from "../../src/relay/questions.ts";
import { redactedChanges } from "../../src/relay/run/dry-run.ts";

const record = (name, run = "1.1") => ({
  controller: "c",
  namespace: "n",
  name,
  run,
  outcome: "success",
  startedAt: 0,
  durationMs: 1,
});

test("following the log gives each line once and in order, and says when some were dropped", () => {
  const buffer = new LogBuffer();
  let { cursor } = buffer.read({ tail: 10 });
  for (let i = 0; i < 1200; i++) buffer.add(record("a", `1.${i}`));
  const seen = [];
  for (let more = true; more; ) {
    const page = buffer.read({ after: cursor, tail: 10 });
    expect(page.gap).toBe(false);
    seen.push(...page.lines.map(({ run }) => run));
    ({ cursor, more } = page);
  }
  expect(seen).toEqual(Array.from({ length: 1200 }, (_, i) => `1.${i}`));
  expect(buffer.read({ tail: 2 }).lines.map(({ run }) => run)).toEqual(["1.1198", "1.1199"]);
  for (let i = 0; i <= MAX_LOG_LINES; i++) buffer.add(record("b"));
  expect(buffer.read({ controller: "c", namespace: "n", name: "a", after: cursor, tail: 10 })).toMatchObject({
    gap: true,
    lines: [],
  });
});

test.for([
  [[{ type: "Available", status: "False", reason: "Why", message: 7 }], { condition: "Available", reason: "Why" }],
  [[null, { type: "Progressing", status: "False" }, { type: "Ready", status: "True" }], undefined],
  ["False", undefined],
])("only a false Ready or Available condition makes an object wait (%#)", ([conditions, expected]) => {
  expect(waitingOf({ text: JSON.stringify({ status: { conditions } }) })).toEqual(expected);
});

test("a dry run's change has each field's old and new value", () => {
  const before = { data: { a: "1", gone: "x" }, spec: { containers: [{ name: "m", image: "v1" }] } };
  const after = { data: { a: "2", added: "y" }, spec: { containers: [{ name: "m", image: "v2" }] } };
  expect(redactedChanges(before, after, new SecretValues())).toEqual([
    { path: "data.a", before: '"1"', after: '"2"' },
    { path: "data.gone", before: '"x"' },
    { path: "data.added", after: '"y"' },
    { path: "spec.containers[0].image", before: '"v1"', after: '"v2"' },
  ]);
});

test("a dry run shows what a list gains, unless an earlier value of a Secret may have moved in it", () => {
  const secrets = new SecretValues();
  secrets.learnText("the new password");
  const changes = (before, after) => redactedChanges({ args: before }, { args: after }, secrets);
  expect(changes(["a"], ["a", "b"])).toEqual([{ path: "args[1]", after: '"b"' }]);
  expect(changes(["the old password"], ["-v", "the new password"])).toEqual([
    { path: "args", before: '"[redacted]"', after: '["-v","[redacted]"]' },
  ]);
});

test("a query pages through each of the relay's namespaces, in shorter pages where objects are large", async () => {
  const resources = [{ resource: "pods", scope: "Namespaced", responseKind: { kind: "Pod" } }];
  const api = {
    async request({ method, path, query }) {
      expect(method).toBeUndefined();
      if (path === "/api")
        return { text: JSON.stringify({ items: [{ metadata: {}, versions: [{ version: "v1", resources }] }] }) };
      const namespace = path.split("/")[4];
      const from = Number(query.continue ?? 0);
      const to = Math.min(40, from + Number(query.limit));
      const rows = Array.from({ length: to - from }, (_, i) => ({
        cells: [`${namespace}${from + i}`],
        object: { metadata: { namespace, name: "p" }, padding: "x".repeat(110_000) },
      }));
      return { text: JSON.stringify({ rows, metadata: { continue: to < 40 ? `${to}` : "" } }) };
    },
  };
  const pages = [];
  do {
    const query = { kind: "pod", where: [], paths: [], whole: false, cursor: pages.at(-1)?.cursor };
    pages.push(await queryObjects(api, { allowQueries: true, namespaces: ["a", "b"] }, query));
  } while (pages.at(-1).cursor);
  const names = ["a", "b"].flatMap((namespace) => Array.from({ length: 40 }, (_, i) => `${namespace}${i}`));
  expect(pages.flatMap(({ rows }) => rows.map(({ cells }) => cells[0]))).toEqual(names);
  expect(Math.max(...pages.map(({ rows }) => rows.length)) * 110_000).toBeLessThan(4 * 2 ** 20);
});

test("a relay that is stopping gives no report, since that would clear an alert on failing keys", async () => {
  const observer = { metrics: { families: () => [] } };
  expect(await answerQuestion({ observer, stopping: false }, { about: "metrics" })).toContain('"report":[]');
  expect(await answerQuestion({ observer, stopping: true }, { about: "metrics" })).toContain("is stopping");
});

test("a missing CRD is a problem unless its kind is optional, even the kind that a controller is for", () => {
  const source = (optional) => ({ spec: { role: "for", optional }, watches: [{ problem: { type: "missing-crd" } }] });
  expect([problemsOf([source(true)]), problemsOf([source(false)])]).toEqual([[], [{ type: "missing-crd" }]]);
});
