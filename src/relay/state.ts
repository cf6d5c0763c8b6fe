import { formatKey, type ObjectKey } from "../kube/object.ts";
import type { ControllerSpec, Manifest, SourceSpec } from "../protocol/manifest.ts";
import type { Query } from "../protocol/query.ts";
import type { RunRecord, WriteRecord } from "../protocol/reports.ts";
import type { Cause, RunId, Sample } from "../protocol/run.ts";
import type { ApiServer } from "./api-server.ts";
import type { Barriers } from "./barriers.ts";
import type { Entry } from "./entry.ts";
import type { EventWriter } from "./events.ts";
import type { History } from "./history.ts";
import type { Informer } from "./informer.ts";
import type { Log } from "./log.ts";
import type { Streak } from "./loops.ts";
import type { PendingMapping } from "./mappings.ts";
import type { RelayMetrics } from "./metrics.ts";
import type { RelayOptions, Timing } from "./options.ts";
import type { Outside } from "./outside.ts";
import type { Tunnel } from "./tunnel.ts";
import type { Webhook } from "./webhook.ts";

/** What the parts of a relay share. */
export interface RelayState {
  readonly options: RelayOptions;
  readonly timing: Timing;
  readonly api: ApiServer;
  readonly log: Log;
  readonly webhook: Webhook;
  readonly tunnel: Tunnel;
  readonly outside: Outside;
  readonly events: EventWriter;
  readonly metrics: RelayMetrics;
  readonly history: History;
  /** Starts whatever can start, after the current turn of the event loop. */
  pump(): void;

  /** Aborted once the relay has stopped. */
  readonly stopped: AbortSignal;

  manifest: Manifest | undefined;
  /** Set while this is the active relay, and kept while its link is down, since it most often still is. */
  epoch: number | undefined;
  stopping: boolean;
  runCount: number;
  readonly workloads: Map<string, Workload>;
  readonly informers: Map<string, Informer>;
  /** Runs that may make calls, by id. */
  readonly runs: Map<string, Run>;
  /** Writes that may still land. */
  readonly writes: Set<Promise<unknown>>;
  /** The events that this relay's latest writes will cause: who wrote, and whether conditionally. */
  readonly echoes: Map<string, { key: KeyState; conditional: boolean }>;
  /** Keys that are waiting for the watch to show their own writes. */
  readonly awaitingEcho: Set<KeyState>;
}

export interface Source {
  readonly spec: SourceSpec;
  /** One for each namespace, or one for all. */
  readonly informers: readonly Informer[];
}

/** One controller's share of the relay. Its keys outlive changes to its spec. */
export interface Workload {
  spec: ControllerSpec;
  /** `for` comes first. Empty if the controller cannot run here. */
  sources: readonly Source[];
  readonly keys: Map<string, KeyState>;
  readonly urgent: Set<KeyState>;
  readonly background: Set<KeyState>;
  running: number;
  admitted: number;
  /** The `performance.now()` until which admission waits for a fuller batch. */
  gatherUntil: number | undefined;
  /** Who read what, by resource and index term. */
  readonly readers: Map<string, Set<KeyState>>;
  readonly mappings: Map<string, PendingMapping>;
  readonly mappingsInFlight: Set<string>;
  mappingProblem: { message: string; at: number } | undefined;
  /** Every object is to be offered once the kinds have synced and this time has come. */
  offer: { at: number; cause: string; unfiltered: boolean } | undefined;
  resyncAt: number | undefined;
}

/** Why a key must run. */
export interface Dirt {
  readonly causes: Cause[];
  /** The events behind the causes, or `undefined` if there is any other reason too. */
  events: string[] | undefined;
  urgent: boolean;
  readonly since: number;
}

export interface KeyState extends ObjectKey {
  readonly workload: Workload;
  readonly id: string;
  dirt: Dirt | undefined;
  /** Set from admission until the run's last write has been answered. */
  run: Run | undefined;
  /** It may not start while this runs. */
  delay: NodeJS.Timeout | undefined;
  /** Deliveries in a row that were lost or met old code. */
  retries: number;
  barriers: Barriers | undefined;
  reads: readonly Query[];
  applied: readonly string[];
  gauges: readonly Sample[];
  dueAt: number | undefined;
  stored: boolean;
  /** The last run, if it failed. */
  failure: RunRecord | undefined;
  streak: Streak | undefined;
}

export interface Run {
  readonly id: RunId;
  readonly key: KeyState;
  readonly dirt: Dirt;
  readonly startedAt: number;
  /** All of its causes were this relay's own writes. */
  readonly selfCaused: boolean;
  /** Resolves for each write when it can no longer land. */
  readonly holds: Promise<unknown>[];
  readonly writes: WriteRecord[];
  /** A digest of the body of each successful write, by target. */
  readonly written: Map<string, string>;
  /** Whether each write of an ordered group succeeded. */
  readonly ordered: Map<number, Promise<boolean>>;
  /** What is left of each list that is being paged. */
  readonly cursors: Map<number, string[]>;
}

export function cachedObject({ sources: [primary] }: Workload, key: ObjectKey): Entry | undefined {
  const informer = primary?.informers.find(({ selection }) => (selection.namespace ?? key.namespace) === key.namespace);
  return informer?.entries.get(formatKey(key));
}

export function holdsFinalizer({ spec }: Workload, entry: Entry | undefined): boolean {
  return entry?.finalizers?.some((name) => spec.finalizers.includes(name)) === true;
}

export function countObjects({ sources: [primary] }: Workload): number {
  return (primary?.informers ?? []).reduce((sum, { entries }) => sum + entries.size, 0);
}
