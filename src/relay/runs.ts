import { messageOf } from "../kube/errors.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { RunRecord } from "../protocol/reports.ts";
import { type Ack, formatRunId } from "../protocol/run.ts";
import { tidyBarriers } from "./barriers.ts";
import { shortened } from "./history.ts";
import { isSlowed, judgeRun } from "./loops.ts";
import { awaitEcho, delay, enqueue, forget, mark } from "./queue.ts";
import { buildSnapshot, findSubject, type Subject } from "./snapshot.ts";
import { type Dirt, holdsFinalizer, type KeyState, type RelayState, type Run } from "./state.ts";
import { addReads, setReads } from "./tracking.ts";
import { backoff } from "./waiting.ts";

/** What a delivery may take beyond the controller's timeout: the way there and back, and ending an earlier run. */
const MARGIN_MS = 15_000;

/** Delivers a dirty key, and holds it until the run is acknowledged and its writes have been answered. */
export async function deliver(state: RelayState, key: KeyState, epoch: number): Promise<void> {
  const { workload, namespace, name } = key;
  const dirt = key.dirt as Dirt;
  const run: Run = {
    id: { epoch, count: ++state.runCount },
    key,
    dirt,
    startedAt: Date.now(),
    selfCaused: dirt.events?.every((event) => state.echoes.has(event)) ?? false,
    holds: [],
    writes: [],
    written: new Map(),
    ordered: new Map(),
    cursors: new Map(),
  };
  key.dirt = undefined;
  key.run = run;
  workload.running++;
  state.runs.set(formatRunId(run.id), run);

  let subject: Subject | undefined;
  let ack: Ack;
  try {
    subject = await findSubject(state, key);
    const size = subject.entry?.text.length ?? 0;
    if (size > LIMITS.objectSize) {
      ack = {
        outcome: "terminal",
        error: `the object has ${size} characters, and the limit is ${LIMITS.objectSize}`,
        stored: key.stored,
      };
    } else {
      const delivery = { key: { controller: workload.spec.name, namespace, name }, run: run.id, causes: dirt.causes };
      const answer = await state.webhook.send(
        { delivery },
        buildSnapshot(key, subject),
        workload.spec.timeoutMs + MARGIN_MS,
      );
      ack = answer.ack ?? { outcome: "lost", error: "the Worker did not take the delivery" };
    }
  } catch (error) {
    ack = { outcome: "lost", error: `cannot read the object: ${messageOf(error)}` };
  }

  // From here on the run's calls are refused. One that was cut off earlier cannot count as a success.
  if (!state.runs.delete(formatRunId(run.id)))
    ack = { ...ack, outcome: "lost", error: ack.error ?? "the run was cut off" };
  const endedAt = Date.now();
  workload.running--;
  state.pump();
  if (run.holds.length > 0) await Promise.all(run.holds);
  key.run = undefined;
  conclude(state, run, ack, endedAt);
  if (subject?.state !== "present" && ack.outcome !== "lost" && ack.outcome !== "error") {
    key.gauges = [];
    // No watch shows an object outside the selector, so the backstop looks in on it until it has been released.
    if (holdsFinalizer(workload, subject?.entry)) key.dueAt ??= endedAt;
    else if (!key.dirt && !key.stored && !key.barriers) forget(state, key);
  }
}

function conclude(state: RelayState, run: Run, ack: Ack, endedAt: number): void {
  const { key } = run;
  const { spec } = key.workload;
  const record = recordOf(run, ack, endedAt);
  // A batch that never arrived is the link's trouble, and no part of any key's history.
  if (ack.fault !== "webhook") {
    state.history.add(record);
    state.metrics.ran(record, run.startedAt - run.dirt.since, ack.samples ?? []);
    state.options.hooks?.onRun?.(record);
  }
  if (!spec.dryRun) state.events.record(spec.name, ack.events ?? []);
  tidyBarriers(state, key);

  if (ack.outcome === "lost") retry(state, run, ack, record);
  else {
    const failed = ack.outcome === "error" || ack.outcome === "terminal";
    // A run that stopped early has not read all that the key depends on.
    (ack.outcome === "success" ? setReads : addReads)(key, ack.reads ?? []);
    if (!failed) key.gauges = state.metrics.gaugesAmong(ack.samples ?? []);
    if (!failed || ack.applied?.length) key.applied = ack.applied ?? [];
    key.failure = failed ? shortened(record) : undefined;
    key.stored = ack.stored ?? false;
    key.dueAt = ack.requeueAfterMs === undefined ? undefined : endedAt + ack.requeueAfterMs;
    slowIfLooping(state, run, ack);
    if (ack.outcome === "continue") mark(state, key, { type: "continue" }, run.dirt.urgent);

    if (ack.code !== undefined && ack.code !== state.manifest?.code) {
      // Only time cures this, and each delivery keeps the old code alive. Real changes still go through meanwhile.
      const again = (): void => mark(state, key, { type: "deploy" }, false);
      setTimeout(again, backoff(++key.retries, state.timing.oldCode, 300_000)).unref();
    } else key.retries = 0;
  }
  awaitEcho(state, key);
  if (key.delay) for (const queue of [key.workload.urgent, key.workload.background]) queue.delete(key);
  enqueue(state, key);
}

function retry(state: RelayState, { key, dirt, startedAt }: Run, ack: Ack, record: RunRecord): void {
  // The run may have stored something before it was lost.
  key.stored ||= ack.stored ?? true;
  if (ack.fault !== "webhook") {
    delay(state, key, backoff(++key.retries, 100, 30_000));
    if (key.retries > 3) key.failure = shortened(record);
  }
  if (ack.fault === "overloaded" || ack.fault === "busy") state.webhook.ease();
  if (ack.fault === "away") state.tunnel.doubt(startedAt);
  if (state.epoch !== undefined) for (const cause of dirt.causes) mark(state, key, cause, dirt.urgent);
}

function slowIfLooping(state: RelayState, run: Run, ack: Ack): void {
  const { key } = run;
  const now = Date.now();
  const already = isSlowed(key, now);
  const wait = judgeRun(key, run, ack, now);
  if (wait === 0) return;
  delay(state, key, wait);
  if (already) return;
  const { namespace, name, workload } = key;
  state.log("warn", "slowing a key that keeps repeating itself", {
    controller: workload.spec.name,
    namespace,
    name,
    writes: run.writes.slice(0, 5),
  });
}

function recordOf({ id, key, dirt, startedAt, writes }: Run, ack: Ack, endedAt: number): RunRecord {
  const { spec } = key.workload;
  return {
    controller: spec.name,
    namespace: key.namespace,
    name: key.name,
    run: formatRunId(id),
    startedAt,
    durationMs: endedAt - startedAt,
    causes: dirt.causes,
    outcome: ack.outcome,
    error: ack.error?.slice(0, LIMITS.errorLength),
    attempt: ack.attempt,
    requeueAfterMs: ack.requeueAfterMs,
    calls: ack.calls ?? 0,
    rowsWritten: ack.rowsWritten ?? 0,
    writeCount: writes.length,
    writes,
    dryRun: spec.dryRun || undefined,
  };
}
