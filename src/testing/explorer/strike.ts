import { setTimeout as sleep } from "node:timers/promises";
import { formatKey } from "../../kube/object.ts";
import type { Reply } from "../../protocol/calls.ts";
import type { Frame } from "../../protocol/frames.ts";
import { trigger } from "../../relay/reports.ts";
import type { Environment } from "../environment.ts";
import type { Interceptor, PendingWrite } from "../faults.ts";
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
  if (kind === "cut-off") return send("cut-off");
  if (kind === "lost-reply") return send("lose-reply");
  if (kind === "delayed" || kind === "unseen") {
    // The second run is the one that a stale cache would mislead.
    const runAgain = (): unknown => trigger(env.relay.state, { controller: write.controller, ...write.key }, "manual");
    stage.include(withWatchHeld(stage, kind, write.resource, runAgain));
    return send();
  }

  const first = keyStateOf(env, write)?.run;
  const reply = send();
  const struck = (async () => {
    await reply.catch(() => {});
    const instance = await instanceOf(env, write);
    if (kind === "evicted") return instance.evict().catch(() => {});
    await instance.replace();
    await waitFor("the second instance to run the key", () => isOvertaken(env, write, first), stage.timeoutMs);
    stage.include(instance.drained());
  })();
  stage.include(struck);
  await struck;
  return reply;
}

function keyStateOf({ relay }: Environment, { controller, key }: PendingWrite) {
  return relay.state.workloads.get(controller)?.keys.get(formatKey(key));
}

function isOvertaken(env: Environment, write: PendingWrite, first: unknown): boolean {
  const key = keyStateOf(env, write);
  if (!key) return true;
  return key.run !== first && env.runs({ controller: write.controller, ...write.key }).at(-1)?.outcome !== "lost";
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
    if (kind === "unseen") for (const informer of env.relay.state.informers.values()) informer.refresh();
  } finally {
    release();
  }
}
