// What the start and the end of a run do to its controller.
import type { RunRecord } from "../../protocol/reports.ts";
import type { Ack } from "../../protocol/run.ts";
import { backoff } from "../clock.ts";
import type { Basics } from "../options.ts";
import type { RunActivity } from "../queue/loops.ts";
import type { Taken } from "../queue/work-queue.ts";
import type { ControllerState } from "./controller.ts";
import { afterFinishedRun, afterLostRun, type FinishedRun } from "./key-memory.ts";

/** The next key to run. Call `noteFinished` or `noteLost` for it once its writes have been answered. */
export function takeKey({ queue, runWatches, ownWrites }: ControllerState): Taken | undefined {
  for (let next = queue.take(); next; next = queue.take()) {
    const { key, work } = next;
    runWatches.beginRun(key);
    if (!ownWrites.explain(key, work)) return next;
    queue.done(key, { type: "skipped" });
  }
  return undefined;
}

export function noteFinished(
  basics: Basics,
  controller: ControllerState,
  { key, work }: Taken,
  run: FinishedRun & { activity: RunActivity },
): void {
  const { spec, keys, queue, reads, runWatches, ownWrites } = controller;
  const { ack, activity } = run;
  // A run that stopped early has not read all that the key depends on.
  if (ack.outcome === "success") reads.replace(key, ack.reads ?? []);
  else reads.add(key, ack.reads ?? []);
  if (ack.outcome === "success") runWatches.releaseUnused(key, ack.watched ?? []);
  keys.remember(key, afterFinishedRun(keys.memoryOf(key), run, spec));
  if (ack.outcome === "continue") queue.add(key, { cause: { type: "continue" }, urgent: work.urgent });
  if (run.ranOldCode) runAgainOnNewCode(basics, controller, key);

  // Waiting for the watch to show the run's writes lets their echoes make one run, with a full snapshot.
  const echoMs = ownWrites.awaitEcho(key) ? basics.timing.echo : 0;
  queue.done(key, { type: "finished", activity, echoMs });
  if (!run.selected) keys.forgetIfUnneeded(key);
}

export function noteLost(
  { active, keys, queue }: ControllerState,
  { key, work }: Taken,
  ack: Ack,
  record: RunRecord,
): void {
  if (!active) {
    // The relay that has taken over enqueues every object itself.
    queue.done(key, { type: "skipped" });
    return;
  }
  // The link has a backoff of its own for the faults that are no key's in particular.
  queue.done(key, { type: "lost", work, backOff: ack.fault !== "link" });
  keys.remember(key, afterLostRun(keys.memoryOf(key), ack, record, queue.lossesOf(key)));
}

/**
 * A Durable Object moves to newly deployed code only once it has been idle, so this backs off before it delivers the
 * key again. Changes to the key's object are still delivered at once.
 */
function runAgainOnNewCode({ clock, timing }: Basics, { keys, queue }: ControllerState, key: string): void {
  const { oldCodeRuns } = keys.memoryOf(key);
  clock.after(backoff(oldCodeRuns, timing.oldCode, 300_000, clock.random()), () => {
    // A later run has either met the new code, or set a timer of its own.
    if (keys.memoryOf(key).oldCodeRuns === oldCodeRuns) queue.add(key, { cause: { type: "deploy" }, urgent: false });
  });
}
