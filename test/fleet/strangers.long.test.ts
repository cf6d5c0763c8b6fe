// Clusters on one Worker are strangers to each other.

import { spawn } from "node:child_process";
import { afterAll, beforeEach, expect, onTestFinished, test } from "vitest";
import { ConfigMap, Namespace } from "../../src/kinds.ts";
import { parseCredential, signedHeaders, TUNNEL_BODY } from "../../src/protocol/signing.ts";
import { startRelay } from "../../src/relay/relay.ts";
import { startCluster } from "../../src/testing/index.ts";
import { Gadget, Latch, Widget } from "../fixtures/kinds.ts";
import { commandLine } from "../support/command-line.ts";
import { eventually } from "../support/eventually.ts";
import { workerAlone } from "../support/worker-alone.ts";
import { FINALIZER } from "./controllers.ts";
import { KINDS, objectsIn, scrape, WORKER } from "./support.ts";

const startPlane = () => startCluster({ crds: KINDS, controlPlane: { controllerManager: false } });
const planes = { red: await startPlane(), green: await startPlane() };
afterAll(() => Promise.all([planes.red.stop(), planes.green.stop()]));

// The tests share only the control planes. Each has a Worker of its own, and relays that see only its namespace.
let namespace;
let worker;
let cli;
let red;
let green;

beforeEach(async () => {
  namespace = await planes.red.namespace();
  await planes.green.client.create(Namespace, { metadata: { name: namespace } });
  // No two relays of one cluster compete here, so the hub need not wait out a lease.
  worker = await workerAlone(WORKER, { timing: { clusterCache: 200, lease: 0 } });
  onTestFinished(worker.stop);
  cli = commandLine(worker);
  [red, green] = [await join("red", "prod"), await join("green", "staging")];
});

async function join(id, env) {
  const { client, controlPlane } = planes[id];
  const credential = await cli.ok("cluster", "add", id, "--label", `env=${env}`, "--credential-only");
  const cluster = { id, credential, client, controlPlane, ...objectsIn(client, namespace) };
  cluster.relay = await relayIn(cluster);
  await eventually(() => cluster.relay.isActive()).toBe(true);
  return cluster;
}

/** A relay in `cluster` that claims the id of `as`, with its credential. */
async function relayIn(cluster, as = cluster) {
  const logs = [];
  const runs = [];
  const relay = await startRelay({
    ...{ workerUrl: worker.url, cluster: as.id, credential: () => as.credential },
    kubeconfig: cluster.controlPlane.kubeconfig,
    namespaces: [namespace],
    timing: { stagger: 0 },
    log: (level, message) => logs.push(`${level} ${message}`),
    hooks: { onRun: (run) => runs.push(run) },
  });
  onTestFinished(relay.abandon);
  return Object.assign(relay, { logs, runs, said: (text) => eventually(() => logs.join("\n")).toContain(text) });
}

/** A relay in a process of its own, so that it can be frozen. */
function relayProcess({ id, credential, controlPlane }) {
  const args = ["relay", "--worker-url", worker.url, "--cluster", id, "--kubeconfig", controlPlane.kubeconfig];
  const options = { env: { OUTRIGGER_CREDENTIAL: credential }, stdio: "ignore" };
  const child = spawn(process.execPath, ["src/cli/main.ts", ...args, "--namespace", namespace], options);
  onTestFinished(() => void child.kill("SIGKILL"));
  return child;
}

const view = ({ id }, path = "") => worker.admin("GET", `/v1/clusters/${id}${path}`);
const storedFor = ({ id }) => worker.inspect(`${id}/mirror/${namespace}/same`);

/** 426 means that the signature passed, and only the WebSocket is missing. */
async function knock({ id }, credential, route = "tunnel") {
  const body = route === "tunnel" ? undefined : "{}\t\n";
  const headers = await signedHeaders(await parseCredential(credential), body ?? TUNNEL_BODY);
  const method = body ? "POST" : "GET";
  return (await fetch(`${worker.url}/v1/clusters/${id}/${route}`, { method, headers, body })).status;
}

async function works(cluster, text, id = cluster.id) {
  await cluster.put(Widget, "same", { text, every: "1h" });
  await cluster.shows(Widget, "same", `${id}:${text}`);
}

