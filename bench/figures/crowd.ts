import { randomBytes, randomUUID } from "node:crypto";
import { available, LABELS } from "../contenders.ts";
import { deploy } from "../deployment.ts";
import { alternate } from "../measure.ts";
import { createPod } from "../pod.ts";
import { inParallel, LOAD_CONCURRENCY } from "../population.ts";
import { restingMemory } from "../resting-memory.ts";
import { judge, type Outcome, ratioRow } from "../results.ts";
import type { Stage } from "../stage.ts";
import { figure, summarize, withSpread } from "../stats.ts";
import { post, widgets } from "../workloads.ts";

const WIDGETS = 100;
const PODS_OF_AN_APP = 10;
const MB_IN_A_MIB = 2 ** 20 / 1e6;

/** A controller that owns Pods and ConfigMaps, in a cluster where nearly all of those are other people's. */
export async function crowd(stage: Stage): Promise<Outcome> {
  const [pods, configMaps] = [2 * stage.options.large, Math.ceil(stage.options.large / 2)];
  const deployment = await deploy(stage, "crowd");
  const [crowded, empty] = [await stage.namespace(), await stage.namespace()];
  const podBytes = await fill(stage, crowded, pods, configMaps);
  const amongMany = await stage.populate(widgets, [crowded], WIDGETS);
  const alone = await stage.populate(widgets, [empty], WIDGETS);

  const players = [
    { name: "ours" as const, population: alone },
    ...available(stage, "ours", "runtime").map((name) => ({ name, population: amongMany })),
  ];
  const rounds = await alternate(stage.options.rounds, players, async ({ name, population }) => {
    const result = await restingMemory(stage, name, deployment, population, ["--owns-pods"]);
    const where = population === alone ? "alone" : "in the crowd";
    stage.progress(`  ${LABELS[name]}, ${where}: ${figure(result.mb)} MB, at work after ${figure(result.seconds)} s`);
    return result;
  });

  const [base = [], ours = [], theirs] = [...rounds.values()];
  const added = summarize(ours.map(({ mb }, round) => (mb - (base[round]?.mb ?? Number.NaN)) / MB_IN_A_MIB));
  const beside = (field: "mb" | "seconds") =>
    [summarize(ours.map((one) => one[field])), theirs && summarize(theirs.map((one) => one[field]))] as const;
  return {
    rows: [
      {
        figure: `Relay memory added by ${figure(pods)} Pods of ${figure(podBytes / 1000)} KB and ${figure(configMaps)} ConfigMaps that no key uses`,
        target: "≤ 40 MiB",
        measured: withSpread(added, " MiB"),
        ...judge(added.median, { atMost: 40 }),
      },
      ratioRow("Relay memory in that cluster", [...beside("mb")], " MB", "controller-runtime's", { atMost: 0.333 }),
      ratioRow("From start to a first reconcile in that cluster", [...beside("seconds")], " s", "controller-runtime", {
        atMost: 0.5,
      }),
    ],
    rounds: { alone: base, ours, runtime: theirs },
  };
}

/** Makes other people's objects, and gives the size of a Pod. */
async function fill({ api, progress }: Stage, namespace: string, pods: number, configMaps: number): Promise<number> {
  progress(`  creating ${figure(pods)} Pods and ${figure(configMaps)} ConfigMaps`);
  const upTo = (length: number): number[] => Array.from({ length }, (_, i) => i);
  const replicaSets = upTo(Math.ceil(pods / PODS_OF_AN_APP)).map((i) => ({
    apiVersion: "apps/v1",
    kind: "ReplicaSet",
    name: `service-${i}-7d9c6b5f48`,
    uid: randomUUID(),
    controller: true,
  }));
  let podBytes = 0;
  await inParallel(upTo(pods), LOAD_CONCURRENCY, async (i) => {
    const app = Math.floor(i / PODS_OF_AN_APP);
    const name = `${replicaSets[app]?.name}-${i}`;
    podBytes = (await createPod(api, { namespace, name }, `service-${app}`, replicaSets[app])).length;
  });
  await inParallel(upTo(configMaps), LOAD_CONCURRENCY, (i) =>
    post(api, `/api/v1/namespaces/${namespace}/configmaps`, {
      metadata: { name: `service-${i}-settings`, labels: { app: `service-${i}` } },
      data: { "settings.yaml": randomBytes(1000).toString("hex") },
    }),
  );
  return podBytes;
}
