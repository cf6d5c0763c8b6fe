// What runs a key apart from a change in the cluster: a person, an alarm, or a failure under an earlier relay.
import type { ControllerState } from "./controller.ts";

const TIMER = { cause: { type: "timer" }, urgent: false };

/** Runs a key now, even if it is being slowed or backed off. Gives `false` if the controller has no such object. */
export function runNow(controller: ControllerState, key: string, cause: string): boolean {
  if (!controller.keys.has(key) && !controller.objectOf(key)) return false;
  controller.router.enqueue(key, { cause: { type: cause }, urgent: true });
  controller.queue.release(key, "slowed", "backoff");
  return true;
}

/** A key's alarm has fired. With `uid` it was only the daily one, and the key runs only if that object is gone. */
export function wake(controller: ControllerState, key: string, uid?: string): void {
  const { keys, queue } = controller;
  keys.remember(key, { ...keys.memoryOf(key), stored: true });
  if (uid === undefined) queue.add(key, TIMER);
  else if (controller.objectOf(key)?.uid !== uid) queue.add(key, { cause: { type: "resync" }, urgent: false });
}

/** Counts a key as failing until it has run here. Its evidence is stored, so it must run even if its object is gone. */
export function inheritFailure(controller: ControllerState, key: string, error: string): void {
  const { keys, queue } = controller;
  keys.remember(key, { ...keys.memoryOf(key), stored: true, inheritedError: error });
  if (!controller.objectOf(key)) queue.add(key, { cause: { type: "start" }, urgent: false });
}

/** Enqueues the keys whose alarm was due by `overdueAt`, and frees what idle keys no longer need. */
export function sweepKeys({ keys, queue, runWatches }: ControllerState, overdueAt: number): void {
  queue.tidy();
  runWatches.releaseKeys((key) => !keys.has(key));
  for (const [key, { dueAt }] of keys.all()) {
    if (queue.stateOf(key).is !== "idle") continue;
    if (dueAt !== undefined && dueAt <= overdueAt) queue.add(key, TIMER);
    else keys.forgetIfUnneeded(key);
  }
}

/** Enqueues those keys that have a timer and that `counts` accepts, as if their alarms had fired. */
export function fireTimers(controller: ControllerState, counts: (key: string) => boolean): void {
  for (const [key, { dueAt }] of controller.keys.all()) if (dueAt !== undefined && counts(key)) wake(controller, key);
}
