import { DurableObject } from "cloudflare:workers";
import * as z from "zod";
import type { Page } from "../../src/backup/protocol/parts.ts";
import { parseRows, putIfAbsent, readRows } from "../../src/backup/storage/rows.ts";
import { withDeadline } from "../../src/common/deadline.ts";
import { messageOf } from "../../src/kube/errors.ts";
import { forSuccessor } from "../../src/placements/client/run-fleet.ts";
import { placementsExtension } from "../../src/placements/extension.ts";
import type { Claim } from "../../src/placements/model/host.ts";
import type { ClusterRecord } from "../../src/protocol/cluster.ts";
import type { Evidence } from "../../src/protocol/evidence.ts";
import { decodeFrame } from "../../src/protocol/frames.ts";
import { type Ack, type Delivery, formatRunId, isNewer, type Key, type RunId } from "../../src/protocol/run.ts";
import { type TimingBinding, timingOf } from "../../src/protocol/timing.ts";
import type { Logger } from "../../src/runtime/declare/context.ts";
import type { Controller } from "../../src/runtime/declare/controller.ts";
import type { DeployBindings, Registry } from "../../src/runtime/declare/registry.ts";
import type { ResolvedSettings } from "../../src/runtime/declare/settings.ts";
import { nextEvidence } from "../../src/runtime/observe/evidence.ts";
import { RunObserver } from "../../src/runtime/observe/observer.ts";
import { createLogger } from "../../src/runtime/observe/reporting.ts";
import type { TracingBindings } from "../../src/runtime/observe/spans.ts";
import { type RunHandle, startRun } from "../../src/runtime/run/run.ts";
import { nextTimer } from "../../src/runtime/run/schedule.ts";
import { hubOf } from "../hub/binding.ts";
import { type PlacementBindings, Placements } from "../placement/host.ts";
import { type KeyRecord, KeyStorage } from "./key-storage.ts";
import { parseReconcilerName } from "./name.ts";
import { createProbe } from "./probe.ts";

type ReconcilerBindings = PlacementBindings & TracingBindings & DeployBindings & TimingBinding;

export interface RunOrder {
  delivery: Delivery;
  snapshot: string;
  cluster: Pick<ClusterRecord, "id" | "labels" | "settings">;
  origins: string[];
}

/** `false` says that the relay does not run this controller or namespace. */
const WakeAnswer = z.object({ report: z.unknown().optional() });

const HUB_RETRY_MS = 30_000;
/** About the time awake that costs as much as a row. */
const RUN_WAIT_MS = 500;
const SLOW_RUN_WAIT_MS = 30_000;

/** One for each key. It runs that key's reconciles one at a time, and keeps its timer and its state. */
export class Reconciler extends DurableObject<ReconcilerBindings> {
  readonly #registry: Registry;
  readonly #storage: KeyStorage;
  readonly #probe = createProbe(this.ctx.storage);
  readonly #extension = placementsExtension((spend) => new Placements(this.env, spend));
  #newest: RunId | undefined;
  /** The platform lets calls in while one awaits, so taking turns is up to us. */
  #current: { run: RunHandle; over: Promise<unknown> } | undefined;
  /** The error that this instance last told the hub of. */
  #notedError: string | undefined;
  #onRunEnd: (() => void) | undefined;

  constructor(ctx: DurableObjectState, env: ReconcilerBindings, registry: Registry) {
    super(ctx, env);
    this.#registry = registry;
    this.#storage = new KeyStorage(ctx.storage);
    this.#newest = this.#storage.record?.run;
  }

