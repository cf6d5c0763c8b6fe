import { setTimeout as sleep } from "node:timers/promises";
import { waitFor } from "../../src/testing/wait.ts";
import { enter } from "../contenders.ts";
import { deploy } from "../deployment.ts";
import { untilStatus } from "../relay-status.ts";
import { judge, type Outcome } from "../results.ts";
import type { Stage } from "../stage.ts";
import { summarize, withSpread } from "../stats.ts";
import { type Key, widgets } from "../workloads.ts";

/** One runs, one waits for its alarm, and nine are due. */
const TIMERS = 11;

/** How long a new object waits for its status, behind nine timers whose runs take a second each. */
export async function backlog(stage: Stage): Promise<Outcome> {
  const { api, options } = stage;
  const deployment = await deploy(stage, "backlog");
  const { population } = await enter(stage, "ours", deployment, TIMERS);
  const { namespace } = population.keys[0] as Key;
  await population.converged();

  const seconds: number[] = [];
  for (let round = 0; round < options.rounds; round++) {
    await untilStatus(deployment, namespace, "nine timers to be due", ({ queued }) => queued >= 9);
    // The object waits for the run in progress, so the rounds meet that run at different points.
    await sleep((1000 * round) / options.rounds);
    const [name, start] = [`new-${round}`, performance.now()];
    await widgets.create(api, { namespace, name }, name);
    await waitFor(`the status of ${name}`, async () => {
      const { text } = await api.request({ path: `${widgets.collection(namespace)}/${name}` });
      return widgets.shown(JSON.parse(text)) === name;
    });
    seconds.push((performance.now() - start) / 1000);
  }
  const wait = summarize(seconds);
  const row = { figure: "Wait of a new object behind nine seconds of timers", target: "≤ 1.5 s" };
  return {
    rows: [{ ...row, measured: withSpread(wait, " s"), ...judge(wait.median, { atMost: 1.5 }) }],
    rounds: { seconds },
  };
}
