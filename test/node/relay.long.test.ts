// The relay in real containers, installed in each of three ways. Each has a cluster id and two namespaces of its own:
// one that it runs in, at the restricted Pod Security level, and one that it watches.

import { once } from "node:events";
import { cp, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { packRelay } from "../../scripts/pack-relay.ts";
import { NODE_IMAGE } from "../../src/cli/manifests/relay-bundle.ts";
import { OPERATOR } from "../compatibility/release.ts";
import { followDockerfile } from "../install/dockerfile.ts";
import { ROOT, run } from "../project/installed.ts";
import { eventually } from "../support/eventually.ts";
import { duringEdits } from "./edits.ts";
import { directory, kubectl, makeImage, newNamespace, prepareRelay, serveOperator } from "./node.ts";
import { activePod, nameOf, relayPods, rolledOut } from "./relays.ts";

const IMAGE = "local.invalid/outrigger-relay:1";
const watched = {};
let operator;

async function succeeds(program, ...args) {
  const { code, output } = await run(ROOT, program, args, { HOME: directory });
  expect(code, output).toBe(0);
}

/** Runs the command that `cluster add` or `cluster rotate` has printed, which stores the credential. */
function storeCredential(instructions, namespace) {
  const [command] = /^ {2}printf .*?--filename -$/ms.exec(instructions);
  return succeeds("bash", "-o", "pipefail", "-c", command.replace("--namespace outrigger", `--namespace ${namespace}`));
}

const INSTALLS = {
  join: (id, flags) => operator.join(id, ...flags),

  async chart(id, flags) {
    const [chart, values] = [join(directory, "chart"), join(directory, "values.yaml")];
    await cp("deploy/chart", chart, { recursive: true });
    await packRelay(join(chart, "files/relay.mjs.br"));
    await storeCredential(await operator.ok("cluster", "add", id), id);
    await writeFile(
      values,
      await operator.ok("manifests", `--cluster=${id}`, "--helm-values", "--ca-config-map=ca", ...flags),
    );
    await succeeds("helm", "install", "outrigger-relay", chart, `--namespace=${id}`, `--values=${values}`, "--wait");
  },

  async dockerfile(id, flags) {
    const { base, files, config } = await followDockerfile(join(directory, "stages"));
    // The Node of this process stands in for that image.
    expect(base).toBe(NODE_IMAGE);
    await makeImage(IMAGE, { programs: [process.execPath], files, config });
    await operator.join(id, `--image=${IMAGE}`, ...flags);
  },
};
const IDS = Object.keys(INSTALLS);

beforeAll(async () => {
  operator = await serveOperator(OPERATOR);
  for (const [id, install] of Object.entries(INSTALLS)) {
    await prepareRelay(id);
    watched[id] = await newNamespace();
    await install(id, [`--namespace=${id}`, `--watch-namespace=${watched[id]}`]);
    await rolledOut(id);
  }
});
afterAll(() => operator?.stop());

const restarts = (pods) => pods.map((pod) => [nameOf(pod), pod.status.containerStatuses[0].restartCount]);

describe.for(IDS)("installed by %s, the relay loses no edit", (id) => {
  test("when its active Pod is deleted", async ({ annotate }) => {
    const active = await activePod(operator.worker, id);
    const { writers, report } = await duringEdits(watched[id], async () => {
      // As the container's first process, it gets SIGTERM only if it has asked for it.
      const log = run(ROOT, "kubectl", ["logs", active, `--namespace=${id}`, "--follow"], { HOME: directory });
      await once(log.child.stdout, "data");
      await kubectl("delete", "pod", active, `--namespace=${id}`);
      expect((await log).output).toMatch(/"stopping","signal":"SIGTERM".*"stopped"/s);
      await rolledOut(id);
    });
    expect(writers).toEqual([active, await activePod(operator.worker, id)]);
    await annotate(report);
  });

  test("when its Deployment is restarted", async ({ annotate }) => {
    const before = (await relayPods(id)).map(nameOf);
    const { writers, report } = await duringEdits(watched[id], async () => {
      await kubectl("rollout", "restart", "deployment/outrigger-relay", `--namespace=${id}`);
      await rolledOut(id);
    });
    expect(before).toContain(writers[0]);
    expect(before).not.toContain(writers.at(-1));
    await annotate(report);
  });
});

// These wait together, since the kubelet takes up to a minute and a half to refresh a mounted Secret.
test.concurrent.for(IDS)(
  "installed by %s, the relay loses no edit when its credential is rotated, and lets go of the old one",
  { timeout: 240_000 },
  async (id, { annotate }) => {
    const cluster = () => operator.worker.admin("GET", `/v1/clusters/${id}`);
    const { generation } = await cluster();
    const before = restarts(await relayPods(id));
    const { report } = await duringEdits(watched[id], async () => {
      await storeCredential(await operator.ok("cluster", "rotate", id), id);
      const storedAt = Date.now();
      const inUse = async () => (await cluster()).relays.map((relay) => relay.generation > generation);
      await eventually(inUse, { timeout: 180_000 }).toEqual([true, true]);
      await annotate(`both relays had the new credential after ${Math.round((Date.now() - storedAt) / 1000)} s`);
      // Only one earlier credential ever works, so this ends the overlap of the first. The last edit comes after it.
      await operator.ok("cluster", "rotate", id);
      expect((await cluster()).previous.generation).toBeGreaterThan(generation);
    });
    expect(restarts(await relayPods(id))).toEqual(before);
    await annotate(report);
  },
);

test("the relay loses no edit when its active container is killed", async ({ annotate }) => {
  const id = "join";
  const active = await activePod(operator.worker, id);
  const container = async () => (await relayPods(id)).find((pod) => nameOf(pod) === active).status.containerStatuses[0];
  const task = (await container()).containerID.replace("containerd://", "");
  const { writers, report } = await duringEdits(watched[id], async () => {
    const containerd = [`--address=${join(directory, "containerd.sock")}`, "--namespace=k8s.io"];
    await succeeds("ctr", ...containerd, "tasks", "kill", "--signal=SIGKILL", task);
    await eventually(container).toMatchObject({ ready: true, lastState: { terminated: { exitCode: 137 } } });
  });
  expect(writers[0]).toBe(active);
  await annotate(report);
});
