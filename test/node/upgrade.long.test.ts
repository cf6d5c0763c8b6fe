// Upgrades the release's Worker and relay Pods to today's, as docs/installing.md says to.

import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { NODE_IMAGE } from "../../src/cli/manifests/relay-bundle.ts";
import { buildRelease, isMissing, OPERATOR } from "../compatibility/release.ts";
import { run } from "../project/installed.ts";
import { duringEdits } from "./edits.ts";
import { apply, directory, kubeconfig, NODE_IP, prepareRelay, serveOperator } from "./node.ts";
import { activePod, nameOf, rolledOut } from "./relays.ts";

const RELEASE = "6401f2a";
const JOIN = ["cluster", "join", "prod", `--kubeconfig=${kubeconfig}`, `--operator=${OPERATOR}`];

describe.skipIf(isMissing(RELEASE))(`from ${RELEASE}`, () => {
  /** Serves as a proxy that leads nowhere, and as a registry that has no image. */
  const deadEnd = createServer((_call, response) => response.writeHead(404).end());
  let operator;
  let oldPods;

  beforeAll(async () => {
    await once(deadEnd.listen(0), "listening");
    const root = join(directory, "release");
    const released = await buildRelease(RELEASE, root);
    await prepareRelay();
    operator = await serveOperator(released.worker);
    const joined = await run(root, process.execPath, ["src/cli/main.ts", ...JOIN, "--ca-config-map=ca"], operator.env);
    expect(joined.code, joined.output).toBe(0);
    oldPods = (await rolledOut("outrigger")).map(nameOf);
    const metadata = { namespace: "outrigger", name: "garbled" };
    await apply([{ apiVersion: "v1", kind: "ConfigMap", metadata, data: { "ca.crt": "no certificate" } }]);
  });
  afterAll(() => {
    deadEnd.close();
    return operator?.stop();
  });

  const port = () => deadEnd.address().port;
  test.for([
    ["does not trust the Worker", () => [], /not yet ready \(no tunnel to the Worker at .*: self-signed certificate/],
    [
      "has no route to the Worker",
      () => ["--ca-config-map=ca", `--proxy=http://${NODE_IP}:${port()}`],
      /not yet ready \(no tunnel to the Worker at .* through the proxy/,
    ],
    [
      "has no image",
      () => [`--node-image=127.0.0.1:${port()}/${NODE_IMAGE}`],
      /(ErrImagePull|ImagePullBackOff) \(.*not found/,
    ],
    ["lacks a volume", () => ["--ca-config-map=absent"], /ContainerCreating \(.*configmap "absent" not found/],
    ["crashes", () => ["--ca-config-map=garbled"], /(Error|CrashLoopBackOff) \(outrigger: the extra CA file/],
  ])("join says why a new Pod %s, and does not call for the deploy", async ([, flags, cause]) => {
    const joining = operator.outrigger(...JOIN, "--reset", ...flags());
    let printed = "";
    joining.child.stdout.on("data", (text) => {
      printed += text;
      if (cause.test(printed)) joining.child.kill();
    });
    await joining;
    expect(printed).toMatch(cause);
    // Now that the Pod is in that state, the first look decides.
    const { code, output } = await operator.outrigger(...JOIN, "--timeout=1ms");
    expect(code, output).toBe(2);
    expect(output).not.toMatch("time to deploy");
    expect(oldPods).toContain(await activePod(operator.worker, "prod"));
  });

  test("the upgrade loses no edit", { timeout: 240_000 }, async ({ annotate }) => {
    const { writers, report } = await duringEdits("default", async () => {
      const startedAt = Date.now();
      expect(await operator.ok(...JOIN, "--reset", "--ca-config-map=ca")).toMatch("time to deploy");
      await annotate(`join called for the deploy after ${Math.round((Date.now() - startedAt) / 1000)} s`);
      expect(oldPods).toContain(await activePod(operator.worker, "prod"));
      await operator.worker.deploy({ entry: OPERATOR });
      await rolledOut("outrigger");
    });
    expect(writers.map((pod) => oldPods.includes(pod))).toEqual([true, false]);
    await annotate(report);
    expect(await operator.ok(...JOIN)).toMatch("prod is connected");
    await operator.ok("status", "prod");
  });
});
