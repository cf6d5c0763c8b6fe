import pMap from "p-map";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { startEnvironment } from "../../src/testing/index.ts";
import { Widget } from "../fixtures/kinds.ts";
import { commandLine } from "../support/command-line.ts";
import { eventually } from "../support/eventually.ts";

/** What Cloudflare allows one invocation. Each test has more than this to do. */
const ALLOWED = 1000;
let env;

beforeAll(async () => {
  env = await startEnvironment({
    worker: "test/rules/counting-worker.ts",
    crds: [Widget],
    controlPlane: { controllerManager: false },
  });
});
afterAll(() => env?.stop());

/** Since the last check nothing may have come near the limit, and these invocations must have had much to do. */
async function expectWithinLimit(...busy) {
  const most = await env.worker.admin("GET", "/counts");
  expect(Object.entries(most).filter(([, calls]) => calls > 0.95 * ALLOWED)).toEqual([]);
  for (const name of busy) expect(most[name], name).toBeGreaterThanOrEqual(100);
}

describe("rule 5: no invocation nears 1,000 subrequests", () => {
  test.for([
    ["reads", "get", 2 * ALLOWED],
    ["places", "place", 200],
  ])("a run that %s for as long as its budget lasts", async ([name, text, count]) => {
    await env.client.create(Widget, { metadata: { namespace: "default", name }, spec: { text, ref: String(count) } });
    await eventually(() => env.runs({ name }).at(-1)).toMatchObject({ outcome: "success" });
    await expectWithinLimit("Reconciler.run");
  });

  test("a fleet of over 1,000 clusters that is listed, searched, scraped and placed on", async () => {
    const ids = Array.from({ length: ALLOWED + 1 }, (_, i) => `c${i}`);
    const { admin } = env.worker;
    await pMap(ids, (id) => admin("POST", "/v1/clusters", { id, labels: { size: "many" } }), { concurrency: 8 });

    const cli = commandLine(env.worker);
    expect(await cli.ok("cluster", "list")).toContain(ids.at(-1));
    for (const path of ["/v1/status", "/v1/summary", "/v1/objects"]) await admin("GET", path);
    await expect(admin("GET", "/metrics")).rejects.toThrow("scrape ?shards=");
    const headers = { authorization: `Bearer ${env.worker.adminToken}` };
    const scraped = await fetch(`${env.worker.url}/metrics?shards=3`, { headers });
    expect(await scraped.text()).toContain("outrigger_cluster_up");

    const objects = [{ apiVersion: "v1", kind: "ConfigMap", metadata: { namespace: "default", name: "all" } }];
    const spec = { clusters: { matchLabels: { size: "many" } }, objects };
    const placement = { apiVersion: "outrigger.dev/v1", kind: "Placement", metadata: { name: "all" }, spec };
    await admin("PUT", "/v1/placements/all", placement);
    await eventually(() => admin("GET", "/v1/placements/all")).toMatchObject({ away: ids.length });

    const routes = ["/v1/clusters", "/v1/status", "/v1/summary", "/v1/objects", "/metrics"];
    await expectWithinLimit("Placement.alarm", ...routes.map((path) => `GET ${path}`));
  });
});
