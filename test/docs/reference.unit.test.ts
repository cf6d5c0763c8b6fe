import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { defineController, parseDuration } from "../../src/index.ts";
import { ConfigMap } from "../../src/kinds.ts";
import { LIMITS } from "../../src/protocol/limits.ts";
import { DEFAULTS } from "../../src/runtime/declare/controller.ts";
import { resolveSettings } from "../../src/runtime/declare/settings.ts";
import * as testing from "../../src/testing/index.ts";

const read = (path) => readFileSync(new URL(`../../${path}`, import.meta.url), "utf8");
const api = read("docs/api.md");
const kit = read("docs/testing.md");
const captures = (text, pattern) => [...text.matchAll(pattern)].map(([, found]) => found);

function section(page, heading) {
  const text = page.split(/^#+ /m).find((part) => part.startsWith(`${heading}\n`));
  if (!text) throw new Error(`no section is headed ${heading}`);
  return text;
}

/** The names that start a code span. */
const namesIn = (text) => captures(text.replace(/```[\s\S]*?```/g, ""), /`(?:new )?([\w-]*)[^`]*`/g);
const firstColumn = (text) => namesIn(captures(text, /^\| (.*?) \|/gm).join(" "));
const secondCell = (text, start) =>
  text
    .split("\n")
    .find((line) => line.startsWith(`| ${start}`))
    ?.split(" | ")[1];

function membersOf(path, name) {
  const [, body] = new RegExp(`^export interface ${name}\\b[^{]*\\{\\n([\\s\\S]*?)^\\}`, "m").exec(read(path));
  return captures(body.replace(/@internal.*\n.*/g, ""), /^ {2}(?:readonly )?(\w+)[?:(<]/gm);
}

const INHERITED = {
  EnvironmentOptions: membersOf("src/testing/cluster.ts", "ClusterOptions"),
  Environment: membersOf("src/testing/cluster.ts", "Cluster").filter((member) => member !== "reconcileOnce"),
};

test("the reference names every export", () => {
  const lists = captures(read("src/index.ts"), /^export (?:type )?\{([^}]*)\}/gm);
  const exported = lists.flatMap((list) => captures(list, /(\w+)\s*(?:,|$)/g));
  expect(exported).toEqual(expect.arrayContaining(["defineController", "Client"]));
  expect(exported.filter((name) => !namesIn(api).includes(name))).toEqual([]);
});

test("the test kit's page names every function", () => {
  expect(Object.keys(testing).filter((name) => !namesIn(kit).includes(name))).toEqual([]);
});

test.for([
  ["ControllerOptions", "src/runtime/declare/controller.ts", section(api, "Controllers")],
  ["FinalizerOptions", "src/runtime/declare/controller.ts", section(api, "Finalizers")],
  ["WatchOptions", "src/runtime/declare/source.ts", section(api, "Sources")],
  ["Context", "src/runtime/declare/context.ts", section(api, "Context")],
  ["Client", "src/runtime/client/types.ts", section(api, "Client")],
  ["EnvironmentOptions", "src/testing/environment.ts", section(kit, "The whole operator").split("| Member")[0]],
  ["Environment", "src/testing/environment.ts", section(kit, "The whole operator").split("| Member")[1]],
  ["Reconciled", "src/testing/reconcile-once.ts", section(kit, "One reconcile")],
])("the table of %s lists its members, and no others", ([name, path, text]) => {
  expect(firstColumn(text).sort()).toEqual([...membersOf(path, name), ...(INHERITED[name] ?? [])].sort());
});

test("the defaults are the code's", () => {
  const options = section(api, "Controllers");
  expect(secondCell(options, "`concurrency`")).toBe(`\`${DEFAULTS.concurrency}\``);
  expect(secondCell(options, "`timeout`")).toBe(`\`${DEFAULTS.timeout}\``);
  expect(secondCell(options, "`backoff`")).toBe(`\`${DEFAULTS.backoff.base}\` to \`${DEFAULTS.backoff.max}\``);
  expect(parseDuration(/up to `(\w+)`/.exec(options)[1])).toBe(LIMITS.timeoutMs);

  const resolved = resolveSettings(defineController({ name: "a", for: ConfigMap, reconcile() {} }), {});
  for (const name of ["enabled", "dryRun"]) {
    expect(secondCell(section(api, "Settings"), `\`${name}\``)).toBe(`\`${resolved[name]}\``);
  }
});

test("the settings are those that every controller has", () => {
  const [, common] = /const Common = z.object\(\{([\s\S]*?)^\}/m.exec(read("src/runtime/declare/settings.ts"));
  expect(firstColumn(section(api, "Settings")).sort()).toEqual(captures(common, /^ {2}(\w+):/gm).sort());
});

test.for([
  ["Webhook body", "bodyBytes"],
  ["Items in a batch", "batchItems"],
  ["An object", "objectSize"],
  ["Depth", "jsonDepth"],
  ["A key's name", "keyBytes"],
  ["A list", "listSize"],
  ["A snapshot", "snapshotSize"],
  ["Stored state", "storeSize"],
  ["Tunnel messages", "callsPerRun"],
  ["API calls", "callsPerMessage"],
  ["An outside call", "fetchBytes"],
  ["A [transfer]", "transferBytes"],
  ["Transfers at once", "transfersAtOnce"],
  ["Transfers running", "transfers"],
  ["Tracked reads", "readsPerKind"],
  ["Metric samples", "samplesPerRun"],
  ["Events", "eventsPerRun"],
])("the limit of %s is the code's", ([row, name]) => {
  const cell = secondCell(section(read("docs/guarantees.md"), "Limits"), row);
  const [, amount, unit] = /^([\d,]+)(?: ([KMT])iB)?/.exec(cell);
  expect(amount.replace(",", "") * ({ K: 2 ** 10, M: 2 ** 20, T: 2 ** 40 }[unit] ?? 1)).toBe(LIMITS[name]);
});

test("the metrics are the relay's", () => {
  const pattern = /["`]((?:controller_runtime|workqueue|outrigger|process)_\w+)["`]/g;
  expect(new Set(captures(section(api, "Metrics"), pattern))).toEqual(
    new Set(captures(read("src/relay/observe/metrics.ts"), pattern)),
  );
});
