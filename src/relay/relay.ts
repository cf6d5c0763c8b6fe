// Wires the parts of the relay together. docs/architecture.md follows one event through them.

import type { Server } from "node:http";
import type { AddressInfo } from "node:net";
import { type ApiServer, connect } from "../apiserver/api-server.ts";
import { Discovery } from "../apiserver/discovery.ts";
import { messageOf } from "../kube/errors.ts";
import { type KubeObject, type ObjectKey, parseKey } from "../kube/object.ts";
import { CLUSTER_OBJECT, ThisCluster } from "../kube/virtual.ts";
import { noteAssignments } from "../placements/relay/assignments.ts";
import { admitCall, admitEnding, runsByConsent } from "../placements/relay/bounds.ts";
import { rehearsalAnswerer } from "../placements/relay/rehearsals.ts";
import type { Manifest } from "../protocol/manifest.ts";
import type { KeyReport, RelayStatus } from "../protocol/reports.ts";
import type { Key, RunId } from "../protocol/run.ts";
import { createCache, type WatchView } from "./cache/cache.ts";
import { VirtualObjects } from "./cache/virtual-objects.ts";
import { every, sleep, systemClock } from "./clock.ts";
import { Controllers } from "./controller/controllers.ts";
import { fireTimers } from "./controller/wakes.ts";
import { Link } from "./link/link.ts";
import { createUplink } from "./link/uplink.ts";
import { jsonLog } from "./log.ts";
import { busyWith } from "./observe/activity.ts";
import { auditor } from "./observe/audit.ts";
import { History } from "./observe/history.ts";
import { Observer } from "./observe/observer.ts";
import type { RelayParts } from "./observe/parts.ts";
import { statusOf, whyOf } from "./observe/reports.ts";
import { serve } from "./observe/server.ts";
import { warningLogger } from "./observe/warnings.ts";
import { DEFAULT_TIMING, type RelayOptions } from "./options.ts";
import { answerQuestion, trigger } from "./questions.ts";
import { answerCalls } from "./run/calls.ts";
import { Dispatcher } from "./run/dispatcher.ts";
import { createOutside } from "./run/outside.ts";
import { Fence } from "./run/run.ts";
import { RunWriter } from "./run/writes.ts";
import { Transfers } from "./transfer/transfers.ts";

/** A running relay. */
export interface Relay extends RelayControls {
  /** The port of its probes and metrics, if it serves them. */
  readonly port: number | undefined;
  /** Lets writes in flight finish, and hands over to the standby. */
  stop(): Promise<void>;
}

/** What only the test kit and `outrigger dev` ask of a relay. */
export interface RelayControls {
  /** Stops at once and tells nobody, as a crash would. */
  abandon(): Promise<void>;

  /** What the Worker has last said of the controllers. */
  readonly manifest: Manifest | undefined;
  /** The id of the latest run, while this is the active relay. The count is 0 before its first run. */
  readonly lastRun: RunId | undefined;
  /** Whether it is the active relay, reaches the Worker, and has its manifest. */
  isActive(): boolean;
  /** What it is busy with, if anything, among the keys that `counts` accepts. Timers do not count. */
  busyWith(counts?: (key: ObjectKey) => boolean): string | undefined;
  status(): RelayStatus;
  why(key: Key): KeyReport | undefined;
  /** Prometheus text. */
  metrics(): Promise<string>;
  watches(): WatchView[];

  /** Runs a key now. Gives `false` if no controller here has such an object. */
  trigger(key: Key, cause: string): boolean;
  /** Runs those keys now that have a timer and that `counts` accepts. */
  fireTimers(counts: (key: ObjectKey) => boolean): void;
  /** Lists every kind again, as when a watch has expired. */
  relist(): void;
}

/** How long runs get to finish at a clean stop. The successor repeats those that do not. */
const DRAIN_MS = 500;

