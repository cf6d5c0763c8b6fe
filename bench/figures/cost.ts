import { setTimeout as sleep } from "node:timers/promises";
import { waitFor } from "../../src/testing/wait.ts";
import { enter } from "../contenders.ts";
import { deploy } from "../deployment.ts";
import { alternate, burstRound, enterSynced, quiet, type Spent, startCounting } from "../measure.ts";
import { dollars, priceOf, priceOfCpu, priceOfLogs } from "../prices.ts";
import { judge, type Outcome, type Row } from "../results.ts";
import { onStage, type Stage } from "../stage.ts";
import { figure } from "../stats.ts";
import type { Usage } from "../usage.ts";

const MAX_SINGLES = 25;
const TIMER_RUNS = 4;

/** Counted behind the delaying proxy, since a Durable Object is billed while it waits for the cluster. */
export async function cost(stage: Stage): Promise<Outcome> {
  const { objects, samples } = stage.options;
  const contender = await enterSynced(stage, "delayed", await deploy(stage, "widgets"), objects);
  const [rounds = []] = (
    await alternate(stage.options.rounds, [contender], (_, round) => burstRound(stage, contender, `cost-${round + 1}`))
  ).values();
  const bursts = rounds.toSorted((a, b) => perMillion(a) - perMillion(b))[Math.floor(rounds.length / 2)] as Spent;

  const keys = contender.population.keys.slice(0, Math.min(samples, MAX_SINGLES));
  const counted = await startCounting(stage, contender);
  for (const key of keys) {
    await contender.population.single(key);
    await quiet(contender);
  }
  const singles = await counted(keys.length);
  await contender.population.verify();

  const timer = await onStage(stage, timerRuns);
  const rows = Math.max(...[...rounds, singles].map((spent) => usageOf(spent).rowsWritten / usageOf(spent).runs));
  const costRow = (name: string, spent: Spent, atMost?: number): Row => ({
    figure: `List price of a million ${name} (estimate)`,
    measured: dollars(perMillion(spent)),
    ...(atMost && { target: `≤ ${dollars(atMost)}`, ...judge(perMillion(spent), { atMost }) }),
  });
  return {
    rows: [
      {
        figure: "Rows written by a successful run with no timer",
        target: "0",
        measured: figure(rows),
        ...judge(rows, { atMost: 0 }),
      },
      costRow("changes in bursts", bursts, 1),
      costRow("changes, one at a time", singles, 1.5),
      costRow("timer-driven runs", timer),
    ],
    tables: [
      {
        title: "What was counted, and its price for a million",
        cells: bill({ "In bursts": bursts, "One at a time": singles, "Timer-driven run": timer }),
      },
    ],
    rounds: { bursts: rounds, singles, timer },
  };
}

/** One key wakes itself each second. Counting starts and ends between two of its runs. */
async function timerRuns(stage: Stage): Promise<Spent> {
  const deployment = await deploy(stage, "timers");
  const contender = await enter(stage, "delayed", deployment, 1);
  async function after(runs: number): Promise<number> {
    return waitFor("the timer to fire", async () => {
      await sleep(100);
      const { usage, busy } = await deployment.read();
      return !busy && usage.runs >= runs && usage.runs;
    });
  }
  const first = await after(2);
  const counted = await startCounting(stage, contender);
  return counted((await after(first + TIMER_RUNS)) - first);
}

function usageOf({ usage }: Spent): Usage {
  if (!usage) throw new Error("nothing was counted");
  return usage;
}

const perMillion = (spent: Spent): number => 1e6 * priceOf(usageOf(spent)).total;

function bill(columns: Record<string, Spent>): string[][] {
  const all = Object.values(columns);
  const count = (name: string, pick: (usage: Usage) => number) => [
    name,
    ...all.map((one) => figure(pick(usageOf(one)))),
  ];
  const price = (name: string, pick: (spent: Spent) => number) => [name, ...all.map((one) => dollars(1e6 * pick(one)))];
  const part = (name: string, key: keyof ReturnType<typeof priceOf>) =>
    price(name, (one) => priceOf(usageOf(one))[key]);
  return [
    ["", ...Object.keys(columns)],
    count("Worker requests", (usage) => usage.workerRequests),
    count("Reconciler requests", (usage) => usage.reconcilerRequests),
    count("Hub requests", (usage) => usage.hubCalls),
    count("Socket messages", (usage) => usage.socketMessages),
    count("Rows written", (usage) => usage.rowsWritten),
    count("Reconciler awake, ms", (usage) => usage.reconcilerMs),
    count("Hub awake, ms", (usage) => usage.hubMs),
    part("Price of Worker requests", "workerRequests"),
    part("Price of Durable Object requests", "objectRequests"),
    part("Price of rows", "rows"),
    part("Price of time awake", "awake"),
    part("**Estimate**", "total"),
    price("Not included: Worker CPU, at most", ({ cpuSeconds }) => priceOfCpu(cpuSeconds.workerd ?? 0)),
    price("Not included: logs, if kept", ({ logBytes = 0 }) => priceOfLogs(logBytes)),
  ];
}
