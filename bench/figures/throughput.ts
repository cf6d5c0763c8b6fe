import { available, type Contender, LABELS, type Name, ROUND_TRIP_MS } from "../contenders.ts";
import { deploy } from "../deployment.ts";
import { alternate, type ByName, burstRound, byName, enterSynced, type Round, summaries } from "../measure.ts";
import { type Outcome, type Row, ratioRow } from "../results.ts";
import type { Stage } from "../stage.ts";
import { figure, quantile } from "../stats.ts";
import { PLAIN_CHILDREN } from "../widget.ts";
import { plainWidgets, plans, type Workload, widgets } from "../workloads.ts";

/** Kopf is slow enough for this part of the objects to show its rate. */
const KOPF_SHARE = 0.2;

export async function throughput(stage: Stage): Promise<Outcome> {
  const { objects } = stage.options;
  const names = available(stage, "ours", "runtime", "delayed", "runtimeDefault", "bare", "kopf");
  const rounds = await race(stage, "widgets", widgets, names, objects);
  const rates = summaries(rounds, ({ perSecond }) => perSecond);
  const name = `Changes/s, ${figure(objects)} objects`;
  const against = (other: Name, words: string, atLeast?: number) =>
    ratioRow(name, [rates.ours, rates[other]], "/s", words, atLeast ? { atLeast } : undefined);
  return {
    rows: [
      against("runtime", "controller-runtime at equal concurrency", 0.85),
      clusterCpuRow("CPU in the cluster for a change", rounds, 1.05),
      against("runtimeDefault", "controller-runtime's default", 1.5),
      against("kopf", "Kopf"),
      against("bare", "a bare client"),
      ratioRow(`Changes/s, ${ROUND_TRIP_MS} ms round trip`, [rates.delayed, rates.ours], "/s", "our rate without it", {
        atLeast: 0.9,
      }),
    ],
    series: { title: name, better: "higher", values: rates },
    tables: [{ title: "For each change in a burst", cells: spentCells(rounds) }],
    rounds,
  };
}

/** A controller written the plain way. It has fewer objects, so that a burst writes as many children as in `throughput`. */
export async function plain(stage: Stage): Promise<Outcome> {
  const objects = Math.ceil(stage.options.objects / PLAIN_CHILDREN);
  const rounds = await race(stage, "plain", plainWidgets, available(stage, "ours", "runtime", "delayed"), objects);
  const rates = summaries(rounds, ({ perSecond }) => perSecond);
  const name = `Changes/s of the plain controller, ${figure(objects)} objects`;
  return {
    rows: [
      ratioRow(name, [rates.ours, rates.runtime], "/s", "controller-runtime at equal concurrency"),
      ratioRow(`${name}, ${ROUND_TRIP_MS} ms round trip`, [rates.delayed, rates.runtime], "/s", "controller-runtime"),
      clusterCpuRow("CPU in the cluster for a change of the plain controller", rounds),
    ],
    tables: [{ title: "For each change in a burst of the plain controller", cells: spentCells(rounds) }],
    rounds,
  };
}

export async function kubevirt(stage: Stage): Promise<Outcome> {
  const { plans: count } = stage.options;
  const rounds = await race(stage, "kubevirt", plans, available(stage, "ours", "bare"), count);
  const { ours, bare } = summaries(rounds, ({ perSecond }) => perSecond);
  const name = `Child statuses reaching ${figure(count)} KubeVirt plans`;
  return { rows: [ratioRow(name, [ours, bare], "/s", "a bare client", { atLeast: 0.8 })], rounds };
}

async function race(
  stage: Stage,
  worker: "widgets" | "plain" | "kubevirt",
  workload: Workload,
  names: Name[],
  objects: number,
): Promise<ByName<Round[]>> {
  const deployment = await deploy(stage, worker);
  const contenders: Contender[] = [];
  for (const name of names) {
    const count = name === "kopf" ? Math.ceil(objects * KOPF_SHARE) : objects;
    contenders.push(await enterSynced(stage, name, deployment, count, workload));
  }
  return byName(
    await alternate(stage.options.rounds, contenders, async (contender, round) => {
      const result = await burstRound(stage, contender, `${worker}-${round + 1}`);
      await contender.population.verify();
      return result;
    }),
  );
}

/** What the cluster's owner pays for: the API server, etcd, and the relay or the peer. */
function clusterCpuRow(name: string, rounds: ByName<Round[]>, atMost?: number): Row {
  const { ours, runtime } = summaries(rounds, ({ cpuSeconds }) =>
    ["API server", "etcd", "relay", "peer"].reduce((ms, process) => ms + 1000 * (cpuSeconds[process] ?? 0), 0),
  );
  return ratioRow(name, [ours, runtime], " ms", "controller-runtime", atMost ? { atMost } : undefined);
}

function spentCells(rounds: ByName<Round[]>): string[][] {
  const processes = ["API server", "etcd", "load generator", "relay", "workerd", "proxy", "peer"];
  const body = (Object.entries(rounds) as [Name, Round[]][]).map(([name, some]) => {
    const median = (pick: (round: Round) => number | undefined, scale = 1): string => {
      const values = some.flatMap((round) => pick(round) ?? []);
      return values.length > 0 ? (scale * quantile(values, 0.5)).toFixed(2) : "";
    };
    return [
      LABELS[name],
      ...processes.map((process) => median(({ cpuSeconds }) => cpuSeconds[process], 1000)),
      ...(["runs", "posts", "hubCalls"] as const).map((count) => median(({ usage }) => usage?.[count])),
    ];
  });
  return [["", ...processes.map((process) => `${process}, CPU ms`), "Runs", "Webhooks", "Hub calls"], ...body];
}
