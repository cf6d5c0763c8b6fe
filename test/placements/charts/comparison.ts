// Takes a chart through the same steps as a placement in two waves, and with real Helm in a third cluster.
import { execFile } from "node:child_process";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished } from "vitest";
import { Pod } from "../../../src/kinds.ts";
import { startCluster, startFleet } from "../../../src/testing/index.ts";
import { commandLine } from "../../support/command-line.ts";
import { eventually } from "../../support/eventually.ts";
import { documentOf, WORKER } from "../support.ts";
import { differences, objectsOf } from "./objects.ts";
import { jobsIn, taskLog } from "./tasks.ts";

export interface Chart {
  /** Also the name of the release, the placement and their namespace. */
  name: string;
  /** The folder or package of the older version, and of the newer. */
  versions: [string, string];
  values?: object;
}

const STEP_TIMEOUT_MS = 240_000;
// Without force, Helm refuses to upgrade an aggregated ClusterRole that has `rules: []`.
const FLAGS = ["--wait", "--wait-for-jobs", "--force-conflicts"];

/** Installs, upgrades, goes back and deletes. Gives what each step ran, and the CRDs that only the placement kept. */
export async function compareLife(chart: Chart) {
  const { reference, helm, updateCrds, place, command, step } = await startComparison(chart);
  const [older, newer] = chart.versions;
  return {
    install: await step(
      "install",
      () => helm(reference, "install", older, ...FLAGS),
      () => place(older),
    ),
    upgrade: await step(
      "upgrade",
      () => updateCrds(newer).then(() => helm(reference, "upgrade", newer, ...FLAGS)),
      () => place(newer),
    ),
    undo: await step(
      "undo",
      () => updateCrds(older).then(() => helm(reference, "rollback", ...FLAGS)),
      () => command("undo", chart.name),
    ),
    delete: await step(
      "delete",
      () => helm(reference, "uninstall"),
      () => command("delete", chart.name),
    ),
  };
}

/** Adopts what Helm installed, which Helm would call an upgrade to the same version, and then upgrades. */
export async function compareTakeOver(chart: Chart) {
  const { reference, placed, helm, updateCrds, place, step } = await startComparison(chart);
  const [older, newer] = chart.versions;
  await Promise.all([reference, ...placed].map((cluster) => helm(cluster, "install", older, ...FLAGS)));
  const running = async () => {
    const options = { namespace: chart.name, fields: { "status.phase": "Running" } };
    const pods = await Promise.all(placed.map(({ client }) => client.list(Pod, options)));
    return pods.flat().map(({ metadata }) => `${metadata.name} ${metadata.uid}`);
  };

  const before = await running();
  const takeOver = await step(
    "take-over",
    () => helm(reference, "upgrade", older, ...FLAGS),
    () => place(older, { adopt: true }),
  );
  expect(before).not.toEqual([]);
  expect.soft(await running(), "the Pods after the take-over").toEqual(before);

  const upgrade = await step(
    "upgrade",
    () => updateCrds(newer).then(() => helm(reference, "upgrade", newer, ...FLAGS)),
    () => place(newer, { adopt: true }),
  );
  return { takeOver, upgrade };
}

/** Helm deletes an aggregated role together with those that feed it, so the aggregation controller may make it again. */
async function deleteRemadeRoles({ kubectl }) {
  const { items } = JSON.parse(await kubectl("get", "clusterroles", "--show-managed-fields", "--output=json"));
  for (const { metadata, aggregationRule } of items) {
    const managers = metadata.managedFields?.map(({ manager }) => manager) ?? [];
    if (!aggregationRule && managers.every((manager) => manager === "clusterrole-aggregation-controller"))
      await kubectl("delete", "clusterrole", metadata.name);
  }
}

export async function runHelm(args, variables = {}) {
  const env = { PATH: process.env.PATH, ...variables };
  return (await promisify(execFile)("helm", args, { env, maxBuffer: 2 ** 28 })).stdout;
}

