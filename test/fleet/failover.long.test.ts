import { createServer as createHttpServer } from "node:http";
import { createServer } from "node:net";
import { afterAll, afterEach, beforeAll, expect, onTestFinished, test } from "vitest";
import { ConfigMap } from "../../src/kinds.ts";
import { startEnvironment } from "../../src/testing/index.ts";
import { Gadget, Note, Widget } from "../fixtures/kinds.ts";
import { relayProcesses } from "../install/relay-process.ts";
import { listening, splice } from "../install/servers.ts";
import { eventually } from "../support/eventually.ts";

let env;
let relays;

beforeAll(async () => {
  env = await startEnvironment({
    worker: "test/install/operator.ts",
    crds: [Widget, Gadget, Note],
    controlPlane: { controllerManager: false },
  });
  relays = await relayProcesses(env);
});
afterEach(() => relays?.stopAll());
afterAll(() => env?.stop());

const NAMES = ["a", "b", "c", "d", "e"];

/** An active relay and its standby, with five Widgets that have been reconciled. */
async function startPair(options = {}) {
  const namespace = await env.namespace();
  const start = () => relays.start({ args: ["--audit", `--namespace=${namespace}`], ...options });
  const active = start();
  await active.becomes("active");
  const standby = start();
  await standby.becomes("standby");

  const change = (text, names = NAMES) =>
    Promise.all(names.map((name) => env.client.apply(Widget, { metadata: { namespace, name }, spec: { text } })));
  const texts = async () => {
    const made = await env.client.list(ConfigMap, { namespace });
    return Object.fromEntries(made.map(({ metadata, data }) => [metadata.name, data?.text ?? ""]));
  };
  const shows = (text, names = NAMES) =>
    eventually(texts).toMatchObject(Object.fromEntries(names.map((name) => [name, text])));
  await change("first");
  await shows("first");
  return { namespace, active, standby, change, texts, shows };
}

/** Starts a run that waits until `release()`, and then creates the ConfigMap `stale`. Later runs create `fresh`. */
async function holdRun(namespace) {
  let held;
  const server = await listening(
    createHttpServer((_request, response) => {
      if (held) response.end("fresh");
      else held = response;
    }),
  );
  onTestFinished(server.close);
  const spec = { ref: `http://127.0.0.1:${server.port}` };
  await env.client.create(Gadget, { metadata: { namespace, name: "held" }, spec });
  await eventually(() => held, { message: "the run to begin" }).toBeTruthy();
  return () => held.end("stale");
}

const epochsOf = (relay) => relay.logs.flatMap(({ epoch }) => epoch ?? []);
const writesOf = (relay) => relay.logs.filter(({ action }) => action === "write");

test.for([
  ["a clean stop", "SIGTERM", 0],
  ["kill -9", "SIGKILL", null],
])("after %s the standby takes over, with every change and none of the old runs", async ([, signal, exitCode]) => {
  const { namespace, active, standby, change, texts, shows } = await startPair();
  const release = await holdRun(namespace);
  expect(writesOf(standby)).toEqual([]);

  await change("in flight", ["a", "b"]);
  active.signal(signal);
  await change("meanwhile", ["c", "d"]);
  expect((await active.ended).code).toBe(exitCode);
  await standby.becomes("active");
  release();

  await shows("in flight", ["a", "b"]);
  await shows("meanwhile", ["c", "d"]);
  await shows("", ["fresh"]);
  expect(await texts()).not.toHaveProperty("stale");
  expect(epochsOf(standby)[0]).toBeGreaterThan(epochsOf(active)[0]);
});

test("a relay that thaws after its standby took over drops the write that was waiting for it", async () => {
  const { namespace, active, standby, change, texts, shows } = await startPair();
  const release = await holdRun(namespace);

  active.signal("SIGSTOP");
  // The hub still takes the frozen relay for the active one, so the write goes into its socket.
  release();
  await change("meanwhile");
  await standby.becomes("active");
  await shows("meanwhile");
  await shows("", ["fresh"]);

  active.signal("SIGCONT");
  await active.says(/standing by/);
  await change("after");
  await shows("after");
  expect(await texts()).not.toHaveProperty("stale");

  standby.signal("SIGTERM");
  await change("and back");
  await shows("and back");
  expect(epochsOf(active).at(-1)).toBeGreaterThan(epochsOf(standby)[0]);
});

test("a flapping link changes no roles, and redelivers only the key that changed", async () => {
  const link = await listening(createServer((socket) => splice(socket, new URL(env.worker.url).port)));
  onTestFinished(link.close);
  const { namespace, active, standby, change, shows } = await startPair({ workerUrl: `http://127.0.0.1:${link.port}` });
  const runs = () => env.logs.filter((line) => line.message === "run" && line.namespace === namespace);
  await eventually(() => NAMES.filter((name) => !runs().some((run) => run.name === name))).toEqual([]);
  // A run is logged before the relay hears of its end. One flap after another could cut off its redeliveries.
  const greeting = async () =>
    (await env.worker.admin("GET", "/v1/clusters/test/status")).status.controllers.find(
      ({ name }) => name === "greeting",
    );
  await eventually(greeting).toMatchObject({ queued: 0, running: 0 });

  for (let flap = 0; flap < 4; flap++) {
    const seen = [active, standby].map(({ logs }) => logs.length);
    link.cut();
    await change(`flap ${flap}`, ["a"]);
    await Promise.all([active.says(/and active/, seen[0]), standby.says(/standing by/, seen[1])]);
  }
  await shows("flap 3", ["a"]);

  expect(new Set(epochsOf(active)).size).toBe(1);
  expect(epochsOf(standby)).toEqual([]);
  // A late echo may add a run, and a flap may cut that off. A storm would run every key for every flap.
  for (const name of NAMES.slice(1)) expect(runs().filter((run) => run.name === name).length).toBeLessThanOrEqual(3);
});
