import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { startEdge } from "../../src/testing/edge.ts";
import { startCluster } from "../../src/testing/index.ts";
import { ROOT, run } from "../project/installed.ts";
import { eventually } from "../support/eventually.ts";
import { workerAlone } from "../support/worker-alone.ts";
import { reconciles, runPod } from "./pod.ts";

const OPERATOR = "test/install/fleet-operator.ts";
const IDS = ["a", "b", "c"];
const clusters = {};
for (const id of IDS) clusters[id] = await startCluster({ controlPlane: { controllerManager: false } });
const { directory, ca } = clusters.a.controlPlane;
const caFile = join(directory, "edge.pem");
await writeFile(caFile, ca);
for (const cluster of Object.values(clusters)) {
  await cluster.kubectl("create", "namespace", "outrigger");
  await cluster.kubectl("label", "namespace", "outrigger", "pod-security.kubernetes.io/enforce=restricted");
  await cluster.kubectl("create", "configmap", "ca", "-n=outrigger", `--from-file=ca.crt=${caFile}`);
}
const pods = {};
afterAll(async () => {
  await Promise.all(Object.values(pods).map(({ relay }) => relay.stop()));
  await Promise.all(Object.values(clusters).map((cluster) => cluster.stop()));
});

let worker;
let url;
async function startNewWorker() {
  worker = await workerAlone(OPERATOR);
  onTestFinished(worker.stop);
  await serveAtNewAddress();
}
async function serveAtNewAddress() {
  const edge = await startEdge(clusters.a.controlPlane, worker.url);
  onTestFinished(edge.stop);
  ({ url } = edge);
}

/** With `startsPods`, it does the kubelet's work in each of those clusters once the command waits there. */
async function outrigger(args, startsPods = [], interruptsAt = undefined) {
  const env = { OUTRIGGER_URL: url, OUTRIGGER_ADMIN_TOKEN: worker.adminToken, NODE_EXTRA_CA_CERTS: caFile };
  const running = run(ROOT, process.execPath, ["src/cli/main.ts", "cluster", ...args], env);
  let printed = "";
  running.child.stdout.on("data", (text) => (printed += text));
  for (const id of startsPods) {
    await eventually(() => printed).toMatch(new RegExp(`^(${id}: )?waiting for the relay`, "m"));
    await pods[id]?.relay.stop();
    await clusters[id].kubectl("delete", "pod", "relay", "-n=outrigger", "--ignore-not-found");
    pods[id] = await runPod(clusters[id], "outrigger");
  }
  if (interruptsAt) {
    await eventually(() => printed).toContain(interruptsAt);
    running.child.kill("SIGINT");
  }
  return running;
}

const file = join(directory, "fleet.json");
/** `changes` has more fields for some of the entries. */
async function joinFleet(changes, args = [], ...meanwhile) {
  const defaults = { relay: { "ca-config-map": "ca", "webhook-ca-file": "edge.pem" } };
  const entries = IDS.map((id) => ({
    ...{ id, location: "weur", kubeconfig: clusters[id].controlPlane.kubeconfig },
    labels: { ring: id === "a" ? "canary" : "main" },
    ...changes[id],
  }));
  await writeFile(file, JSON.stringify({ defaults, clusters: entries }));
  return outrigger(["join", "-f", file, `--operator=${OPERATOR}`, ...args], ...meanwhile);
}
const joinOne = (id, args, startsPods) =>
  outrigger(
    ["join", id, `--kubeconfig=${clusters[id].controlPlane.kubeconfig}`, `--operator=${OPERATOR}`, ...args],
    startsPods,
  );
const enrolled = async () => (await worker.admin("GET", "/v1/clusters")).clusters.map(({ id }) => id);
const get = async (id, ...args) => JSON.parse(await clusters[id].kubectl("get", "-n=outrigger", "-o=json", ...args));
const argumentsIn = async (id) => (await get(id, "deployment/outrigger-relay")).spec.template.spec.containers[0].args;
const credentialIn = async (id) => (await get(id, "secret/outrigger-relay")).data.credential;
const KINDS = "deployments,secrets,cm,clusterroles,crds,validatingwebhookconfigurations";
const versions = () =>
  Promise.all(IDS.map(async (id) => (await get(id, KINDS)).items.map(({ metadata }) => metadata.resourceVersion)));
function ends({ code, output }, expected, ...parts) {
  expect(code, output).toBe(expected);
  for (const part of parts) expect(output).toContain(part);
}
const LIMITED = { c: { relay: { "read-only": true } } };

async function slipsChangeNothing() {
  const before = await versions();
  ends(await joinFleet({ c: { relay: { readonly: true } } }, ["--clusters=ring=canary"]), 1, "c: relay has no flag");
  const alias = join(directory, "alias");
  await writeFile(alias, await clusters.b.kubectl("config", "view", "--raw", "--flatten"));
  ends(
    await joinFleet({ c: { kubeconfig: alias } }),
    2,
    "c: its context leads to the same cluster",
    "Not started (1): a",
  );
  ends(await joinFleet({}, ["--read-only"]), 1, "--read-only does not go with -f");
  ends(await joinFleet({}, ["--clusters=ring=canary", "--clusters=id!=b"]), 1, "Give it once");
  const absent = "the namespace shop, which does not exist";
  ends(await joinFleet({ c: { relay: { "watch-namespace": "shop" } } }), 2, absent, "Not started (2)");
  ends(await joinOne("a", ["--watch-namespace=default,shop"]), 1, absent);
  ends(await joinOne("a", ["--context="]), 1, "--context is empty");
  ends(await joinFleet({}, ["--dry-run"]), 0, "would enrol b", "would create Deployment", "Would change (3)");
  expect(await versions()).toEqual(before);
  expect(await enrolled()).toEqual([]);
}

