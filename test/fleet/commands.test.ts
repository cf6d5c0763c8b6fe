// The commands that act through a relay, or on its cluster.

import { execFile } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { promisify } from "node:util";
import { Webhook } from "standardwebhooks";
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { ConfigMap } from "../../src/kinds.ts";
import { VERSIONS_HEADER } from "../../src/protocol/versions.ts";
import { findBinaries } from "../../src/testing/binaries.ts";
import { startEnvironment } from "../../src/testing/environment.ts";
import { Latch, Widget } from "../fixtures/kinds.ts";
import { commandLine } from "../support/command-line.ts";
import { eventually } from "../support/eventually.ts";
import { FINALIZER, GUARD, OLD_FINALIZER } from "./controllers.ts";
import { KINDS, objectsIn, removeAfterwards, scrape, WORKER } from "./support.ts";

const HOSTILE = 'bad\u001b[2J\u009b\u202e"\\\nforged_metric 1';
const READ_TOKEN = "read-only";
const env = await startEnvironment({
  worker: WORKER,
  crds: KINDS,
  webhooks: false,
  vars: { OUTRIGGER_READ_TOKEN: READ_TOKEN },
  timing: { clusterCache: 200 },
  controlPlane: { controllerManager: false },
});
afterAll(env.stop);
const cli = commandLine(env.worker);

/** A namespace whose objects go when the test ends, so that no later status or list of finalizers has them. */
async function fresh() {
  const namespace = await env.namespace();
  onTestFinished(async () => {
    for (const kind of [Widget, Latch])
      for (const { metadata } of await env.client.list(kind, { namespace })) await env.client.delete(kind, metadata);
    await eventually(() => env.client.list(Latch, { namespace })).toEqual([]);
    await env.settle();
  });
  return { namespace, ...objectsIn(env.client, namespace) };
}

const admin = (method, path, body?) => env.worker.admin(method, `/v1/clusters/test${path}`, body);

/** Waits until the relay acts on the cluster's record as it is now. */
async function adopted() {
  const { revision } = await admin("GET", "");
  await eventually(() => env.relay.manifest.revision).toBe(revision);
}

/** Changes the cluster's record, and gives what undoes that. The end of the test does so too. */
async function change(patch, undoing) {
  const set = (body) => admin("PATCH", "", body).then(adopted);
  onTestFinished(() => set(undoing));
  await set(patch);
  return () => set(undoing);
}

