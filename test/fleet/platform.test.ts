import http from "node:http";
import { buffer } from "node:stream/consumers";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { startWire } from "../../scripts/chaos/wire.ts";
import { adminClient } from "../../src/cli/admin/client.ts";
import { examinePlatform } from "../../src/cli/doctor/platform.ts";
import { startEnvironment } from "../../src/testing/index.ts";
import { listening } from "../install/servers.ts";
import { commandLine } from "../support/command-line.ts";
import { KINDS } from "./support.ts";

/** Short waits for a check that must fail, however long it waits. */
const BRIEFLY = [300];
/** A check that can pass does so in the first of these that the machine has time for. */
const AS_LONG_AS_NEEDED = [300, 2000, 20_000];
let env;
let wire;

beforeAll(async () => {
  env = await startEnvironment({
    worker: "test/fleet/flawed-platform-worker.ts",
    crds: KINDS,
    vars: { OUTRIGGER_READ_TOKEN: "read-only" },
    controlPlane: { controllerManager: false },
    async beforeRelay({ worker }) {
      wire = await startWire(worker.url);
      return { workerUrl: wire.url };
    },
  });
});
afterAll(async () => {
  await env?.stop();
  wire?.close();
});

/** Starts a gateway to the Worker. `handle` gets each POST to the relay's route, and `forward` to pass it on. */
async function gateway(handle) {
  const server = await listening(
    http.createServer(async (request, response) => {
      const { method, headers, url } = request;
      const forward = (body) =>
        new Promise((resolve) => {
          const options = { method, headers: { ...headers, "content-length": body.length } };
          http.request(env.worker.url + url, options, resolve).end(body);
        });
      const body = await buffer(request);
      const isBatch = /^\/v1\/clusters\/\w+\/events(\?|$)/.test(url);
      const answer = await (isBatch ? handle({ body, forward }) : forward(body));
      response.writeHead(answer.statusCode, answer.headers);
      if (answer.pipe) answer.pipe(response);
      else response.end(answer.body);
    }),
  );
  onTestFinished(server.close);
  return `http://127.0.0.1:${server.port}`;
}

const whole = async (answer) => ({
  statusCode: answer.statusCode,
  headers: answer.headers,
  body: await buffer(answer),
});
const blocked = { statusCode: 403, headers: { "cf-ray": "8f1-AMS", "cf-mitigated": "challenge" }, body: "<html>" };

async function examine(url, id, windowsMs) {
  const client = adminClient({ url }, { OUTRIGGER_ADMIN_TOKEN: env.worker.adminToken });
  const findings = await examinePlatform(client, id, { windowsMs, alarmMs: 30_000 });
  return Object.fromEntries(findings.map((finding) => [finding.check, finding]));
}

const finding = (level, message, fix) => ({
  level,
  message: expect.stringMatching(message),
  fix: expect.stringContaining(fix),
});

test("a sound deployment passes every check, with nothing written to the cluster and nothing run", async () => {
  const writes = async () =>
    (await env.kubectl("get", "--raw", "/metrics"))
      .split("\n")
      .filter((line) => /^apiserver_request_total.*verb="(POST|PUT|PATCH|APPLY|DELETE)"/.test(line))
      // The API server renews its own Lease, and keeps up its own objects in these groups.
      .filter(
        (line) => !/group="(coordination|apiregistration|apiextensions|flowcontrol\.apiserver)\.k8s\.io"/.test(line),
      );
  const before = await writes();
  const findings = Object.values(await examine(env.worker.url, "test", AS_LONG_AS_NEEDED));
  expect(findings.filter(({ level }) => level === "fail")).toEqual([]);
  expect(Object.fromEntries(findings.map(({ check, message }) => [check, message]))).toMatchObject({
    batches: "a small one reaches the Worker",
    "round trip": expect.stringMatching(/^\d+ ms between the hub and the relay/),
    "runs in a batch": "64 of 64 ran at once",
    "batches at once": "64 of 64 ran at once",
    acknowledgements: expect.stringContaining("unbuffered"),
    "large bodies": expect.stringContaining("5 MiB arrived whole"),
    scripts: "a shell script, a SQL migration and a web page got through",
    alarms: expect.stringMatching(/^one fired \d+m?s late/),
  });
  expect(await writes()).toEqual(before);
  expect(env.runs()).toEqual([]);
  expect(await env.worker.inspect("test/platform probe//0")).toBeUndefined();
});

test("a gateway that buffers, limits bodies and refuses SQL is named for each, and so is a distant relay", async () => {
  const url = await gateway(async ({ body, forward }) => {
    if (body.length > 2 ** 20) return { statusCode: 413, body: "Request Entity Too Large" };
    return body.includes("UNION SELECT") ? blocked : whole(await forward(body));
  });
  wire.conditions.delayMs = 150;
  onTestFinished(() => void delete wire.conditions.delayMs);
  expect(await examine(url, "test", BRIEFLY)).toMatchObject({
    batches: { level: "ok" },
    "round trip": finding("warn", /^\d{3,} ms between the hub and the relay/, "--location"),
    acknowledgements: finding("fail", /held back/, "turn off response buffering"),
    "large bodies": finding("fail", /5 MiB did not get through.* 413/, "raise the limit"),
    scripts: finding("fail", /^a SQL migration did not .* 403 \(cf-ray: 8f1-AMS, cf-mitigated: challenge\)/, "WAF"),
  });
});

test("a gateway with few connections and one that cuts bodies short are named, as are the platform's defects", async () => {
  const lanes = Array(8).fill(Promise.resolve());
  let requests = 0;
  const url = await gateway(({ body, forward }) => {
    const lane = requests++ % lanes.length;
    lanes[lane] = lanes[lane].then(async () => whole(await forward(body.subarray(0, 2 ** 20))));
    return lanes[lane];
  });
  await env.worker.admin("POST", "/v1/clusters", { id: "flawed" });
  expect(await examine(url, "flawed", BRIEFLY)).toMatchObject({
    "round trip": finding("fail", /no relay is connected/, "relay's log"),
    "runs in a batch": finding("fail", /^only [0-6] of 64/, "`concurrency`"),
    "batches at once": finding("fail", /^only [0-8] of 64/, "64 requests"),
    "large bodies": finding("fail", /^only 1048576 bytes of 5 MiB/, "raise the limit"),
    scripts: { level: "ok" },
    alarms: finding("warn", /^one fired (\d+)s late/, "requeueAfter"),
  });
});

test("a gateway that challenges every batch ends the examination, with the exit code for trouble", async () => {
  const cli = commandLine(env.worker, { OUTRIGGER_URL: await gateway(() => blocked) });
  expect(await cli.exits(2, "doctor", "--platform", "test")).toMatch(
    /fail +test batches: .* 403 \(cf-ray: 8f1-AMS.*\n +fix: .*Bot Fight Mode.*\n$/,
  );
});

test("a probe needs a token that may do more than read, and an enrolled cluster", async () => {
  const probe = async (id, token, query = "probe=body") => {
    const headers = token ? { authorization: `Bearer ${token}` } : {};
    return (await fetch(`${env.worker.url}/v1/clusters/${id}/events?${query}`, { method: "POST", headers })).status;
  };
  const { adminToken } = env.worker;
  expect([await probe("test"), await probe("test", "read-only"), await probe("test", adminToken)]).toEqual([
    401, 401, 200,
  ]);
  expect(await probe("absent", adminToken)).toBe(404);
  expect(await probe("test", adminToken, "probe=runs&first=0&count=101&until=0")).toBe(400);
  expect(await probe("test", adminToken, ""), "a token is no relay's signature").toBe(401);
});
