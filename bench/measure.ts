import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { waitFor } from "../src/testing/wait.ts";
import { type Contender, enter, LABELS, type Name } from "./contenders.ts";
import { type Deployment, EVICTION_MS } from "./deployment.ts";
import { cpuSeconds } from "./processes/children.ts";
import { startProfile } from "./processes/profile.ts";
import type { Stage } from "./stage.ts";
import { figure, mapValues, type Summary, summarize } from "./stats.ts";
import type { Usage } from "./usage.ts";
import type { Key, Workload } from "./workloads.ts";

export type Subject = Pick<Contender, "pids" | "deployment">;

/** What some work took, for each change in it. */
export interface Spent {
  cpuSeconds: Record<string, number>;
  usage?: Usage | undefined;
  logBytes?: number | undefined;
}

export interface Round extends Spent {
  changes: number;
  perSecond: number;
  /** The part of the round for which the load generator was still sending. Near 1, it may have been the limit. */
  offeredShare: number;
}

/** Waits for the runs that a controller's own writes cause, which come after the last status. */
export async function quiet({ pids, deployment }: Subject, forMs = 150): Promise<void> {
  const activity = async () => ({ cpu: pids.peer ? cpuSeconds(pids.peer) : 0, reading: await deployment?.read() });
  await waitFor("the controller to come to rest", async () => {
    const before = await activity();
    await sleep(forMs);
    const { cpu, reading } = await activity();
    return (
      (1000 * (cpu - before.cpu)) / forMs < 0.1 && !reading?.busy && reading?.usage.runs === before.reading?.usage.runs
    );
  });
}

/** Counts what is used from now until the returned function is called. */
export async function startCounting(stage: Stage, subject: Subject): Promise<(changes: number) => Promise<Spent>> {
  const { deployment } = subject;
  const pids = { ...stage.pids, ...subject.pids };
  const [usage, logBytes] = [(await deployment?.read())?.usage, deployment?.logBytes() ?? 0];
  const cpu = mapValues(pids, cpuSeconds);
  return async (changes) => {
    const used = mapValues(pids, (pid, name) => (cpuSeconds(pid) - (cpu[name] ?? 0)) / changes);
    if (!deployment || !usage) return { cpuSeconds: used };
    return {
      cpuSeconds: used,
      usage: mapValues((await deployment.read()).usage, (count, name) => (count - usage[name]) / changes),
      logBytes: (deployment.logBytes() - logBytes) / changes,
    };
  };
}

export function describeSpent({ cpuSeconds, usage }: Spent): string {
  const cpu = Object.entries(cpuSeconds).map(([name, seconds]) => `${name} ${(seconds * 1000).toFixed(2)}`);
  const counts =
    usage && `; ${figure(usage.runs)} runs, ${figure(usage.posts)} POSTs, ${figure(usage.hubCalls)} hub calls`;
  return `\n      per change: CPU ms ${cpu.join(", ")}${counts ?? ""}`;
}

const lastActive = new WeakMap<Contender, number>();

/** Enters a contender and lets it finish its first sync. */
export async function enterSynced(
  stage: Stage,
  name: Name,
  deployment: Deployment,
  objects: number,
  workload?: Workload,
): Promise<Contender> {
  const contender = await enter(stage, name, deployment, objects, workload);
  await contender.population.converged();
  await quiet(contender);
  lastActive.set(contender, Date.now());
  return contender;
}

/** Where Durable Objects are evicted, waits until the contender's have been. */
export async function coolDown(contender: Contender): Promise<void> {
  if (!contender.deployment?.evicts) return;
  await sleep(Math.max(0, (lastActive.get(contender) ?? Date.now()) + EVICTION_MS - Date.now()));
}

export function markActive(contender: Contender): void {
  lastActive.set(contender, Date.now());
}

/** Runs some work, under the profilers of the relay and the Worker if `--profile` was given. */
export async function profiled<T>(stage: Stage, contender: Contender, tag: string, work: () => Promise<T>): Promise<T> {
  const ports = { relay: contender.inspectorPort, workerd: contender.deployment?.inspectorPort };
  const profiles = await Promise.all(
    Object.entries(ports).map(async ([name, port]) => ({ name, save: port && (await startProfile(port)) })),
  );
  const result = await work();
  for (const { name, save } of profiles) {
    if (!save) continue;
    const file = join(stage.options.out, `${name}-${tag}-${contender.name}.cpuprofile`);
    await save(file);
    stage.progress(`  wrote ${file}`);
  }
  return result;
}

/** Changes each of the objects once, as fast as the API server takes it. */
export async function burstRound(
  stage: Stage,
  contender: Contender,
  tag: string,
  keys?: readonly Key[],
): Promise<Round> {
  const { population } = contender;
  const changes = (keys ?? population.keys).length;
  await coolDown(contender);
  const round = await profiled(stage, contender, tag, async () => {
    const spent = await startCounting(stage, contender);
    const { seconds, offeredSeconds } = await population.burst(keys);
    await quiet(contender);
    return { changes, perSecond: changes / seconds, offeredShare: offeredSeconds / seconds, ...(await spent(changes)) };
  });
  markActive(contender);
  const load = `load sent in the first ${Math.round(100 * round.offeredShare)}%`;
  stage.progress(`  ${LABELS[contender.name]}: ${figure(round.perSecond)} changes/s, ${load}${describeSpent(round)}`);
  return round;
}

/** Gives each a turn in every round, and starts each round one further on, so that none is always first. */
export async function alternate<Player, Result>(
  rounds: number,
  players: readonly Player[],
  play: (player: Player, round: number) => Promise<Result>,
): Promise<Map<Player, Result[]>> {
  const results = new Map(players.map((player) => [player, [] as Result[]]));
  for (let round = 0; round < rounds; round++) {
    const first = round % players.length;
    for (const player of [...players.slice(first), ...players.slice(0, first)])
      results.get(player)?.push(await play(player, round));
  }
  return results;
}

export type ByName<T> = Partial<Record<Name, T>>;

export function byName<T>(results: Map<Contender | Name, T>): ByName<T> {
  return Object.fromEntries([...results].map(([who, value]) => [typeof who === "string" ? who : who.name, value]));
}

export function summaries<T>(rounds: ByName<T[]>, value: (round: T) => number): ByName<Summary> {
  return mapValues(rounds as Record<Name, T[]>, (some) => summarize(some.map(value)));
}