test("objects of the same name never mix: not their writes, state, history or metrics", async () => {
  const all = [red, green];
  await Promise.all(
    all.map(async (cluster) => {
      for (let round = 1; round <= 5; round++)
        await cluster.put(Widget, "same", { text: `${cluster.id}-${round}`, every: "1h", count: true });
    }),
  );
  for (const { id, shows } of all) await shows(Widget, "same", `${id}:${id}-5`);
  for (const { id, get } of all) {
    const [widget, copy] = [await get(Widget, "same"), await get(ConfigMap, "same")];
    expect(copy.data.text).toBe(`${id}:${id}-5`);
    expect(copy.metadata.ownerReferences.map(({ uid }) => uid)).toEqual([widget.metadata.uid]);
    expect(await storedFor({ id })).toContain(`${id}:${id}-5`);
    await eventually(() => scrape(worker)).toContain(`mirror_seen_total{cluster="${id}",text="${id}-5"`);
  }
  const metrics = await scrape(worker);
  expect(metrics).not.toMatch(/mirror_seen_total\{cluster="(\w+)",text="(?!\1-)/);
  expect(metrics.match(/^# TYPE mirror_seen_total /gm)).toHaveLength(1);

  await cli.ok("reconcile", "red", "mirror", `${namespace}/same`);
  const history = async (cluster) =>
    JSON.stringify(await view(cluster, `/why?kind=mirror&namespace=${namespace}&name=same`));
  await eventually(() => history(red)).toContain("manual");
  expect(await history(green)).not.toContain("manual");

  await red.client.delete(Widget, { namespace, name: "same" });
  await eventually(() => storedFor(red)).toBeUndefined();
  expect(await storedFor(green)).toContain("green:green-5");
});

test("one cluster's credential opens nothing of another's, and no admin route", async () => {
  expect(await knock(red, red.credential)).toBe(426);
  expect(await knock(green, red.credential)).toBe(401);
  expect(await knock(green, red.credential, "events")).toBe(401);
  const relabelled = red.credential.replace(/^\d+/, green.credential.split(".")[0]);
  expect(await knock(green, relabelled)).toBe(401);
  expect(await knock(red, red.credential, "rotate")).toBe(401);
  const headers = { authorization: `Bearer ${red.credential.trim()}` };
  for (const path of ["/v1/clusters", "/v1/clusters/green/status", "/metrics"])
    expect((await fetch(worker.url + path, { headers })).status).toBe(401);

  const misconfigured = await relayIn(red, { id: "green", credential: red.credential });
  await misconfigured.said("the signature is wrong");
  expect(misconfigured.manifest).toBeUndefined();
  expect((await view(green)).relays).toHaveLength(1);
  await misconfigured.stop();
});

test("two definitions share a name under disjoint selectors, and a label moves a cluster between them", async () => {
  for (const cluster of [red, green]) await cluster.put(Gadget, "same");
  await green.shows(Gadget, "same", "next");
  await red.shows(Gadget, "same", "stable");
  await cli.ok("cluster", "set", "red", "--label", "env=staging");
  await red.shows(Gadget, "same", "next");
  await cli.ok("cluster", "set", "red", "--unlabel", "env");
  await red.shows(Gadget, "same", "stable");
  expect((await green.get(Gadget, "same")).status.text).toBe("next");
});

test("a credential is rotated with no outage, and the old one ends with its overlap", async () => {
  const { relay, credential: old } = green;
  await works(green, "before");
  const { epoch } = relay.lastRun;
  const [logged, ran] = [relay.logs.length, relay.runs.length];
  const mislaid = await cli.ok("cluster", "rotate", "green", "--credential-only");
  await works(green, "during the overlap");
  expect(await cli.ok("doctor", "green")).toContain("a relay still uses the old one");
  expect(await cli.exits(1, "cluster", "rotate", "green")).toContain("from before the last rotation");
  const next = await cli.ok("cluster", "rotate", "green", "--force", "--credential-only");
  await eventually(() => knock(green, mislaid)).toBe(401);
  await works(green, "still on the old one");

  green.credential = next;
  const { generation } = await parseCredential(next);
  await eventually(async () => (await view(green)).relays).toMatchObject([{ generation, active: true }]);
  await works(green, "on the new one");
  expect(await knock(green, old)).toBe(426);
  expect(relay.lastRun.epoch).toBe(epoch);
  expect(relay.logs.slice(logged).filter((line) => !line.startsWith("info"))).toEqual([]);
  expect(relay.runs.slice(ran).filter(({ outcome }) => outcome !== "success")).toEqual([]);

  // Nobody stores this one at first, so the overlap runs out.
  const last = await cli.ok("cluster", "rotate", "green", "--overlap", "1s", "--credential-only");
  await relay.said("revoked");
  await eventually(() => knock(green, next)).toBe(401);
  await eventually(() => knock(green, old)).toBe(401);
  green.credential = last;
  await works(green, "after a lapse");
});

test("a flooding cluster does not stall the rest", async () => {
  await worker.admin("PATCH", "/v1/clusters/red", { settings: { mirror: { concurrency: 100 } } });
  for (let i = 0; i < 150; i++) await red.put(Widget, `flood-${i}`, { hang: true });
  const backlog = async (controller) =>
    (await view(red, "/status")).status?.controllers.find(({ name }) => name === controller);
  await eventually(() => backlog("mirror")).toMatchObject({ running: 100 });
  let flooding = true;
  const churn = (async () => {
    for (let i = 0; flooding && i < 5000; i++) await red.put(Gadget, `churn-${i}`);
  })();
  onTestFinished(() => {
    flooding = false;
    return churn;
  });
  await eventually(async () => (await backlog("rollout")).runs).toBeGreaterThan(20);

  for (const text of ["1", "2", "3"]) await works(green, text);
  expect((await backlog("mirror")).queued).toBeGreaterThanOrEqual(50);
});

test("a dead cluster stalls neither the rest, nor status, nor metrics", async () => {
  await Promise.all([red.relay.stop(), green.relay.stop()]);
  // The first look at the dead relay waits for as long as `glance` allows.
  await worker.deploy({ timing: { glance: 500 } });
  await relayIn(green);
  const frozen = relayProcess(red);
  await works(red, "so far");
  // Its sockets stay open and say nothing, which is the death that is slowest to notice.
  frozen.kill("SIGSTOP");
  const fleet = async () =>
    Object.fromEntries((await worker.admin("GET", "/v1/status")).clusters.map((one) => [one.id, one]));
  await eventually(fleet).toMatchObject({ red: { unavailable: expect.any(String) } });
  await works(green, "alive");

  await eventually(async () => (await fleet()).red.unavailable).toBe("the relay has stopped sending heartbeats");
  // A live relay that is slow to answer is left out too.
  const up = async () => (await scrape(worker)).match(/(?<=^outrigger_cluster_up).*/gm).sort();
  await eventually(up).toEqual(['{cluster="green"} 1', '{cluster="red"} 0']);
  await eventually(() => cli.exits(2, "status")).toMatch(
    /green +mirror +running.*\nred +- +silent\n.*fail +red relay/s,
  );
  expect(await cli.exits(1, "cluster", "remove", "red")).toContain("cannot tell which finalizers are held");
  await cli.ok("cluster", "remove", "red", "--force");
});

test("a removed cluster is shut out and its storage freed, and enrolling it again revives no credential", async () => {
  await green.put(Latch, "held");
  await eventually(async () => (await green.get(Latch, "held")).metadata.finalizers).toEqual([FINALIZER]);
  await works(green, "tick");
  // The state is stored during the run and the timer at its end, so a run that the removal cut off would leave none.
  await eventually(async () => JSON.parse(await storedFor(green)).key).toMatchObject({
    kept: { state: expect.stringContaining("green:tick") },
    timer: { failures: 0 },
  });

  expect(await cli.ok("cluster", "remove", "green", "--force")).toMatch(
    new RegExp(`${namespace}/held.*outrigger release`, "s"),
  );
  await green.relay.said("revoked");
  await eventually(() => knock(green, green.credential, "events")).toBe(401);
  // The key learns of the removal when its alarm next fires, which this brings forward.
  const keys = await worker.miniflare.getDurableObjectNamespace("RECONCILER");
  await keys.get(keys.idFromName(`green/mirror/${namespace}/same`)).probeAlarm(60_000);
  await eventually(() => storedFor(green)).toBeUndefined();
  expect((await cli.json("cluster", "list")).clusters.map(({ id }) => id)).toEqual(["red"]);
  await green.relay.stop();

  const { credential } = await worker.admin("POST", "/v1/clusters", { id: "green" });
  expect(await view(green)).toMatchObject({ connection: "new", retired: [] });
  expect(await knock(green, credential)).toBe(426);
  expect(await knock(green, green.credential)).toBe(401);
  await works(red, "untouched");
});

test("a clone with the same credential is refused until it is rebound on purpose", async () => {
  await green.relay.stop();
  const { uid } = (await green.client.get(Namespace, { name: "kube-system" })).metadata;
  await green.put(Widget, "same", { text: "cloned", every: "1h" });
  const clone = await relayIn(green, red);
  await clone.said("this credential belongs to another cluster");
  await works(red, "original");
  expect(clone.runs).toEqual([]);
  expect(await cli.exits(2, "doctor", "red", "--kubeconfig", green.controlPlane.kubeconfig)).toContain(
    `outrigger cluster rebind red --uid ${uid}`,
  );

  await cli.ok("cluster", "rebind", "red", "--uid", uid);
  await red.relay.said("the cluster was rebound");
  await clone.stop();
  await relayIn(green, red);
  await green.shows(Widget, "same", "red:cloned");
  await red.relay.said("this credential belongs to another cluster");
  expect((await red.get(Widget, "same")).status.text).toBe("red:original");
});
