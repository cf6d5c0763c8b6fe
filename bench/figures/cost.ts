import { setTimeout as sleep } from "node:timers/promises";
import { waitFor } from "../../src/testing/wait.ts";
import { type Contender, enter } from "../contenders.ts";
import { deploy } from "../deployment.ts";
import { alternate, burstRound, enterSynced, quiet, type Spent, startCounting } from "../measure.ts";
import { dollars, priceOf, priceOfCpu, priceOfLogs } from "../prices.ts";
import { atMostRow, judge, type Outcome, type Row } from "../results.ts";
import { onStage, type Stage } from "../stage.ts";
import { figure, summarize } from "../stats.ts";
import type { Usage } from "../usage.ts";

/** In each round. */
const [SINGLES, TIMER_RUNS] = [8, 2];

/** Counted behind the delaying proxy, since a Durable Object is billed while it waits for the cluster. */
export async function cost(stage: Stage): Promise<Outcome> {
  const { objects, rounds: turns } = stage.options;
  const { bursts, singles } = await onStage(stage, async (scene) => {
    const contender = await enterSynced(scene, "delayed", await deploy(scene, "widgets"), objects);
    const plays = [
      (round: number) => burstRound(scene, contender, `cost-${round + 1}`),
      () => oneAtATime(scene, contender),
    ];
    const [bursts = [], singles = []] = (await alternate(turns, plays, (play, round) => play(round))).values();
    await contender.population.verify();
    return { bursts, singles };
  });
  const timer = await onStage(stage, timerRuns);

  const rows = Math.max(...[...bursts, ...singles].map((spent) => usageOf(spent).rowsWritten / usageOf(spent).runs));
  const costRow = (name: string, rounds: Spent[], atMost: number): Row => {
    const { median, min, max } = summarize(rounds.map(perMillion));
    return {
      figure: `List price of a million ${name} (estimate)`,
      target: `≤ ${dollars(atMost)}`,
      measured: dollars(median) + (dollars(min) === dollars(max) ? "" : ` (${dollars(min)}–${dollars(max)})`),
      ...judge(median, { atMost }),
    };
  };
  return {
    rows: [
      atMostRow("Webhooks for one change", summarize(singles.map((spent) => usageOf(spent).posts)), "", 1),
      {
        figure: "Rows written by a successful run with no timer",
        target: "0",
        measured: figure(rows),
        ...judge(rows, { atMost: 0 }),
      },
      costRow("changes in bursts", bursts, 1),
      costRow("changes, one at a time", singles, 0.8),
      costRow("timer-driven runs", timer, 1.8),
    ],
    tables: [
      {
        title: "What was counted in the median round, and its price for a million",
        cells: bill({
          "In bursts": middle(bursts),
          "One at a time": middle(singles),
          "Timer-driven run": middle(timer),
        }),
      },
    ],
    rounds: { bursts, singles, timer },
  };
}

async function oneAtATime(stage: Stage, contender: Contender): Promise<Spent> {
  const keys = contender.population.keys.slice(0, SINGLES);
  const counted = await startCounting(stage, contender);
  for (const key of keys) {
    await contender.population.single(key);
    await quiet(contender);
  }
  return counted(keys.length);
}

/** One key wakes itself each second. Each round starts and ends between two of its runs. */
async function timerRuns(stage: Stage): Promise<Spent[]> {
  const deployment = await deploy(stage, "timers");
  const contender = await enter(stage, "delayed", deployment, 1);
  async function after(runs: number): Promise<number> {
    return waitFor("the timer to fire", async () => {
      await sleep(100);
      const { usage, busy } = await deployment.read();
      return !busy && usage.runs >= runs && usage.runs;
    });
  }
  const rounds: Spent[] = [];
  for (let runs = await after(2); rounds.length < stage.options.rounds; ) {
    const [before, counted] = [runs, await startCounting(stage, contender)];
    runs = await after(before + TIMER_RUNS);
    rounds.push(await counted(runs - before));
  }
  return rounds;
}

function middle(rounds: Spent[]): Spent {
  return rounds.toSorted((a, b) => perMillion(a) - perMillion(b))[Math.floor(rounds.length / 2)] as Spent;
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
