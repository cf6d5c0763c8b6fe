import { messageOf } from "../../kube/errors.ts";
import { parseKey } from "../../kube/object.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { ControllerSpec } from "../../protocol/manifest.ts";
import type { RunRecord } from "../../protocol/reports.ts";
import { type Ack, formatRunId } from "../../protocol/run.ts";
import { TIMING } from "../../protocol/timing.ts";
import type { Cache } from "../cache/cache.ts";
import { wallTimeOf } from "../clock.ts";
import type { ControllerState } from "../controller/controller.ts";
import type { Controllers } from "../controller/controllers.ts";
import { holdsFinalizer } from "../controller/filters.ts";
import type { PendingMapping } from "../controller/mappings.ts";
import { noteFinished, noteLost, takeKey } from "../controller/runs.ts";
import type { Link } from "../link/link.ts";
import type { Basics } from "../options.ts";
import type { RunActivity } from "../queue/loops.ts";
import { ActiveRun, type Fence } from "./run.ts";
import { buildSnapshot, findSubject, type Subject } from "./snapshot.ts";
import { writeTarget } from "./writes.ts";

/** A run that has ended, as those who only look on hear of it. */
export interface EndedRun {
  spec: ControllerSpec;
  /** It holds every write of the run. */
  record: RunRecord;
  ack: Ack;
  /** How long the key waited for its run. */
  waitedMs: number;
}

export interface DispatcherOptions extends Basics {
  cache: Cache;
  controllers: Controllers;
  fence: Fence;
  link: Link;
  onRunEnded(run: EndedRun): void;
}

/** Across all controllers. A hub takes only so many calls at once. */
const MAX_RUNNING = 1000;
/** What a delivery may take beyond the controller's timeout: the way there and back, and ending an earlier run. */
const MARGIN_MS = 15_000;
const MAPPING_TIMEOUT_MS = 30_000;
/** The writes that are kept of a run that is remembered. */
const MAX_KEPT_WRITES = 20;

/** Takes keys and mappings from the controllers, delivers them over the link, and hands back what the Worker answers. */
export class Dispatcher {
  readonly #options: DispatcherOptions;
  /** The count in the id of each controller's latest run. */
  readonly #lastTurn = new WeakMap<ControllerState, number>();
  #scheduled = false;
  #stopped = false;
  #count = 0;

  constructor(options: DispatcherOptions) {
    this.#options = options;
  }

  /** The count in the id of the latest run. */
  get runCount(): number {
    return this.#count;
  }

  /** Starts whatever can start. It waits for the end of this turn of the event loop, so that runs share a batch. */
  wake(): void {
    if (this.#scheduled) return;
    this.#scheduled = true;
    setImmediate(() => {
      this.#scheduled = false;
      this.#dispatch();
    });
  }

  /** Starts nothing more. Runs in progress go on. */
  stop(): void {
    this.#stopped = true;
  }

  #dispatch(): void {
    const { controllers, fence, link } = this.#options;
    const { epoch } = link;
    if (epoch === undefined || this.#stopped) return;
    const ready = controllers.all().filter((controller) => controller.ready);
    for (const controller of ready) controller.resyncs.runIfDue();
    if (!link.open) return;

    for (const controller of ready) {
      for (const mapping of controller.mappings.take()) void this.#map(controller, mapping);
    }
    // One key from each controller in turn, so that none starves another, even if room comes one run at a time.
    ready.sort((a, b) => (this.#lastTurn.get(a) ?? 0) - (this.#lastTurn.get(b) ?? 0));
    let taking = ready.filter((controller) => !controller.isPaused() && controller.queue.isWorthTaking());
    while (taking.length > 0) {
      taking = taking.filter((controller) => {
        const next = fence.size < MAX_RUNNING && link.hasRoom ? takeKey(controller) : undefined;
        if (!next) return false;
        link.noteRunStarted();
        const id = { epoch, count: ++this.#count };
        this.#lastTurn.set(controller, id.count);
        void this.#run(new ActiveRun(id, controller, next.key, next.work, this.#options.clock.now()));
        return true;
      });
    }
  }

  async #map(controller: ControllerState, pending: PendingMapping): Promise<void> {
    const { type, entry, old } = pending.change;
    const { name } = controller.spec;
    const answer = await this.#options.link.send({
      id: `${name} ${pending.position} ${entry.uid}`,
      head: { mapping: { controller: name, source: pending.position, event: type } },
      body: old ? `${entry.text}\t${old.text}` : entry.text,
      timeoutMs: MAPPING_TIMEOUT_MS,
    });
    controller.router.mapped(pending, answer);
  }

  /** Delivers a key, and holds it until the run is acknowledged and its writes have been answered. */
  async #run(run: ActiveRun): Promise<void> {
    const { api, cache, clock, fence, scope } = this.#options;
    const { controller, key } = run;
    run.selfCaused = run.work.possibleEchoes?.every((event) => cache.echoes.isEcho(event)) ?? false;
    fence.admit(run);
    let subject: Subject | undefined;
    let ack: Ack;
    try {
      subject = await findSubject(api, controller, key, scope);
      ack = await this.#deliver(run, subject);
    } catch (error) {
      ack = { outcome: "lost", error: `cannot read the object: ${messageOf(error)}` };
    }

    // From here on the run's calls are refused. A run that was cut off earlier cannot count as a success.
    if (!fence.cutOff(run)) ack = { ...ack, outcome: "lost", error: ack.error ?? "the run was cut off" };
    if (run.starved) ack = { ...ack, fault: "link" };
    const endedAt = clock.now();
    const { sideEffects } = run;
    if (sideEffects) {
      controller.queue.awaitWrites(key);
      await sideEffects;
      cache.noteIdle(run.writer);
    }
    this.#conclude(run, ack, subject, endedAt);
  }

