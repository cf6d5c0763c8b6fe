import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { connect } from "../src/apiserver/api-server.ts";
import { kinds, VirtualMachineStorageMigrationPlan } from "../src/controllers/kubevirt-migration/index.ts";
import { directClient } from "../src/testing/direct-client.ts";
import { startControlPlane } from "../src/testing/index.ts";
import { applyManifests, installCrds } from "../src/testing/manifests.ts";
import { reservePort } from "../src/testing/ports.ts";
import { eventually } from "./support/eventually.ts";

/** Runs `npm start` in a process group of its own, as a terminal would. */
function start(args, env = {}) {
  const child = spawn("npm", ["start", "--", ...args], { detached: true, env: { ...process.env, ...env } });
  const exited = once(child, "close");
  let output = "";
  for (const stream of [child.stdout, child.stderr]) {
    stream.on("data", (chunk) => {
      output += chunk;
    });
  }
  const interrupt = async () => {
    if (child.exitCode === null && child.signalCode === null) process.kill(-child.pid, "SIGINT");
    await exited;
  };
  onTestFinished(interrupt);
  const ready = () =>
    eventually(() => (/^ready/m.test(output) || child.exitCode !== null) && output, {
      message: () => `ready in:\n${output}`,
      timeout: 280_000,
    }).toBeTruthy();
  return { ready, interrupt, exited, pid: child.pid, output: () => output };
}

async function clientFor(kubeconfig) {
  const api = await connect({ kubeconfig });
  onTestFinished(api.close);
  return { api, client: directClient(api, kinds) };
}

async function processes() {
  const { stdout } = await promisify(execFile)("ps", ["-A", "-o", "pid=,ppid=,stat="]);
  return stdout
    .trim()
    .split("\n")
    .map((line) => line.trim().split(/\s+/))
    .filter(([, , state]) => !state.startsWith("Z"));
}

test("npm start shows every sample converge, reconciles an edit, and leaves nothing behind", {
  timeout: 300_000,
}, async () => {
  const demo = start([]);
  const output = await demo.ready();
  for (const result of [
    "gathered team-a 1/1, team-b 1/1",
    "ReadyForMigration=True",
    "cache-1",
    "routed to 10.42.0.10 in network app-net",
    "3 available Pods",
  ]) {
    expect(output).toContain(result);
  }
  const [, kubeconfig] = /^export KUBECONFIG=(.*)\n(.*\n)*ready/m.exec(output);
  const { client } = await clientFor(kubeconfig);
  const child = { namespace: "team-a", name: "move-disks-team-a" };
  await client.delete(VirtualMachineStorageMigrationPlan, child);
  await eventually(() => client.get(VirtualMachineStorageMigrationPlan, child)).toBeDefined();
  await eventually(demo.output).toMatch(/migrations\/move-disks: success .*delete VirtualMachineStorageMigrationPlan/);

  const family = new Set([String(demo.pid)]);
  const all = await processes();
  for (let depth = 0; depth < 6; depth++) for (const [pid, parent] of all) if (family.has(parent)) family.add(pid);
  expect(family.size).toBeGreaterThan(4);
  await demo.interrupt();
  await eventually(async () => (await processes()).filter(([pid]) => family.has(pid))).toEqual([]);
  await eventually(() => existsSync(kubeconfig)).toBe(false);
});

test("with a kubeconfig it installs nothing, picks up CRDs as they appear, and keeps its state", {
  timeout: 300_000,
}, async () => {
  const [controlPlane, { port, release }] = await Promise.all([
    startControlPlane({ controllerManager: false }),
    reservePort(),
  ]);
  onTestFinished(() => Promise.all([controlPlane.stop(), release()]));
  const args = [
    "--kubeconfig",
    controlPlane.kubeconfig,
    "--port",
    String(port),
    "--state",
    `${controlPlane.directory}/state`,
  ];
  const env = { OUTRIGGER_ADMIN_TOKEN: "token" };
  const clusters = async () =>
    (await (await fetch(`http://127.0.0.1:${port}/v1/clusters`, { headers: { authorization: "Bearer token" } })).json())
      .clusters;

  const first = start(args, env);
  expect(await first.ready()).not.toContain("OUTRIGGER_ADMIN_TOKEN");
  expect(await controlPlane.kubectl("get", "crds", "-o", "name")).toBe("");
  const { api, client } = await clientFor(controlPlane.kubeconfig);
  await installCrds(api, kinds);
  await applyManifests(api, "samples/kubevirt-migration.yaml");
  await eventually(() => client.list(VirtualMachineStorageMigrationPlan)).toHaveLength(2);
  const [{ id, revision }] = await clusters();
  await first.interrupt();

  await start(args, env).ready();
  const [again] = await clusters();
  expect([id, again.id, again.connection]).toEqual(["local", "local", "connected"]);
  // A cluster that was enrolled afresh would count from the time of that.
  expect(again.revision - revision).toBeLessThan(5);
});

test.for([
  [["--kubeconfig", "no-such-file"], /cannot use the kubeconfig .*no-such-file/],
  [["--port", "eighty"], /A port is a number/],
])("%s is refused with the cause", async ([args, cause]) => {
  const { exited, output } = start(args);
  expect((await exited)[0]).toBe(1);
  expect(output()).toMatch(cause);
});
