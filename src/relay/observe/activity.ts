import { type ObjectKey, parseKey } from "../../kube/object.ts";
import { isInProgress } from "../queue/work-queue.ts";
import type { RelayParts } from "./parts.ts";

/** A resync that is further off than this counts as a timer. */
const IMMINENT_MS = 1000;

/**
 * What the controllers are busy with, if anything, among the keys that `counts` accepts. Timers do not count, and
 * neither do keys that cannot run.
 */
export function busyWith({ controllers }: RelayParts, counts: (key: ObjectKey) => boolean): string | undefined {
  for (const controller of controllers.all().filter(({ ready }) => ready)) {
    const { name } = controller.spec;
    if ((controller.resyncs.dueInMs ?? IMMINENT_MS) < IMMINENT_MS) return `enqueuing the objects of ${name}`;
    if (controller.mappings.size > 0) return `mapping events for ${name}`;
    for (const [key, state] of controller.queue.states()) {
      const cannotRun = controller.isPaused(key) || (state.is === "held" && state.reason === "unserved");
      if ((isInProgress(state) || (state.work && !cannotRun)) && counts(parseKey(key))) return `${name} ${key}`;
    }
  }
  return undefined;
}
