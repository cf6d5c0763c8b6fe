// How long a change waits when the active relay goes. Usage: node bench/failover.ts [rounds]

import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { bundleRelay, NODE_FLAGS } from "../scripts/bundle-relay.ts";
import { ConfigMap } from "../src/kinds.ts";
import { TIMING } from "../src/protocol/timing.ts";
import { startEnvironment, waitFor } from "../src/testing/index.ts";

const FAILURES = [
  { name: "clean stop", signal: "SIGTERM", targetSeconds: 2 },
  { name: "kill -9", signal: "SIGKILL", targetSeconds: 7 },
  { name: "silent freeze", signal: "SIGSTOP", targetSeconds: 15 },
] as const;

const rounds = Number(process.argv[2] ?? 5);
if (!Number.isInteger(rounds) || rounds < 1) throw new Error("usage: node bench/failover.ts [rounds]");

const fixtures = join(import.meta.dirname, "../test/fixtures");
const { Widget } = await import(join(fixtures, "kinds.ts"));
const env = await startEnvironment({
  worker: join(fixtures, "greeting.ts"),
  crds: [Widget],
  controlPlane: { controllerManager: false },
});
const bundle = join(env.controlPlane.directory, "relay.mjs");
const children: ChildProcess[] = [];

/** `heard` waits for words in its log. */
async function startRelay(): Promise<{ child: ChildProcess; heard(words: string): Promise<unknown> }> {
  const { workerUrl, cluster, kubeconfig, credential } = env.relayOptions;
  const child = spawn(process.execPath, [...NODE_FLAGS, bundle, "--worker-url", workerUrl, "--cluster", cluster], {
    env: { KUBECONFIG: kubeconfig, OUTRIGGER_CREDENTIAL: await credential() },
    stdio: ["ignore", "pipe", "inherit"],
  });
  children.push(child);
  let log = "";
  createInterface({ input: child.stdout }).on("line", (line) => {
    log += line;
  });
  return { child, heard: (words) => waitFor(`a relay to log "${words}"`, () => log.includes(words)) };
}

async function changeIsReconciled(): Promise<void> {
  const key = { namespace: "default", name: "probe" };
  const text = crypto.randomUUID();
  await env.apply([{ apiVersion: `${Widget.group}/v1`, kind: "Widget", metadata: key, spec: { text } }]);
  await waitFor("the change", async () => (await env.client.get(ConfigMap, key))?.data?.text === text);
}

try {
  await Promise.all([bundleRelay(bundle), env.relay.stop()]);
  let active = await startRelay();
  await changeIsReconciled();
  console.log(`Seconds from the signal until a change made just after it is reconciled, in ${rounds} rounds:\n`);
  console.log("| Failure | Median | Worst | Target |\n|---|---|---|---|");
  for (const { name, signal, targetSeconds } of FAILURES) {
    const seconds: number[] = [];
    for (let round = 0; round < rounds; round++) {
      const standby = await startRelay();
      await standby.heard("standing by");
      // Lets the standby fill its cache, and puts the failure anywhere between two heartbeats.
      await sleep(1000 + Math.random() * TIMING.heartbeat);
      const exited = once(active.child, "exit");
      const from = performance.now();
      active.child.kill(signal);
      // A relay that has not yet seen the signal could still take the change itself.
      if (signal === "SIGTERM") await active.heard("stopping");
      await changeIsReconciled();
      seconds.push((performance.now() - from) / 1000);
      active.child.kill("SIGKILL");
      await exited;
      active = standby;
    }
    seconds.sort((a, b) => a - b);
    const [median = 0, worst = 0] = [seconds[Math.floor(rounds / 2)], seconds.at(-1)];
    console.log(`| ${name} | ${median.toFixed(2)} | ${worst.toFixed(2)} | ${targetSeconds} |`);
    if (worst > targetSeconds) process.exitCode = 1;
  }
} finally {
  for (const child of children) child.kill("SIGKILL");
  await env.stop();
}