  async run(order: RunOrder): Promise<Ack> {
    const { run: id, key } = order.delivery;
    const code = this.#registry.code(this.env);
    const lost = (error: string): Ack => ({ outcome: "lost", error, code });
    if (!isNewer(id, this.#newest)) return lost("a newer run has been here");
    this.#newest = id;

    if (this.#current) await this.#endCurrent(this.#current);
    if (this.#newest !== id) return lost("a newer run took over");
    const found = this.#registry.find(this.env, order.cluster, key.controller);
    if (!found) return lost(`this Durable Object's code has no controller named ${key.controller} yet`);
    if (found.settings.problem) return lost(found.settings.problem);
    return { ...(await this.#execute(order, found.controller, found.settings)), code };
  }

  async #endCurrent({ run, over }: { run: RunHandle; over: Promise<unknown> }): Promise<void> {
    run.supersede();
    const reset = setTimeout(
      () => this.ctx.abort("a reconcile ignored its abort signal and never returned"),
      timingOf(this.env).abortGrace,
    );
    await over;
    clearTimeout(reset);
  }

  #execute(
    { delivery, snapshot, cluster, origins }: RunOrder,
    controller: Controller,
    settings: ResolvedSettings,
  ): Promise<Ack> {
    const storage = this.#storage;
    const rowsBefore = storage.rowsWritten;
    const startedAt = Date.now();
    const hub = hubOf(this.env, cluster);
    const log = createLogger({ cluster: cluster.id, ...delivery.key, run: formatRunId(delivery.run) });
    let draft: Omit<KeyRecord, "version"> = { run: delivery.run, kept: {} };
    let gone = false;
    const observer = new RunObserver({ cluster: cluster.id, delivery, code: this.#registry.code(this.env) }, this.env);
    const before = storage.record;

    const run = startRun({
      controller,
      delivery,
      snapshot,
      origins,
      settings,
      log: observer.logger(log),
      cluster: { id: cluster.id, labels: cluster.labels },
      env: this.env,
      send: observer.sender((message) => hub.call(delivery.run, message)),
      extension: this.#extension,
      open(uid) {
        gone = uid === undefined;
        const record = gone || storage.record?.uid === uid ? storage.record : undefined;
        // The timer of a deleted object is not that of its `gone` hook.
        const timer = record?.uid === uid ? record?.timer : undefined;
        draft = {
          run: delivery.run,
          uid,
          timer,
          kept: record?.kept ?? forSuccessor(before?.kept),
          failure: before?.failure,
        };
        return { kept: draft.kept, attempt: (timer?.failures ?? 0) + 1 };
      },
      save(kept) {
        draft = { ...draft, kept };
        return storage.write(draft);
      },
    });

    const ack = run.ended.then(async ({ delayMs, stack, ...report }): Promise<Ack> => {
      const now = Date.now();
      const timerFired = delivery.causes.some(({ type }) => type === "timer");
      const { outcome, error, attempt, calls } = report;
      const timer = nextTimer({ outcome, delayMs }, draft.timer, controller.options.backoff, {
        now,
        timerFired,
        random: Math.random(),
      });
      if (outcome !== "lost") {
        const forgotten = gone && !timer;
        const failed = (outcome === "error" || outcome === "terminal") && !forgotten;
        const streak = before?.uid === draft.uid ? before?.failure : undefined;
        const failure = failed
          ? nextEvidence(streak, observer.evidence(now, error, stack), timer !== draft.timer)
          : undefined;
        await this.#store({ ...draft, timer, kept: forgotten ? {} : draft.kept, failure }, hub, delivery.key, log);
      }
      this.ctx.waitUntil(observer.exportSpans({ at: now, outcome, attempt, error, redact: run.redact }, log));
      const requeueAfterMs = timer && Math.max(0, timer.due - now);
      const fields = {
        causes: delivery.causes,
        outcome,
        error,
        stack,
        attempt,
        durationMs: now - startedAt,
        calls,
        requeueAfterMs,
      };
      log[outcome === "lost" ? "warn" : error ? "error" : "info"]("run", fields);
      return {
        ...report,
        logs: observer.logs.length > 0 ? observer.logs : undefined,
        requeueAfterMs,
        stored: storage.record !== undefined,
        rowsWritten: storage.rowsWritten - rowsBefore,
      };
    });

    const over = Promise.allSettled([ack, run.settled]).then(() => {
      this.#current = undefined;
      this.#onRunEnd?.();
    });
    this.#current = { run, over };
    return ack;
  }

  /**
   * Writes the row, and keeps the hub's note of a failing key in step with it. The note is made after the row and
   * removed before it, so it never outlives the only record that it exists.
   */
  async #store(next: Omit<KeyRecord, "version">, hub: ReturnType<typeof hubOf>, key: Key, log: Logger): Promise<void> {
    const error = next.failure?.error;
    if (error === undefined && this.#storage.record?.failure) {
      this.#notedError = undefined;
      // If this fails, the run is lost and delivered again.
      await hub.noteRecovered(key);
    }
    await this.#storage.write(next);
    if (error === undefined || error === this.#notedError) return;
    try {
      await hub.noteFailing(key, error);
      this.#notedError = error;
    } catch (cause) {
      log.warn("the cluster's hub did not take note of a failure", { error: cause });
    }
  }

  /**
   * A relay that takes over delivers every key that has an object, so a key whose timer found no relay can sleep for a
   * day. That does not hold where the filter of `for` may reject the object, or where there is no object any more.
   */
  #mayBeOverlooked({ controller }: Key, { uid }: KeyRecord): boolean {
    const filters = ({ name, sources: [primary] }: Controller): boolean =>
      name === controller && Boolean(primary?.options.filter ?? primary?.options.terminating);
    return uid === undefined || this.#registry.controllers.some(filters);
  }

  /** The last failure, unless a run has ended without one since. */
  evidence(): Evidence | undefined {
    return this.#storage.record?.failure;
  }

  /** What this key stores and when it will next wake, as JSON, or `undefined` if it holds nothing at all. */
  async inspect(): Promise<string | undefined> {
    const rows = Object.fromEntries(this.ctx.storage.kv.list());
    const alarm = await this.ctx.storage.getAlarm();
    return alarm === null && Object.keys(rows).length === 0 ? undefined : JSON.stringify({ ...rows, alarm });
  }

  async backUp(): Promise<Page> {
    const record = await this.#storage.whole();
    return readRows({ list: () => (record ? [["key", record]] : []) });
  }

  /** Its hub is closed meanwhile, so no run is under way. */
  async restore(rows: string): Promise<void> {
    for (const row of parseRows(rows)) putIfAbsent(this.ctx.storage.kv, row);
    await this.#storage.reopen();
    const { cluster, key } = parseReconcilerName(this.ctx.id.name ?? "");
    const error = this.#storage.record?.failure?.error;
    if (error !== undefined) await hubOf(this.env, { id: cluster }).noteFailing(key, error);
  }

  probeHold(until: number): Promise<boolean> {
    return this.#probe.holdUntil(until);
  }

  probeAlarm(patienceMs: number): Promise<number | undefined> {
    return this.#probe.timeAlarm(patienceMs);
  }

  /** Asks the relay to deliver the key, so that every run starts the same way, with a fresh snapshot. */
  override async alarm(): Promise<void> {
    this.#probe.alarmFired();
    const storage = this.#storage;
    const { record } = storage;
    if (!record) return storage.clear();
    const { cluster, key } = parseReconcilerName(this.ctx.id.name ?? "");
    try {
      const uid = record.timer ? undefined : record.uid;
      const firedAt = Date.now();
      const ran = new Promise<void>((resolve) => {
        this.#onRunEnd = resolve;
      });
      const answer = await hubOf(this.env, { id: cluster }).ask({ about: "wake", key, uid });
      if ("failure" in answer && answer.failure === "removed") return await storage.clear();
      if ("text" in answer && decodeFrame(WakeAnswer, answer.text).head.report === false) {
        // No run will look after the key's placements.
        const claim: Claim = { owner: { by: "controller", cluster, key }, run: this.#newest };
        for (const name of record.kept.placements ?? []) await new Placements(this.env).disown(name, claim);
      }
      // The run will most often set the alarm itself, and waiting for it costs far less than a row.
      if (record.timer && "text" in answer) await withDeadline(ran, RUN_WAIT_MS, "the relay").catch(() => {});
      // A run that has begun keeps this object awake anyway.
      if (record.timer && this.#current) await withDeadline(ran, SLOW_RUN_WAIT_MS, "the run").catch(() => {});
      await (this.#mayBeOverlooked(key, record) ? storage.askAgain(firedAt) : storage.rearm());
    } catch (error) {
      // The platform gives up on an alarm that keeps throwing.
      createLogger({ cluster, ...key }).warn("the cluster's hub did not take a timer", { error: messageOf(error) });
      await storage.rearm(HUB_RETRY_MS);
    }
  }
}
