import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { LogLine } from "../../src/testing/worker.ts";
import { bundleRelay } from "../bundle-relay.ts";
import { checkMemory, checkRecovery, checkStorage, MIB, quantile } from "./checks.ts";
import { CLUSTERS, type Cluster, startCluster, startControlPlaneOf } from "./cluster.ts";
import { type FaultKind, type PlannedFault, planFaults } from "./faults.ts";
import type { Findings } from "./findings.ts";
import { placementWorkload } from "./placements.ts";
import { type Platform, startPlatform } from "./platform.ts";
import type { Memory } from "./relays.ts";
import { keepSlipping } from "./slips.ts";
import type { Effect } from "./workload.ts";

export interface ChaosOptions {
  seed: number;
  faults: number;
  kinds: readonly FaultKind[];
  recoveryMs: number;
  deadlineMs: number;
  sabotaged: boolean;
  findings: Findings;
  say(line: string): void;
  log(line: LogLine): void;
  onStop(cleanUp: () => unknown): void;
}

const FAULT_GAP_MS = 450;
const MEMORY_GAP_MS = 2000;
/** In each cluster. They show that it works again, even if no earlier edit is still waiting. */
const EDITS_AFTER_THE_FAULTS = 8;

/** Adds what goes wrong to `findings`, and gives the figures of the run. */
export async function runChaos(options: ChaosOptions): Promise<Record<string, string | number>> {
  const { findings, deadlineMs, say, log, onStop } = options;
  say("Starting the Worker, two clusters and their relays");
  const [steady, replicated] = await Promise.all([
    startControlPlaneOf("steady", onStop),
    startControlPlaneOf("replicated", onStop),
  ]);
  // This is in memory where it can be. On a disk, workerd's one thread would spend its time waiting for SQLite.
  const { directory } = steady;
  const bundle = join(directory, "relay.mjs");
  await bundleRelay(bundle);
  const runs = new Map<string, number>();
  const lostAlarms: { key: unknown; at: number }[] = [];
  const platform = await startPlatform({
    directory,
    sabotaged: options.sabotaged,
    onLog(line) {
      if (line.message === "run") runs.set(String(line.outcome), (runs.get(String(line.outcome)) ?? 0) + 1);
      if (line.message === "alarm lost") lostAlarms.push({ key: line.key, at: Date.now() });
      log(line);
    },
    onCrash: (problem) => findings.add("workerd crash", problem),
  });
  onStop(platform.worker.stop);
  if (options.sabotaged) await platform.exhaustHeap();
  const clusters = await Promise.all(
    CLUSTERS.map((id) => startCluster(id, { steady, replicated }[id], { ...options, platform, bundle })),
  );
  const workloads = clusters.map(({ workload }) => workload);
  await Promise.all(workloads.map((workload) => workload.caughtUp()));

  const placing = { ...options, worker: platform.worker, clusters };
  const placements = placementWorkload(placing);

  const plan = planFaults(options.seed, options.faults, options.kinds);
  const storm = new AbortController();
  const startedAt = Date.now();
  let endedAt = 0;
  const memory: Memory[] = [];
  async function followMemory({ relays }: Cluster): Promise<void> {
    for (; !storm.signal.aborted; await sleep(MEMORY_GAP_MS)) memory.push(await relays.memory());
  }
  const slipping = keepSlipping(placing, storm.signal);
  // Its last round outlasts the faults, and is awaited once recovery has been timed.
  slipping.catch(() => {});
  const [lingeredUntil] = await Promise.all([
    strikeAll(plan, platform, clusters, options).finally(() => {
      endedAt = Date.now();
      storm.abort();
    }),
    followMemory(clusters[0] as Cluster),
    placements.flow(storm.signal),
    ...workloads.map((workload) => workload.flow(storm.signal)),
  ]);

  say("The faults have stopped. Waiting for every edit, and then checking every object");
  await Promise.all(
    workloads.flatMap((workload) => Array.from({ length: EDITS_AFTER_THE_FAULTS }, () => workload.edit())),
  );
  await Promise.all(workloads.map((workload) => workload.checkAll(platform.release)));
  const convergedAt = Date.now();
  const slips = await slipping;
  const placementEdits = await placements.finish();
  say("Deleting every object, and checking every Durable Object");
  await Promise.all(workloads.map((workload) => workload.deleteAll()));
  const storage = await Promise.all(clusters.map((cluster) => checkStorage(platform, cluster, findings, deadlineMs)));

  await platform.checkAlive();

  const effects = workloads.flatMap((workload) => workload.effects);
  const recoveryMs = checkRecovery(effects, lingeredUntil, options.recoveryMs, findings);
  const lostItsAlarm = ({ cluster, name, madeAt, seenAt }: Effect): boolean =>
    lostAlarms.some(({ key, at }) => key === `${cluster}/parcel/default/${name}` && at >= madeAt && at <= seenAt);
  for (const effect of effects.filter(({ madeAt, seenAt }) => seenAt - madeAt > options.recoveryMs))
    log({ level: "info", message: "slow edit", ...effect, lostItsAlarm: lostItsAlarm(effect) });
  const sum = <T>(items: readonly T[], of: (item: T) => number): number => items.reduce((n, one) => n + of(one), 0);
  const seconds = (ms: number): string => `${(ms / 1000).toFixed(1)} s`;
  const spread = (some: readonly Effect[]): string => {
    const latencies = some.map(({ madeAt, seenAt }) => seenAt - madeAt);
    return [0.5, 0.99, 1].map((q) => seconds(quantile(latencies, q))).join(", ");
  };
  const mebibytes = (bytes: number): string => `${(bytes / MIB).toFixed(1)} MiB`;
  return {
    ...Object.fromEntries(options.kinds.map((kind) => [kind.name, plan.filter((fault) => fault.kind === kind).length])),
    "faults struck": `${plan.length} in ${seconds(endedAt - startedAt)}`,
    "watches expired by etcd": sum(clusters, ({ gate }) => gate.seen.expiredWatches),
    "revoked tokens refused": sum(clusters, ({ gate }) => gate.seen.rejectedTokens),
    "lists of an unserved version": sum(clusters, ({ gate }) => gate.seen.unservedKinds),
    "idle connections closed": sum(clusters, ({ wire }) => wire.seen.idleClosed),
    "edits that took effect": effects.length,
    "edits of a placement": placementEdits,
    "rounds of slips in a placement": slips,
    "time to effect: median, p99, most": spread(effects),
    "the same, where an alarm was lost": spread(effects.filter(lostItsAlarm)),
    "the same, where none was": spread(effects.filter((effect) => !lostItsAlarm(effect))),
    "slowest edit after the last fault": seconds(recoveryMs),
    "converged after the last fault": seconds(convergedAt - endedAt),
    runs: [...runs].map(([outcome, count]) => `${count} ${outcome}`).join(", "),
    "writes checked for overlap": sum(clusters, ({ writers }) => writers.writes),
    "Durable Objects inspected": sum(storage, ({ keys }) => keys),
    "of those, needed their alarm": sum(storage, ({ alarms }) => alarms),
    "relay's live memory, by quarter": checkMemory(memory, findings).map(mebibytes).join(", "),
    "relay's peak resident memory": mebibytes(Math.max(...memory.map(({ rss }) => rss))),
  };
}

