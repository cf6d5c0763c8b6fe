// An object moves between placements by an apply and a delete. A cluster can get both orders at once, as when it has been
// away. So a placement deletes nothing until the others have had a run for their newest orders, in which they can ask for
// the object.
import { type Entry, objectOf } from "../../apiserver/entry.ts";
import { ApiError } from "../../kube/errors.ts";
import type { Call } from "../../protocol/calls.ts";
import { type Clock, sleep } from "../../relay/clock.ts";
import type { ActiveRun, Fence } from "../../relay/run/run.ts";
import type { AssignmentSpec } from "../protocol/assignments.ts";

/** A run that waits takes up a place that the others may need. After this long it ends, and is tried again. */
const WAIT_MS = 3000;
const POLL_MS = 20;

/** The first run to act on each version of an assignment. */
const firstRuns = new WeakMap<Entry, ActiveRun["id"]>();
/** The runs that have come to their deletions. */
const deleting = new WeakMap<ActiveRun, Promise<void>>();

export interface Surroundings {
  clock: Clock;
  fence: Pick<Fence, "find">;
}

/** Is told of every call that the run of an assignment makes. Gives a promise if the call must wait for it. */
export function awaitTurn(run: ActiveRun, call: Call, around: Surroundings): Promise<void> | undefined {
  const assignment = run.controller.objectOf(run.key);
  // With work pending, the assignment may be newer than the run.
  if (assignment && !firstRuns.has(assignment) && !run.controller.queue.stateOf(run.key).work) {
    firstRuns.set(assignment, run.id);
  }
  if (call.op !== "write" || call.verb !== "delete") return undefined;
  const turn = deleting.get(run) ?? waitForOthers(run, around);
  deleting.set(run, turn);
  return turn;
}

async function waitForOthers({ controller, key }: ActiveRun, { clock, fence }: Surroundings): Promise<void> {
  function isDue(other: string): boolean {
    const state = controller.queue.stateOf(other);
    const assignment = controller.objectOf(other);
    if (!assignment || (state.is !== "running" && !state.work) || controller.isPaused(other)) return false;
    const id = firstRuns.get(assignment);
    if (!id) return !(objectOf(assignment) as { spec?: AssignmentSpec }).spec?.remove;
    const first = fence.find(id);
    return first !== undefined && !deleting.has(first);
  }
  const until = clock.now() + WAIT_MS;
  let others = [...controller.queue.states()].flatMap(([other]) => (other !== key && isDue(other) ? other : []));
  while (others.length > 0) {
    if (clock.now() >= until) {
      const message = `it is deleted once the placement ${others[0]} has had its turn`;
      throw new ApiError({ code: 429, reason: "TooManyRequests", message, retryAfterMs: 1000 });
    }
    await sleep(clock, POLL_MS);
    others = others.filter(isDue);
  }
}
