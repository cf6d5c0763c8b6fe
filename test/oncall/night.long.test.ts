// One bad night, on two clusters: each is a relay on its own namespace. The Worker is wrangler's minified bundle.

import { once } from "node:events";
import { readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { text } from "node:stream/consumers";
import { convertV4MiniflareOptions, Miniflare } from "miniflare";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { startRelay } from "../../src/relay/relay.ts";
import { startCluster } from "../../src/testing/cluster.ts";
import { createSandbox } from "../../src/testing/processes.ts";
import { COMPATIBILITY_DATE, readProject } from "../../src/testing/project.ts";
import { PATIENT, randomSecret } from "../../src/testing/worker.ts";
import { bundleWithWrangler, launchChromium, signIn } from "../dashboard/chromium.ts";
import { commandLine } from "../support/command-line.ts";
import { eventually } from "../support/eventually.ts";
import { serverForWorker } from "../support/server-for-worker.ts";
import { decodeOtlp, RULES, startPrometheus } from "./monitoring-tools.ts";
import { Shop } from "./operator.ts";
import { BUGGY_CODE, BUGGY_LINE, OPERATOR, putShop } from "./support.ts";

const CLUSTERS = ["prod-eu", "prod-us"];
const ALERT = ["shop fails for 1 objects in prod-eu."];
const sandbox = createSandbox(tmpdir());
const exports = [];
const collector = serverForWorker(async (request, response) => {
  exports.push({ path: request.url, key: request.headers["x-key"], body: await text(request) });
  response.end("{}");
});
const relays = new Map();
const credentials = new Map();
const worker = { url: "", adminToken: randomSecret() };
let env;
let miniflare;
let prometheus;

async function admin(method, path, body?) {
  const headers = { authorization: `Bearer ${worker.adminToken}` };
  const response = await fetch(worker.url + path, { method, headers, body: JSON.stringify(body) });
  expect(response.ok, await response.clone().text()).toBe(true);
  return response.json();
}

const failing = () => prometheus.firing("OutriggerKeysFailing");
const tokenFor = async (name) => (await admin("POST", "/v1/tokens", { name, actions: ["pause"], for: "12h" })).token;

async function connect(id) {
  const relay = await startRelay({
    workerUrl: worker.url,
    kubeconfig: env.controlPlane.kubeconfig,
    log() {},
    cluster: id,
    credential: () => credentials.get(id),
    namespaces: [id],
  });
  relays.set(id, relay);
  await eventually(() => relay.isActive()).toBe(true);
}

/** Waits until Prometheus has scraped the new relay and evaluated its rules on that. */
async function restartRelay(id) {
  await relays.get(id).stop();
  await eventually(() => prometheus.firing("OutriggerClusterAway")).toContainEqual(expect.stringContaining(id));
  expect(await failing()).toEqual(ALERT);
  await connect(id);
  await eventually(() => prometheus.firing("OutriggerClusterAway")).toEqual([]);
}

/** Breaks a Shop for the length of this test, at whose end every pause is lifted. */
async function breakShop(name) {
  await putShop(env, "prod-eu", name, {});
  onTestFinished(async () => {
    await putShop(env, "prod-eu", name, { currency: "eur" });
    for (const id of CLUSTERS) await admin("POST", `/v1/clusters/${id}/resume`, { all: true, force: true });
    await eventually(failing).toEqual([]);
  });
  await eventually(failing).toEqual(ALERT);
}

beforeAll(async () => {
  await once(collector.listen(0, "127.0.0.1"), "listening");
  env = await startCluster({ crds: [Shop], controlPlane: { controllerManager: false } });
  // The test kit would bundle the script again, and this must be the very one that wrangler's map is of.
  const scriptPath = await bundleWithWrangler(OPERATOR, sandbox.directory);
  const bindings = {
    OUTRIGGER_SECRET: randomSecret(),
    OUTRIGGER_ADMIN_TOKEN: worker.adminToken,
    OUTRIGGER_READ_TOKEN: "reader",
    OUTRIGGER_TEST_TIMING: PATIENT,
    OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${collector.address().port}`,
    OTEL_EXPORTER_OTLP_HEADERS: "x-key=a%20b=",
  };
  miniflare = new Miniflare(
    convertV4MiniflareOptions({
      ...(await readProject(OPERATOR)).options,
      compatibilityDate: COMPATIBILITY_DATE,
      modules: true,
      modulesRoot: sandbox.directory,
      scriptPath,
      bindings,
      host: "127.0.0.1",
      cf: false,
      handleStructuredLogs() {},
    }),
  );
  worker.url = (await miniflare.ready).origin;
  prometheus = await startPrometheus(sandbox.directory, { url: worker.url, token: "reader" });
  await eventually(() => prometheus.firing("OutriggerMetricsMissing")).toHaveLength(1);
  for (const id of CLUSTERS) {
    await env.apply({ apiVersion: "v1", kind: "Namespace", metadata: { name: id } });
    credentials.set(id, (await admin("POST", "/v1/clusters", { id, labels: { env: "prod" } })).credential);
    await connect(id);
    await putShop(env, id, "fine", { currency: "eur" });
  }
  // A failure points into the bundle until the Worker has the map, which cannot be taken back.
  await putShop(env, "prod-eu", "first", {});
  const cli = commandLine(worker);
  await eventually(() => cli.exits(2, "why", "prod-eu", "shop", "prod-eu/first")).toContain(
    "These are lines of the bundle",
  );
  await cli.ok("source-map", sandbox.directory);
  await putShop(env, "prod-eu", "first", { currency: "eur" });
  await eventually(() => cli.ok("find", "--failing")).not.toContain("first");
});

afterAll(async () => {
  await prometheus?.stop();
  await Promise.all([...relays.values()].map((relay) => relay.stop()));
  await miniflare?.dispose();
  await env?.stop();
  collector.close().closeAllConnections();
  await sandbox.close();
});

test("with the command alone", async () => {
  const cli = commandLine(worker, { OUTRIGGER_ADMIN_TOKEN: await tokenFor("night-shift") });
  await breakShop("checkout");
  expect(await cli.ok("find", "--failing")).toMatch(/prod-eu +shop +prod-eu\/checkout +failing/);
  const why = () => cli.exits(2, "why", "prod-eu", "shop", "prod-eu/checkout");
  expect(await why()).toContain(`: ${BUGGY_CODE}`);
  expect(await cli.ok("pause", "--clusters", "env=prod", "shop", "--reason", "bad deploy")).toContain("2 of 2");

  await restartRelay("prod-eu");
  expect(await failing()).toEqual(ALERT);
  const [explained, status, audit] = await Promise.all([why(), cli.exits(2, "status"), cli.ok("audit")]);
  expect(explained).toMatch(
    new RegExp(`by night-shift.*reason: bad deploy.*${BUGGY_LINE}.*pricing.*remembers no run`, "s"),
  );
  expect(status).toContain("shop prod-eu/checkout: Cannot read properties of undefined");
  for (const id of CLUSTERS) expect(audit).toMatch(new RegExp(`night-shift +pause +${id} +done +shop +bad deploy`));

  await putShop(env, "prod-eu", "checkout", { currency: "eur" });
  await cli.ok("resume", "--clusters", "env=prod", "shop");
  await eventually(failing).toEqual([]);
});

test("with the dashboard alone", async () => {
  const browser = await launchChromium();
  onTestFinished(() => browser.close());
  const page = await browser.newPage();
  const shows = (name) => eventually(() => page.getByRole("region", { name, exact: true }).innerText());
  const click = (role, name) => page.getByRole(role, { name, exact: true }).first().click();
  async function keep(name) {
    const folder = process.env.OUTRIGGER_SCREENSHOTS;
    if (folder) await page.screenshot({ path: `${folder}/night-${name}.png`, fullPage: true });
  }
  await breakShop("basket");
  await page.goto(worker.url);
  await signIn(page, await tokenFor("day-shift"));
  await click("link", "prod-eu/basket");
  await shows("Last failure").toContain(BUGGY_CODE);
  await click("link", "Fleet");
  await click("button", "Pause shop in 2 clusters");
  await page.getByLabel("Reason").fill("same bug again");
  await keep("pause");
  await page.keyboard.press("Enter");
  await shows("Pauses").toMatch(/shop.*prod-eu, prod-us.*same bug again.*day-shift/s);

  await restartRelay("prod-eu");
  expect(await failing()).toEqual(ALERT);
  await page.reload();
  await shows("Clusters").toMatch(/prod-eu.*1 failing/s);
  await keep("fleet");
  await click("link", "prod-eu/basket");
  await shows("Last failure").toMatch(new RegExp(`${BUGGY_LINE}.*pricing.*<b>`, "s"));
  await shows("Timeline").toContain("remembers no run");
  await keep("key");
  await click("link", "Audit");
  await shows("Audit record").toMatch(/day-shift\s+pause\s+prod-us\s+done\s+shop\s+same bug again/);
  await keep("audit");
});

test("each run is a span with its calls beneath it, which OpenTelemetry's decoder reads", async () => {
  const spansOf = async (word) => {
    const exported = () => exports.find(({ body }) => body.includes(word));
    const found = await eventually(exported).toMatchObject({ path: "/v1/traces", key: "a b=" });
    return decodeOtlp(found.body).resourceSpans[0].scopeSpans[0].spans;
  };
  const [run, ...calls] = await spansOf("apply configmaps");
  expect([run.name, atob(run.traceId).length, atob(run.spanId).length]).toEqual(["reconcile shop", 16, 8]);
  expect(run.attributes).toContainEqual({ key: "outrigger.outcome", value: { stringValue: "success" } });
  expect(calls.map(({ name }) => name).slice(-2)).toEqual(["apply configmaps", "apply shops.example.com/status"]);
  for (const call of calls) {
    expect(call).toMatchObject({ traceId: run.traceId, parentSpanId: run.spanId, kind: "SPAN_KIND_CLIENT" });
    const times = [run.startTimeUnixNano, call.startTimeUnixNano, call.endTimeUnixNano, run.endTimeUnixNano];
    expect(times).toEqual(times.toSorted());
  }
  expect((await spansOf("Cannot read"))[0].status).toMatchObject({ code: "STATUS_CODE_ERROR" });
});

test("every query of the Grafana dashboard has an answer, and every rule reads metrics that exist", async () => {
  await breakShop("graphed");
  await admin("POST", "/v1/clusters/prod-eu/pause", { controller: "shop" });
  await putShop(env, "prod-us", "waits", { currency: "eur", secret: "absent" });
  onTestFinished(() => putShop(env, "prod-us", "waits", { currency: "eur" }));
  const objects = [{ apiVersion: "v1", kind: "ConfigMap", metadata: { namespace: "prod-us", name: "placed" } }];
  await admin("PUT", "/v1/placements/web", {
    apiVersion: "outrigger.dev/v1",
    kind: "Placement",
    metadata: { name: "web" },
    spec: { clusters: { ids: ["prod-us"] }, objects },
  });
  const { items } = await admin("POST", "/v1/clusters/prod-us/webhooks", { url: "https://localhost" });
  const address = worker.url + new URL(items.at(-1).webhooks[0].clientConfig.url).pathname;
  const object = { apiVersion: Shop.apiVersion, kind: "Shop", metadata: { name: "a" }, spec: {} };
  const request = { uid: "1", operation: "CREATE", name: "a", userInfo: {}, object };
  const review = JSON.stringify({ apiVersion: "admission.k8s.io/v1", kind: "AdmissionReview", request });
  expect((await fetch(address, { method: "POST", body: review })).status).toBe(200);

  const { panels } = JSON.parse(readFileSync("deploy/monitoring/grafana-dashboard.json", "utf8"));
  const queries = [
    ...panels.map(({ targets: [{ expr }] }) => expr.replaceAll("$__rate_interval", "1m").replace(/\$\w+/g, ".+")),
    ...RULES.flatMap(({ expr }) => /(?:outrigger|controller_runtime)_\w+(?:\{.*?\})?/.exec(expr)?.[0] ?? []),
  ];
  for (const query of queries) await eventually(() => prometheus.query(query), { message: query }).not.toEqual([]);
  await eventually(() => prometheus.firing("OutriggerObjectsWaiting")).toEqual([
    "1 objects of shop in prod-us are not ready.",
  ]);
  await eventually(() => prometheus.firing("OutriggerLongPause")).toEqual([expect.stringContaining("prod-eu")]);
});
