import { deploy } from "../deployment.ts";
import { describeSpent, quiet, startCounting } from "../measure.ts";
import type { Population } from "../population.ts";
import { dollars, priceOf } from "../prices.ts";
import { startHelper } from "../processes/children.ts";
import type { HostedRelay } from "../processes/relay-host.ts";
import { judge, type Outcome } from "../results.ts";
import { onStage, type Stage } from "../stage.ts";
import { figure } from "../stats.ts";
import { widgets } from "../workloads.ts";

const OBJECTS_EACH = 10;
const RELAYS_PER_PROCESS = 25;
const MAX_BURSTS = 40;

export async function fleet(stage: Stage): Promise<Outcome> {
  const { relays } = stage.options;
  const bursts = Math.min(relays, MAX_BURSTS);
  const one = await onStage(stage, (scene) => runFleet(scene, 1, bursts));
  const many = await onStage(stage, (scene) => runFleet(scene, relays, bursts));
  const ratio = many.perMillion / one.perMillion;
  return {
    rows: [
      {
        figure: `${relays} relays on one Worker`,
        target: "all converge",
        measured: `all, ${figure(many.seconds)} s after ${OBJECTS_EACH} changes in each at once`,
        // Had one not, waiting for it or verifying it would have failed the figure.
        met: true,
      },
      {
        figure: `Cost per change with ${relays} relays (estimate), against that with one`,
        target: "≤ 1.25×",
        measured: `${figure(ratio)}×: ${dollars(many.perMillion)} against ${dollars(one.perMillion)} a million`,
        ...judge(ratio, { atMost: 1.25 }),
      },
    ],
    rounds: { one, many },
  };
}

async function runFleet(stage: Stage, count: number, bursts: number) {
  const deployment = await deploy(stage, "widgets");
  const subject = { deployment, pids: { workerd: deployment.pid } };
  const relays: HostedRelay[] = [];
  while (relays.length < count) {
    const cluster = await stage.namespace();
    const credential = await deployment.enrol(cluster);
    relays.push({ cluster, credential, workerUrl: deployment.url, kubeconfig: stage.controlPlane.kubeconfig });
  }
  const clusters = relays.map(({ cluster }) => cluster);
  const population = await stage.populate(widgets, clusters, OBJECTS_EACH);
  for (let from = 0; from < count; from += RELAYS_PER_PROCESS) {
    const host = await startHelper("relay-host.ts");
    stage.defer(host.stop);
    await host.ask(relays.slice(from, from + RELAYS_PER_PROCESS));
  }
  await population.converged();

  // One cluster's bursts are repeated until they have warmed its processes as the fleet's do.
  const keysOf = (turn: number): Population["keys"] =>
    population.keys.filter(({ namespace }) => namespace === clusters[turn % count]);
  if (count === 1) for (let turn = 0; turn < bursts; turn++) await population.burst();
  const { seconds } = await population.burst();
  await population.verify();
  await quiet(subject);

  // Cost is counted with the clusters taking turns. All at once they would queue for this machine's cores, and the
  // wait would be counted as time awake.
  const counted = await startCounting(stage, subject);
  for (let turn = 0; turn < bursts; turn++) {
    await population.burst(keysOf(turn));
    await quiet(subject, 30);
  }
  const spent = await counted(bursts * OBJECTS_EACH);
  await population.verify();
  if (!spent.usage) throw new Error("nothing was counted");
  const perMillion = 1e6 * priceOf(spent.usage).total;
  stage.progress(`  ${count} connected: ${dollars(perMillion)} a million${describeSpent(spent)}`);
  return { seconds, perMillion, ...spent };
}
