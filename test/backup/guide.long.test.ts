// Follows docs/operating.md with the command of a new project, on real API servers.
import { cp, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { packRelay } from "../../scripts/pack-relay.ts";
import { startEdge } from "../../src/testing/edge.ts";
import { placementMethods } from "../../src/testing/fleet.ts";
import { startCluster } from "../../src/testing/index.ts";
import { runPod } from "../install/pod.ts";
import { map } from "../placements/support.ts";
import { installedProject, run } from "../project/installed.ts";
import { eventually } from "../support/eventually.ts";
import { workerAlone } from "../support/worker-alone.ts";
import { KEY, vars } from "./support.ts";

const [, guide] = (await readFile("docs/operating.md", "utf8")).split("## Backup and restore");
const [making, leaving, arriving] = [...guide.matchAll(/```sh\n(.*?)```/gs)].map(([, block]) => block);
const IDS = ["a", "b"];

/** The sample's controller, with a mark that only its store can give it again. */
async function projectWithStore() {
  const project = await installedProject();
  onTestFinished(project.remove);
  const chart = join(project.installed, "deploy/chart");
  await cp("deploy/chart", chart, { recursive: true });
  await packRelay(join(chart, "files/relay.mjs.br"));
  const path = join(project.directory, "src/controller.ts");
  const source = (await readFile(path, "utf8"))
    .replace("owns:", "store: z.string(), owns:")
    .replace("{ client }) {", "{ client, store }) { await store.set(store.get() ?? crypto.randomUUID());")
    .replace("data: { message }", "data: { message, mark: store.get() }");
  await writeFile(path, `import * as z from "zod";\n${source}`);
  return project;
}

async function clusterForPods() {
  const cluster = await startCluster({ controlPlane: { controllerManager: false } });
  onTestFinished(cluster.stop);
  await cluster.kubectl("create", "namespace", "outrigger");
  await cluster.kubectl("label", "namespace", "outrigger", "pod-security.kubernetes.io/enforce=restricted");
  return cluster;
}

test("a fleet moves through a backup and `join --move`, and nothing in it is written", {
  timeout: 400_000,
}, async () => {
  const [project, ...clusters] = await Promise.all([projectWithStore(), ...IDS.map(clusterForPods)]);
  const path = (name) => join(project.directory, name);
  const { controlPlane } = clusters[0];
  await writeFile(path("ca.pem"), controlPlane.ca);
  const relay = { "ca-config-map": "ca", "accept-placements-from": "admin", "placement-kind": "configmaps" };
  const entries = IDS.map((id, i) => ({ id, location: "weur", kubeconfig: clusters[i].controlPlane.kubeconfig }));
  await writeFile(path("fleet.yaml"), JSON.stringify({ defaults: { relay }, clusters: entries }));
  const inEach = (...args) => Promise.all(clusters.map((cluster) => cluster.kubectl(...args)));
  await inEach("create", "configmap", "ca", "-n=outrigger", `--from-file=ca.crt=${path("ca.pem")}`);

  async function deployed(vars) {
    const logs = [];
    const worker = await workerAlone(path("wrangler.toml"), { vars, onLog: (line) => logs.push(line) });
    onTestFinished(worker.stop);
    const edge = await startEdge(controlPlane, worker.url);
    onTestFinished(edge.stop);
    return { worker, logs, env: { OUTRIGGER_URL: edge.url, OUTRIGGER_ADMIN_TOKEN: worker.adminToken } };
  }

  const pods = [];
  onTestFinished(() => Promise.all(pods.map(({ relay }) => relay.stop())));
  /** Runs lines in a shell, does the kubelets' work when `join` waits for it, and gives what they printed. */
  async function follow(lines, { env }) {
    const script = `npx() { shift; "${process.execPath}" "${project.bin}" "$@"; echo "exit $?"; }\n${lines}`;
    const variables = { ...env, OUTRIGGER_BACKUP_KEY: KEY, NODE_EXTRA_CA_CERTS: path("ca.pem") };
    const running = run(project.directory, "bash", ["-c", script], variables);
    let printed = "";
    for (const stream of [running.child.stdout, running.child.stderr]) stream.on("data", (text) => (printed += text));
    for (const [i, id] of lines.includes("cluster join") ? IDS.entries() : []) {
      await eventually(() => printed, { timeout: 60_000 }).toMatch(
        new RegExp(`${id}: waiting for the relay|^Failed`, "m"),
      );
      expect(printed).not.toContain("Failed");
      await pods[i]?.relay.stop();
      await clusters[i].kubectl("delete", "pod", "relay", "-n=outrigger", "--ignore-not-found");
      pods[i] = await runPod(clusters[i], "outrigger");
    }
    await running;
    return printed;
  }
  const exitCodes = (printed) => [...printed.matchAll(/^exit (\d+)$/gm)].map(([, code]) => Number(code));
  const versions = () =>
    inEach("get", "configmaps,greetings", "-o=custom-columns=:.kind,:.metadata.name,:.metadata.resourceVersion");
  const succeeded = ({ logs }) =>
    new Set(logs.filter(({ outcome }) => outcome === "success").map((line) => `${line.cluster} ${line.controller}`));

  let from = await deployed(vars);
  await follow("npx outrigger cluster join -f fleet.yaml", from);
  await inEach("apply", "-f", path("sample.yaml"));
  const placements = placementMethods(from.worker);
  for (const colour of ["red", "green"]) {
    await placements.place("web", { clusters: {}, objects: [map("web", colour)] });
    await placements.reaches("web", "complete");
  }
  await eventually(() => inEach("get", "greeting", "world", "-o=jsonpath={.status.message}")).toEqual(
    IDS.map(() => "Hello, world!"),
  );
  const before = await versions();
  expect(await follow(making, from)).toBe(
    "Saved 2 clusters, 1 placement and the state of 2 keys to fleet.backup.\nexit 0\n",
  );

  // The second time the secret is lost, so `restore` exits with 2 and `join` issues new credentials.
  for (const [secrets, restored] of [
    [vars, 0],
    [{}, 2],
  ]) {
    const to = await deployed(secrets);
    expect(exitCodes(await follow(leaving, from))).toEqual([0, 0]);
    const printed = await follow(arriving, to);
    expect(exitCodes(printed), printed).toEqual([restored, 0, 0, 0]);
    await eventually(() => succeeded(to)).toEqual(new Set(["a greeting", "a Placement", "b greeting", "b Placement"]));
    expect(await versions()).toEqual(before);
    from = to;
  }
  await follow("npx outrigger placement undo web", from);
  await eventually(() => inEach("get", "configmap", "web", "-o=jsonpath={.data.colour}")).toEqual(["red", "red"]);
});
