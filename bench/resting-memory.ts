import { setTimeout as sleep } from "node:timers/promises";
import { type Name, start } from "./contenders.ts";
import type { Deployment } from "./deployment.ts";
import { quiet } from "./measure.ts";
import type { Population } from "./population.ts";
import { residentMb } from "./processes/children.ts";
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
    await population.single(population.keys[0] as Key);
    const seconds = (performance.now() - contender.startedAt) / 1000;
    await population.converged();
    await quiet(contender, 500);
    await sleep(REST_MS);
    return { mb: residentMb(contender.pids.relay ?? contender.pids.peer ?? 0), seconds };
  });
}
