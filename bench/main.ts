// The benchmark: `npm run bench -- --help`. Progress goes to standard error, the table and JSON to standard output.
import { mkdir, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { availableParallelism, cpus, loadavg, totalmem } from "node:os";
import { join } from "node:path";
import { bundleRelay } from "../scripts/bundle-relay.ts";
import { connect } from "../src/apiserver/api-server.ts";
import { messageOf } from "../src/kube/errors.ts";
import { startControlPlane } from "../src/testing/control-plane.ts";
import { installCrds } from "../src/testing/manifests.ts";
import { addOn } from "./figures/add-on.ts";
import { backlog } from "./figures/backlog.ts";
import { cost } from "./figures/cost.ts";
import { crowd } from "./figures/crowd.ts";
import { fleet } from "./figures/fleet.ts";
import { idle, memory } from "./figures/idle.ts";
import { labels } from "./figures/labels.ts";
import { latency } from "./figures/latency.ts";
import { placements } from "./figures/placements.ts";
import { reports } from "./figures/reports.ts";
import { scale } from "./figures/scale.ts";
import { sets } from "./figures/sets.ts";
import { npmStart } from "./figures/start.ts";
import { sync } from "./figures/sync.ts";
import { kubevirt, plain, throughput } from "./figures/throughput.ts";
import { trips } from "./figures/trips.ts";
import { uploads } from "./figures/uploads.ts";
import { type Figure, parseOptions } from "./options.ts";
import { buildControllerRuntime, buildKopf, type Peer } from "./peers/build.ts";
import { Pool } from "./pool.ts";
import { findChild } from "./processes/children.ts";
import { writeDocs } from "./render.ts";
import { inOrder, markdownTable, type Outcome, type Results, rowCells } from "./results.ts";
import { onStage, type Rig, type Stage } from "./stage.ts";
import { plans, widgets } from "./workloads.ts";

/** In the order in which they run. Objects are never deleted, so the figure that makes the most comes last. */
const IN_TURN = {
  throughput,
  plain,
  trips,
  latency,
  sync,
  kubevirt,
  start: npmStart,
  memory,
  cost,
  fleet,
  placements,
  reports,
  sets,
  "add-on": addOn,
  uploads,
  labels,
  backlog,
  scale,
  crowd,
};

const argv = process.argv.slice(2);
const options = parseOptions(argv);
const loadAverage = loadavg()[0] ?? 0;
const progress = (line: string): void =>
  console.error(`${(performance.now() / 1000).toFixed(0).padStart(4)} s ${line}`);
if (loadAverage > availableParallelism() / 2)
  progress(`The load average is ${loadAverage}. Other work will distort the figures.`);

const unasked: Peer = { skipped: "not asked for" };
const peers = {
  "controller-runtime": options.peers.some((name) => name.startsWith("controller-runtime"))
    ? await buildControllerRuntime(progress)
    : unasked,
  kopf: options.peers.includes("kopf") ? await buildKopf(progress) : unasked,
};
await mkdir(options.out, { recursive: true });

// Without the controller manager, whose garbage collector would watch every object too.
const controlPlane = await startControlPlane({ controllerManager: false, progress });
const api = await connect(controlPlane);
try {
  const bundle = join(controlPlane.directory, "relay.mjs");
  await Promise.all([bundleRelay(bundle), installCrds(api, [...widgets.kinds, ...plans.kinds, Pool])]);
  // The bundle is minified, and a profile of it would name nothing.
  const relayProgram = options.profile ? join(import.meta.dirname, "../src/relay/main.ts") : bundle;
  const pids = {
    "API server": findChild("--etcd-servers"),
    etcd: findChild("--listen-peer-urls"),
    "load generator": process.pid,
  };
  const results = await measureAll({ options, controlPlane, api, pids, relayProgram, peers, progress });

  const tables = Object.values(results.figures).flatMap((outcome) => outcome.tables ?? []);
  for (const { title, cells } of tables) console.log(`\n${title}\n${markdownTable(cells)}`);
  console.log(`\n${markdownTable(rowCells(results))}\n`);
  for (const [name, why] of Object.entries(results.skipped)) console.log(`Skipped ${name}: ${why}`);
  console.log(JSON.stringify({ rows: Object.values(results.figures).flatMap(({ rows }) => rows) }));
  if (Object.values(results.figures).some(({ error }) => error)) process.exitCode = 1;
  else if (options.writeDocs) await writeDocs([results]);
} finally {
  await api.close();
  await controlPlane.stop();
}

async function measureAll(rig: Rig): Promise<Results> {
  const results = await describeRun();
  const file = join(options.out, "results.json");

  async function measure(name: Figure, play: (stage: Stage) => Promise<Outcome>): Promise<void> {
    progress(name);
    const outcome = await onStage(rig, play).catch((error: unknown) => {
      progress(`${name} failed: ${error instanceof Error ? error.stack : error}`);
      return { rows: [], error: messageOf(error) };
    });
    results.figures = inOrder({ ...results.figures, [name]: outcome });
    // After each figure, so that an interrupted run keeps what it has.
    await writeFile(file, `${JSON.stringify(results, null, 2)}\n`);
  }

  // An idle cluster takes a minute to observe and next to no CPU, so it is observed beside the rest.
  const started = Promise.withResolvers<void>();
  const idling = options.only.includes("idle") && measure("idle", (stage) => idle(stage, started.resolve));
  await Promise.race([started.promise, idling]);
  for (const [name, play] of Object.entries(IN_TURN) as [Figure, (stage: Stage) => Promise<Outcome>][])
    if (options.only.includes(name)) await measure(name, play);
  await idling;
  progress(`Every round is in ${file}`);
  return results;
}

async function describeRun(): Promise<Results> {
  const named = Object.entries(peers);
  return {
    date: new Date().toISOString(),
    command: ["npm run bench", ...(argv.length > 0 ? ["--", ...argv] : [])].join(" "),
    machine: `${availableParallelism()} cores of ${cpus()[0]?.model.trim()}, ${Math.round(totalmem() / 2 ** 30)} GiB, ${process.platform}`,
    loadAverage,
    versions: {
      Kubernetes: JSON.parse((await api.request({ path: "/version" })).text).gitVersion.replace(/^v/, ""),
      Node: process.versions.node,
      workerd: createRequire(import.meta.resolve("miniflare"))("workerd").version,
      ...Object.fromEntries(named.flatMap(([name, peer]) => ("version" in peer ? [[name, peer.version]] : []))),
    },
    skipped: Object.fromEntries(named.flatMap(([name, peer]) => ("skipped" in peer ? [[name, peer.skipped]] : []))),
    figures: {},
  };
}
