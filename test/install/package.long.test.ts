// The last step of scripts/check-package.ts, which makes the project that OUTRIGGER_PROJECT names.

import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { startCluster } from "../../src/testing/index.ts";
import { run } from "../project/installed.ts";
import { eventually } from "../support/eventually.ts";
import { prepareJoin } from "./joinable.ts";
import { runPod } from "./pod.ts";

const project = process.env.OUTRIGGER_PROJECT;

test.runIf(project)(
  "an installed project goes through join to a reconciled object",
  async () => {
    const cluster = await startCluster({ controlPlane: { controllerManager: false } });
    onTestFinished(cluster.stop);
    const { directory, kubeconfig } = cluster.controlPlane;
    // In place of `wrangler deploy`: wrangler's build of the project, in the project's own workerd.
    const { startWorker } = await import(join(project, "node_modules/outrigger/dist/src/testing/worker.js"));
    const worker = await startWorker({
      entry: join(project, "wrangler.toml"),
      stateDirectory: join(directory, "worker"),
    });
    onTestFinished(worker.stop);
    const env = await prepareJoin(cluster, worker);
    const outrigger = (...args) =>
      run(project, join(project, "node_modules/.bin/outrigger"), [...args, `--kubeconfig=${kubeconfig}`], env);
    const joining = outrigger(
      "cluster",
      "join",
      "prod",
      "--ca-config-map=ca",
      `--webhook-ca-file=${env.NODE_EXTRA_CA_CERTS}`,
    );
    const deployments = () => cluster.kubectl("get", "deployments", "-n=outrigger", "-o=name");
    await Promise.race([
      joining.then(({ output }) => expect(output).toContain("prod is connected")),
      eventually(deployments).toContain("outrigger-relay"),
    ]);
    const { relay } = await runPod(cluster, "outrigger");
    onTestFinished(relay.stop);
    expect(await joining).toMatchObject({ code: 0, output: expect.stringContaining("prod is connected") });

    await cluster.kubectl("apply", "-f", join(project, "sample.yaml"));
    const greeting = async () => JSON.parse(await cluster.kubectl("get", "greeting", "world", "-o=json"));
    await eventually(async () => (await greeting()).status?.message).toBe("Hello, world!");
    // The webhook signs with jsonwebtoken, a CommonJS library.
    const [, claims] = (await greeting()).metadata.annotations["example.com/signed"].split(".");
    expect(JSON.parse(Buffer.from(claims, "base64url"))).toEqual({ name: "world" });

    const asRelay = "--as=system:serviceaccount:outrigger:outrigger-relay";
    await expect(cluster.kubectl("get", "secrets", asRelay)).rejects.toThrow("Forbidden");
    expect(await outrigger("doctor", "prod", "--operator=wrangler.toml")).toMatchObject({ code: 0 });
    expect(await outrigger("cluster", "leave", "prod")).toMatchObject({ code: 0 });
    expect(await deployments()).toBe("");
  },
  240_000,
);
