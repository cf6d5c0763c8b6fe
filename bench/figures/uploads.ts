import { waitFor } from "../../src/testing/wait.ts";
import type { Contender } from "../contenders.ts";
import { deploy } from "../deployment.ts";
import { alternate, enterSynced, quiet } from "../measure.ts";
import { ownedPods, sharedSettings } from "../pool-workloads.ts";
import { atMostRow, type Outcome } from "../results.ts";
import type { Stage } from "../stage.ts";
import { figure, summarize } from "../stats.ts";
import { type Key, largeWidgets, merge, type Workload, widgetPath, widgets } from "../workloads.ts";

/** Longer than the round trip and the wait for a write's echo, so that the runs which follow a change are counted. */
const REST_MS = 300;

interface Case {
  name: string;
  worker: string;
  workload: Workload;
  atMost?: number;
  /** Default: `changeAll`. */
  change?(stage: Stage, contender: Contender): Promise<void>;
}

const CASES: Case[] = [
  { name: "a Widget changes", worker: "widgets", workload: widgets },
  { name: "a 100 KB Widget and its child change whole", worker: "widgets", workload: largeWidgets(100_000) },
  {
    name: "a filter rejects an edit of a 5 KB Widget",
    worker: "filtered",
    workload: largeWidgets(4500),
    change: label,
  },
  { name: "one of an owner's 300 Pods changes", worker: "pools", workload: ownedPods(300), atMost: 75 },
  {
    name: "a 400 KB ConfigMap that 50 keys read changes",
    worker: "pools",
    workload: sharedSettings(50, 400_000),
    atMost: 4000,
  },
];

/** The bytes that a relay sends for one change, on all its connections, until every run that it causes has ended. */
export async function uploads(stage: Stage): Promise<Outcome> {
  const players = [];
  for (const [worker, cases] of Map.groupBy(CASES, (one) => one.worker)) {
    const deployment = await deploy(stage, worker);
    for (const one of cases) {
      const contender = await enterSynced(stage, "delayed", deployment, 1, one.workload);
      await quiet(contender, REST_MS);
      players.push({ ...one, contender });
    }
  }
  const rounds = await alternate(stage.options.rounds, players, async ({ name, workload, contender, change }) => {
    const sent = async (): Promise<number> => (await contender.sent?.())?.bytes ?? Number.NaN;
    const before = await sent();
    await (change ? change(stage, contender) : changeAll(stage, contender, workload));
    await quiet(contender, REST_MS);
    const kb = ((await sent()) - before) / 1000;
    stage.progress(`  when ${name}: ${figure(kb)} KB`);
    return kb;
  });
  return {
    rows: [...rounds].map(([{ name, atMost }, kb]) => atMostRow(`Uploaded when ${name}`, summarize(kb), " KB", atMost)),
    rounds: [...rounds.values()],
  };
}

/** Makes the workload's change, and waits until every object of the namespace shows it. */
async function changeAll({ api }: Stage, { population }: Contender, workload: Workload): Promise<void> {
  await population.burst();
  await waitFor("every object to show the change", async () => {
    const seen = await workload.audit(api, (population.keys[0] as Key).namespace);
    return new Set(seen.values()).size === 1;
  });
}

/** Edits a label, and waits until the Worker has heard of it. */
async function label({ api }: Stage, { population, deployment }: Contender): Promise<void> {
  const { namespace, name } = population.keys[0] as Key;
  const posts = async (): Promise<number | undefined> => (await deployment?.read())?.usage.posts;
  const before = await posts();
  await merge(api, widgetPath(namespace, name), { metadata: { labels: { edit: String(before) } } });
  await waitFor("the edit to reach the filter", async () => (await posts()) !== before);
}