async function interruptionSaysWhereItStopped() {
  const stopped = await joinFleet(LIMITED, ["--concurrency=1"], [], "a: waiting for the relay");
  ends(stopped, 130, "Interrupted, and perhaps half done (1): a", "Not started (2): b, c");
}

/** No relay has connected, so only the cluster can tell. */
async function wrongNamespaceMakesNoSecondRelay() {
  const has = "a has a relay already, the Deployment outrigger/outrigger-relay";
  ends(await joinOne("a", ["--namespace=edge", "--no-wait"]), 1, has);
  ends(await joinFleet({ a: { relay: { namespace: "edge" } } }, ["--no-wait"]), 2, has, "Nothing was changed");
}

async function canaryGoesFirst() {
  ends(await joinFleet(LIMITED, ["--clusters=ring=canary"], ["a"]), 0, "[1/1] a: connected", "Up to date (1): a");
  expect(await enrolled()).toEqual(["a"]);
  await reconciles(clusters.a, "default", "joined");
}

async function failureStopsTheRestUntilTheNextRun() {
  const halted = await joinFleet({ ...LIMITED, b: { labels: { tls: "on" } } }, ["--concurrency=1"], ["b"]);
  const why = "b: tls cannot start: the cluster does not serve certificates.other.example.com";
  ends(halted, 2, "Up to date (1): a", "Failed (1): b", why, "Not started (1): c");
  expect(await enrolled()).toEqual(["a", "b"]);

  ends(await joinFleet(LIMITED, [], ["c"]), 0, '"tls":null', "Done (2): ", "Up to date (1): a");
  const before = await versions();
  ends(await joinFleet(LIMITED), 0, "Up to date (3)");
  ends(await joinFleet(LIMITED, ["--dry-run"]), 0, "Up to date (3)");
  expect(await versions()).toEqual(before);
}

async function limitIsLiftedOnlyOnPurpose() {
  const before = await versions();
  ends(await joinFleet({}), 2, "c: its relay has flags that the file leaves out (read-only: true)", "Not started (2)");
  const lifting = ["would change --read-only: true → not set", "would change ClusterRole", "would change Deployment"];
  ends(await joinFleet({}, ["--reset", "--dry-run"]), 0, ...lifting, "Would change (1): c");
  expect(await versions()).toEqual(before);
  ends(await joinFleet({ c: { relay: { "read-only": false } } }, ["--no-wait"]), 0, "changed --read-only: true → not");
  expect(await argumentsIn("c")).not.toContain("--read-only");
  ends(await joinFleet(LIMITED, ["--no-wait"]), 0, "changed --read-only: not set → true");
}

/** Only the relay can tell, since with --no-crds the command does not look at the kinds. */
async function relayNamesWhatHoldsUpAController() {
  const why = "tls cannot start: waiting for the cluster to serve certificates.other.example.com v1";
  const result = await joinOne("b", ["--label=tls=on", "--no-crds"]);
  ends(result, 2, why);
  expect(result.output).not.toContain("is connected");
  ends(await joinOne("b", ["--set=tls.enabled=false"]), 0, "b is connected");
}

/** Another project's installer replaces a CRD of ours, and leaves its label. */
async function replacedCrdIsKept() {
  const patch = [{ op: "add", path: "/spec/versions/0/schema/openAPIV3Schema/description", value: "theirs" }];
  const crd = "crd/gadgets.test.outrigger.dev";
  await clusters.a.kubectl("patch", crd, "--type=json", "--field-manager=helm", `--patch=${JSON.stringify(patch)}`);
  ends(await joinOne("a", []), 0, "which helm has replaced");
  expect(JSON.stringify((await get("a", crd)).spec)).toContain("theirs");
}

/** Like a Worker that was restored from a backup, the one at the new address knows the credential. */
async function moveKeepsCredential() {
  const before = await credentialIn("a");
  await serveAtNewAddress();
  ends(await joinOne("a", []), 1, "add --move");
  ends(await joinFleet(LIMITED, ["--reset"]), 2, "add --move", "Nothing was changed");
  ends(await joinFleet(LIMITED, ["--move", "--clusters=id=a"], ["a"]), 0, "a: connected");
  expect(await credentialIn("a")).toBe(before);
  const { webhooks } = await get("a", "validatingwebhookconfiguration/outrigger");
  expect(webhooks[0].clientConfig.url).toContain(`${url}/`);
  await reconciles(clusters.a, "default", "moved");
}

async function moveKeepsLimits() {
  const before = await credentialIn("c");
  await startNewWorker();
  ends(await joinOne("c", ["--move"]), 1, "does not know c");
  ends(await joinFleet(LIMITED, ["--move"]), 2, "does not know c", "Nothing was changed");
  ends(await joinOne("c", ["--move", "--namespace=edge"]), 1, "c has a relay already");
  await worker.admin("POST", "/v1/clusters", { id: "c" });
  ends(await joinOne("c", ["--move"], ["c"]), 0, "changed --url: ", "c is connected");
  expect(await argumentsIn("c")).toEqual(expect.arrayContaining(["--read-only", `--worker-url=${url}`]));
  expect(await credentialIn("c")).not.toBe(before);
}

test("a fleet joins from its file, is kept up and moves to another Worker", { timeout: 360_000 }, async () => {
  await startNewWorker();
  await slipsChangeNothing();
  await interruptionSaysWhereItStopped();
  await wrongNamespaceMakesNoSecondRelay();
  await canaryGoesFirst();
  await failureStopsTheRestUntilTheNextRun();
  await limitIsLiftedOnlyOnPurpose();
  await relayNamesWhatHoldsUpAController();
  await replacedCrdIsKept();
  await moveKeepsCredential();
  await moveKeepsLimits();
});