async function startComparison({ name, versions, values = {} }: Chart) {
  const directory = await mkdtemp(join(tmpdir(), "outrigger-chart-"));
  onTestFinished(() => rm(directory, { recursive: true }));
  async function file(base, text) {
    await writeFile(join(directory, base), text);
    return join(directory, base);
  }
  const valuesFlag = `--values=${await file("values.json", JSON.stringify(values))}`;

  const render = (version, flag) => runHelm(["template", name, version, flag, `--namespace=${name}`, valuesFlag]);

  const jobs = (await Promise.all(versions.map((version) => render(version, "--no-hooks")))).flatMap(jobsIn);
  const tasks = { helm: taskLog(jobs), canary: taskLog(jobs), prod: taskLog(jobs) };
  const reference = await startCluster({ workloads: tasks.helm });
  onTestFinished(reference.stop);
  const fleet = await startFleet({
    worker: WORKER,
    clusters: { canary: { labels: { ring: "canary" }, workloads: tasks.canary }, prod: { workloads: tasks.prod } },
  });
  onTestFinished(fleet.stop);
  const placed = Object.values(fleet.clusters);
  await Promise.all([reference, ...placed].map(({ kubectl }) => kubectl("create", "namespace", name)));

  function helm({ controlPlane }, verb, ...args) {
    const flags = ["install", "upgrade"].includes(verb) ? [valuesFlag] : [];
    return runHelm([verb, name, ...args, ...flags, `--namespace=${name}`, `--timeout=${STEP_TIMEOUT_MS}ms`], {
      HOME: controlPlane.directory,
      KUBECONFIG: controlPlane.kubeconfig,
    });
  }

  /** Helm never changes what is in crds/, so a chart's upgrade notes ask for this. A placement does it unasked. */
  async function updateCrds(version) {
    const crds = await runHelm(["show", "crds", version]);
    if (crds.trim())
      await reference.kubectl("apply", "--server-side", "--force-conflicts", "-f", await file("crds.yaml", crds));
  }

  /** Runs a placement command, and waits for the end of what it began. */
  async function command(...args) {
    await commandLine(fleet.worker).ok("placement", ...args);
    let status;
    const phase = async () => {
      status = await fleet.placement(name);
      return status?.phase ?? "gone";
    };
    const message = () => JSON.stringify(status);
    const end = args[0] === "delete" ? "gone" : "complete";
    const reached = await eventually(phase, { message, timeout: STEP_TIMEOUT_MS }).toBeOneOf([end, "halted"]);
    expect(reached, message()).toBe(end);
  }

  async function place(version, more = {}) {
    const rendered = await render(version, "--include-crds");
    const spec = { clusters: {}, namespace: name, rollout: { waves: [{ matchLabels: { ring: "canary" } }] }, ...more };
    const placement = await file("placement.json", JSON.stringify(documentOf(name, spec)));
    await command("apply", "-f", placement, "-f", await file("chart.yaml", rendered));
  }

  /** A placement keeps the CRDs that Helm deletes, on purpose, so those and their APIServices are set apart. */
  async function compare() {
    await deleteRemadeRoles(reference);
    const [expected, ...actual] = await Promise.all([reference, ...placed].map(objectsOf));
    const isKept = (key) =>
      !(key in expected) &&
      (key.startsWith("CustomResourceDefinition ") ||
        "kube-aggregator.kubernetes.io/automanaged" in actual[0][key].metadata.labels);
    const kept = Object.keys(actual[0]).filter(isKept);
    const keptCrds = Object.fromEntries(kept.map((key) => [key, actual[0][key]]));
    const found = actual.flatMap((objects) => differences({ ...expected, ...keptCrds }, objects));
    return { kept, found: [...new Set(found)] };
  }

  /** A difference fails the test, but does not end it, so that one run shows them all. */
  async function step(title, withHelm, withPlacement) {
    for (const log of Object.values(tasks)) log.take();
    await Promise.all([withHelm(), withPlacement()]);
    let last;
    const found = async () => {
      last = await compare();
      return last.found;
    };
    // Old Pods, and what a deleted object owned, take a moment to go.
    await eventually(found, { timeout: 20_000 })
      .toEqual([])
      .catch((error) => last ?? Promise.reject(error));
    expect.soft(last.found, `${title}: the objects`).toEqual([]);
    const ran = tasks.helm.take();
    for (const id of Object.keys(fleet.clusters)) {
      expect.soft(tasks[id].take(), `${title}: the Pods that ran in ${id}`).toEqual(ran);
    }
    return { ...ran, kept: last.kept };
  }

  return { reference, placed, helm, updateCrds, place, command, step };
}