/**
 * Starts the faults at a steady pace, and gives the time at which the last is over. One whose part is busy waits for its
 * turn, and holds up no other.
 */
async function strikeAll(
  plan: readonly PlannedFault[],
  platform: Platform,
  clusters: readonly Cluster[],
  { say, log }: ChaosOptions,
): Promise<number> {
  const turns = new Map<string, Promise<unknown>>();
  let struck = 0;
  let overAt = 0;
  await Promise.all(
    plan.map(async ({ kind, cluster, roll }, i) => {
      await sleep(i * FAULT_GAP_MS);
      const target = { ...(clusters.find(({ id }) => id === cluster) as Cluster), platform, clusters, roll };
      await kind.after?.(target);
      const parts = (kind.parts ?? []).map((part) => (part === "workerd" ? part : `${cluster} ${part}`));
      const turn = Promise.all(parts.map((part) => turns.get(part))).then(() => {
        log({ level: "info", message: "fault", fault: kind.name, number: i + 1, cluster });
        const strike = () => kind.strike(target);
        return kind.parts?.includes("link") ? target.uptime.without(strike) : strike();
      });
      for (const part of parts) turns.set(part, turn);
      await turn;
      overAt = Math.max(overAt, Date.now() + (kind.lingersMs ?? 0));
      log({ level: "info", message: "fault struck", fault: kind.name, number: i + 1, cluster });
      if (++struck % 50 === 0 || struck === plan.length) say(`${struck} of ${plan.length} faults`);
    }),
  );
  return overAt;
}
