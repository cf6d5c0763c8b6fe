// The shipped alert rules, with their delays, on Prometheus's own virtual clock.
import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { afterAll, expect, test } from "vitest";
import { stringify } from "yaml";
import { createSandbox } from "../../src/testing/processes.ts";
import { RULES } from "./monitoring-tools.ts";

const PROMTOOL = process.env.OUTRIGGER_PROMTOOL ?? "promtool";
const KEY = '{cluster="eu",controller="shop"}';
const sandbox = createSandbox(tmpdir());
afterAll(() => sandbox.close());

/** An alert, its delay in minutes, a series with a sound and a troubled value, and the summary that it fires with. */
const CASES = [
  ["MetricsMissing", 10, 'outrigger_cluster_up{cluster="eu"}', "1", "stale", /^No cluster's metrics/],
  ["ClusterAway", 5, 'outrigger_cluster_up{cluster="eu"}', "1", "0", /relay of eu does not/],
  ["KeysFailing", 10, `outrigger_failing_keys${KEY}`, "0", "3", /shop fails for 3 objects in eu/],
  ["ObjectsWaiting", 60, `outrigger_waiting_objects${KEY}`, "0", "2", /2 objects of shop in eu/],
  ["ControllerNotReady", 15, `outrigger_controller_ready${KEY}`, "1", "0", /shop cannot start in eu/],
  ["KeysLooping", 15, `outrigger_slowed_keys${KEY}`, "0", "1", /shop keeps waking itself in eu/],
  ["LongPause", 720, 'outrigger_cluster_pauses{cluster="eu"}', "0", "1", /paused in eu/],
  [
    "WebhookFailing",
    10,
    'controller_runtime_webhook_requests_total{cluster="eu",webhook="sign",code="500"}',
    "7",
    "8+1",
    /sign throws for requests from eu/,
  ],
  ["PlacementHalted", 1, 'outrigger_placement_halted{placement="web"}', "0", "1", /web has halted/],
  ["PlacementHalted", 1, 'outrigger_placement_undone{placement="web"}', "0", "1", /web .* been undone/],
  ["PlacementLeftBehind", 60, 'outrigger_placement_clusters{placement="web",state="deselected"}', "0", "1", /^web has/],
  ["PlacementLeftBehind", 60, 'outrigger_placement_ownerless{placement="web"}', "0", "1", /^web has/],
  ["PlacementUnreadable", 15, 'outrigger_placement_up{placement="web"}', "1", "0", /^web does not answer/],
];

/** Asks promtool to confirm that the alert is not firing at this minute, and gives its complaint if it is. */
function firingAt(minute, alertname, input_series) {
  const file = join(sandbox.directory, "test.yaml");
  const tests = [{ interval: "1m", input_series, alert_rule_test: [{ eval_time: `${minute}m`, alertname }] }];
  writeFileSync(file, stringify({ rule_files: [resolve("deploy/monitoring/alerts.yaml")], tests }));
  const { status, stdout, stderr, error } = spawnSync(PROMTOOL, ["test", "rules", file], { encoding: "utf8" });
  if (error) throw error;
  return status === 0 ? "" : stdout + stderr;
}

test.for(CASES)(
  "%s fires after %i minutes of trouble in %s, and no sooner",
  ([name, delay, series, sound, troubled, summary]) => {
    // Things are sound for longer than the delay, so a rule that took that for trouble would have fired by its end.
    const start = delay + 10;
    const trouble = troubled === "stale" ? troubled : `${troubled}x${delay}`;
    const input = [{ series, values: `${sound}x${start - 1} ${trouble}` }];
    const at = (minute) => firingAt(minute, `Outrigger${name}`, input);
    expect([at(start - 1), at(start + delay - 1)]).toEqual(["", ""]);
    expect(/summary="(.*?)"/.exec(at(start + delay))?.[1]).toMatch(summary);
  },
);

test.for(CASES.filter(([name]) => name !== "MetricsMissing"))(
  "%s, after %i minutes of %s, outlasts silence and ends once its subject is gone",
  ([name, delay, series, , troubled, summary]) => {
    const subject = series.includes("placement=") ? 'placement_up{placement="web"}' : 'cluster_up{cluster="eu"}';
    const heard = delay + 2;
    // For 20 minutes its subject does not answer, for 20 the whole scrape fails, and then the subject is removed.
    const answers = { series: `outrigger_${subject}`, values: `1x${heard} 0x19 stale` };
    const scrapes = { series: "up", values: `1x${heard + 20} 0x19 1x5` };
    const input =
      series === answers.series
        ? [scrapes, { series, values: `0x${heard + 20} stale` }]
        : [scrapes, answers, { series, values: `${troubled}x${heard} stale` }];
    const at = (minute) => firingAt(heard + minute, `Outrigger${name}`, input);
    expect(/summary="(.*?)"/.exec(at(40))?.[1]).toMatch(summary);
    expect(at(41)).toBe("");
  },
);

test("every shipped alert has a case", () => {
  expect([...new Set(CASES.map(([name]) => `Outrigger${name}`))]).toEqual(RULES.flatMap(({ alert }) => alert ?? []));
});
