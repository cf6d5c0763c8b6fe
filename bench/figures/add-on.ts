import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { cp, mkdtemp, readFile, symlink, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { buildModules } from "../../scripts/build.ts";
import { acceptFor } from "../../src/apiserver/paths.ts";
import { waitFor } from "../../src/testing/wait.ts";
import { alternate } from "../measure.ts";
import { placementOf, startPlacing } from "../placing.ts";
import { cpuSeconds } from "../processes/children.ts";
import { type Outcome, ratioRow } from "../results.ts";
import type { Stage } from "../stage.ts";
import { figure, mapValues, summarize } from "../stats.ts";
import { post } from "../workloads.ts";

const ROOT = resolve(import.meta.dirname, "../..");
const NAME = "cert-manager";
const ADMISSION = "/apis/admissionregistration.k8s.io/v1";
/** A placement applies these last. */
const WEBHOOKS = [`${ADMISSION}/mutatingwebhookconfigurations`, `${ADMISSION}/validatingwebhookconfigurations`];
const DEPLOYMENTS = `/apis/apps/v1/namespaces/${NAME}/deployments`;
const STEPS = { install: { atMost: 1 }, upgrade: { atMost: 0.6 } };
const HANG_MS = 60_000;

/** cert-manager as a placement, and through `kubectl apply --server-side`, each from the start of its command. */
export async function addOn(stage: Stage): Promise<Outcome> {
  const chart = resolve(process.env.OUTRIGGER_UPSTREAM || "../shared", "addons/cert-manager-1.21.yaml");
  if (!existsSync(chart)) {
    const measured = `skipped: ${chart} does not exist; set OUTRIGGER_UPSTREAM`;
    return { rows: [{ figure: "An add-on's install and upgrade, against kubectl", measured }] };
  }
  const { kubectl } = stage.controlPlane;
  // kubectl would apply the hook's objects like any other, and no Job ends without a node.
  const documents = (await readFile(chart, "utf8")).split(/^---\n/m).filter((one) => !one.includes("helm.sh/hook"));
  const directory = await mkdtemp(join(stage.controlPlane.directory, "add-on-"));
  const [objects, rollout] = [join(directory, "objects.yaml"), join(directory, "rollout.yaml")];
  await writeFile(rollout, JSON.stringify(placementOf(NAME, { prune: "all" })));
  await post(stage.api, "/api/v1/namespaces", { metadata: { name: NAME } });
  const outrigger = await installPackage(directory);
  const { deployment, pids, atRest } = await startPlacing(stage);
  const env = {
    ...process.env,
    OUTRIGGER_URL: deployment.url,
    OUTRIGGER_ADMIN_TOKEN: deployment.adminToken,
    NO_PROXY: "127.0.0.1",
  };
  const commands = {
    Outrigger: () =>
      promisify(execFile)(process.execPath, [outrigger, "placement", "apply", "-f", rollout, "-f", objects], { env }),
    kubectl: () => kubectl("apply", "--server-side", "-f", objects),
  };

  let turn = 0;
  /** Each turn has other objects than the last, so that nothing is found in a cache. They differ in one Deployment. */
  async function timed(who: keyof typeof commands, step: keyof typeof STEPS): Promise<number> {
    const text = documents.join("---\n");
    const changed = text.replace(/- --v=2$/m, `- --v=${10 + ++turn}`);
    if (changed === text) throw new Error(`${chart} has no container with --v=2`);
    await writeFile(objects, changed);
    await atRest();
    const watches = await Promise.all(
      (step === "install" ? WEBHOOKS : [DEPLOYMENTS]).map((at) => nextEvent(stage, at)),
    );
    const cpu = mapValues(pids, cpuSeconds);
    const startedAt = performance.now();
    const ended = commands[who]().then(() => performance.now());
    const ms = Math.max(...(await Promise.all([ended, ...watches.map(({ at }) => at)]))) - startedAt;
    const used = Object.entries(pids).map(
      ([name, pid]) => `${name} ${figure(1000 * (cpuSeconds(pid) - (cpu[name] ?? 0)))}`,
    );
    const command = `its command ${figure((await ended) - startedAt)} ms`;
    stage.progress(`  ${who}, ${step}: ${figure(ms)} ms, ${command}; CPU ms ${used.join(", ")}`);
    // This fails if an object is missing.
    await kubectl("get", "-o", "name", "-f", objects);
    return ms;
  }
  async function life(who: keyof typeof commands): Promise<Record<keyof typeof STEPS, number>> {
    const times = { install: await timed(who, "install"), upgrade: await timed(who, "upgrade") };
    if (who === "kubectl") await kubectl("delete", "-f", objects);
    else {
      await deployment.admin("DELETE", `/v1/placements/${NAME}`);
      const list = () => deployment.admin<{ placements: unknown[] }>("GET", "/v1/placements");
      await waitFor("the placement to go", async () => (await list()).placements.length === 0);
    }
    return times;
  }
  const players = ["Outrigger", "kubectl"] as const;
  // The first turn fills kubectl's cache of discovery, and has the relay connect.
  await alternate(1, players, life);
  const rounds = await alternate(stage.options.rounds, players, life);
  const row = (name: string, step: keyof typeof STEPS) => {
    const [ours, theirs] = players.map((who) => summarize(rounds.get(who)?.map((times) => times[step]) ?? []));
    return ratioRow(name, [ours, theirs], " ms", "kubectl", STEPS[step]);
  };
  return {
    rows: [row("Installing cert-manager", "install"), row("An upgrade of it that changes one object", "upgrade")],
    rounds: Object.fromEntries(rounds),
  };
}

/** The command as the package has it. Gives the path of its script. */
async function installPackage(directory: string): Promise<string> {
  for (const path of ["package.json", "bin"]) await cp(join(ROOT, path), join(directory, path), { recursive: true });
  await symlink(join(ROOT, "node_modules"), join(directory, "node_modules"));
  await buildModules(join(directory, "dist"));
  return join(directory, "bin/outrigger.js");
}

/** Opens a watch, and gives the time at which it shows its first change. */
async function nextEvent({ api }: Stage, path: string): Promise<{ at: Promise<number> }> {
  const { resourceVersion } = JSON.parse((await api.request({ path, query: { limit: "1" } })).text).metadata;
  const request = {
    path,
    query: { watch: "true", resourceVersion },
    accept: acceptFor(true, false),
    timeoutMs: HANG_MS,
  };
  async function first(): Promise<number> {
    for await (const lines of api.watch(request)) if (lines.length > 0) return performance.now();
    throw new Error(`the watch of ${path} has ended`);
  }
  return { at: first() };
}
