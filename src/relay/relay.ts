import type { AddressInfo } from "node:net";
import { messageOf } from "../kube/errors.ts";
import type { KubeObject } from "../kube/object.ts";
import { connect } from "./api-server.ts";
import { answerCall, answerCalls } from "./calls.ts";
import { createEventWriter } from "./events.ts";
import { createHistory } from "./history.ts";
import { jsonLog } from "./log.ts";
import { createMetrics } from "./metrics.ts";
import { DEFAULT_TIMING, type RelayOptions } from "./options.ts";
import { createOutside } from "./outside.ts";
import { answerQuestion } from "./reports.ts";
import { schedule, sweep, tick } from "./scheduler.ts";
import { serve } from "./server.ts";
import type { RelayState } from "./state.ts";
import { startTunnel } from "./tunnel.ts";
import { createUplink } from "./uplink.ts";
import { pause } from "./waiting.ts";
import { warningLogger } from "./warnings.ts";
import { createWebhook } from "./webhook.ts";
import { adopt, clear } from "./workloads.ts";

export interface Relay {
  readonly state: RelayState;
  /** The port of its probes and metrics, if it serves them. */
  readonly port: number | undefined;
  /** Lets writes in flight finish, and hands over to the standby. */
  stop(): Promise<void>;
  /** Stops at once and tells nobody, as a crash would. */
  abandon(): Promise<void>;
}

const TICK_MS = 250;
const SWEEP_MS = 5000;
/** How long runs get to finish at a clean stop. The successor repeats those that do not. */
const DRAIN_MS = 500;

/** Starts a relay. Wrong options throw; an unreachable Worker or API server is logged and tried again. */
export async function startRelay(options: RelayOptions): Promise<Relay> {
  const { log = jsonLog } = options;
  const timing = { ...DEFAULT_TIMING, ...options.timing };
  const uplink = await createUplink(options);
  const outside = createOutside(options.origins ?? [], timing.fetch);
  const direct = await connect(options, warningLogger(log));
  const api = options.hooks?.wrapApi?.(direct) ?? direct;
  const stopped = new AbortController();
  let pumping = false;

  function pump(): void {
    if (pumping) return;
    pumping = true;
    setImmediate(() => {
      pumping = false;
      schedule(state);
    });
  }

  async function clusterUid(): Promise<string> {
    const { text } = await api.request({ path: "/api/v1/namespaces/kube-system" }).catch((error: unknown) => {
      throw new Error(`cannot get namespaces/kube-system, which identifies the cluster: ${messageOf(error)}`);
    });
    return (JSON.parse(text) as KubeObject).metadata.uid;
  }
  let knownUid: string | undefined;

  const state: RelayState = {
    ...{ options, timing, api, log, outside, pump },
    stopped: stopped.signal,
    events: createEventWriter(api, log, options),
    metrics: createMetrics(() => state),
    history: createHistory(),
    manifest: undefined,
    epoch: undefined,
    stopping: false,
    runCount: 0,
    workloads: new Map(),
    informers: new Map(),
    runs: new Map(),
    writes: new Set(),
    echoes: new Map(),
    awaitingEcho: new Set(),
    webhook: createWebhook({
      ...{ uplink, log, origins: outside.origins },
      manifest: () => state.manifest,
      onManifest: (manifest) => void (state.stopping || adopt(state, manifest)),
      onOpen: pump,
    }),
    tunnel: startTunnel({
      ...{ uplink, log },
      async clusterUid() {
        knownUid ??= await clusterUid();
        return knownUid;
      },
      busy: () => state.runs.size > 0,
      onRole: (epoch, fresh) => takeRole(state, epoch, fresh),
      onLeased: pump,
      onRevision: (revision) => state.webhook.heard(revision),
      onCalls: (run, text) => answerCalls(text, (frame) => answerCall(state, run, frame)),
      onAsk: (question) => answerQuestion(state, question),
    }),
  };

  let checkedAt = Date.now();
  const timers = [
    setInterval(() => {
      tick(state);
      // Each check is a billed request. A standby makes its own when it takes over.
      if (state.epoch === undefined || !state.tunnel.connected) return;
      if (Date.now() - Math.max(checkedAt, state.webhook.lastAnsweredAt) < timing.versionCheck) return;
      checkedAt = Date.now();
      state.webhook.check();
    }, TICK_MS),
    setInterval(() => sweep(state, timing.backstop), Math.min(SWEEP_MS, timing.backstop)),
  ];

  async function shutDown(release: boolean): Promise<void> {
    state.stopping = true;
    state.runs.clear();
    for (const timer of timers) clearInterval(timer);
    for (const informer of state.informers.values()) informer.stop();
    if (release) await Promise.all(state.writes);
    stopped.abort();
    server?.close().closeAllConnections();
    await state.tunnel.close(release);
    await Promise.all([state.webhook.close(), outside.close(), api.close()]);
  }

  let server: Awaited<ReturnType<typeof serve>> | undefined;
  try {
    server = options.listen && (await serve(state, options.listen));
  } catch (error) {
    await shutDown(false);
    throw new Error(`cannot serve probes and metrics: ${messageOf(error)}`);
  }

  return {
    state,
    port: (server?.address() as AddressInfo | undefined)?.port,
    async stop() {
      state.stopping = true;
      for (const until = Date.now() + DRAIN_MS; state.runs.size > 0 && Date.now() < until; ) await pause(10);
      await shutDown(true);
    },
    abandon: () => shutDown(false),
  };
}

function takeRole(state: RelayState, epoch: number | undefined, fresh: boolean): void {
  const changed = epoch !== state.epoch;
  if (changed || fresh)
    state.log("info", epoch === undefined ? "connected, and standing by" : "connected, and active", {
      cluster: state.options.cluster,
      epoch,
    });
  if (changed) {
    state.epoch = epoch;
    state.runs.clear();
    for (const workload of state.workloads.values()) {
      clear(state, workload);
      workload.offer = { at: 0, cause: "start", unfiltered: false };
    }
    // The cache may not show the last writes of the relay before us, so reads are live until it has been listed again.
    if (epoch !== undefined) for (const informer of state.informers.values()) informer.refresh();
  } else if (fresh && epoch !== undefined) {
    // Alarms that fired while the link was down found nobody to ask.
    sweep(state, 0);
  }
  if (changed || fresh) state.webhook.resume();
  state.pump();
}