  async #deliver(run: ActiveRun, subject: Subject): Promise<Ack> {
    const { controller, key } = run;
    const size = subject.entry?.text.length ?? 0;
    if (size > LIMITS.objectSize) {
      const error = `the object has ${size} characters, and the limit is ${LIMITS.objectSize}`;
      return { outcome: "terminal", error, stored: controller.keys.memoryOf(key).stored };
    }
    const { name, timeoutMs } = controller.spec;
    const { ack } = await this.#options.link.send({
      id: run.writer,
      head: { delivery: { key: { controller: name, ...parseKey(key) }, run: run.id, causes: run.work.causes } },
      body: buildSnapshot(controller, key, subject),
      timeoutMs: TIMING.secondCall + timeoutMs + MARGIN_MS,
      onSent: () => {
        run.sentAt = this.#options.clock.now();
      },
    });
    return ack ?? { outcome: "lost", error: "the Worker did not take the delivery" };
  }

  #conclude(run: ActiveRun, ack: Ack, subject: Subject | undefined, endedAt: number): void {
    const { cache, controllers, link, log, onRunEnded } = this.#options;
    const { controller, key, work } = run;
    const whole = this.#recordOf(run, ack, endedAt);
    const record = shortened(whole);
    // A delivery that the link failed to carry is no part of any key's history.
    if (ack.fault !== "link")
      onRunEnded({ spec: controller.spec, record: whole, ack, waitedMs: run.startedAt - work.since });
    if (ack.outcome === "lost") {
      link.noteFault(ack.fault, run.startedAt);
      noteLost(controller, run, ack, record);
      return;
    }

    for (const event of run.foretold.slice(0, ack.seenEchoes ?? 0)) cache.echoes.noteSeen(event, run.writer);
    const wasSlowed = controller.queue.slowedBy(key) > 0;
    noteFinished(this.#options, controller, run, {
      ack,
      record,
      endedAt,
      selected: subject?.state === "present",
      heldFinalizer: holdsFinalizer(controller.spec, subject?.entry),
      ranOldCode: ack.code !== undefined && ack.code !== controllers.manifest?.code,
      activity: activityOf(run, ack),
    });
    if (!wasSlowed && controller.queue.slowedBy(key) > 0) {
      const fields = { controller: controller.spec.name, ...parseKey(key), writes: run.writes.slice(0, 5) };
      log("warn", "slowing a key that keeps repeating itself", fields);
    }
  }

  #recordOf({ id, controller, key, work, startedAt, writes }: ActiveRun, ack: Ack, endedAt: number): RunRecord {
    const { clock } = this.#options;
    const { namespace, name } = parseKey(key);
    return {
      controller: controller.spec.name,
      namespace,
      name,
      run: formatRunId(id),
      startedAt: wallTimeOf(clock, startedAt),
      durationMs: Math.round(endedAt - startedAt),
      causes: work.causes,
      outcome: ack.outcome,
      error: ack.error?.slice(0, LIMITS.errorLength),
      attempt: ack.attempt,
      requeueAfterMs: ack.requeueAfterMs,
      calls: ack.calls ?? 0,
      rowsWritten: ack.rowsWritten ?? 0,
      writeCount: writes.length,
      writes: [...writes],
      dryRun: controller.spec.dryRun || undefined,
    };
  }
}

/** A record that is small enough to keep. */
export function shortened(record: RunRecord): RunRecord {
  const { writes } = record;
  return writes.length > MAX_KEPT_WRITES ? { ...record, writes: writes.slice(0, MAX_KEPT_WRITES) } : record;
}

function activityOf({ controller, key, work, written, selfCaused }: ActiveRun, ack: Ack): RunActivity {
  const ownKind = controller.spec.sources[0]?.resource;
  return {
    written,
    selfCaused,
    wroteItself: ownKind !== undefined && written.has(writeTarget(ownKind, key)),
    timed: work.causes.some(({ type }) => type === "timer" || type === "continue"),
    againInMs: ack.outcome === "continue" ? 0 : ack.outcome === "success" ? ack.requeueAfterMs : undefined,
  };
}
