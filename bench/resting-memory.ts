import { setTimeout as sleep } from "node:timers/promises";
import { type Name, start } from "./contenders.ts";
import type { Deployment } from "./deployment.ts";
import { quiet } from "./measure.ts";
import type { Population } from "./population.ts";
import { residentMb } from "./processes/children.ts";
import { untilStatus } from "./relay-status.ts";
import { onStage, type Stage } from "./stage.ts";
import { type Key, widgets } from "./workloads.ts";

const REST_MS = 3000;

/**
 * Starts a controller's process on objects that exist, and reads its resident memory once it has been through them all.
 * `seconds` is the time from its start until it had reconciled one change.
 */
export function restingMemory(
  stage: Stage,
  name: Name,
  deployment: Deployment,
  population: Population,
  peerArgs: string[] = [],
): Promise<{ mb: number; seconds: number }> {
  return onStage(stage, async (scene) => {
    const contender = await start(scene, name, deployment, population, widgets, peerArgs);
    const first = population.keys[0] as Key;
    await population.single(first);
    const seconds = (performance.now() - contender.startedAt) / 1000;
    await population.converged();
    // A relay runs keys while it is still listing, and its memory counts only once it has listed everything.
    if (contender.deployment)
      await untilStatus(deployment, first.namespace, "the relay's caches to sync", ({ state }) => state === "running");
    await quiet(contender, 500);
    await sleep(REST_MS);
    return { mb: residentMb(contender.pids.relay ?? contender.pids.peer ?? 0), seconds };
  });
}
