import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { LogLine } from "../../src/testing/worker.ts";
import { bundleRelay } from "../bundle-relay.ts";
import { checkMemory, checkStorage, MIB, quantile } from "./checks.ts";
import { CLUSTERS, type Cluster, startCluster, startControlPlaneOf } from "./cluster.ts";
import { FAULTS, type PlannedFault, planFaults } from "./faults.ts";
import type { Findings } from "./findings.ts";
import { type Platform, startPlatform } from "./platform.ts";
import type { Memory } from "./relays.ts";

export interface ChaosOptions {
  seed: number;
  faults: number;
  deadlineMs: number;
  sabotaged: boolean;
  findings: Findings;
  say(line: string): void;
  log(line: LogLine): void;
  onStop(cleanUp: () => unknown): void;
}

const FAULT_GAP_MS = 450;
const MEMORY_GAP_MS = 2000;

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
  const platform = await startPlatform(directory, options.sabotaged, (line) => {
    if (line.message === "run") runs.set(String(line.outcome), (runs.get(String(line.outcome)) ?? 0) + 1);
    log(line);
  });
  onStop(platform.worker.stop);
  const clusters = await Promise.all(
    CLUSTERS.map((id) => startCluster(id, { steady, replicated }[id], { ...options, platform, bundle })),
  );
  const workloads = clusters.map(({ workload }) => workload);
  await Promise.all(workloads.map((workload) => workload.caughtUp()));

  const plan = planFaults(options.seed, options.faults);
  const storm = new AbortController();
  const startedAt = Date.now();
  const memory: Memory[] = [];
  async function followMemory({ relays }: Cluster): Promise<void> {
    for (; !storm.signal.aborted; await sleep(MEMORY_GAP_MS)) memory.push(await relays.memory());
  }
  await Promise.all([
    strikeAll(plan, platform, clusters, options).finally(() => storm.abort()),
    followMemory(clusters[0] as Cluster),
    ...workloads.map((workload) => workload.flow(storm.signal)),
  ]);

  const endedAt = Date.now();
  say("Faults and edits have stopped. Checking every object");
  await Promise.all(workloads.map((workload) => workload.checkAll(platform.release)));
  const convergedAt = Date.now();
  say("Deleting every object, and checking every Durable Object");
  await Promise.all(workloads.map((workload) => workload.deleteAll()));
  const storage = await Promise.all(clusters.map((cluster) => checkStorage(platform, cluster, findings, deadlineMs)));

  const latencies = workloads.flatMap((workload) => workload.latencies);
  const sum = <T>(items: readonly T[], of: (item: T) => number): number => items.reduce((n, one) => n + of(one), 0);
  const seconds = (ms: number): string => `${(ms / 1000).toFixed(1)} s`;
  const mebibytes = (bytes: number): string => `${(bytes / MIB).toFixed(1)} MiB`;
  return {
    ...Object.fromEntries(FAULTS.map((kind) => [kind.name, plan.filter((fault) => fault.kind === kind).length])),
    "faults struck": `${plan.length} in ${seconds(endedAt - startedAt)}`,
    "watches expired by etcd": sum(clusters, ({ gate }) => gate.seen.expiredWatches),
    "revoked tokens refused": sum(clusters, ({ gate }) => gate.seen.rejectedTokens),
    "edits that took effect": latencies.length,
    "time to effect: median, p99, most": [0.5, 0.99, 1].map((q) => seconds(quantile(latencies, q))).join(", "),
    "converged after the last fault": seconds(convergedAt - endedAt),
    runs: [...runs].map(([outcome, count]) => `${count} ${outcome}`).join(", "),
    "writes checked for overlap": sum(clusters, ({ writers }) => writers.writes),
    "Durable Objects inspected": sum(storage, ({ keys }) => keys),
    "of those, needed their alarm": sum(storage, ({ alarms }) => alarms),
    "relay's live memory, by quarter": checkMemory(memory, findings).map(mebibytes).join(", "),
    "relay's peak resident memory": mebibytes(Math.max(...memory.map(({ rss }) => rss))),
  };
}

/** Starts the faults at a steady pace. One whose part is busy waits for its turn, and holds up no other. */
async function strikeAll(
  plan: readonly PlannedFault[],
  platform: Platform,
  clusters: readonly Cluster[],
  { say, log }: ChaosOptions,
): Promise<void> {
  const turns = new Map<string, Promise<unknown>>();
  let struck = 0;
  await Promise.all(
    plan.map(async ({ kind, cluster, roll }, i) => {
      await sleep(i * FAULT_GAP_MS);
      const target = { ...(clusters.find(({ id }) => id === cluster) as Cluster), platform, clusters, roll };
      await kind.after?.(target);
      const part = kind.part === "workerd" ? kind.part : `${cluster} ${kind.part ?? i}`;
      const turn = Promise.resolve(turns.get(part)).then(() => {
        log({ level: "info", message: "fault", fault: kind.name, number: i + 1, cluster });
        return kind.strike(target);
      });
      turns.set(part, turn);
      await turn;
      log({ level: "info", message: "fault struck", fault: kind.name, number: i + 1, cluster });
      if (++struck % 50 === 0 || struck === plan.length) say(`${struck} of ${plan.length} faults`);
    }),
  );
}
