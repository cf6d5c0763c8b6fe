import { setTimeout as sleep } from "node:timers/promises";
import type { Reply } from "../../protocol/calls.ts";
import type { Frame } from "../../protocol/frames.ts";
import type { RunRecord } from "../../protocol/reports.ts";
import type { Environment } from "../environment.ts";
import type { Interceptor } from "../faults.ts";
import { waitFor } from "../wait.ts";
import { instanceOf, restartWorker } from "./instances.ts";
import type { Fault } from "./plan.ts";
import type { FaultKind } from "./scenario.ts";

/** What a fault needs of its trial. */
export interface Stage {
  env: Environment;
  timeoutMs: number;
  /** Resolves when none of the trial's keys is waiting or running. */
  idle(): Promise<unknown>;
  /** Keeps the step from ending before this has. */
  include(work: Promise<unknown>): void;
}

/** Time for the watches that are not held to run ahead. A shorter lead makes a weaker fault, never a false alarm. */
const LEAD_MS = 100;

export async function strikeWrite(
  stage: Stage,
  kind: FaultKind,
  ...[write, send]: Parameters<Interceptor>
): Promise<Frame<Reply>> {
  const { env } = stage;
  // What an admission webhook that is down gives. A controller may rightly take a 4xx to be final.
  if (kind === "refused") return send({ status: 500 });
  if (kind === "stopped") return send("stop");
  if (kind === "cut-off") return send("cut-off");
  if (kind === "lost-reply") return send("lose-reply");
  if (kind === "delayed" || kind === "unseen") {
    // The second run is the one that a stale cache would mislead.
    const runAgain = (): unknown => env.relay.trigger({ controller: write.controller, ...write.key }, "manual");
    stage.include(withWatchHeld(stage, kind, write.resource, runAgain));
    return send();
  }

  const runsOfKey = (): RunRecord[] => env.runs({ controller: write.controller, ...write.key });
  const earlier = runsOfKey().length;
  const reply = send();
  const struck = (async () => {
    await reply.catch(() => {});
    const instance = await instanceOf(env, write);
    if (kind === "evicted") return instance.evict().catch(() => {});
    await instance.replace();
    const hasRun = (): boolean => (runsOfKey().slice(earlier).at(-1)?.outcome ?? "lost") !== "lost";
    await waitFor("the second instance to run the key", hasRun, stage.timeoutMs);
    stage.include(instance.drained());
  })();
  stage.include(struck);
  await struck;
  return reply;
}

/** Does a step under a fault. For `unseen`, `act` does the next step too. */
export async function strikeStep(stage: Stage, { kind, resource }: Fault, act: () => Promise<unknown>): Promise<void> {
  if (kind !== "evicted") return withWatchHeld(stage, kind, resource, act);
  await restartWorker(stage.env);
  await act();
}

async function withWatchHeld(
  { env, idle }: Stage,
  kind: FaultKind,
  resource: string | undefined,
  meanwhile: () => unknown,
): Promise<void> {
  const release = env.faults.holdWatches(resource);
  try {
    await meanwhile();
    await sleep(LEAD_MS);
    await idle();
    // Listing again drops the events that were held, as when a watch has expired.
    if (kind === "unseen") env.relay.relist();
  } finally {
    release();
  }
}
