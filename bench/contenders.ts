import { join } from "node:path";
import { NODE_FLAGS } from "../scripts/bundle-relay.ts";
import { DEFAULTS } from "../src/runtime/declare/controller.ts";
import { reservePort } from "../src/testing/ports.ts";
import type { Deployment } from "./deployment.ts";
import type { Population } from "./population.ts";
import { type Pids, startHelper } from "./processes/children.ts";
import type { Stage } from "./stage.ts";
import { type Key, type Workload, widgets } from "./workloads.ts";

export const ROUND_TRIP_MS = 40;
export const CONCURRENCY = DEFAULTS.concurrency;

export const LABELS = {
  ours: "Outrigger",
  delayed: `Outrigger, ${ROUND_TRIP_MS} ms round trip`,
  runtime: `controller-runtime, ${CONCURRENCY} workers`,
  runtimeDefault: "controller-runtime, 1 worker",
  kopf: "Kopf",
  bare: "Bare client",
};
export type Name = keyof typeof LABELS;

interface Sent {
  socketMessages: number;
  bytes: number;
}

/** A controller at work on objects of its own, in a namespace of its own. */
export interface Contender {
  name: Name;
  population: Population;
  pids: Pids;
  /** When its process was started, on the clock of `performance.now()`. */
  startedAt: number;
  deployment?: Deployment;
  inspectorPort?: number | undefined;
  /** What the relay has sent, as the proxy saw it. */
  sent?: (() => Promise<Sent>) | undefined;
}

/** Those of the names that were asked for and can be run. */
export function available({ peers, options }: Stage, ...names: Name[]): Name[] {
  const asked = (peer: (typeof options.peers)[number]): boolean => options.peers.includes(peer);
  const built = "program" in peers["controller-runtime"];
  const can: Record<Name, boolean> = {
    ours: true,
    delayed: asked("delayed"),
    runtime: asked("controller-runtime") && built,
    runtimeDefault: asked("controller-runtime-default") && built,
    kopf: "program" in peers.kopf,
    bare: asked("bare"),
  };
  return names.filter((name) => can[name]);
}

/** Creates the objects, and then starts the controller. It has its first sync still to do. */
export async function enter(
  stage: Stage,
  name: Name,
  deployment: Deployment | undefined,
  objects: number,
  workload = widgets,
): Promise<Contender> {
  const namespace = await stage.namespace();
  return start(stage, name, deployment, await stage.populate(workload, [namespace], objects), workload);
}

/** Starts a controller on objects that exist. It ends with the stage. A peer needs no deployment. */
export async function start(
  stage: Stage,
  name: Name,
  deployment: Deployment | undefined,
  population: Population,
  workload = widgets,
  peerArgs: string[] = [],
): Promise<Contender> {
  const { namespace } = population.keys[0] as Key;
  if (name === "ours" || name === "delayed") {
    if (!deployment) throw new Error("Outrigger needs a Worker");
    return enterOurs(stage, name, deployment, namespace, population);
  }

  const contender = { name, population, startedAt: performance.now() };
  if (name === "bare") {
    population.onChange = bareClient(stage, workload, population);
    population.created.forEach(population.onChange);
    return { ...contender, pids: {} };
  }
  const peer = stage.peers[name === "kopf" ? name : "controller-runtime"];
  if ("skipped" in peer) throw new Error(peer.skipped);
  const args =
    name === "kopf"
      ? ["-B", "-m", "kopf", "run", "--standalone", "--quiet", join(import.meta.dirname, "peers/kopf/handlers.py")]
      : [`--workers=${name === "runtime" ? CONCURRENCY : 1}`, ...(workload.peerFlag ? [workload.peerFlag] : [])];
  const env = { KUBECONFIG: stage.controlPlane.kubeconfig };
  const pid = stage.spawn(peer.program, [...args, ...peerArgs, `--namespace=${namespace}`], env, population.fail);
  return { ...contender, pids: { peer: pid } };
}

async function enterOurs(
  stage: Stage,
  name: Name,
  deployment: Deployment,
  namespace: string,
  population: Population,
): Promise<Contender> {
  const proxy =
    name === "delayed"
      ? await startHelper<number, Sent>("delay-proxy.ts", [new URL(deployment.url).port, String(ROUND_TRIP_MS)])
      : undefined;
  if (proxy) stage.defer(proxy.stop);
  const inspector = stage.options.profile ? await reservePort() : undefined;
  if (inspector) stage.defer(inspector.release);
  const env = { OUTRIGGER_CREDENTIAL: await deployment.enrol(namespace), NO_PROXY: "127.0.0.1" };
  const args = [
    ...NODE_FLAGS,
    ...(inspector ? [`--inspect=127.0.0.1:${inspector.port}`] : []),
    stage.relayProgram,
    `--worker-url=${proxy ? `http://127.0.0.1:${proxy.greeting}` : deployment.url}`,
    `--kubeconfig=${stage.controlPlane.kubeconfig}`,
    `--cluster=${namespace}`,
    `--namespace=${namespace}`,
  ];
  const startedAt = performance.now();
  const relay = stage.spawn(process.execPath, args, env, population.fail);
  return {
    name,
    population,
    deployment,
    startedAt,
    pids: { relay, workerd: deployment.pid, ...(proxy && { proxy: proxy.pid }) },
    inspectorPort: inspector?.port,
    sent: proxy && (() => proxy.ask("count")),
  };
}

/** The limit: the same writes at the same concurrency, with no watch, no cache and no decision to make. */
function bareClient({ api }: Stage, workload: Workload, population: Population): (reply: string) => void {
  const queue: string[] = [];
  let working = 0;
  async function work(): Promise<void> {
    working++;
    for (let reply = queue.shift(); reply; reply = queue.shift()) await workload.react?.(api, reply);
    working--;
  }
  return (reply) => {
    queue.push(reply);
    if (working < CONCURRENCY) work().catch(population.fail);
  };
}