test("extra headers get past a gate like Cloudflare Access, whose redirect is not followed", async () => {
  const paths = [];
  const gate = createServer(async ({ url, headers }, response) => {
    paths.push(url);
    if (headers["cf-access-client-id"] !== "id" || headers["cf-access-client-secret"] !== "secret")
      return response.writeHead(302, { location: "/login" }).end();
    const answer = await fetch(env.worker.url + url, { headers: { authorization: headers.authorization } });
    const body = await answer.json();
    response.setHeader(VERSIONS_HEADER, answer.headers.get(VERSIONS_HEADER));
    response.writeHead(answer.status).end(JSON.stringify({ ...body, now: body.now + 200_000 }));
  });
  await once(gate.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => gate.close().closeAllConnections());
  const url = `http://127.0.0.1:${gate.address().port}`;
  const gated = commandLine(env.worker, { OUTRIGGER_URL: url, OUTRIGGER_HEADERS: "CF-Access-Client-Secret: secret" });

  expect(await gated.exits(1, "cluster", "list")).toContain("Cloudflare Access");
  expect(paths).not.toContain("/login");
  // The gate also makes the Worker's clock look fast.
  const report = await gated.exits(2, "doctor", "--header", "CF-Access-Client-Id: id");
  expect(report).toMatch(/warn +clock: this machine's is 3m behind/);
  expect(report).toMatch(/fail +test clock: the relay's is 3m behind/);
});

test("the commands that `cluster add` and `rotate` print store a credential that the Worker accepts", async () => {
  const { kubectl } = await findBinaries();
  async function paste(output) {
    const script = output.split("Install the relay")[0].match(/^ {2}.*$/gm);
    // With no home, kubectl would keep its cache in the working directory.
    const { kubeconfig, directory } = env.controlPlane;
    const variables = { PATH: process.env.PATH, HOME: directory, KUBECONFIG: kubeconfig, KUBECTL: kubectl };
    await promisify(execFile)("sh", ["-ec", `kubectl() { "$KUBECTL" "$@"; }\n${script.join("\n")}`], {
      env: variables,
    });
  }
  const doctor = () => cli.exits(2, "doctor", "edge", "--kubeconfig", env.controlPlane.kubeconfig);

  removeAfterwards(env.worker, "edge");
  const added = await cli.ok("cluster", "add", "edge", "--label", "env=prod", "--location", "weur");
  expect(added).toContain(`outrigger manifests --url ${env.worker.url} --cluster edge`);
  await paste(added);
  expect(await doctor()).toMatch(/no relay has connected yet.*the Worker accepts the credential/s);
  await paste(await cli.ok("cluster", "rotate", "edge", "--overlap", "0"));
  expect(await doctor()).toContain("the Worker accepts the credential");
  expect(await cli.ok("cluster", "list")).toMatch(/edge +new +0 +- +weur +0 +env=prod\ntest +connected +1/);
  expect(await cli.exits(1, "cluster", "add", "edge")).toContain("already enrolled");
  await cli.ok("cluster", "remove", "edge");
  await env.worker.admin("POST", "/v1/clusters", { id: "edge" });
  // The Worker trusts what it knew of a credential for a little longer.
  await eventually(doctor).toMatch(/fail +edge secret: .*revoked\n +fix: `outrigger cluster rotate edge`/);
});

describe("steering", () => {
  test("an override redelivers the controller's keys, and so does removing it", async () => {
    const { put, shows } = await fresh();
    await put(Widget, "a", { text: "hi" });
    await shows(Widget, "a", "test:hi");
    expect(await cli.exits(1, "cluster", "set", "test", "--set", "mirror.suffix=5")).toContain("expected string");
    await cli.ok("cluster", "set", "test", "--set", "mirror.suffix=!", "--set", "mirror.concurrency=3");
    await shows(Widget, "a", "test:hi!");
    const { settings } = await cli.json("cluster", "set", "test", "--unset", "mirror.suffix");
    expect(settings).toEqual({ mirror: { concurrency: 3 } });
    await shows(Widget, "a", "test:hi");
    expect((await cli.json("cluster", "set", "test", "--unset", "mirror.*")).settings).toEqual({});
  });

  test("a dry run writes nothing, and `why` shows what it would change", async () => {
    const { namespace, put, shows, get } = await fresh();
    await put(Widget, "a", { text: "old" });
    await shows(Widget, "a", "test:old");
    await change({ settings: { mirror: { dryRun: true } } }, { settings: { mirror: null } });
    await put(Widget, "a", { text: "new" });
    await env.settle({ namespace });
    const why = await cli.ok("why", "test", "widget", `${namespace}/a`);
    expect(why).toMatch(/dry run.*would: apply configmaps \S+\/a \(200\)\n +data.text: "test:old" → "test:new"/s);
    expect((await get(ConfigMap, "a")).data.text).toBe("test:old");
  });

  test("a paused object waits while its neighbour runs, and catches up when resumed", async () => {
    const { namespace, put, shows, get } = await fresh();
    await cli.ok("pause", "test", "Widget", `${namespace}/held`);
    await adopted();
    await put(Widget, "held", { text: "1" });
    await put(Widget, "free", { text: "1" });
    await shows(Widget, "free", "test:1");
    expect(await cli.exits(2, "reconcile", "test", "mirror", `${namespace}/held`)).toContain("it is paused");
    expect(await cli.ok("why", "test", "widgets", `${namespace}/held`)).toContain("once it is resumed");
    expect((await get(Widget, "held")).status).toBeUndefined();
    await cli.ok("resume", "test", "mirror", `${namespace}/held`);
    await shows(Widget, "held", "test:1");
  });

  test("a cluster's pause outlives the relay, and resuming only a part of it is refused", async () => {
    const { namespace, put, shows } = await fresh();
    await Promise.all([admin("POST", "/pause", {}), admin("POST", "/pause", { controller: "latch" })]);
    await env.restartRelay();
    await put(Widget, "a", { text: "1" });
    const status = await cli.ok("status", "test");
    expect(status).toMatch(/test +mirror +paused/);
    expect(status).toContain("fix: outrigger resume test latch");
    expect(await cli.exits(1, "resume", "test", "mirror")).toContain("all of cluster test is paused");
    expect(env.runs({ namespace })).toEqual([]);
    expect(await cli.ok("resume", "test", "--all")).toContain("Nothing is paused");
    await shows(Widget, "a", "test:1");
  });

  test("a trigger secret runs its controller's keys, opens nothing else, and can be revoked", async () => {
    const { namespace, put, shows } = await fresh();
    await put(Widget, "a", { text: "1" });
    await shows(Widget, "a", "test:1");
    const { url, secret, generation } = await cli.json("trigger", "add", "test", "mirror");
    const spare = await admin("POST", "/triggers/mirror");
    async function send(to, { key = secret, time = new Date(), body = JSON.stringify({ namespace, name: "a" }) } = {}) {
      const headers = {
        "webhook-id": "msg_1",
        "webhook-timestamp": String(Math.floor(time / 1000)),
        "webhook-signature": new Webhook(key).sign("msg_1", time, body),
        "outrigger-generation": String(generation),
        authorization: `Bearer ${key}`,
      };
      return (await fetch(to, { method: "POST", headers, body })).status;
    }
    const manual = () => env.runs({ namespace }).filter(({ causes }) => causes.some(({ type }) => type === "manual"));

    expect(await send(url)).toBe(202);
    await eventually(manual).toHaveLength(1);
    expect(await send(`${url}?namespace=${namespace}&name=a`, { body: "the sender's own payload" })).toBe(202);
    await eventually(manual).toHaveLength(2);
    expect(await send(url, { body: "{}" })).toBe(400);
    expect(await send(url, { time: new Date(Date.now() - 600_000) })).toBe(401);
    for (const path of [
      `/v1/triggers/test/latch/${generation}`,
      spare.path,
      "/v1/clusters/test/events",
      "/v1/clusters/test/pause",
    ])
      expect(await send(env.worker.url + path), path).toBe(401);
    expect(JSON.stringify(await env.worker.admin("GET", "/v1/status"))).not.toContain("whsec_");

    await cli.ok("trigger", "revoke", "test", "mirror", String(generation));
    expect(await send(url)).toBe(401);
    expect(await send(env.worker.url + spare.path, { key: spare.secret })).toBe(202);
    expect(await cli.json("trigger", "list", "test")).toEqual({
      triggers: [{ controller: "mirror", generation: spare.generation }],
    });
  });
});

describe("seeing", () => {
  test("`why` gives each run's cause, writes and outcome, and the next one due", async () => {
    const { namespace, put } = await fresh();
    await put(Widget, "a", { text: "1", every: "3h" });
    await env.settle({ namespace });
    await cli.ok("reconcile", "test", "mirror", `${namespace}/a`);
    await env.settle({ namespace });
    const why = await cli.ok("why", "test", "Widget", `${namespace}/a`);
    expect(why).toContain("Next run: in 3h");
    expect(why).toMatch(
      /success in \d+m?s.*cause: manual.*cause: create of Widget.*write: apply configmaps \S+ \(201\)/s,
    );
    expect(await cli.exits(1, "why", "test", "Widget", `${namespace}/b`)).toContain("knows of no Widget");
    const absent = { controller: "mirror", namespace, name: "b" };
    await expect(admin("POST", "/reconcile", absent)).rejects.toThrow(new RegExp(`404.*no object ${namespace}/b`));
  });

  test("a failing key sets the exit code, and its text stays text in the terminal and in metrics", async () => {
    const { namespace, put } = await fresh();
    await put(Widget, "a", { text: HOSTILE, fail: true, count: true });
    await env.settle({ namespace });
    const why = ["why", "test", "mirror", `${namespace}/a`];
    const outputs = [await cli.exits(2, "status"), await cli.exits(2, ...why), await cli.exits(2, ...why, "--json")];
    for (const output of outputs) {
      expect(output).toContain("bad\\u001b[2J\\u009b\\u202e");
      expect(output.replaceAll("\n", "")).toMatch(/^[ -~]+$/);
      expect(output).not.toMatch(/^forged/m);
    }
    expect(JSON.parse(outputs[2]).keys[0].runs[0].error).toBe(HOSTILE);

    const metrics = await scrape(env.worker);
    expect(metrics).toContain('outrigger_failing_keys{cluster="test",controller="mirror"} 1\n');
    expect(metrics).toContain('\\"\\\\\\nforged_metric 1"}');
    const samples = metrics.split("\n").filter((line) => line && !line.startsWith("#"));
    expect(
      samples.filter((line) => !/^\w+\{cluster="test"(,\w+="([^"\\]|\\["\\n])*")*\} [\d.e+-]+$/.test(line)),
    ).toEqual(["outrigger_fleet_up{} 1"]);
  });

  test("`doctor` passes a sound cluster, and names a missing CRD and missing permissions", async () => {
    expect(await cli.ok("doctor")).toMatch(/ok +test crds.*ok +test rbac.*ok +test credential.*ok +test clock/s);

    await env.kubectl("create", "serviceaccount", "reader", "--namespace", "kube-system");
    const rules = [{ apiGroups: ["*"], resources: ["*"], verbs: ["get", "list", "watch"] }];
    await env.apply({
      apiVersion: "rbac.authorization.k8s.io/v1",
      kind: "ClusterRole",
      metadata: { name: "reader" },
      rules,
    });
    await env.kubectl(
      "create",
      "clusterrolebinding",
      "reader",
      "--clusterrole=reader",
      "--serviceaccount=kube-system:reader",
    );
    const token = await env.kubectl("create", "token", "reader", "--namespace", "kube-system");
    await env.restartRelay({ kubeconfig: await env.controlPlane.kubeconfigFor(token.trim()) });
    onTestFinished(() => env.restartRelay({ kubeconfig: env.controlPlane.kubeconfig }));
    await change({ labels: { late: "yes" } }, { labels: { late: null } });
    await eventually(async () => JSON.stringify(await admin("GET", "/status"))).toContain("missing-crd");

    const report = await cli.exits(2, "doctor", "test");
    expect(report).toMatch(/fail +test crds: late: .*lates\.test\.outrigger\.dev.*\n +fix: install the CRD/);
    expect(report).toMatch(/fail +test rbac: mirror may not (\w+, ){3}\w+ configmaps\n +fix: .*outrigger manifests/);
    expect(report).not.toMatch(/ok +test (crds|rbac)/);
  });
});

describe("leaving", () => {
  const alone = commandLine();
  const release = (...args) => ["release", "--kubeconfig", env.controlPlane.kubeconfig, ...args];
  async function deploy(entry) {
    // A relay that a deploy cuts off keeps its lease, and its successor would have to wait for that.
    await env.relay.stop();
    await env.worker.deploy({ entry });
    await env.restartRelay();
  }

  test("finalizers of a disabled or removed controller are reported past a restart, until released", async () => {
    const { namespace, put, get } = await fresh();
    await put(Latch, "a");
    await eventually(async () => (await get(Latch, "a")).metadata.finalizers).toEqual([FINALIZER]);
    expect(await cli.exits(1, "cluster", "remove", "test")).toMatch(
      new RegExp(`${FINALIZER} .* ${namespace}/a.*--force`, "s"),
    );
    const stranded = `fail  test finalizers: nothing releases ${FINALIZER}, which blocks deleting latches.test.outrigger.dev ${namespace}/a`;

    const enable = await change({ settings: { latch: { enabled: false } } }, { settings: { latch: null } });
    expect(await cli.exits(2, "doctor")).toContain(stranded);
    await cli.ok("cluster", "forget", "test", "latch");
    expect((await admin("GET", "/finalizers")).finalizers).toEqual([]);
    await enable();

    await deploy("test/fleet/worker-without-latch.ts");
    onTestFinished(() => deploy(WORKER));
    expect(await cli.exits(2, "status")).toContain(stranded);
    await alone.ok(...release("--finalizer", FINALIZER));
    const before = await admin("GET", "");
    expect(before.retired).not.toEqual([]);
    const reader = commandLine(env.worker, { OUTRIGGER_ADMIN_TOKEN: "", OUTRIGGER_READ_TOKEN: READ_TOKEN });
    await eventually(() => reader.json("status")).toMatchObject({ healthy: true, findings: [] });
    expect((await admin("GET", "")).retired, "the read-only token changes nothing").toEqual(before.retired);
    expect((await admin("GET", "/finalizers")).finalizers).toEqual([]);
    expect((await admin("GET", "")).retired, "nor does a GET with the admin token").toEqual(before.retired);
    expect(await cli.json("status", "test")).toMatchObject({ healthy: true, findings: [] });
    expect((await admin("GET", "")).retired).toEqual([]);
    expect((await cli.json("audit", "--limit", "1")).entries).toMatchObject([{ action: "cluster tidy", status: 200 }]);
  });

  test("a pause of a controller that the Worker has lost is reported, and can be ended", async () => {
    await cli.ok("pause", "test", "latch");
    await deploy("test/fleet/worker-without-latch.ts");
    onTestFinished(() => deploy(WORKER));
    const lost = "no controller is named latch, so its settings and pauses here have no effect";
    expect((await cli.run("status")).stdout).toContain(lost);
    await cli.ok("resume", "test", "latch");
    expect((await cli.run("status")).stdout).not.toContain(lost);
  });

  test("`release` needs no Worker, removes our webhooks and finalizers, and leaves everybody else's", async () => {
    const { namespace, put, get } = await fresh();
    await env.relay.stop();
    onTestFinished(async () => {
      await env.kubectl("delete", "validatingwebhookconfigurations", "--all");
      await env.client.patch(Latch, { namespace, name: "shared" }, { metadata: { finalizers: null } });
      await env.restartRelay();
    });
    const [before, after] = ["example.com/before", "example.com/after"];
    await put(Latch, "shared", {}, { finalizers: [before, OLD_FINALIZER, after, FINALIZER] });
    await put(Latch, "leaving", {}, { finalizers: [FINALIZER] });
    await env.client.delete(Latch, { namespace, name: "leaving" });
    await env.client.create(ConfigMap, { metadata: { namespace, name: "guarded", finalizers: [GUARD] } });
    // With nothing behind it, this refuses every update of a Latch.
    const hook = {
      ...{ name: "latch.test.outrigger.dev", admissionReviewVersions: ["v1"], sideEffects: "None" },
      rules: [{ apiGroups: [Latch.group], apiVersions: ["*"], resources: ["latches"], operations: ["UPDATE"] }],
    };
    // No server can listen on port 0.
    const [ours, theirs] = ["https://127.0.0.1:0/ours", "https://127.0.0.1:0/theirs"];
    const calling = (address, webhook, more = {}) => [
      { ...hook, clientConfig: { url: `${address}/v1/clusters/test/webhooks/${webhook}/1.secret` }, ...more },
    ];
    const configuration = (type, name, manager, webhooks = []) => ({
      ...{ apiVersion: "admissionregistration.k8s.io/v1", kind: `${type}WebhookConfiguration`, webhooks },
      metadata: { name, labels: { "app.kubernetes.io/managed-by": manager } },
    });
    await env.apply([
      configuration("Validating", "ours", "outrigger", calling(ours, "latched")),
      configuration("Mutating", "ours", "outrigger"),
      configuration("Validating", "theirs", "helm"),
      configuration("Validating", "other-operator", "outrigger", calling(theirs, "unrelated", { rules: [] })),
      configuration("Validating", "other-worker", "outrigger", calling(theirs, "latched", { rules: [] })),
    ]);
    const touch = () => env.kubectl("annotate", "latch", "shared", "a=b", "--namespace", namespace, "--dry-run=server");
    await eventually(() => touch().catch(String)).toContain("failed calling webhook");
    const webhooks = () =>
      env.kubectl("get", "validatingwebhookconfigurations,mutatingwebhookconfigurations", "-o", "name");

    expect(await alone.exits(1, ...release("--operator", WORKER))).toContain(`registered for ${theirs} and ${ours}`);
    const aimed = commandLine(undefined, { OUTRIGGER_URL: ours });
    const plan = await aimed.json(...release("--operator", WORKER, "--dry-run"));
    expect(plan.objects.map(({ key }) => key.split("/")[1]).sort()).toEqual(["guarded", "leaving", "shared"]);
    expect(plan.webhooks).toHaveLength(2);
    expect((await get(ConfigMap, "guarded")).metadata.finalizers).toEqual([GUARD]);
    const narrow = await alone.exits(
      2,
      ...release("--finalizer", FINALIZER, "--namespace", namespace, "--webhook-url", ours),
    );
    expect(narrow).toMatch(/kept validatingwebhookconfigurations\/ours.*failed: latches\S+ \S+: .*webhook/s);

    const done = await aimed.ok(...release("--operator", WORKER));
    expect(done).toContain("3 objects and 2 webhook configurations changed");
    expect(done).toContain(`kept validatingwebhookconfigurations/other-worker, which calls ${theirs} (`);
    expect((await get(Latch, "shared")).metadata.finalizers).toEqual([before, after]);
    expect(await get(Latch, "leaving")).toBeUndefined();
    expect((await get(ConfigMap, "guarded")).metadata.finalizers).toBeUndefined();
    expect((await webhooks()).match(/(?<=\/).+/g)).toEqual(["other-operator", "other-worker", "theirs"]);
    await env.kubectl("delete", "validatingwebhookconfiguration", "other-worker");
    expect(await alone.ok(...release("--operator", WORKER))).toContain("0 webhook configurations changed");
  });
});
