import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { WORKER } from "../fleet/support.ts";
import { commandLine } from "../support/command-line.ts";
import { eventually } from "../support/eventually.ts";
import { workerAlone } from "../support/worker-alone.ts";

// None of this needs a relay, so the clusters are only enrolled.
let worker;
let cli;

beforeAll(async () => {
  worker = await workerAlone(WORKER, { vars: { OUTRIGGER_READ_TOKEN: "reader" } });
  cli = commandLine(worker);
  for (const id of ["prod-1", "prod-2", "dev-1"])
    await worker.admin("POST", "/v1/clusters", { id, labels: { env: id.split("-")[0], "example.com/tier": "a" } });
});

afterAll(() => worker?.stop());

const issue = async (name, more = {}) => (await worker.admin("POST", "/v1/tokens", { name, ...more })).token;
const send = (token, method, path, body?) =>
  fetch(worker.url + path, { method, headers: { authorization: `Bearer ${token}` }, body: JSON.stringify(body) });
const statusOf = async (...args: Parameters<typeof send>) => (await send(...args)).status;
const pausesOf = async (id) => (await worker.admin("GET", `/v1/clusters/${id}`)).paused;

test("one command pauses the selected clusters, and the record says who did it and why, after a restart too", async () => {
  const token = (await cli.ok("token", "add", "night", "--allow", "pause", "--clusters", "env=prod")).trim();
  const night = commandLine(worker, { OUTRIGGER_ADMIN_TOKEN: token });
  const printed = await night.ok("pause", "--clusters", "*", "mirror", "--reason", "bad \u001b[2J deploy");
  expect(printed).toContain("Done in 2 of 2 clusters");
  expect(await pausesOf("dev-1")).toEqual([]);
  await worker.deploy();
  expect(await pausesOf("prod-2")).toMatchObject([
    { controller: "mirror", by: "night", reason: "bad \u001b[2J deploy" },
  ]);
  expect(await cli.ok("audit", "--token", "night")).toMatch(
    /Z +night +pause +prod-1 +done +mirror +bad \\u001b\[2J deploy/,
  );
  const resume = ["resume", "--clusters", "env in (prod, qa)", "mirror"];
  expect(await cli.exits(2, ...resume)).toMatch(/Not changed in prod-1: .*somebody else's: mirror \(by night.*--force/);
  await cli.ok(...resume, "--force");
  expect(await pausesOf("prod-1")).toEqual([]);
});

test("a selector that is empty or matches nothing changes nothing, and a cluster that refuses stops no other", async () => {
  await worker.admin("POST", "/v1/clusters/prod-1/pause", {});
  await worker.admin("POST", "/v1/clusters/prod-2/pause", { controller: "latch" });
  const [empty, none, partly, set] = await Promise.all([
    cli.exits(1, "pause", "--clusters", ""),
    cli.exits(1, "pause", "--clusters", "env=prd"),
    cli.exits(2, "resume", "--clusters", "env=prod", "latch"),
    cli.json("cluster", "set", "--clusters", "env!=prod", "--set", "mirror.suffix=x"),
  ]);
  expect(empty).toContain("bad label selector");
  expect(none).toContain("no cluster matches env=prd");
  expect(partly).toMatch(/Nothing is paused in prod-2.*Not changed in prod-1: all of cluster prod-1 is paused/s);
  expect(set.clusters).toMatchObject([{ id: "dev-1", settings: { mirror: { suffix: "x" } } }]);
  await worker.admin("POST", "/v1/clusters/prod-1/resume", {});
});

test("a timed pause ends by itself, and a resume names the wider pause that remains", async () => {
  const steer = (verb, body) => worker.admin("POST", `/v1/clusters/dev-1/${verb}`, body);
  await steer("pause", { controller: "latch", for: "1h" });
  await steer("pause", { controller: "mirror", for: "200ms" });
  await eventually(() => pausesOf("dev-1")).toMatchObject([{ controller: "latch" }]);
  await steer("pause", {});
  expect((await steer("resume", { controller: "latch" })).stillHeldBy).toMatchObject({ by: "admin" });
  await steer("resume", {});
  await expect(steer("pause", { for: "0s" })).rejects.toThrow("above zero");
});

test("a short pause ends alone, and a resume ends only the pause of whoever asks", async () => {
  const ana = await issue("ana", { actions: ["pause"] });
  const steer = async (token, verb, body) => (await send(token, "POST", `/v1/clusters/dev-1/${verb}`, body)).json();
  const restoring = { by: "admin", reason: "restoring etcd" };
  await steer(worker.adminToken, "pause", { reason: restoring.reason });
  const { paused } = await steer(worker.adminToken, "pause", { reason: "a quick look", for: "200ms" });
  expect(paused[0]).toEqual({ ...restoring, at: expect.any(Number) });
  await eventually(() => pausesOf("dev-1")).toEqual([paused[0]]);

  await steer(ana, "pause", {});
  expect(await steer(ana, "resume", {})).toMatchObject({ paused: [restoring], stillHeldBy: restoring });
  expect((await steer(ana, "resume", { all: true })).error).toContain("restoring etcd");
  expect((await steer(ana, "resume", { only: restoring })).paused).toEqual([]);
});

test("a named token does only its actions, in its clusters", async () => {
  const token = await issue("limited", { actions: ["configure", "enrol"], clusters: "env=dev" });
  const attempts = [
    [200, "GET", "/v1/clusters/dev-1"],
    [200, "PATCH", "/v1/clusters/dev-1", { labels: { env: "dev" }, settings: { mirror: { suffix: "y" } } }],
    [200, "POST", "/v1/clusters/dev-1/rotate", {}],
    [403, "POST", "/v1/clusters/dev-1/pause", {}],
    [403, "GET", "/v1/clusters/prod-1"],
    [403, "GET", "/v1/controllers?cluster=prod-1"],
    [403, "POST", "/v1/clusters/prod-1/rotate", {}],
    [403, "POST", "/v1/clusters/prod-1/webhooks", {}],
    [403, "DELETE", "/v1/clusters/prod-1/triggers/mirror"],
    [404, "DELETE", "/v1/clusters/dev-1/triggers/mirror"],
    [403, "DELETE", "/v1/placements/web"],
    [403, "POST", "/v1/tokens", { name: "more" }],
    [403, "GET", "/v1/tokens"],
  ] as const;
  for (const [status, method, path, body] of attempts)
    expect(await statusOf(token, method, path, body), `${method} ${path}`).toBe(status);
});

describe.for([
  ["labels", { clusters: "env=qa" }],
  ["ids", { ids: ["qa-2", "qa-1", "qa-3"] }],
])("a token that is limited by %s", ([name, limit]) => {
  let token;
  const enrol = (id, env) => worker.admin("POST", "/v1/clusters", { id, labels: { env, ring: "a" } });
  const remove = (id) => worker.admin("DELETE", `/v1/clusters/${id}`);
  beforeAll(async () => {
    token = await issue(name, { actions: ["configure", "enrol", "pause", "query", "reconcile"], ...limit });
    for (const id of ["qa-1", "qa-2"]) await enrol(id, "qa");
    return () => Promise.all(["qa-1", "qa-2"].map(remove));
  });

  test("cannot choose labels, by changing them or by enrolling", async () => {
    for (const labels of [{ env: "prod" }, { tier: "payments" }, { ring: null }])
      expect(await statusOf(token, "PATCH", "/v1/clusters/qa-1", { labels })).toBe(403);
    expect(await statusOf(token, "POST", "/v1/clusters", { id: "qa-3", labels: { env: "qa" } })).toBe(403);
    expect((await worker.admin("GET", "/v1/clusters/qa-1")).labels).toEqual({ env: "qa", ring: "a" });
  });

  test("gets the same answers whether or not other clusters exist", async () => {
    const lists = ["clusters", "status", "summary", "objects", "audit", "placements"].flatMap((list) => [
      `/v1/${list}`,
      `/v1/${list}?limit=1`,
    ]);
    const about = ["", "/status", "/logs", "/objects", "/query", "/why", "/finalizers", "/permissions"];
    const changes = ["pause", "resume", "reconcile", "rotate", "rebind", "forget", "webhooks", "triggers/mirror"];
    const requests = [
      ...[...lists, "/metrics", "/v1/controllers?cluster=qa-10", "/v1/audit?cluster=qa-10"].map((path) => [
        "GET",
        path,
      ]),
      ...about.map((path) => ["GET", `/v1/clusters/qa-10${path}`]),
      ...[...changes, "events?probe=body"].map((path) => ["POST", `/v1/clusters/qa-10/${path}`, {}]),
      ["POST", "/v1/clusters", { id: "qa-10", labels: { env: "qa" } }],
      ["DELETE", "/v1/clusters/qa-10?force=true"],
    ];
    const answer = async (request) =>
      `${request}: ${await (await send(token, ...request)).text()}`.replace(/"now":\d+/g, "");
    const alone = await Promise.all(requests.map(answer));
    expect(alone.join()).not.toMatch(/prod-|dev-/);
    for (const id of ["qa-0", "qa-10", "qa-4"]) {
      await enrol(id, "other");
      onTestFinished(() => remove(id));
    }
    expect(await Promise.all(requests.map(answer))).toEqual(alone);
  });

  test("pages through its own clusters, and through an audit record with no gaps", async () => {
    const read = async (path) => (await send(token, "GET", path)).json();
    expect(await read("/v1/clusters?limit=1")).toMatchObject({
      clusters: [{ id: "qa-1" }],
      next: "qa-1",
      starts: ["qa-1"],
    });
    expect(await read("/v1/clusters?limit=1&after=qa-1")).toEqual(
      expect.not.objectContaining({ next: expect.anything() }),
    );
    const { entries } = await read("/v1/audit");
    expect(entries.map(({ id }) => id)).toEqual(entries.map((_, i) => entries.length - i));
    const { next } = await read("/v1/audit?limit=1");
    expect((await read(`/v1/audit?before=${next}`)).entries).toEqual(entries.slice(1));
  });
});

test("a token and its session end when it expires or is revoked, even if its name is used again", async () => {
  const token = await issue("brief");
  const cookie = (await send(token, "POST", "/dashboard/session")).headers.get("set-cookie").split(";")[0];
  const access = async () => [
    await statusOf(token, "GET", "/v1/clusters"),
    (await fetch(`${worker.url}/v1/clusters`, { headers: { cookie } })).status,
  ];
  expect(await access()).toEqual([200, 200]);
  await expect(issue("brief")).rejects.toThrow("already named brief");
  await worker.admin("DELETE", "/v1/tokens/brief");
  const next = await issue("brief", { for: "1s" });
  expect(await access()).toEqual([401, 401]);
  await eventually(() => statusOf(next, "GET", "/v1/clusters")).toBe(401);
  await expect(issue("admin")).rejects.toThrow("built-in");
  const kept = JSON.stringify([await worker.admin("GET", "/v1/tokens"), await worker.admin("GET", "/v1/audit")]);
  expect(kept).toMatch(/"action":"token revoke","detail":"brief"/);
  expect(kept).not.toMatch(/ort_|digest/);
});

test("a body that nests too deep is refused before it is parsed", async () => {
  const body = `{"settings":{"mirror":{"suffix":${"[".repeat(50_000)}${"]".repeat(50_000)}}}}`;
  const headers = { authorization: `Bearer ${worker.adminToken}` };
  const response = await fetch(`${worker.url}/v1/clusters/dev-1`, { method: "PATCH", headers, body });
  expect([response.status, await response.json()]).toEqual([400, { error: "the body nests deeper than 200 levels" }]);
});

test("the metrics are streamed, and carry each cluster's labels", async () => {
  const response = await send("reader", "GET", "/metrics");
  expect(response.headers.get("content-length")).toBeNull();
  expect(await response.text()).toContain(
    'outrigger_cluster_info{cluster="prod-1",label_env="prod",label_example_com_tier="a"} 1\n',
  );
});
