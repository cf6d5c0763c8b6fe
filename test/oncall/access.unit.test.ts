import { expect, test } from "vitest";
import { AuditLog, MAX_AUDIT_ENTRIES } from "../../durable-objects/fleet/audit-log.ts";
import { defineController } from "../../src/index.ts";
import { ConfigMap } from "../../src/kinds.ts";
import { formatSelector } from "../../src/kube/selector.ts";
import { parseSelector } from "../../src/kube/selector-text.ts";
import { createRegistry } from "../../src/runtime/declare/registry.ts";
import { checkMayActAsRelay, checkMayConfigure } from "../../src/worker/access/coverage.ts";
import { Exposition } from "../../src/worker/admin/exposition.ts";
import { endedBy, withPause } from "../../src/worker/admin/pause-rules.ts";

test.for([
  ["env=prod", "env=prod"],
  [" env == prod , ring!=canary", "env=prod,ring!=canary"],
  ["env in (b, a),!old,example.com/gpu", "!old,env in (a,b),example.com/gpu"],
  ["env notin (a,b),tier=", "env notin (a,b),tier="],
])("the selector %s is read", ([text, expected]) => {
  expect(formatSelector(parseSelector(text))).toBe(expected);
});

test.for(["", " ", "env=prod,", "env=a b", "env in ()", "env in (a", "=x", "a>1", "a".repeat(5000)])(
  "a malformed selector is refused (%#)",
  (text) => expect(() => parseSelector(text)).toThrow(/label selector/),
);

test("a limited token cannot steer a controller that places, through its settings or as its relay", () => {
  const define = (options) => defineController({ for: ConfigMap, reconcile() {}, ...options });
  const registry = createRegistry([
    define({ name: "spreader", partOf: "apps", clusters: { role: "hub" }, places: { kinds: [ConfigMap] } }),
    define({ name: "local" }),
  ]);
  const [limited, unlimited] = [{ name: "ana", ids: ["hub"] }, { name: "bo" }];
  const hub = { id: "hub", labels: { role: "hub" }, settings: {} };
  const set = (caller, name) => () =>
    checkMayConfigure(registry, caller, hub, { ...hub, settings: { [name]: { to: "hub" } } });
  for (const name of ["spreader", "apps"]) expect(set(limited, name)).toThrow("spreader places objects in others");
  expect(set(limited, "local")).not.toThrow();
  expect(set(unlimited, "spreader")).not.toThrow();
  expect(() => checkMayActAsRelay(registry, limited, hub)).toThrow("spreader places objects in others from hub");
  expect(() => checkMayActAsRelay(registry, limited, { ...hub, labels: {} })).not.toThrow();
  expect(() => checkMayActAsRelay(registry, unlimited, hub)).not.toThrow();
});

test.for([
  [undefined, 5, undefined],
  [9, 5, 9],
  [5, 9, 9],
  [5, undefined, undefined],
])("a pause until %s, repeated until %s, lasts until %s", ([first, second, until]) => {
  const pause = { by: "ana", at: 1, reason: "a" };
  expect(withPause([{ ...pause, until: first }], { ...pause, at: 2, until: second })).toEqual([{ ...pause, until }]);
});

test("pauses of one thing are kept apart by their token and their reason, and each resume ends its own", () => {
  const pauses = [{ by: "ana", reason: "a" }, { by: "ana", reason: "b" }, { by: "bo", reason: "a" }, {}];
  const [anaA, anaB, bo, unsigned] = pauses;
  expect(pauses.reduce(withPause, [])).toEqual(pauses);
  expect(endedBy(pauses, { by: "bo", reason: "done" })).toEqual([bo]);
  expect(endedBy(pauses, { by: "ana" })).toEqual([]);
  expect(endedBy(pauses, { by: "ana", reason: "b" })).toEqual([anaB]);
  expect(endedBy(pauses, { by: "admin" })).toEqual([unsigned]);
  expect(endedBy(pauses, { by: "cy", only: anaA })).toEqual([anaA]);
  expect(endedBy(pauses, { by: "cy", force: true })).toEqual(pauses);
});

test("the audit record drops its oldest entry once it is full", () => {
  const rows = new Map();
  const keys = [];
  const log = new AuditLog({
    put: (key, row) => rows.set(key, row) && keys.push(key),
    delete: (key) => rows.delete(key),
    *list() {
      for (let i = keys.length - 1; rows.has(keys[i]); i--) yield [keys[i], rows.get(keys[i])];
    },
  });
  for (let at = 1; at <= MAX_AUDIT_ENTRIES + 5; at++) log.begin({ at, token: "admin", action: "pause" });
  const kept = log.list({ limit: 2 * MAX_AUDIT_ENTRIES });
  expect([kept.length, kept[0].id, kept.at(-1).id]).toEqual([MAX_AUDIT_ENTRIES, MAX_AUDIT_ENTRIES + 5, 6]);
});

test("a large scrape comes in small pieces, with each family together", () => {
  const exposition = new Exposition();
  const family = (name, value) => ({
    name,
    help: "",
    type: "gauge",
    series: Array.from({ length: 100 }, (_, i) => ({ suffix: "", labels: { n: `{${i}` }, value })),
  });
  for (let i = 0; i < 400; i++) exposition.add(`c${i}`, [family("a", i), family("b", -i)]);
  const chunks = [...exposition.chunks()];
  expect(Math.max(...chunks.map(({ length }) => length))).toBeLessThan(70_000);
  const lines = chunks.join("").split("\n");
  expect([lines[40_001], lines[40_003], lines[80_003]]).toEqual([
    'a{cluster="c399",n="{99"} 399',
    "# TYPE b gauge",
    'b{cluster="c399",n="{99"} -399',
  ]);
});
