// The last step of scripts/check-package.ts, which makes the project that OUTRIGGER_PROJECT names.
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { startEdge } from "../../src/testing/edge.ts";
import { startCluster } from "../../src/testing/index.ts";
import { run } from "../project/installed.ts";
import { eventually } from "../support/eventually.ts";
import { runPod } from "./pod.ts";

const project = process.env.OUTRIGGER_PROJECT;

test.runIf(project)(
  "an installed project goes through join to a reconciled object",
  async () => {
    const cluster = await startCluster({ controlPlane: { controllerManager: false } });
    onTestFinished(cluster.stop);
    const { directory, kubeconfig, ca } = cluster.controlPlane;
    // In place of `wrangler deploy`: wrangler's build of the project, in the project's own workerd.
    const { startWorker } = await import(join(project, "node_modules/outrigger/dist/src/testing/worker.js"));
    const worker = await startWorker({
      entry: join(project, "wrangler.toml"),
      stateDirectory: join(directory, "worker"),
    });
    onTestFinished(worker.stop);
    const edge = await startEdge(cluster.controlPlane, worker.url);
    onTestFinished(edge.stop);

    // Unlike Cloudflare's, the certificate here is one that the CLI, the relay and the API server must be told to trust.
    const caFile = join(directory, "edge.pem");
    await writeFile(caFile, ca);
    await cluster.kubectl("create", "namespace", "outrigger");
    await cluster.kubectl("label", "namespace", "outrigger", "pod-security.kubernetes.io/enforce=restricted");
    await cluster.kubectl("create", "configmap", "ca", "-n=outrigger", `--from-file=ca.crt=${caFile}`);
    const outrigger = (...args) =>
      run(project, join(project, "node_modules/.bin/outrigger"), [...args, `--kubeconfig=${kubeconfig}`], {
        OUTRIGGER_URL: edge.url,
        OUTRIGGER_ADMIN_TOKEN: worker.adminToken,
        NODE_EXTRA_CA_CERTS: caFile,
      });
    const joining = outrigger("cluster", "join", "prod", "--ca-config-map=ca", `--webhook-ca-file=${caFile}`);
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
