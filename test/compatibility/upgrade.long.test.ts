// Upgrades a running Worker and relay of each release, which is built from git history.

import { join, resolve } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { bundleRelay } from "../../scripts/bundle-relay.ts";
import { ConfigMap } from "../../src/kinds.ts";
import { startCluster } from "../../src/testing/index.ts";
import { startWorker } from "../../src/testing/worker.ts";
import { prepareJoin } from "../install/joinable.ts";
import { runPod } from "../install/pod.ts";
import { spawnRelay } from "../install/relay-process.ts";
import { run as runIn } from "../project/installed.ts";
import { commandLine } from "../support/command-line.ts";
import { eventually } from "../support/eventually.ts";
import { Note } from "./operator.ts";
import { buildRelease, isMissing, OPERATOR } from "./release.ts";

let cluster;
let todaysRelay;
beforeAll(async () => {
  cluster = await startCluster({ crds: [Note], controlPlane: { controllerManager: false } });
  todaysRelay = join(cluster.controlPlane.directory, "relay.mjs");
  await bundleRelay(todaysRelay);
});
afterAll(() => cluster?.stop());

test.for(["a00dce7", "6401f2a"])(
  "from %s: the new relay waits beside the old one, takes over at the deploy, and finds what was stored",
  async (release, { skip, annotate }) => {
    skip(isMissing(release), "a shallow clone lacks it");
    const root = join(cluster.controlPlane.directory, release);
    const released = await buildRelease(release, root);
    const worker = await startWorker({ entry: released.worker, stateDirectory: join(root, "state") });
    onTestFinished(worker.stop);
    const { credential } = await worker.admin("POST", "/v1/clusters", { id: "prod" });
    const cli = commandLine(worker);
    function startRelay(bundle) {
      const relay = spawnRelay([bundle, "--listen=127.0.0.1:0"], {
        OUTRIGGER_URL: worker.url,
        OUTRIGGER_CLUSTER: "prod",
        OUTRIGGER_CREDENTIAL: credential,
        KUBECONFIG: cluster.controlPlane.kubeconfig,
      });
      onTestFinished(relay.stop);
      return relay;
    }
    const key = { namespace: await cluster.namespace(), name: "note" };
    const read = () => cluster.client.get(Note, key);
    async function write(text) {
      await cluster.client.apply(Note, { metadata: key, spec: { text } });
      await eventually(async () => (await read()).status?.texts).toContain(text);
    }

    const old = startRelay(released.relay);
    await write("released");
    const next = startRelay(todaysRelay);
    await eventually(() => next.get("/readyz")).toEqual({
      status: 503,
      text: expect.stringMatching(/the relay \(.*\) is newer than the Worker: deploy with `npx wrangler deploy/),
    });
    expect((await next.get("/healthz")).status).toBe(200);
    await write("waiting");

    // The first release ignores a selector, so it would pause every cluster.
    for (const command of ["status", "pause --clusters env=none", "pause prod"])
      expect(await cli.exits(1, ...command.split(" "))).toMatch(/the command \(.*\) is newer than the Worker: deploy/);
    expect(await cli.exits(2, "doctor")).toMatch(/fail +version: the command .*\n +fix: deploy/);
    expect(await worker.admin("GET", "/v1/clusters/prod")).toMatchObject({ paused: [], relays: [{ active: true }] });

    await worker.deploy({ entry: OPERATOR });
    const deployedAt = Date.now();
    await write("deployed");
    await annotate(`a change was reconciled ${Date.now() - deployedAt} ms after the deploy`);
    await next.becomes("active");
    await old.says(/the relay \(0\.1\.0\) is older than the Worker \(.*\): run `outrigger cluster join`/);
    await cli.ok("status", "prod");

    await cluster.client.delete(Note, key);
    await eventually(read).toBeUndefined();
    const farewell = await cluster.client.get(ConfigMap, { ...key, name: "farewell" });
    expect(farewell.data).toEqual({ texts: "released,waiting,deployed" });
    expect(next.logs.filter(({ level }) => level === "error")).toEqual([]);
  },
);

test.skipIf(isMissing("6401f2a"))("`join` upgrades what the release's installed, and says when to deploy", async () => {
  const { directory, kubeconfig } = cluster.controlPlane;
  const root = join(directory, "joined");
  const released = await buildRelease("6401f2a", root);
  const worker = await startWorker({ entry: released.worker, stateDirectory: join(root, "state") });
  onTestFinished(worker.stop);
  const env = await prepareJoin(cluster, worker);
  const outrigger = (cwd, ...args) => runIn(cwd, process.execPath, ["src/cli/main.ts", ...args], env);
  const joinFrom = (cwd, ...args) =>
    outrigger(
      cwd,
      "cluster",
      "join",
      "prod",
      `--kubeconfig=${kubeconfig}`,
      `--operator=${OPERATOR}`,
      "--no-wait",
      ...args,
    );
  async function startPod() {
    const { relay, container } = await runPod(cluster, "outrigger");
    onTestFinished(relay.stop);
    return { ...relay, args: container.args };
  }

  const first = await joinFrom(root, "--ca-config-map=ca", "--watch-namespace=default");
  expect(first.code, first.output).toBe(0);
  const old = await startPod();
  await old.becomes("active");
  expect(await joinFrom(".")).toEqual({ code: 0, output: expect.stringContaining("it is time to deploy: npx") });
  const stale = await joinFrom(".", "--operator=test/install/operator.ts", "--controller=note");
  expect(stale).toEqual({ code: 1, output: expect.stringContaining('no controller is named "note"') });
  expect((await outrigger(".", "manifests", "--cluster=prod")).output).toContain("name your source with --operator");
  const elsewhere = [resolve("src/cli/main.ts"), "cluster", "join", "prod", `--kubeconfig=${kubeconfig}`, "--no-wait"];
  expect(await runIn(directory, process.execPath, elsewhere, env)).toEqual({
    code: 1,
    output: expect.stringContaining("name your source with --operator"),
  });
  await old.stop();
  await cluster.kubectl("delete", "pod", "relay", "-n=outrigger");
  const next = await startPod();
  expect(next.args).toEqual(old.args);
  await next.says(/is newer than the Worker/);

  await worker.deploy({ entry: OPERATOR });
  await next.becomes("active");
  const again = await joinFrom(".");
  expect(again.code).toBe(0);
  expect(again.output).not.toMatch(/^(created|changed|deleted) |time to deploy/m);
});