/** Starts a relay. Wrong options throw. An unreachable Worker or API server is logged and tried again. */
export async function startRelay(options: RelayOptions): Promise<Relay> {
  const { log = jsonLog, clock = systemClock, hooks = {}, namespaces: scope } = options;
  const timing = { ...DEFAULT_TIMING, ...options.timing };
  const uplink = await createUplink(options, clock);
  const outside = createOutside(options.origins ?? [], timing.fetch);
  const direct = await connect(options, warningLogger(log));
  const api = hooks.wrapApi?.(direct) ?? direct;
  const basics = { api, clock, log, timing, scope };
  const stopped = new AbortController();
  let stopping = false;
  let shuttingDown: Promise<void> | undefined;

  const discovery = new Discovery(api);
  const virtualObjects = new VirtualObjects();
  const cache = virtualObjects.addTo(createCache(basics));
  const controllers = new Controllers({
    ...basics,
    cache,
    allowed: options.controllers,
    virtualObjects,
    isExempt: runsByConsent,
    onReady: () => dispatcher.wake(),
    onAdded: (controller) => observer.metrics.added(controller),
  });
  function adopt(manifest: Manifest): void {
    if (stopping) return;
    // The revision moves with the cluster's labels and settings, which is when its controllers should run again.
    virtualObjects.set(ThisCluster, CLUSTER_OBJECT, manifest.revision);
    controllers.adopt(manifest);
    observer.controllersChanged();
  }
  const link: Link = new Link({
    uplink,
    clock,
    log,
    cluster: options.cluster,
    origins: outside.origins,
    timing,
    clusterUid: clusterUidReader(api),
    busy: () => fence.size > 0,
    manifest: () => controllers.manifest,
    onManifest: adopt,
    onAssignments(news) {
      noteAssignments(virtualObjects, options, news);
      if (controllers.manifest && controllers.hasNewcomer) adopt(controllers.manifest);
    },
    onEpoch(epoch) {
      fence.cutOffAll();
      transfers.forgetAll();
      controllers.beginTerm(epoch !== undefined);
      // The cache may not show the last writes of the relay before this one, so reads are live until the next list.
      if (epoch !== undefined) cache.relist();
    },
    // Alarms that fired while the link was down found nobody to ask.
    onReconnected: () => controllers.sweep(0),
    onOpen: () => dispatcher.wake(),
    onCalls: (run, message) =>
      "assignment" in run
        ? rehearse(run, message)
        : answerCalls(
            { api, cache, discovery, fence, limits: options, admit, audit, writer, outside, transfers, hooks },
            run,
            message,
          ),
    onAsk: (question) => answerQuestion({ parts, controllers, observer, stopping }, question),
  });
  const fence = new Fence(link, clock);
  const transfers = new Transfers({ clock, timing, outside, lease: link });
  const auditLog = options.audit ? log : () => {};
  const audit = auditor(auditLog);
  const rehearse = rehearsalAnswerer({
    api,
    discovery,
    limits: options,
    writeTimeoutMs: timing.write,
    audit: auditLog,
  });
  const admit = admitCall.bind(undefined, options, { clock, fence });
  const writer = new RunWriter({
    ...basics,
    cache,
    fence,
    audit,
    limits: options,
    aroundWrite: hooks.aroundWrite,
    stopped: stopped.signal,
  });
  const dispatcher: Dispatcher = new Dispatcher({
    ...basics,
    cache,
    controllers,
    fence,
    link,
    onRunEnded(run) {
      observer.runEnded(admitEnding(run));
      hooks.onRun?.(run.record);
    },
  });
  const history = new History(clock);
  const parts: RelayParts = { api, clock, limits: options, cache, controllers, history, fence, link };
  const observer: Observer = new Observer(parts, history, log, options);

  const stopSweeping = every(clock, timing.sweep, () => controllers.sweep(timing.backstop));
  // The clock's timers do not keep the process alive, and between two attempts to connect nothing else does.
  const keepAlive = setInterval(() => {}, 3_600_000);
  let server: Server | undefined;

  async function shutDown(handOver: boolean): Promise<void> {
    stopping = true;
    dispatcher.stop();
    for (const until = clock.now() + DRAIN_MS; handOver && fence.size > 0 && clock.now() < until; )
      await sleep(clock, 10);
    fence.cutOffAll();
    transfers.forgetAll();
    stopSweeping();
    controllers.close();
    if (handOver) await writer.drain();
    stopped.abort();
    server?.close().closeAllConnections();
    await link.close(handOver);
    await Promise.all([outside.close(), api.close()]);
    clearInterval(keepAlive);
  }

  function readiness(): { ready: boolean; text: string } {
    if (stopping) return { ready: false, text: "stopping" };
    // A standby is ready too, or a rolling update would never proceed.
    if (link.connected && controllers.manifest)
      return { ready: true, text: link.epoch === undefined ? "standby" : "active" };
    return { ready: false, text: link.problems.tunnel ?? link.problems.batches ?? "connecting to the Worker" };
  }

  try {
    server = options.listen && (await serve({ readiness, metrics: observer.metrics.text }, options.listen));
  } catch (error) {
    await shutDown(false);
    throw new Error(`cannot serve probes and metrics: ${messageOf(error)}`);
  }

  return {
    port: (server?.address() as AddressInfo | undefined)?.port,
    stop: () => (shuttingDown ??= shutDown(true)),
    abandon: () => shutDown(false),
    get manifest() {
      return controllers.manifest;
    },
    get lastRun() {
      return link.epoch === undefined ? undefined : { epoch: link.epoch, count: dispatcher.runCount };
    },
    isActive: () => link.open && controllers.manifest !== undefined,
    busyWith(counts = () => true) {
      if (!link.leased()) return "connecting";
      return busyWith(parts, counts) ?? (observer.writingEvents ? "writing Events" : undefined);
    },
    status: () => statusOf(parts),
    why: (key) => whyOf(parts, key),
    metrics: observer.metrics.text,
    watches: cache.watches,
    trigger: (key, cause) => trigger(controllers, key, cause),
    fireTimers(counts) {
      for (const controller of controllers.all()) fireTimers(controller, (key) => counts(parseKey(key)));
    },
    relist: cache.relist,
  };
}

/** Gives a function that reads the uid of `kube-system`, which identifies the cluster, and then keeps it. */
function clusterUidReader(api: ApiServer): () => Promise<string> {
  let uid: string | undefined;
  return async () => {
    try {
      uid ??= (JSON.parse((await api.request({ path: "/api/v1/namespaces/kube-system" })).text) as KubeObject).metadata
        .uid;
      return uid;
    } catch (error) {
      throw new Error(`cannot get namespaces/kube-system, which identifies the cluster: ${messageOf(error)}`);
    }
  };
}
